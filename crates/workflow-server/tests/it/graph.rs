use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::project::{BINARY, Project, assert_has, terminal};

fn tea(name_of_brew: &str) -> Project {
    let project = Project::new();
    let activity = |number: u8, id: &str, name: &str, rest: Value| {
        let mut file = json!({ "id": id, "version": "1.0.0", "name": name });
        file.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
        project.write(format!("workflows/tea/activities/0{number}-{id}.yaml"), &file.to_string());
    };
    let when = |variable: &str| json!({ "type": "simple", "variable": variable, "operator": "<", "value": 2 });
    project.write("workflows/tea/workflow.yaml", "id: tea\nversion: 1.0.0\ntitle: Tea\ninitialActivity: boil\n");
    let onwards = json!([{ "to": "serve", "condition": when("leaves") }, { "to": "brew", "isDefault": true }]);
    activity(1, "boil", "Boil", json!({ "transitions": onwards }));
    let options = json!([{ "id": "fine", "label": "Fine" }, { "id": "cold", "label": "Cold", "effect": { "transitionTo": "boil" } }]);
    let branches = json!([
        { "id": "weak", "label": "Weak", "condition": when("strength"), "transitionTo": "brew" },
        { "id": "good", "label": "Good", "isDefault": true },
    ]);
    let steps = json!([{ "kind": "checkpoint", "id": "taste", "message": "Good?", "options": options }]);
    activity(
        2,
        "serve",
        "Serve",
        json!({ "steps": steps, "decisions": [{ "id": "d", "name": "D", "branches": branches }] }),
    );
    activity(3, "brew", name_of_brew, json!({ "transitions": [{ "to": "serve", "isDefault": true }] }));
    activity(4, "wash", "Wash", json!({ "transitions": [{ "to": "dry", "isDefault": true }] }));
    project
}

#[test]
fn activities_come_in_flow_order_with_every_way_out() {
    let graph = tea("Brew").json(&["graph", "tea"]);
    let nodes: Vec<_> =
        graph["nodes"].as_array().unwrap().iter().map(|node| json!([node["id"], node["kind"]])).collect();
    let expected = json!([
        ["boil", "activity"],
        ["brew", "activity"],
        ["serve", "activity"],
        ["wash", "unreachable"],
        ["dry", "missing"],
        ["__terminal__", "end"],
    ]);
    assert_eq!(json!(nodes), expected);
    assert_eq!(graph["nodes"][2]["checkpoints"], json!(["taste"]));
    let edges = json!([
        { "to": "boil", "when": [{ "kind": "answer", "checkpoint": "taste", "option": "cold" }] },
        { "to": "brew", "when": [{ "kind": "condition", "expression": "strength < 2" }] },
        { "to": "__terminal__", "when": [{ "kind": "otherwise" }] },
    ]);
    assert_eq!(graph["nodes"][2]["edges"], edges);
}

#[test]
fn authors_text_stays_text() {
    let project = tea("<b>\"]&\u{1}\n%%`");
    let svg = project.run(&["graph", "tea"]);
    assert_has(&svg, &[">&lt;b&gt;\"]&amp;  %%`</text>", "strength &lt; 2", "◆ taste: cold", "<style>", "edge back"]);
    assert!(!svg.contains("<b>"));
    project.run(&["graph", "tea", "--output", "tea.mmd"]);
    let lines = [r##"n1["#60;b#62;#34;#93;#38;  #37;#37;#96;"]"##, r##"n2 -.->|"strength #60; 2"| n1"##, "n5([End])"];
    assert_has(&project.read("tea.mmd"), &lines);
    assert_eq!(project.run(&["graph", "tea", "--format", "mermaid"]), project.read("tea.mmd"));
}

#[test]
fn an_unknown_workflow_gets_the_nearest() {
    assert_has(&Project::new().refusal(&["graph", "featur", "-o", "out.svg"], 2), &["not found", "feature"]);
}

#[test]
fn commands_and_an_exit_that_does_not_parse_are_shown() {
    let project = tea("Brew");
    let boil = "id: boil\nversion: 1.0.0\nname: Boil\nsteps: [{kind: command, id: is-hot, check: feel}]
transitions: [{to: serve, when: water is hot}, {to: brew, isDefault: true}]";
    project.write("workflows/tea/activities/01-boil.yaml", boil);
    let node = &project.json(&["graph", "tea"])["nodes"][0];
    assert_eq!(node["commands"], json!(["is-hot"]));
    assert_eq!(node["edges"][0]["when"], json!([{ "kind": "condition", "expression": "water is hot" }]));
    assert_has(&project.run(&["graph", "tea"]), &[">$ is-hot</text>", ">water is hot</text>"]);
    assert_has(&project.run(&["graph", "tea", "--format", "mermaid"]), &[r#"n0["Boil<br>#36; is-hot (feel)"]"#]);
}

#[test]
fn a_label_cannot_pass_for_a_mermaid_statement() {
    let diagram = tea("Stir in direction LR").run(&["graph", "tea", "--format", "mermaid"]);
    assert_has(&diagram, &["Stir in directio#110; LR"]);
}

#[test]
fn the_text_form_has_every_step_that_shapes_a_run_and_every_way_out() {
    let text = tea("Brew").run(&["graph", "tea", "--format", "text"]);
    assert_has(&text, &["boil\n    → serve: leaves < 2\n", "    ◆ taste", "→ boil: ", "wash (unreachable)"]);
}

#[test]
fn a_terminal_gets_text_and_not_svg() {
    let (project, (screen, terminal)) = (tea("Brew"), terminal());
    assert!(project.command(BINARY).args(["graph", "tea"]).stdout(terminal).status().unwrap().success());
    assert_eq!(BufReader::new(screen).lines().next().unwrap().unwrap(), "Tea");
}
