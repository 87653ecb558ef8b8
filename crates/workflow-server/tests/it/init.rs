use serde_json::Value;

use crate::project::{Project, assert_has};

#[test]
fn the_new_workflow_has_no_findings() {
    // YAML would read the second name as something other than a string.
    for name in ["release-notes", "null"] {
        let project = Project::new();
        assert_has(&project.run(&["init", name]), &["workflow-server check", &format!("simulate {name}"), "connect"]);
        assert_has(&project.run(&["check", "--strict", "--house-style"]), &["1 workflow: no findings"]);
    }
}

#[test]
fn every_yaml_file_names_a_schema_that_is_there() {
    let project = Project::new();
    project.run(&["init", "tea"]);
    let mut schemas = Vec::new();
    for (path, text) in project.files().iter().filter(|(path, _)| path.extension().unwrap() == "yaml") {
        let schema = text.lines().next().unwrap().strip_prefix("# yaml-language-server: $schema=").unwrap();
        schemas.push(serde_json::from_str::<Value>(&project.read(path.with_file_name(schema))).unwrap());
    }
    assert_eq!(schemas, ["activity", "activity", "workflow"].map(|name| project.json(&["schema", name])));
}

#[test]
fn next_steps_keep_the_chosen_folder() {
    let project = Project::new();
    assert_has(&project.run(&["init", "tea", "--workflow-dir", "team"]), &["simulate tea --workflow-dir "]);
    assert_has(&project.read("team/tea/workflow.yaml"), &["id: \"tea\""]);
}

#[test]
fn bad_and_taken_names_are_refused() {
    let project = Project::new();
    project.write("workflows/tea/notes.txt", "mine");
    project.write("workflows/coffee.yml", "id: coffee");
    for name in ["", "../out", "a/b", "Tea", "two words", "1st", "a--b", "meta", &"a".repeat(65)] {
        assert_has(&project.refusal(&["init", name], 2), &["name"]);
    }
    for name in ["tea", "coffee"] {
        assert_has(&project.refusal(&["init", name], 2), &["already exists"]);
    }
}
