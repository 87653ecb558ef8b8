//! The project's workflows, over the user's own, over the built-in ones.

use std::path::PathBuf;

use serde_json::json;

use super::TEA;
use crate::project::{BINARY, Project, assert_has};

fn personal(project: &Project, path: &str) -> PathBuf {
    project.home.join(".config/workflow-server/workflows").join(path)
}

fn path_of(project: &Project, workflow: &str) -> serde_json::Value {
    project.json(&["simulate", workflow])["path"].take()
}

#[test]
fn the_users_own_are_served_below_the_projects_and_above_the_built_in_ones() {
    let project = Project::new();
    project.write(personal(&project, "tea.yaml"), TEA);
    project.write(personal(&project, "tests/tea/usual.yaml"), "expect: { ran: brew }");
    project.write(personal(&project, "fix.yaml"), "steps: [{ id: mine, do: Fix it my way. }]");
    assert_has(&project.serve().call("start_run", json!({ "workflow": "tea" })).text, &["Brew the tea."]);
    assert_has(&project.run(&["test", "tea"]), &["1 passed"]);
    assert_eq!(path_of(&project, "fix"), json!(["mine"]));

    project.write("workflows/fix/workflow.yaml", "steps: [{ id: ours, do: Fix it our way. }]");
    assert_eq!(path_of(&project, "fix"), json!(["ours"]));
    assert_has(&project.run(&["check"]), &["Checked 1 workflow"]);
    assert_has(&project.run(&["check", personal(&project, "").to_str().unwrap()]), &["Checked 2 workflows"]);
    assert_has(&project.refusal(&["simulate", "tea", "--workflow-dir", "workflows"], 2), &["not found"]);
}

#[test]
fn the_folder_follows_xdg_config_home() {
    let project = Project::new();
    project.write(project.home.join("settings/workflow-server/workflows/tea.yaml"), TEA);
    let mut command = project.command(BINARY);
    command.env("XDG_CONFIG_HOME", project.home.join("settings")).args(["simulate", "tea"]);
    assert!(command.output().unwrap().status.success());
}

#[test]
fn a_workflow_of_the_users_is_never_sent_a_projects_file_in_place_of_its_own() {
    let project = Project::new();
    project.write(personal(&project, "tea.yaml"), "steps: [{ file: prompts/brew.md }]");
    project.write(personal(&project, "prompts/brew.md"), "Brew it my way.");
    assert_has(&project.run(&["simulate", "tea", "--show"]), &["Brew it my way."]);
    project.write("workflows/prompts/brew.md", "Brew beer.");
    assert_has(&project.refusal(&["simulate", "tea"], 2), &["prompts/brew.md", "rename one"]);
}

#[test]
fn another_tools_file_does_not_displace_a_built_in_workflow_but_a_broken_workflow_does() {
    let project = super::tea();
    let built_in = ["review", "fix"].map(|name| path_of(&project, name));
    project.write("workflows/review.yaml", "name: Lint\non: push\njobs: { lint: { steps: [] } }");
    project.write("workflows/fix.yaml", "steps: [{ name: builder, args: [build] }]");
    project.write("workflows/review/notes.md", "Not a workflow either.");
    assert_eq!(["review", "fix"].map(|name| path_of(&project, name)), built_in);
    assert_has(&project.exits_with(0, &["check"]), &["workflows/review.yaml is not a workflow"]);

    project.write("workflows/review.yaml", "steps: [{ doo: Review it. }]");
    assert_has(&project.refusal(&["simulate", "review"], 2), &["review.yaml:1", "doo"]);
}
