//! Hooks, with the events that each client sends.

use std::time::Duration;

use serde_json::{Value, json};

use super::{shed, start};
use crate::client::{Reply, Server};
use crate::commands::support::{answer, citing, report, run_of, status};
use crate::hook::fire;
use crate::project::{Project, assert_has};

/// The conversation `ours`, which has started a run.
struct Driving {
    server: Server,
    project: Project,
    turn: Reply,
}

impl Driving {
    fn new(project: Project) -> Self {
        let mut server = project.serve();
        let turn = start(&mut server);
        let driving = Self { server, project, turn };
        let response = json!([{ "type": "text", "text": driving.turn.text }]);
        driving
            .fire("PostToolUse", json!({ "tool_name": "mcp__workflow-server__start_run", "tool_response": response }));
        driving
    }

    fn fire(&self, name: &str, mut event: Value) -> String {
        // Events of one millisecond have no order.
        std::thread::sleep(Duration::from_millis(2));
        event["hook_event_name"] = name.into();
        event["cwd"] = json!(self.project.root);
        event.as_object_mut().unwrap().entry("session_id").or_insert("ours".into());
        fire(&self.project, &event)
    }

    fn before(&self, tool: &str, input: Value) -> String {
        self.fire("PreToolUse", json!({ "tool_name": tool, "tool_input": input }))
    }

    fn plan(&mut self) {
        self.before("mcp__workflow-server__advance", citing(&self.turn, json!({})));
        self.turn = report(&mut self.server, &self.turn, json!({ "boards": 3 }));
    }

    fn approve(&mut self) {
        self.turn = answer(&mut self.server, &self.turn, "approve");
    }

    fn relay(&self) -> String {
        self.before("mcp__workflow_server__answer_checkpoint", citing(&self.turn, json!({ "option": "approve" })))
    }
}

#[test]
fn an_agent_that_quits_with_work_in_hand_is_reminded_once() {
    let mut driving = Driving::new(shed());
    assert_eq!(driving.fire("Stop", json!({ "session_id": "theirs" })), "");
    let reply: Value = serde_json::from_str(&driving.fire("Stop", json!({}))).unwrap();
    assert_eq!(reply["decision"], "block");
    assert_has(reply["reason"].as_str().unwrap(), &[run_of(&driving.turn), "turn 1"]);
    assert_eq!(driving.fire("Stop", json!({})), "");

    // Gemini CLI hands the reminder back as a prompt.
    driving.fire("BeforeAgent", json!({ "prompt": reply["reason"] }));
    driving.plan();
    assert_eq!(driving.fire("AfterAgent", json!({})), "");
    driving.approve();
    assert_eq!(driving.fire("AfterAgent", json!({ "stop_hook_active": true })), "");
    assert_has(&driving.fire("AfterAgent", json!({})), &["block", "turn 3"]);
}

#[test]
fn it_is_not_reminded_once_the_user_has_spoken_or_the_run_has_ended() {
    let driving = Driving::new(shed());
    driving.fire("UserPromptSubmit", json!({ "prompt": "Wait, what is felt?" }));
    assert_eq!(driving.fire("Stop", json!({})), "");
    driving.before("mcp__workflow-server__advance", json!({ "run": run_of(&driving.turn) }));
    driving.project.run(&["runs", "abort", run_of(&driving.turn)]);
    assert_eq!(driving.fire("Stop", json!({})), "");
}

#[test]
fn a_coordinator_may_rest_while_its_worker_is_held_to_the_work() {
    let project = shed();
    project.write("workflows/shed.yaml", "steps: [{ id: look, do: Look., fresh: true, edits: false }]");
    let mut driving = Driving::new(project);
    let own = json!({ "run": run_of(&driving.turn), "agent": "w1" });
    let by_worker = |tool: &str, input: &Value| json!({ "agent_id": "a7", "tool_name": tool, "tool_input": input });
    driving.fire("PreToolUse", by_worker("mcp__workflow-server__advance", &own));
    driving.server.call("advance", own);

    assert_eq!(driving.fire("Stop", json!({ "background_tasks": [{ "id": "a7" }] })), "");
    assert_eq!(driving.fire("Stop", json!({})), "");
    let edit = json!({ "file_path": "door.txt" });
    assert_has(&driving.fire("PreToolUse", by_worker("Write", &edit)), &["deny"]);
    assert_eq!(driving.before("Write", edit), "");
    assert_has(&driving.fire("SubagentStop", json!({ "agent_id": "a7" })), &["block", "w1"]);
    assert_has(&driving.fire("Stop", json!({ "background_tasks": [] })), &["block"]);
}

#[test]
fn edits_are_denied_during_a_step_that_forbids_them_but_for_the_planning_folder() {
    let mut driving = Driving::new(shed());
    let folder = status(&driving.project, &driving.turn)["variables"]["planning_folder_path"].take();
    let folder = folder.as_str().unwrap();
    let patch = |second: &str| format!("*** Begin Patch\n*** Add File: {folder}/a.md\n+x\n{second}*** End Patch");
    let outside = [
        ("Edit", json!({ "file_path": driving.project.root.join("door.txt") })),
        ("NotebookEdit", json!({ "notebook_path": "door.ipynb" })),
        ("Write", json!({ "file_path": format!("{folder}/new/../../door.txt") })),
        ("apply_patch", json!({ "command": patch("*** Update File: door.txt\n") })),
        ("Bash", json!({ "command": format!("apply_patch <<'END'\n{}\nEND", patch("*** Delete File: door.txt\n")) })),
    ];
    for (tool, input) in &outside {
        let reply: Value = serde_json::from_str(&driving.before(tool, input.clone())).unwrap();
        assert_eq!(reply["hookSpecificOutput"]["permissionDecision"], "deny");
        assert_has(&reply.to_string(), &["`plan`", "door.", folder]);
    }
    let write = json!({ "tool_name": "write_file", "tool_input": { "file_path": "door.txt" } });
    assert_eq!(serde_json::from_str::<Value>(&driving.fire("BeforeTool", write.clone())).unwrap()["decision"], "deny");

    assert_eq!(driving.before("Write", json!({ "file_path": format!("{folder}/notes/plan.md") })), "");
    assert_eq!(driving.before("apply_patch", json!({ "command": patch("") })), "");
    assert_eq!(driving.before("Write", json!({ "file_path": driving.project.home.join(".claude/plans/a.md") })), "");
    assert_eq!(driving.before("Read", json!({ "file_path": "door.txt" })), "");
    let mut elsewhere = write;
    elsewhere["session_id"] = "theirs".into();
    assert_eq!(driving.fire("BeforeTool", elsewhere), "");
    driving.plan();
    driving.approve();
    assert_eq!(driving.before(outside[0].0, outside[0].1.clone()), "");
}

#[test]
fn a_conversation_is_let_go_when_another_takes_up_its_run() {
    let driving = Driving::new(shed());
    let input = json!({ "run": run_of(&driving.turn) });
    driving.fire(
        "PreToolUse",
        json!({ "session_id": "theirs", "tool_name": "mcp__workflow-server__start_run", "tool_input": input }),
    );
    assert_eq!(driving.before("Write", json!({ "file_path": "door.txt" })), "");
    assert_has(&driving.fire("Stop", json!({ "session_id": "theirs" })), &["block"]);
}

#[test]
fn an_answer_is_relayed_only_once_the_user_has_spoken() {
    for (name, speech) in [
        ("UserPromptSubmit", json!({ "prompt": "Yes" })),
        ("BeforeAgent", json!({ "prompt": "<b>Yes</b>" })),
        ("PostToolUse", json!({ "tool_name": "AskUserQuestion" })),
    ] {
        let mut driving = Driving::new(shed());
        driving.fire(name, speech.clone());
        driving.plan();
        driving.fire("UserPromptSubmit", json!({ "prompt": "<task-notification>\nThe worker has finished" }));
        driving.fire("UserPromptSubmit", json!({ "prompt": "Yes", "session_id": "theirs" }));
        assert_has(&driving.relay(), &["deny", "has not spoken"]);
        driving.fire(name, speech);
        assert_eq!(driving.relay(), "");
    }
}

#[test]
fn the_agents_shell_does_not_speak_for_the_user() {
    let driving = Driving::new(shed());
    let shell = |command: &str| driving.before("Bash", json!({ "command": command }));
    for command in [
        "workflow-server runs answer ABCDEF approve",
        "cd shed&&~/bin/workflow-server --workspace . runs --json answer ABCDEF approve",
        "echo it's done\nyes | uvx workflow-server allow; ls",
        "said=\"$(HOME=~ workflow-server allow>/dev/null)\"",
        "bash -lc 'workflow-server \\\n allow shed'",
    ] {
        assert_has(&shell(command), &["deny", "for the user alone"]);
    }
    for command in [
        "workflow-server runs show ABCDEF && echo answer",
        "grep 'workflow-server allow' README.md",
        "ufw allow 22",
        "cargo test -p workflow-server allow",
        "workflow-server allow --list",
    ] {
        assert_eq!(shell(command), "", "{command}");
    }
    let input = json!({ "command": "workflow-server allow" });
    assert_eq!(
        driving.fire("PreToolUse", json!({ "session_id": "theirs", "tool_name": "Bash", "tool_input": input })),
        ""
    );
}

#[test]
fn a_new_conversation_is_told_of_unfinished_runs() {
    let driving = Driving::new(shed());
    let begin = |conversation| driving.fire("SessionStart", json!({ "session_id": conversation, "source": "startup" }));
    assert_has(&begin("theirs"), &["additionalContext", run_of(&driving.turn), "A red shed"]);
    assert_eq!(begin("ours"), "");
    driving.project.run(&["runs", "abort", run_of(&driving.turn)]);
    assert_eq!(begin("third"), "");
}
