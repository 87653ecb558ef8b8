//! `workflow-server allow`.

use std::io::Write;

use serde_json::json;

use super::support::*;
use crate::project::{BINARY, Project, assert_has, terminal};

fn allowed_texts(project: &Project) -> Vec<String> {
    let listed = project.json(&["allow", "--list"]);
    listed["allowed"].as_array().unwrap().iter().map(|command| command["text"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn it_shows_each_command_whole_and_only_once() {
    let text = format!("echo {}\r\u{1b}[2K\u{202e}\nrm old", "long ".repeat(100));
    let project = ship(&[&command("run", &text, "env: {NAME: 'v{release_name}'}")]);
    project.write("workflow-server.toml", "[commands]\nspare = 'make spare'\n");
    let shown = project.run(&["allow"]);
    let escaped = format!("$ echo {}\\r\\u{{1b}}[2K\\u{{202e}}\n    > rm old", "long ".repeat(100));
    let places = ["step `tests` of ship", "`spare` in workflow-server.toml"];
    assert_has(&shown, &[&escaped, "NAME=v{release_name}", "outside your client's sandbox", "Allowed 2 commands"]);
    assert_has(&shown, &places);
    assert_has(&project.run(&["allow", "--list"]), &[&escaped, "$ make spare"]);
    assert_eq!(project.run(&["allow"]), "There is nothing new to allow.\n");
}

#[test]
fn a_named_workflow_limits_it() {
    let project = ship(&[WORK, "{kind: command, id: tests, check: {project: checks}, env: {MODE: fast}}"]);
    project.write("workflow-server.toml", "[commands]\nchecks = 'make test'\nspare = 'make spare'\n");
    let ask = work(&mut serve(&project), json!({}));
    assert_eq!(project.json(&["allow", "review"]), json!({ "allowed": [], "answered": [] }));
    assert_has(&project.refusal(&["allow", "shipp"], 2), &["shipp"]);
    let allowed = json!([{ "text": "make test", "env": { "MODE": "fast" } }]);
    assert_eq!(project.json(&["allow", "ship"]), json!({ "allowed": allowed, "answered": [run_of(&ask)] }));
}

#[test]
fn it_answers_a_waiting_run_and_no_other_question() {
    let project = ship(&[WORK, "{kind: command, id: tests, check: {project: checks}}", GATE]);
    let mut server = serve(&project);
    let ask = work(&mut server, json!({ "checks_command": COUNT }));
    assert_has(&project.run(&["allow"]), &[COUNT, "proposed by the agent", "Answered `allow`"]);
    assert_has(&project.read("workflow-server.toml"), &[COUNT]);
    assert_turn(&done(&mut server, &ask), "checkpoint", "gate");
    assert_eq!(starts(&project), 1);
    assert_eq!(project.json(&["allow"])["answered"], json!([]));
}

#[test]
fn a_proposal_is_shown_even_if_it_needs_no_new_consent() {
    for (proposal, shown) in [(json!("true"), "to be saved as `checks`"), (json!(null), "has no `checks` command")] {
        let project = allowed(&[&command("check", "true", "")]);
        write_steps(&project, &[WORK, "{kind: command, id: tests, check: {project: checks}}"]);
        let ask = work(&mut serve(&project), json!({ "checks_command": proposal }));
        assert_turn(&ask, "checkpoint", "allow-commands");
        assert_has(&project.run(&["allow"]), &[shown, "Answered `allow`"]);
    }
}

#[test]
fn revoking_holds_for_a_run_that_has_begun() {
    let project = ship(&[WORK, &command("check", "true\n", "")]);
    project.write("workflow-server.toml", "[commands]\na = 'make a'\nb = 'make b'\n");
    project.run(&["allow"]);
    let mut server = serve(&project);
    let first = start(&mut server);
    assert_eq!(project.run(&["allow", "--revoke", "true"]), "Withdrew 1 command.\n");
    assert_turn(&done(&mut server, &first), "checkpoint", "allow-commands");
    assert_has(&project.refusal(&["allow", "--revoke", "make"], 1), &["--list"]);
    assert_eq!(allowed_texts(&project), ["make a", "make b"]);
    assert_eq!(project.json(&["allow", "--revoke"]), json!({ "revoked": 2 }));
    assert_eq!(project.run(&["allow", "--list"]), "No command is allowed in this project.\n");
}

#[test]
fn in_a_terminal_it_asks_first() {
    let project = ship(&[&command("check", "make test", "")]);
    for (typed, code, expected) in [("\n", 1, &[][..]), ("y\n", 0, &["make test"])] {
        let (mut keyboard, terminal) = terminal();
        keyboard.write_all(typed.as_bytes()).unwrap();
        let output = project.command(BINARY).args(["allow", "--json"]).stdin(terminal).output().unwrap();
        assert_has(&String::from_utf8_lossy(&output.stderr), &["$ make test", "[y/N]"]);
        assert_eq!(output.status.code(), Some(code));
        assert_eq!(allowed_texts(&project), expected);
    }
}
