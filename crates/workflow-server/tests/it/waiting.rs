//! `advance` with `wait`, with which an agent goes on by itself once someone has answered elsewhere.

use serde_json::json;

use crate::client::{Reply, Server};
use crate::commands::support::{assert_turn, citing, run_of};
use crate::project::{Project, assert_has};

fn at_the_question(wait_seconds: &str) -> (Project, Server, Reply) {
    let project = Project::new();
    project.write("workflows/job.yaml", "steps: [{ id: sure, ask: Sure? }, { id: cut, do: Cut it. }]");
    let mut command = project.server_command();
    let mut server =
        Server::start(command.args(["--ask", "approver"]).env("COMMAND_WAIT_SECONDS", wait_seconds), json!({}));
    let question = server.call("start_run", json!({ "workflow": "job" }));
    (project, server, question)
}

#[test]
fn a_waiting_call_returns_the_next_turn_once_the_question_is_answered() {
    let (project, mut server, question) = at_the_question("600");
    assert_has(&question.text, &["\"wait\":true"]);
    let arguments = citing(&question, json!({ "wait": true }));
    server.begin("tools/call", json!({ "name": "advance", "arguments": arguments, "_meta": { "progressToken": 1 } }));
    assert_eq!(server.receive().unwrap()["params"]["message"], "Waiting for an answer");

    project.run(&["runs", "answer", run_of(&question), "approve", "--note", "In oak"]);
    let reply = std::iter::from_fn(|| server.receive()).find(|message| message["method"].is_null()).unwrap();
    assert_has(&Reply::from(reply).text, &["In oak", "Cut it."]);
}

#[test]
fn it_returns_the_question_when_the_client_would_give_up_and_waits_for_nothing_else() {
    let (project, mut server, question) = at_the_question("0.1");
    let again = server.call("advance", citing(&question, json!({ "wait": true })));
    assert_turn(&again, "kind", "ask");
    assert_has(&again.text, &["\"wait\":true"]);

    project.run(&["runs", "abort", run_of(&question)]);
    assert_turn(&server.call("advance", citing(&again, json!({ "wait": true }))), "status", "aborted");
}
