use serde_json::{Value, json};

use crate::project::{Project, assert_has};

fn at(minute: u32) -> String {
    format!("2030-01-01T10:{minute:02}:00Z")
}

fn call(minute: u32, name: &str, input: Value) -> Value {
    let block = json!({ "type": "tool_use", "id": format!("call{minute}"), "name": name, "input": input });
    let message = json!({ "usage": { "input_tokens": 1 }, "content": [block] });
    json!({ "timestamp": at(minute), "requestId": format!("request{minute}"), "message": message })
}

fn result(minute: u32, of_minute: u32, content: Value) -> Value {
    let block = json!({ "type": "tool_result", "tool_use_id": format!("call{of_minute}"), "content": content });
    json!({ "timestamp": at(minute), "message": { "content": [block] } })
}

fn lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\r\n")).collect()
}

fn milestones(profile: &Value) -> Value {
    profile["milestones"].as_array().unwrap().iter().map(|each| json!([each["name"], each["minutes"]])).collect()
}

#[test]
fn a_response_counts_once_and_is_weighted_by_cache_price() {
    let row = |output: u64| {
        let usage = json!({ "input_tokens": 10, "output_tokens": output, "cache_read_input_tokens": 1000,
            "cache_creation_input_tokens": 300, "cache_creation": { "ephemeral_1h_input_tokens": 100 } });
        json!({ "message": { "id": "same", "usage": usage } })
    };
    let project = Project::new();
    project.write("run.jsonl", &format!("\u{feff}{}{{\"cut", lines(&[row(2), row(50), row(7)])));
    let profile = project.json(&["profile", "--transcript", "run.jsonl", "--window", "full"]);
    let total = &profile["total"];
    assert_eq!(
        json!([total["responses"], total["usage"]["output_tokens"], total["naive_usage"]["output_tokens"]]),
        json!([1, 50, 59])
    );
    assert_eq!(total["weighted_input_tokens"], 10 + 250 + 200 + 100);
    assert_eq!(profile["warnings"], json!(["unreadable lines skipped in run.jsonl: 1"]));
    let cheaper = project.json(&["profile", "--transcript", "run.jsonl", "--cache-read-price", "0.025"]);
    assert_eq!(cheaper["total"]["weighted_input_tokens"], 10 + 250 + 200 + 25);
}

#[test]
fn classic_start_up_ends_when_the_first_real_activity_does() {
    let enter = |minute, session: &str, activity: &str| {
        call(
            minute,
            "mcp__workflow-server__next_activity",
            json!({ "session_index": session, "activity_id": activity }),
        )
    };
    let project = Project::new();
    let session = project.home.join(".claude/projects/app/abc123");
    let main = [
        call(0, "start_session", json!({})),
        enter(1, "META", "discover-session"),
        call(2, "AskUserQuestion", json!({})),
        result(5, 2, json!([{ "type": "text", "text": "é😀" }])),
        enter(6, "WORK", "plan"),
        call(7, "Agent", json!({})),
        enter(9, "WORK", "build"),
        call(10, "Agent", json!({})),
    ];
    project.write(session.with_extension("jsonl"), &lines(&main));
    for (name, dispatched) in [("early", 7), ("late", 10)] {
        let mut row = call(20, "Read", json!({}));
        row["isSidechain"] = json!(true);
        project.write(session.join(format!("subagents/{name}.jsonl")), &lines(&[row, result(21, 20, json!("four"))]));
        let meta = json!({ "description": format!("The {name} one"), "toolUseId": format!("call{dispatched}") });
        project.write(session.join(format!("subagents/{name}.meta.json")), &meta.to_string());
    }

    let profile = project.json(&["profile", "--session", "abc"]);
    let expected =
        json!([["start_session", 0.0], ["first_activity", 6.0], ["first_worker", 7.0], ["first_work_done", 9.0]]);
    assert_eq!(milestones(&profile), expected);
    assert_eq!(profile["user_wait_minutes"], 3.0);
    assert_eq!(json!([profile["main"]["responses"], profile["total"]["responses"]]), json!([6, 7]));
    assert_eq!(profile["tools"][0], json!({ "tool": "Read", "calls": 1, "result_chars": 4 }));
    assert_eq!(profile["tools"][1], json!({ "tool": "AskUserQuestion", "calls": 1, "result_chars": 3 }));
    let whole = project.run(&["profile", "--session", "abc", "--window", "full"]);
    assert_has(&whole, &["Whole session: 10.0 minutes, 3.0 of them", "The early one", "The late one"]);

    project.write(session.with_file_name("abd.jsonl"), "");
    assert_has(&project.refusal(&["profile", "--session", "ab"], 1), &["2 sessions", "abc123.jsonl"]);
    assert_has(&project.refusal(&["profile", "--session", "abd"], 1), &["no model responses"]);
    assert_has(&project.refusal(&["profile", "--session", "x"], 1), &["no session"]);
}

#[test]
fn guided_start_up_ends_at_the_first_report() {
    let mut stray = call(1, "Read", json!({}));
    stray["isSidechain"] = json!(true);
    let rows = [
        call(0, "mcp__w__start_run", json!({})),
        stray,
        call(2, "mcp__w__advance", json!({})),
        call(4, "mcp__w__advance", json!({ "turn": 1 })),
        call(8, "mcp__w__answer_checkpoint", json!({ "turn": 2 })),
    ];
    let project = Project::new();
    project.write("run.jsonl", &lines(&rows));
    let profile = project.json(&["profile", "--transcript", "run.jsonl"]);
    let expected = json!([["start_run", 0.0], ["advance", 2.0], ["first_work_done", 4.0], ["answer_checkpoint", 8.0]]);
    assert_eq!(milestones(&profile), expected);
    assert_eq!(profile["total"]["responses"], 3);
    assert_has(profile["warnings"][0].as_str().unwrap(), &["workers are not counted"]);
}
