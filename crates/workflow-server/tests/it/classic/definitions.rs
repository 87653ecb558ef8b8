//! Definitions that are edited, broken, oddly saved, or that point elsewhere.

use std::fs;
use std::os::unix::fs::symlink;
use std::time::Duration;

use serde_json::json;

use crate::bakery::{Bakery, assert_lacks};
use crate::project::{Project, assert_has};

/// Everything that a worker is sent, without what differs between projects.
fn deliveries(project: Project) -> String {
    let mut bakery = Bakery::with(project, &[]);
    bakery.enter("mix");
    let texts = [bakery.take("w1").text, bakery.call("get_resource", json!({ "resource_id": "handbook" })).text];
    texts.join("\n").replace(&bakery.index, "")
}

#[test]
fn definitions_saved_by_any_editor_are_served_alike() {
    let clean = deliveries(Project::bakery());
    assert_lacks(&clean, &["metadata:"]);
    let savers: [fn(&str) -> String; 6] = [
        |text| text.replace("## Protocol\n", "## Protocol ##\n"),
        |text| text.replace("# ", "#\u{a0}"),
        |text| format!("\u{feff}{text}"),
        |text| text.replace('\n', "\r\n"),
        |text| text.replace('\n', " \t\n"),
        |text| text.trim_end().to_owned(),
    ];
    for save in savers {
        let project = Project::bakery();
        for (path, text) in project.files().iter() {
            project.write(path, &save(text));
        }
        assert_eq!(deliveries(project), clean);
    }
    let project = Project::bakery();
    for (path, _) in project.files().iter().filter(|(path, _)| path.extension().unwrap() == "yaml") {
        fs::rename(path, path.with_extension("yml")).unwrap();
    }
    assert_eq!(deliveries(project), clean);
}

#[test]
fn a_stray_copy_of_an_activity_does_not_take_its_place() {
    let (project, mix) = (Project::bakery(), "workflows/bakery/activities/01-mix");
    project.write(format!("{mix} copy.yaml"), &project.read(format!("{mix}.yaml")).replace("name: ", "name: Old "));
    assert_eq!(deliveries(project), deliveries(Project::bakery()));
}

#[test]
fn a_file_in_another_encoding_is_refused_with_the_line_that_shows_it() {
    let project = Project::bakery();
    fs::write(project.root.join("workflows/bakery/workflow.yaml"), b"id: bakery\nversion: 1.0.0\ntitle: Caf\xe9\n")
        .unwrap();
    assert_has(&project.serve().refusal("start_session", json!({ "workflow_id": "bakery" })), &["line 3", "UTF-8"]);
}

#[test]
fn a_version_of_two_numbers_is_refused_with_file_line_and_cause() {
    let project = Project::bakery();
    project.edit("workflows/bakery/workflow.yaml", "1.0.0", "1.0");
    let message = project.serve().refusal("start_session", json!({ "workflow_id": "bakery" }));
    assert_has(&message, &["bakery/workflow.yaml:2", "1.0.0"]);
}

#[test]
fn a_broken_definition_hurts_only_what_uses_it() {
    let project = Project::bakery();
    let aliases = (1..12).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9)));
    project.write("workflows/bomb/workflow.yaml", &format!("a0: &a0 x\n{}", aliases.collect::<String>()));
    project.write("workflows/deep/workflow.yaml", &format!("{}{}", "[".repeat(100), "]".repeat(100)));
    project.write("workflows/huge/workflow.yaml", &"# padding\n".repeat(300_000));
    project.write("workflows/bakery/activities/04-cool.yaml", "id: cool\nsteps: [\n");
    let mut bakery = Bakery::with(project, &[]);
    assert_has(
        &bakery.server.call("list_workflows", json!({})).text,
        &["id: bakery", "load_errors", "bomb/workflow.yaml"],
    );
    for (name, limit) in [("bomb", "100000"), ("deep", "64"), ("huge", "2 MiB")] {
        let message = bakery.server.refusal("start_session", json!({ "workflow_id": name }));
        assert_has(&message, &[&format!("{name}/workflow.yaml"), limit]);
        assert!(message.len() < 400, "{message}");
    }
    assert_has(&bakery.call("get_workflow", json!({})).text, &["activity_load_errors", "04-cool.yaml"]);
    assert_has(&bakery.refusal("next_activity", json!({ "activity_id": "cool" })), &["04-cool.yaml:"]);
    bakery.enter("mix");
    bakery.take("w1");
}

#[test]
fn an_edit_is_served_a_second_later_even_to_a_worker_that_held_the_old_text() {
    let mut bakery = Bakery::at("mix");
    bakery.take("w1");
    bakery.project.edit("workflows/bakery/techniques/knead-dough.md", "forty", "fifty");
    std::thread::sleep(Duration::from_secs(1));
    let text = bakery.take("w1").text;
    assert_has(&text, &["Fold it fifty times"]);
    assert_lacks(&text, &["Zero the scale first."]);
}

#[test]
fn status_and_resources_outlive_their_workflow() {
    let mut bakery = Bakery::at("mix");
    bakery.project.write("workflows/bakery/workflow.yaml", "id: [");
    bakery.restart();
    assert_has(&bakery.refusal("get_workflow", json!({})), &["bakery/workflow.yaml:"]);
    assert_eq!(bakery.call("get_workflow_status", json!({})).json()["workflow"], json!({ "id": "bakery" }));
    assert_has(&bakery.call("get_resource", json!({ "resource_id": "handbook" })).text, &["Lay out the tins."]);
}

#[test]
fn no_id_or_link_leads_out_of_the_corpus() {
    let project = Project::bakery();
    project.write("private/resources/diary.md", "# Diary\n\nThe till code is hidden here.\n");
    project.write("private/workflow.yaml", "id: private\nversion: 1.0.0\ntitle: hidden here\n");
    let private = project.root.join("private");
    symlink(private.join("resources/diary.md"), project.root.join("workflows/bakery/resources/linked.md")).unwrap();
    symlink(&private, project.root.join("workflows/annex")).unwrap();
    let mut bakery = Bakery::with(project, &[]);
    let absolute = private.join("resources/diary").display().to_string();
    for id in [
        "../private/diary",
        "../../../private/resources/diary",
        "bakery/../../private/diary",
        &absolute,
        "linked",
        "annex/diary",
    ] {
        assert_lacks(&bakery.refusal("get_resource", json!({ "resource_id": id })), &["hidden here"]);
    }
    for id in ["../private", "annex"] {
        assert_lacks(&bakery.refusal("dispatch_child", json!({ "workflow_id": id })), &["hidden here"]);
    }
}

#[test]
fn a_command_step_goes_to_the_agent_and_is_not_run() {
    let project = Project::bakery();
    let activity = "id: mix\nversion: 1.0.0\nname: Mix\nsteps:
- {kind: command, id: weigh, run: touch weighed, env: {UNIT: grams}, fix: Level the scales.}";
    project.write("workflows/bakery/activities/01-mix.yaml", activity);
    let mut bakery = Bakery::with(project, &[]);
    bakery.enter("mix");
    let parts = ["kind: command", "id: weigh", "run: touch weighed", "UNIT: grams", "fix: Level the scales."];
    assert_has(&bakery.take("w1").text, &parts);
    let manifest = json!([{ "step_id": "weigh", "output": "Exit code 0." }]);
    let moved = bakery.call("next_activity", json!({ "activity_id": "__terminal__", "step_manifest": manifest }));
    assert_lacks(&moved.warnings().join("\n"), &["step_manifest"]);
    assert!(!bakery.project.root.join("weighed").exists());
}
