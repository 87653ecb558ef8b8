//! JSON Schema on variables.

use std::sync::Arc;

use serde_json::json;
use workflow_corpus::Schema;

use crate::definitions::compile;

const TASKS: &str = "{minItems: 1, items: {$ref: '#/$defs/task'}, $defs: {task: {required: [title], additionalProperties: false, \
    properties: {title: {type: string, pattern: '^[A-Z]'}, size: {enum: [small, large]}, due: {anyOf: [{type: integer}, {const: never}]}}}}}";

fn load(fields: &str) -> Result<Arc<Schema>, String> {
    let corpus = compile(&[("w/workflow.yaml", &format!("variables: [{{name: tasks, type: array, {fields}}}]"))]);
    let workflow = corpus.workflow("w")?;
    assert!(workflow.ignored_keys.is_empty());
    Ok(workflow.variables[0].schema.clone().unwrap())
}

#[test]
fn a_fault_gives_its_path_and_what_would_fit() {
    let schema = load(&format!("schema: {TASKS}")).unwrap();
    assert_eq!(schema.json()["minItems"], 1);
    assert_eq!(schema.check("tasks", &json!([{ "title": "Mix" }])), Ok(()));
    for (value, fault) in [
        (json!([]), "`tasks` must have 1 or more items, not 0"),
        (json!([{ "title": "Mix" }, {}]), "`tasks[1].title` is missing"),
        (json!([{ "title": 3 }]), "`tasks[0].title` must be of type string, not number"),
        (json!([{ "title": "Mix", "size": "huge" }]), r#"`tasks[0].size` must be one of "small", "large""#),
        (
            json!([{ "title": "Mix", "due": "soon" }]),
            r#"it must be of type integer, not string, or it must be "never""#,
        ),
    ] {
        let message = schema.check("tasks", &value).unwrap_err();
        assert!(message.contains(fault), "no `{fault}` in {message}");
    }
}

#[test]
fn the_message_stays_short_whatever_the_value() {
    let long = "x".repeat(10_000);
    let value = json!(vec![json!({ "title": long, long.clone(): 1 }); 100]);
    let message = load(&format!("schema: {TASKS}")).unwrap().check("tasks", &value).unwrap_err();
    assert!(message.len() < 600 && message.ends_with("and 197 more."), "{message}");
}

#[test]
fn a_faulty_schema_does_not_load() {
    for (fields, fault) in [
        ("schema: {type: lisst}", "`schema.type`"),
        ("schema: {pattern: '('}", "is not a JSON Schema"),
        ("schema: {$ref: '#/$defs/absent'}", "is not a JSON Schema"),
        ("schema: task.json", "expected a map"),
        ("schema: {$ref: task.json}", "refers to `task.json`"),
        ("schema: {$ref: 'https://example.invalid/task.json'}", "no file or address is read"),
        ("schema: {minItems: 1}, defaultValue: []", "defaultValue: `tasks` does not fit"),
    ] {
        let message = load(fields).unwrap_err();
        assert!(message.contains("workflow.yaml:4:") && message.contains(fault), "no `{fault}` in {message}");
    }
}

#[test]
fn a_schema_never_reads_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("task.json");
    std::fs::write(&path, "{}").unwrap();
    let message = load(&format!("schema: {{$ref: 'file://{}'}}", path.display())).unwrap_err();
    assert!(message.contains("no file or address is read"), "{message}");
}
