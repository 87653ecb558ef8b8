//! No reply leaves out text that its client has dropped.

use serde_json::{Value, json};

use super::{RULE, serve_as, shed, start};
use crate::client::{Reply, Server};
use crate::commands::support::{answer, citing, report, run_of, server_command};
use crate::hook::fire;
use crate::project::assert_has;

#[test]
fn a_client_that_drops_text_unannounced_gets_the_rules_with_every_turn() {
    for (client, is_resent) in [("gemini-cli-mcp-client", true), ("opencode", true), ("claude-code", false)] {
        let project = shed();
        let mut server = serve_as(&project, client, json!({}));
        let first = start(&mut server);
        let question = report(&mut server, &first, json!({ "boards": 3 }));
        assert_eq!(answer(&mut server, &question, "approve").text.contains(RULE), is_resent, "{client}");
    }
}

#[test]
fn such_a_client_still_gets_every_page() {
    let project = shed();
    let lines: String = (0..300).map(|number| format!("      Line {number} of the plan.\n")).collect();
    project.write("workflows/shed.yaml", &format!("steps:\n  - id: plan\n    do: |\n{lines}"));
    let mut command = server_command(&project);
    let (mut server, _) =
        Server::start_as(command.env("MAX_RESPONSE_BYTES", "2000"), "opencode", "2025-11-25", json!({}));
    let run = run_of(&start(&mut server)).to_owned();
    assert_has(&server.call("advance", json!({ "run": run })).text, &["Line 0 of", "Line 299 of"]);
}

#[test]
fn codex_gets_the_rules_again_when_its_window_changes() {
    for (window, is_resent) in [("thread:0", false), ("thread:1", true)] {
        let project = shed();
        let mut server = serve_as(&project, "codex-mcp-client", json!({}));
        let mut call = |tool: &str, arguments: Value, window: &str| {
            Reply::from(server.request(
                "tools/call",
                json!({ "name": tool, "arguments": arguments, "_meta": { "windowId": window } }),
            ))
        };
        let first = call("start_run", json!({ "workflow": "shed" }), "thread:0");
        let question = call("advance", citing(&first, json!({ "outputs": { "boards": 3 } })), window);
        let next = call("answer_checkpoint", citing(&question, json!({ "option": "approve" })), window);
        assert_eq!(next.text.contains(RULE), is_resent, "{window}");
    }
}

#[test]
fn only_the_context_that_was_compacted_forgets() {
    let project = shed();
    let pair = "[{ id: a, do: Look., out: { a: text } }, { id: b, do: Look., out: { b: text } }]";
    project.write("workflows/shed.yaml", &format!("rules: [{RULE}]\nsteps: [{{ id: both, parallel: {pair} }}]"));
    let mut server = project.serve();
    let run = run_of(&start(&mut server)).to_owned();
    let event = |name: &str, conversation: &str, sub_agent: &str, input: Value| {
        let tool = "mcp__workflow-server__advance";
        let event = json!({ "hook_event_name": name, "source": "compact", "session_id": conversation, "agent_id": sub_agent, "tool_name": tool, "tool_input": input });
        fire(&project, &event)
    };
    for (sub_agent, agent) in [("first", "w1"), ("second", "w2")] {
        event("PreToolUse", "ours", sub_agent, json!({ "run": run, "agent": agent }));
        server.call("advance", json!({ "run": run, "agent": agent }));
    }
    fire(&project, &json!({ "hook_event_name": "UserPromptSubmit", "session_id": "theirs", "prompt": "Hello" }));

    assert_eq!(event("SessionStart", "theirs", "", Value::Null), "");
    assert_has(&event("SessionStart", "ours", "second", Value::Null), &["w2"]);
    let forgetters = || {
        let journal = rusqlite::Connection::open(project.state_dir().join("journal.sqlite")).unwrap();
        let bodies: String = journal.query_row("SELECT group_concat(body) FROM entries", [], |row| row.get(0)).unwrap();
        ["w1", "w2"].map(|agent| bodies.contains(&format!(r#""forgotten","data":{{"agentId":"{agent}"}}"#)))
    };
    assert_eq!(forgetters(), [false, true]);
    // Another conversation that takes up the work holds none of what the first was sent.
    event("PreToolUse", "theirs", "", json!({ "run": run, "agent": "w1" }));
    assert_eq!(forgetters(), [true, true]);
}
