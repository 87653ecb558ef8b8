//! Guided runs that were stored in each format, one at each phase, go on as the release that stored them went on.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::agents::{Agents, answer, expected_outputs};
use crate::bakery::{FIXTURES, copy_tree};
use crate::client::{Reply, Server};
use crate::project::Project;

/// More than any of the runs has left.
const MOST_TURNS: usize = 60;

/// An entry of `phases.json`.
#[derive(Deserialize)]
struct Phase {
    name: String,
    /// `_meta.turn` of the last turn that the old release issued.
    issued: Value,
    /// The parameters of the next `tools/call`, which cites a turn or answers a form of the old release.
    call: Value,
    /// What the agents remember as they make that call.
    agents: Agents,
    rest: Rest,
    /// Set where the folder alone is not enough for `call`: the rest of the run for a context that attaches afresh.
    rest_from_older_folder: Option<Rest>,
}

/// How a run went on. It has no turn numbers, which a release is free to choose.
#[derive(Debug, PartialEq, Deserialize)]
struct Rest {
    turns: Vec<String>,
    status: Value,
    variables: Value,
}

fn formats() -> [PathBuf; 2] {
    ["format-1-phases", "format-2-phases"].map(|name| Path::new(FIXTURES).join(name))
}

fn phases(stored: &Path) -> Vec<Phase> {
    serde_json::from_slice(&std::fs::read(stored.join("phases.json")).unwrap()).unwrap()
}

fn project_with_folders(stored: &Path) -> Project {
    let project = Project::new();
    project.install_key(&Path::new(FIXTURES).join("format-1/key.hex"));
    copy_tree(&stored.join("workflows"), &project.root.join("workflows"));
    copy_tree(&stored.join("plans"), &project.plan(""));
    project
}

pub(super) fn project_with_journal(stored: &Path) -> Project {
    let project = project_with_folders(stored);
    let journal = project.journal();
    journal.execute_batch(&project.read(stored.join("journal.sql"))).unwrap();
    for table in ["runs", "entries", "snapshots", "sessions", "durations"] {
        journal.execute(&format!("UPDATE {table} SET workspace = ?1"), [project.root.to_str()]).unwrap();
    }
    project
}

fn outline(turn: &Value) -> String {
    let text = |key: &str| turn[key].as_str().unwrap();
    match text("kind") {
        "work" => {
            let steps: Vec<_> = turn["steps"].as_array().unwrap().iter().map(|step| step.as_str().unwrap()).collect();
            format!("work {}: {}", text("activity"), steps.join(", "))
        }
        "ask" => format!("ask {}", text("checkpoint")),
        "dispatch" if turn["resume"] == true => format!("resume {}", text("agent")),
        "dispatch" => format!("dispatch {}", text("agent")),
        "done" => format!("done {}", text("status")),
        kind => kind.to_owned(),
    }
}

/// The reports and answers under which the fixture was recorded. `None` once the run has ended.
fn next_call(agents: &mut Agents, reply: &Reply) -> Option<Value> {
    let outputs = json!({ "is_dry": true, "bed_names": ["north", "south", "east"], "can_count": 3, "barrow_count": 2,
 "oiling_command": "true", "oil_exit_code": 0, "lock_exit_code": 0, "count_exit_code": 0 });
    let turn = reply.turn();
    let (tool, arguments) = match turn["kind"].as_str().unwrap() {
        "work" => ("advance", agents.report(turn, expected_outputs(turn, &outputs))),
        "ask" if turn["options"][0] == "retry" => ("answer_checkpoint", answer(turn, "retry")),
        "ask" if turn["checkpoint"] == "allow-commands" => ("answer_checkpoint", answer(turn, "agent")),
        "ask" if reply.text.contains("Sow the south bed?") => ("answer_checkpoint", answer(turn, "leave")),
        "ask" => ("answer_checkpoint", answer(turn, "sow")),
        "dispatch" => ("advance", agents.hand_to_worker(turn)),
        "stop" => ("advance", agents.hand_to_coordinator(turn)),
        _ => return None,
    };
    Some(json!({ "name": tool, "arguments": arguments }))
}

/// Makes `call` and goes on to the end of its run. The error is a refusal.
fn play(server: &mut Server, mut call: Value, mut agents: Agents) -> Result<Rest, String> {
    let run = call["arguments"]["run"].clone();
    let mut turns = Vec::new();
    while turns.len() < MOST_TURNS {
        let reply = Reply::from(server.request("tools/call", call.clone()));
        if reply.is_error {
            return Err(format!("after {turns:?}, {call} was refused: {}", reply.text));
        }
        turns.push(outline(reply.turn()));
        match next_call(&mut agents, &reply) {
            Some(next) => call = next,
            None => break,
        }
    }
    let mut status = server.call("run_status", json!({ "run": run })).json();
    // It depends on where the project is.
    status["variables"].as_object_mut().unwrap().remove("planning_folder_path");
    Ok(Rest { turns, status: status["status"].take(), variables: status["variables"].take() })
}

/// Says how a run went astray, if it did, so that one failure can list every phase at fault.
fn difference(name: &str, played: Result<Rest, String>, recorded: &Rest) -> Option<String> {
    match played {
        Ok(played) if played == *recorded => None,
        Ok(played) => Some(format!("{name}:\n  recorded {recorded:?}\n  played   {played:?}")),
        Err(refusal) => Some(format!("{name}: {refusal}")),
    }
}

#[test]
fn a_run_at_any_phase_goes_on_from_the_journal() {
    for stored in formats() {
        play_from_the_journal(&stored);
    }
}

#[test]
fn a_run_at_any_phase_goes_on_from_its_folder_alone() {
    for stored in formats() {
        play_from_folders(&stored);
    }
}

fn play_from_the_journal(stored: &Path) {
    let project = project_with_journal(stored);
    let mut server = project.serve();
    let mut differences = Vec::new();
    for phase in phases(stored) {
        let played = play(&mut server, phase.call, phase.agents);
        differences.extend(difference(&phase.name, played, &phase.rest));
    }
    assert!(differences.is_empty(), "{stored:?}:\n{}", differences.join("\n"));
}

fn play_from_folders(stored: &Path) {
    let project = project_with_folders(stored);
    let mut server = project.serve();
    let mut differences = Vec::new();
    for phase in phases(stored) {
        let (played, recorded) = match phase.rest_from_older_folder {
            Some(rest) => {
                let attach = json!({ "name": "start_run", "arguments": { "run": phase.issued["run"] } });
                (play(&mut server, attach, Agents::default()), rest)
            }
            None => (play(&mut server, phase.call, phase.agents), phase.rest),
        };
        differences.extend(difference(&phase.name, played, &recorded));
    }
    assert!(differences.is_empty(), "{stored:?}:\n{}", differences.join("\n"));
}
