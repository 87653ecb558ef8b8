use std::io::Write;
use std::process::{Output, Stdio};

use serde_json::{Value, json};

use crate::gated::Gated;
use crate::project::{BINARY, Project, assert_has};

/// Runs it away from the project, as Claude Code does once the agent has changed directory.
fn hook(project: &Project, input: &str) -> Output {
    let mut command = project.command(BINARY);
    command.arg("hook").current_dir(&project.home).env("CLAUDE_PROJECT_DIR", &project.root);
    let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    process.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    process.wait_with_output().unwrap()
}

pub(crate) fn fire(project: &Project, event: &Value) -> String {
    let output = hook(project, &event.to_string());
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// A response made now, which calls a tool. A transcript repeats such a line as the response grows.
fn response(tool: &str, input: &Value, output_tokens: u64) -> String {
    let (id, now) = (format!("request-{output_tokens}"), jiff::Timestamp::now().to_string());
    let call = json!({ "type": "tool_use", "id": id, "name": format!("mcp__workflow-server__{tool}"), "input": input });
    let line = |output_tokens| {
        let usage = json!({ "input_tokens": 1, "cache_read_input_tokens": 1000, "output_tokens": output_tokens });
        json!({ "isSidechain": true, "timestamp": now, "requestId": id, "message": { "usage": usage, "content": [call] } })
    };
    format!("{}\n{}\n", line(1), line(output_tokens))
}

fn stop(project: &Project, transcript: &str) {
    project.write("agent.jsonl", transcript);
    let path = project.root.join("agent.jsonl");
    fire(project, &json!({ "hook_event_name": "SubagentStop", "agent_id": "a7", "agent_transcript_path": path }));
}

#[test]
fn after_compaction_text_is_sent_again() {
    let mut gated = Gated::started(json!({ "request": "Plan" }));
    let fetch =
        |gated: &mut Gated| gated.server.call("fetch_material", json!({ "run": gated.run, "ids": ["plan"] })).text;
    let template = gated.project.read("workflows/ship/resources/plan.md");
    let words = template.lines().last().unwrap();
    let compacted = json!({ "hook_event_name": "SessionStart", "source": "compact" });
    for event in [&json!({ "hook_event_name": "PreCompact", "trigger": "auto" }), &compacted] {
        fetch(&mut gated);
        fire(
            &gated.project,
            &json!({ "hook_event_name": "SessionStart", "source": "startup", "session_id": "another" }),
        );
        assert!(!fetch(&mut gated).contains(words));
        fire(&gated.project, event);
        assert_has(&fetch(&mut gated), &[words]);
    }
    let reply: Value = serde_json::from_str(&fire(&gated.project, &compacted)).unwrap();
    let context = reply["hookSpecificOutput"]["additionalContext"].as_str().unwrap();
    assert_has(context, &[&format!("advance {}", json!({ "run": gated.run }))]);
}

#[test]
fn a_worker_that_stops_again_is_counted_once_and_by_activity() {
    let mut gated = Gated::started(json!({ "request": "Plan", "delegate": true }));
    let own = json!({ "run": gated.run, "agent": "w1" });
    let mut transcript =
        response("advance", &json!({ "run": "AAAAAA", "agent": "w1" }), 10) + &response("advance", &own, 20);
    assert_eq!(gated.work(Some("w1"), json!({ "plan_summary": "Plan" }))["kind"], "stop");
    stop(&gated.project, &transcript);
    stop(&gated.project, &transcript);

    gated.project.run(&["runs", "answer", &gated.run, "approve"]);
    assert_eq!(gated.turn(Some("w1"))["activity"], "carry-out");
    transcript += &response("advance", &own, 400);
    stop(&gated.project, &transcript);
    let report = gated.project.json(&["report", &gated.run]);
    let output = |row: &Value| row["usage"]["output_tokens"].clone();
    assert_eq!([&report["activities"][0], &report["activities"][1], &report["total"]].map(output), [30, 400, 430]);
    assert_eq!(report["total"]["usage"]["total_tokens"], 3433);
    assert_eq!(report["total"]["dispatches_without_usage"], 0);
}

#[test]
fn a_classic_workers_transcript_outranks_what_its_coordinator_reports() {
    let Gated { mut server, project, .. } = Gated::started(json!({}));
    let index = server.call("start_session", json!({ "workflow_id": "ship" })).json()["session_index"].clone();
    server.call("next_activity", json!({ "session_index": index, "activity_id": "plan" }));
    let take = json!({ "session_index": index, "agent_id": "helper", "context_tokens": 100_000 });
    server.call("get_activity", take.clone());
    let usage = json!({ "total_tokens": 9, "subagent_tokens": 9 });
    let report = json!({ "session_index": index, "activity": "plan", "usage": usage, "basis": "delta" });
    server.call("record_usage", report.clone());
    stop(&project, &response("get_activity", &take, 50));
    server.call("record_usage", report);

    let measured = json!({ "input_tokens": 1, "output_tokens": 50, "total_tokens": 1051 });
    let view = server.call("inspect_session", json!({ "session_index": index, "view": "usage" })).json();
    assert_eq!(view["totals"], measured);
    let run = index.as_str().unwrap();
    assert_eq!(project.json(&["runs", "show", run])["cost"]["usage"], measured);
    assert_eq!(project.json(&["report", run])["total"]["usage"]["total_tokens"], 1051);
}

#[test]
fn it_creates_nothing_and_never_exits_with_2() {
    let project = Project::new();
    for name in ["PreCompact", "SessionStart", "Notification"] {
        assert_eq!(fire(&project, &json!({ "hook_event_name": name, "source": "compact" })), "");
    }
    assert_eq!(hook(&project, "not JSON").status.code(), Some(1));
    project.refusal(&["hook", "--no-such-flag"], 1);
    assert_eq!((project.home.read_dir().unwrap().count(), project.root.read_dir().unwrap().count()), (0, 0));

    let gated = Gated::new("Plan");
    for odd in [
        json!({ "hook_event_name": "SubagentStop", "agent_id": "a7", "agent_type": "", "agent_transcript_path": "gone.jsonl" }),
        json!({ "hook_event_name": "SubagentStop", "agent_transcript_path": null, "cwd": null }),
        json!({ "hook_event_name": "PreToolUse", "tool_name": "mcp__workflow-server__advance", "tool_input": "text" }),
        json!({ "hook_event_name": "stop", "conversation_id": "c" }),
        json!({}),
    ] {
        assert_eq!(fire(&gated.project, &odd), "");
    }
    assert!(hook(&gated.project, r#"{"hook_event_name":"UserPromptSubmit","prompt":"\ud83d"}"#).status.success());
    stop(&gated.project, &response("Read", &json!({ "run": gated.run }), 5));
    assert_eq!(gated.status()["cost"]["usage"], Value::Null);
}

#[test]
fn what_a_helper_fetches_is_not_taken_to_have_reached_the_agent() {
    let mut gated = Gated::started(json!({ "request": "Plan" }));
    let words = gated.project.read("workflows/ship/resources/plan.md").lines().last().unwrap().to_owned();
    let arguments = json!({ "run": gated.run, "ids": ["plan"] });
    let mut is_sent = |sub_agent: &str, tool: &str| {
        let name = format!("mcp__workflow-server__{tool}");
        let event = json!({ "hook_event_name": "PreToolUse", "session_id": "ours", "agent_id": sub_agent, "tool_name": name, "tool_input": arguments });
        fire(&gated.project, &event);
        gated.server.call("fetch_material", arguments.clone()).text.contains(&words)
    };
    assert!(is_sent("", "advance"));
    assert_eq!(["", "helper", "", ""].map(|reader| is_sent(reader, "fetch_material")), [false, true, true, false]);
}
