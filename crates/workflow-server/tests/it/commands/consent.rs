//! Who allows a command, and where a project's command comes from.

use serde_json::json;

use super::support::*;
use crate::client::{Reply, Server};
use crate::project::{Project, assert_has};

const PROJECT_CHECK: &str = "{kind: command, id: tests, check: {project: checks, description: Runs every test}}";

fn allow_as_user(project: &Project, server: &mut Server, ask: &Reply) -> Reply {
    assert_turn(ask, "checkpoint", "allow-commands");
    project.run(&["runs", "answer", run_of(ask), "allow"]);
    done(server, ask)
}

#[test]
fn consent_lasts_until_the_text_or_its_env_changes() {
    let project = ship(&[WORK, &command("check", COUNT, "")]);
    let mut server = serve(&project);
    let ask = work(&mut server, json!({}));
    assert_has(&ask.text, &[COUNT, "outside your client's sandbox"]);
    assert_eq!(starts(&project), 0);
    assert_turn(&allow_as_user(&project, &mut server, &ask), "status", "completed");
    assert_turn(&work(&mut serve(&project), json!({})), "status", "completed");
    for changed in [command("check", &format!("{COUNT} "), ""), command("check", COUNT, "env: {MODE: fast}")] {
        write_steps(&project, &[WORK, &changed]);
        assert_turn(&work(&mut serve(&project), json!({})), "checkpoint", "allow-commands");
    }
    assert_eq!(starts(&project), 2);
}

#[test]
fn a_form_can_allow() {
    let project = ship(&[&command("check", COUNT, "")]);
    let mut server = Server::start(&mut server_command(&project), json!({ "elicitation": {} }));
    let form = server.request("tools/call", json!({ "name": "start_run", "arguments": { "workflow": "ship" } }));
    assert_has(form["params"]["message"].as_str().unwrap(), &[COUNT, "sandbox"]);
    server.send(json!({ "id": form["id"], "result": { "action": "accept", "content": { "option": "allow" } } }));
    assert_turn(&server.receive().unwrap().into(), "status", "completed");
    assert_eq!((starts(&project), &project.json(&["allow", "--list"])["allowed"][0]["text"]), (1, &json!(COUNT)));
}

#[test]
fn a_proposal_is_saved_once_allowed() {
    let project = ship(&[WORK, PROJECT_CHECK]);
    let settings = "# Our settings\n[commands]\nlint = 'true' # quick\n";
    project.write("workflow-server.toml", settings);
    let mut server = serve(&project);
    let first = start(&mut server);
    assert_has(&first.text, &["Runs every test", "checks_command"]);
    let ask = report(&mut server, &first, json!({ "checks_command": COUNT }));
    assert_eq!(project.read("workflow-server.toml"), settings);
    assert_turn(&allow_as_user(&project, &mut server, &ask), "status", "completed");
    assert_eq!(project.read("workflow-server.toml"), format!("{settings}checks = \"{COUNT}\"\n"));
    assert_turn(&work(&mut server, json!({})), "status", "completed");
    assert_eq!(starts(&project), 2);
}

#[test]
fn a_null_proposal_skips_the_step_if_the_user_agrees() {
    let project = ship(&[WORK, PROJECT_CHECK]);
    let mut server = serve(&project);
    let ask = work(&mut server, json!({ "checks_command": null }));
    let end = allow_as_user(&project, &mut server, &ask);
    assert_eq!(evidence(&end), ["Step `tests` was skipped: the project has no such command."]);
    assert!(!project.root.join("workflow-server.toml").exists());
}

#[test]
fn an_unattended_run_leaves_the_command_to_the_agent_and_saves_nothing() {
    let project = ship(&[WORK, PROJECT_CHECK]);
    let mut server = serve(&project);
    let first = server.call("start_run", json!({ "workflow": "ship", "unattended": true }));
    let own_run = report(&mut server, &first, json!({ "checks_command": COUNT }));
    let end = report(&mut server, &own_run, json!({ "tests_exit_code": 0 }));
    assert_has(evidence(&end)[0], &["reported by the agent"]);
    assert_eq!((starts(&project), project.json(&["allow", "--list"])), (0, json!({ "allowed": [] })));
    assert!(!project.root.join("workflow-server.toml").exists());
}

#[test]
fn the_flag_allows_what_a_run_began_with_but_no_proposal() {
    let project = ship(&[WORK, PROJECT_CHECK]);
    let mut server = Server::start(server_command(&project).arg("--allow-commands"), json!({}));
    assert_turn(&work(&mut server, json!({ "checks_command": COUNT })), "checkpoint", "allow-commands");
    project.write("workflow-server.toml", &format!("[commands]\nchecks = '{COUNT}'"));
    assert_turn(&work(&mut server, json!({})), "status", "completed");
    assert_eq!((starts(&project), project.json(&["allow", "--list"])), (1, json!({ "allowed": [] })));
}

#[test]
fn broken_settings_are_named_before_a_run_starts() {
    let project = ship(&[WORK, PROJECT_CHECK]);
    project.write("workflow-server.toml", "[commands]\nchecks = make test\n");
    assert_has(&serve(&project).refusal("start_run", json!({ "workflow": "ship" })), &["workflow-server.toml:2"]);
    assert_eq!(project.json(&["runs", "list"])["runs"], json!([]));
}

#[test]
fn commands_that_only_look_run_nothing() {
    let project = allowed(&[WORK, &command("run", COUNT, "")]);
    project.write("workflows/workflow-server.toml", "[commands]\nchecks = 'true'\n");
    for arguments in [&["simulate", "ship"][..], &["cost", "ship"], &["graph", "ship"], &["check"]] {
        project.run(arguments);
    }
    assert_eq!(starts(&project), 0);
}
