use serde_json::{Value, json};

use super::{serve_as, shed};
use crate::bakery::column;
use crate::client::{Reply, Server};
use crate::commands::support::{assert_turn, server_command};
use crate::project::{Project, assert_has};

fn asking(step: &str) -> Project {
    let project = shed();
    project.write("workflows/shed.yaml", &format!("steps: [{step}, {{ id: build, do: Build it. }}]"));
    project
}

/// What the server sends first when a run starts: a form, or the turn.
fn first_message(server: &mut Server) -> Value {
    server.request("tools/call", json!({ "name": "start_run", "arguments": { "workflow": "shed" } }))
}

fn with_forms(project: &Project, client: &str) -> Server {
    serve_as(project, client, json!({ "elicitation": {} }))
}

fn choices(form: &Value) -> &Value {
    &form["params"]["requestedSchema"]["properties"]["option"]
}

#[test]
fn claude_code_gets_a_form_only_if_it_shows_all_of_it() {
    let question = "Is a shed of three metres by two, with a felt roof and one window to the south, what you want?";
    let form = first_message(&mut with_forms(&asking(&format!("{{ id: size, ask: '{question}' }}")), "claude-code"));
    let lines: Vec<_> = form["params"]["message"].as_str().unwrap().lines().collect();
    assert_eq!((lines.len(), lines.join(" ")), (2, question.to_owned()));

    let long = asking(&format!("{{ id: size, ask: '{}' }}", question.repeat(4)));
    let turn = Reply::from(first_message(&mut with_forms(&long, "claude-code")));
    assert_turn(&turn, "kind", "ask");
    assert_has(&turn.text, &[&question.repeat(4)]);
    assert_eq!(first_message(&mut with_forms(&long, "codex-mcp-client"))["method"], "elicitation/create");
}

#[test]
fn consent_fits_claude_code_unless_a_command_would_be_cut() {
    let form = first_message(&mut with_forms(&asking("{ id: tests, check: make test }"), "claude-code"));
    assert_has(form["params"]["message"].as_str().unwrap(), &["outside the sandbox?\n", "$ make test"]);

    let long = asking(&format!("{{ id: tests, check: make {} }}", "test ".repeat(20)));
    assert_turn(&Reply::from(first_message(&mut with_forms(&long, "claude-code"))), "checkpoint", "allow-commands");
}

#[test]
fn enter_alone_answers_nothing_in_codex() {
    let project = asking("{ id: size, ask: Is it big enough? }");
    let mut server = with_forms(&project, "codex-mcp-client");
    let form = first_message(&mut server);
    assert_eq!(choices(&form).get("default"), None);
    let highlighted = &choices(&form)["oneOf"][0]["const"];
    server.send(json!({ "id": form["id"], "result": { "action": "accept", "content": { "option": highlighted } } }));
    let turn = Reply::from(server.receive().unwrap());
    assert_turn(&turn, "checkpoint", "size");
    assert!(!turn.text.contains("Tell the user"), "{}", turn.text);
}

#[test]
fn options_are_titled_in_the_newer_way_only_for_a_client_that_is_known_to_take_it() {
    let project = asking("{ id: size, ask: Is it big enough? }");
    let form = first_message(&mut with_forms(&project, "claude-code"));
    assert_eq!(column(&choices(&form)["oneOf"], "const"), json!(["approve", "cancel"]));
    assert_eq!(choices(&form).get("enumNames"), None);

    for (client, revision) in [("claude-code", "2025-06-18"), ("tests", "2025-11-25")] {
        let (mut server, _) =
            Server::start_as(&mut server_command(&project), client, revision, json!({ "elicitation": {} }));
        assert_eq!(choices(&first_message(&mut server))["enumNames"], json!(["Approve", "Cancel the run"]));
    }
}

#[test]
fn a_question_with_a_timed_default_gets_no_form_that_cannot_be_closed() {
    for (more, result_type) in [("", "input_required"), (", default: approve, after: 30s", "complete")] {
        let project = asking(&format!("{{ id: size, ask: Is it big enough?{more} }}"));
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientInfo": { "name": "tests", "version": "1" },
            "io.modelcontextprotocol/clientCapabilities": { "elicitation": { "form": {} } },
        });
        let call = json!({ "name": "start_run", "arguments": { "workflow": "shed" }, "_meta": meta });
        let result = project.serve().request("tools/call", call)["result"].take();
        assert_eq!((&result["resultType"], result["isError"] == true), (&json!(result_type), false), "{result}");
    }
}
