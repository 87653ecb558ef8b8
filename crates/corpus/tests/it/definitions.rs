//! What workflows, activities and techniques come to once they are resolved.

use serde_json::json;
use workflow_corpus::{Corpus, Owned, Rule, VariableType};
use workflow_syntax::{SourceFile, yaml};

const HEAD: &str = "id: w\nversion: 1.0.0\ntitle: W\n";

pub(crate) fn compile(files: &[(&str, &str)]) -> Corpus {
    let whole = |(path, text): &(&str, &str)| match *path {
        _ if path.contains("/techniques/") => {
            format!("---\nmetadata:\n  version: 1.0.0\n---\n## Capability\nWork.\n{text}")
        }
        _ if path.ends_with("workflow.yaml") => format!("{HEAD}{text}"),
        _ => format!("id: a\nversion: 1.0.0\nname: A\n{text}"),
    };
    Corpus::compile(files.iter().map(|file| (file.0, whole(file))).collect())
}

fn texts<'a>(rules: &[Owned<'a, Rule>]) -> Vec<&'a str> {
    rules.iter().map(|(_, rule)| rule.text.as_str()).collect()
}

#[test]
fn every_fault_of_an_activity_is_reported_with_its_line() {
    let steps = "stpes: []\nsteps:\n- {kind: action}\n- {kind: loop, id: l, loopType: until, steps: []}\n- {kind: technique, technique: 'g::t'}\n- {kind: technique, technique: t}";
    let corpus = compile(&[("w/workflow.yaml", ""), ("w/activities/1-a.yaml", steps)]);
    let message = corpus.workflow("w").unwrap().activity("a").unwrap_err();
    for fault in [
        "4:1: unknown key `stpes`. Did you mean `steps`",
        "6:4: steps.0.id",
        "7:33: steps.1.loopType",
        "9:3: steps.3: the step id `t`",
    ] {
        assert!(message.contains(fault), "no `{fault}` in {message}");
    }
}

#[test]
fn a_fault_in_the_workflow_file_fails_that_workflow_alone() {
    for (text, fault) in [
        ("variables: [{name: is-ready, type: boolean}]", "variables.0.name"),
        ("variables: [{name: is.ready, type: boolean}]", "variables.0.name"),
        ("variables: [{name: 'true', type: boolean}]", "cannot name a variable"),
        ("activities: []", "activities: needs at least 1 item"),
        ("activities: [other/9-gone.yaml]", "no file other/activities/9-gone.yaml"),
        ("activitiesDir: ../../elsewhere", "inside the corpus"),
        ("rules: {workflow: [{ref: absent}]}", "unresolved fragment ref `absent`"),
        ("description: null", "description: expected text, found nothing"),
    ] {
        let corpus = compile(&[("w/workflow.yaml", text), ("sound/workflow.yaml", "unknownKey: 1")]);
        assert!(corpus.workflow("w").unwrap_err().contains(fault), "{text}");
        assert!(corpus.workflow("sound").is_ok());
    }
}

#[test]
fn an_activity_is_delivered_with_its_fragments_ids_and_comments() {
    let fragments = "fragments:\n  rules: {calm: [Breathe., Smile.]}\n  checkpoints: {ask: {options: [{id: ok, label: 'Yes, go'}], message: Go?}}";
    let activity = "steps:\n  # Slowly.\n  - kind: technique\n    technique: g::pour # Mind the lid.\n  - ref: ask\n    kind: checkpoint\n    id: c\n";
    let corpus = compile(&[
        ("meta/workflow.yaml", fragments),
        (
            "w/workflow.yaml",
            "activitiesDir: steps\nrules: {activity: [{ref: calm}], universal: [Rest.]}\nactivities: [{id: inline, version: 1.0.0, name: I}]",
        ),
        ("w/steps/1-a.yaml", activity),
    ]);
    let workflow = corpus.workflow("w").unwrap();
    assert_eq!(workflow.worker_rules, ["Breathe.", "Smile.", "Rest."]);
    assert!(workflow.activity("inline").unwrap().text.starts_with("id: inline\n"));
    let text = &workflow.activity("a").unwrap().text;
    assert!(text.contains("steps:\n# Slowly.\n# Mind the lid.\n- {kind: technique"), "{text}");
    let steps = json!([
        { "kind": "technique", "id": "pour", "technique": "g::pour" },
        { "kind": "checkpoint", "id": "c", "message": "Go?", "options": [{ "id": "ok", "label": "Yes, go" }] },
    ]);
    assert_eq!(yaml::parse(&SourceFile::new("a", text)).unwrap().to_json()["steps"], steps);
}

#[test]
fn the_nearest_definition_wins_and_keeps_the_outer_position() {
    let corpus = compile(&[
        (
            "w/techniques/TECHNIQUE.md",
            "## Protocol\n### Initial\nroot first\n### Other\nnever\n### Final\nroot last\n## Rules\n### a\nroot a\n### b\nroot b",
        ),
        (
            "w/techniques/g/TECHNIQUE.md",
            "## Protocol\n### 1. initial\ngroup first\n### Final\ngroup last\n## Rules\n### c\ngroup c",
        ),
        ("w/techniques/g/op.md", "## Protocol\nown\n## Rules\n### a\nown a"),
    ]);
    let composed = corpus.library.step_technique("w", Some("g"), "op").unwrap();
    assert_eq!((composed.id.as_str(), texts(&composed.rules())), ("g::op", vec!["own a", "root b", "group c"]));
    let blocks: Vec<_> = composed.protocol().iter().map(|(_, block)| block.text.as_str()).collect();
    assert_eq!(blocks, ["root first", "group first", "own", "group last", "root last"]);
}

#[test]
fn a_bundle_takes_techniques_rules_and_families_of_rules() {
    let corpus = compile(&[
        ("meta/techniques/manners.md", "## Rules\n### talk-low\nlow\n### talk-slow\nslow\n### walk\nwalk"),
        ("meta/techniques/g/TECHNIQUE.md", "## Rules\n### g\ngroup"),
        ("meta/techniques/g/op.md", "## Rules\n### op\nop"),
        ("w/techniques/TECHNIQUE.md", "## Rules\n### root\nroot"),
    ]);
    let bundle = corpus.library.bundle("w", &["manners::talk", "g::op", "g::op", "w::g::op"], &["absent"]);
    assert_eq!(texts(&bundle.rules), ["low", "slow", "op", "group", "root"]);
    assert_eq!((bundle.techniques.len(), bundle.unresolved.len(), bundle.unresolved[0].0.as_str()), (1, 1, "w::g::op"));
    assert_eq!(texts(&corpus.library.bundle("w", &["manners::walk"], &[]).rules), ["walk", "low", "slow", "root"]);
}

#[test]
fn each_input_names_its_source_and_only_one_without_any_warns() {
    let steps = "steps:
- {kind: technique, id: first, technique: {name: make, outputs: {thing: made_thing}}}
- {kind: technique, id: second, technique: {name: use, inputs: {bound: '{made_thing}', fixed: 3}}}
- {kind: action, id: third, actions: [{action: set, target: late}]}";
    let corpus = compile(&[
        ("w/workflow.yaml", "variables: [{name: known_name, type: string}]"),
        ("w/activities/1-a.yaml", steps),
        ("w/techniques/make.md", "## Outputs\n### thing"),
        (
            "w/techniques/use.md",
            "## Inputs\n### bound\n### fixed\n### known_name\n### late\n### spare\n*(optional)* Spare.\n### thing",
        ),
    ]);
    let workflow = corpus.workflow("w").unwrap();
    let activity = workflow.activity("a").unwrap();
    let provenance = workflow.provenance(activity, &activity.steps[1]);
    let expected = json!([
        ["bound", "step-binding {made_thing}, output thing of first"],
        ["fixed", "step-binding"],
        ["known_name", "variable"],
        ["late", "not available yet, later set by third"],
        ["thing", "UNRESOLVED"],
    ]);
    assert_eq!((json!(provenance.sources), provenance.warnings.len()), (expected, 1));
}

#[test]
fn a_variable_has_a_type_and_may_be_one_word() {
    let corpus = compile(&[("w/workflow.yaml", "variables: [{name: loaves, type: array}]")]);
    let variable = corpus.workflow("w").unwrap().variable("loaves").unwrap();
    assert_eq!(variable.value_type, VariableType::Array);
    assert_eq!((variable.value_type.to_string().as_str(), json!(variable.value_type)), ("array", json!("array")));
    assert!(variable.accepts(&json!([])) && !variable.accepts(&json!("[]")));
}
