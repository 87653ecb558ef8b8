use crate::project::{Project, assert_has};

#[test]
fn the_new_workflow_is_one_short_file_with_no_findings() {
    let project = Project::new();
    // YAML would read the second name as something other than a string.
    for name in ["release-notes", "null"] {
        assert_has(&project.run(&["new", name]), &[&format!("{name}.yaml"), &format!("simulate {name}")]);
        assert!(project.read(format!("workflows/{name}.yaml")).lines().count() <= 40);
        assert_eq!(project.json(&["simulate", name])["status"], "completed");
    }
    assert_has(&project.run(&["check", "--strict"]), &["2 workflows: no findings"]);
    assert_eq!(project.files().len(), 3);
    let text = project.read("workflows/null.yaml");
    let schema = text.lines().next().unwrap().strip_prefix("# yaml-language-server: $schema=").unwrap();
    assert_eq!(
        project.read(format!("workflows/{schema}")).parse::<serde_json::Value>().unwrap(),
        project.json(&["schema", "short"])
    );
}

#[test]
fn a_copy_takes_the_path_of_its_original_and_its_files_with_it() {
    let project = Project::new();
    project.write("workflows/tea/workflow.yaml", "# Our own\nsteps: [{id: brew, file: prompts/brew.md}]");
    project.write("workflows/tea/prompts/brew.md", "Brew it.");
    for (name, original) in [("coffee", "tea"), ("build", "implement"), ("fix", "fix"), ("old", "feature")] {
        let path = project.json(&["simulate", original])["path"].take();
        project.run(&["new", name, "--from", original]);
        assert_eq!(project.json(&["simulate", name])["path"], path);
    }
    assert_has(&project.read("workflows/coffee/workflow.yaml"), &["=../.schemas/short.schema.json\n# Our own\n"]);
    assert!(!project.read("workflows/old/workflow.yaml").contains("supersededBy"));
    assert_has(&project.run(&["check", "--strict"]), &["5 workflows: no findings"]);
    assert_has(&project.run(&["test", "build", "--every-option"]), &["workflows/tests/build/usual.yaml", " 0 failed"]);
}

#[test]
fn a_taken_name_and_an_unknown_original_change_nothing() {
    let project = Project::new();
    project.run(&["new", "tea"]);
    assert_has(&project.refusal(&["new", "tea"], 2), &["already exists"]);
    assert_has(&project.refusal(&["new", "../tea"], 2), &["cannot name a workflow"]);
    assert_has(&project.refusal(&["new", "tests"], 2), &["scenarios"]);
    assert_has(&project.refusal(&["new", "coffee", "--from", "implment"], 2), &["implement"]);
}
