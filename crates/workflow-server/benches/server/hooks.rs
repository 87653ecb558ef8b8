//! How long a client waits for a hook: the whole process, from its start to its exit.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::client::{Server, command};
use crate::{SAMPLES, median, time};

const OTHER_RUNS: usize = 200;
/// Just short of a snapshot, so that each hook replays the most that any does.
const TURNS: usize = 120;
const WORKFLOW: &str = "inputs: { items: list }
steps: [{ id: all, each: items, as: item, max: 1000, edits: false, steps: [{ id: look, do: 'Look at {item}.' }] }]";

pub(crate) fn measure(scratch: &Path) {
    let (corpus, workspace) = (scratch.join("hooks-corpus"), scratch.join("hooks"));
    fs::create_dir_all(&corpus).unwrap();
    fs::write(corpus.join("survey.yaml"), WORKFLOW).unwrap();
    let mut server = Server::start(&corpus, &workspace);
    let start = json!({ "workflow": "survey", "inputs": { "items": Vec::from_iter(0..=TURNS) } });
    server.call_many("start_run", OTHER_RUNS, |_| start.clone());
    let mut turn = server.call("start_run", start)["turn"].take();
    for _ in 0..TURNS {
        turn = server.call("advance", json!({ "run": turn["run"], "turn": turn["number"] }))["turn"].take();
    }
    let fire = |event: &Value| {
        let mut hook =
            command(&corpus, &workspace).arg("hook").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        hook.stdin.take().unwrap().write_all(event.to_string().as_bytes()).unwrap();
        let output = hook.wait_with_output().unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stdout).unwrap()
    };
    let before =
        |tool: &str, input: Value| json!({ "hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": input });

    println!("\nHooks, at turn {TURNS} and beside {OTHER_RUNS} runs, ms");
    for (label, conversation, mut event, reply) in [
        ("before one of our tools", "ours", before("mcp__workflow-server__advance", json!({ "run": turn["run"] })), ""),
        ("before a shell command", "ours", before("Bash", json!({ "command": "make test" })), ""),
        ("before an edit, which it denies", "ours", before("Write", json!({ "file_path": "main.rs" })), "deny"),
        ("the agent stops", "ours", json!({ "hook_event_name": "Stop", "stop_hook_active": true }), ""),
        ("the user speaks", "ours", json!({ "hook_event_name": "UserPromptSubmit", "prompt": "Go on" }), ""),
        ("after compaction", "ours", json!({ "hook_event_name": "SessionStart", "source": "compact" }), "advance"),
        ("a new conversation", "new", json!({ "hook_event_name": "SessionStart", "source": "startup" }), "unfinished"),
    ] {
        event["session_id"] = conversation.into();
        let times = (0..SAMPLES).map(|_| time(|| assert!(fire(&event).contains(reply))));
        println!("  {label:<46}{:>10.1}", median(times));
    }
}
