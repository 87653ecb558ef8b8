//! Whole runs, word for word as agents read them.
//!
//! After a deliberate change, run these with `INSTA_UPDATE=always` and review the diff of `snapshots/`.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::agents::{Agents, answer, expected_outputs};
use crate::client::Server;
use crate::project::Project;

/// A shorter stretch of repeated lines is easier to read than a note that it was left out.
const FEWEST_LINES_LEFT_OUT: usize = 4;

/// Plays runs and writes down each call with its reply.
struct Transcript {
    server: Server,
    project: Project,
    agents: Agents,
    /// `_meta.turn` of the last reply.
    turn: Value,
    /// Run ids, in order of appearance.
    runs: Vec<String>,
    /// Lines that the snapshot of the solo run shows already.
    solo_lines: HashSet<String>,
    text: String,
}

impl Transcript {
    fn new(project: Project) -> Self {
        Self {
            server: project.serve(),
            project,
            agents: Agents::default(),
            turn: Value::Null,
            runs: Vec::new(),
            solo_lines: HashSet::new(),
            text: String::new(),
        }
    }

    fn call(&mut self, tool: &str, arguments: Value) {
        let reply = self.server.call(tool, arguments.clone());
        self.turn = reply.turn().clone();
        let run = self.turn["run"].as_str().unwrap().to_owned();
        if !self.runs.contains(&run) {
            self.runs.push(run);
        }
        let mut text = self.normalise(&reply.text);
        if self.turn["kind"] == "work" {
            text = self.without_solo_lines(&text);
        }
        let heading = self.normalise(&format!("════ {tool} {arguments}\n──── {}", self.turn));
        self.text += &format!("{heading}\n{text}\n\n");
    }

    fn normalise(&self, text: &str) -> String {
        let mut text = text.replace(self.project.root.to_str().unwrap(), "[project]");
        for (index, run) in self.runs.iter().enumerate() {
            text = text.replace(run, &format!("[run{}]", index + 1));
        }
        text
    }

    fn without_solo_lines(&self, text: &str) -> String {
        let lines: Vec<_> = text.lines().collect();
        let is_known = |line: &str| !line.is_empty() && !line.starts_with('▼') && self.solo_lines.contains(line);
        let mut kept = Vec::new();
        for stretch in lines.chunk_by(|one, next| is_known(one) && is_known(next)) {
            if stretch.len() >= FEWEST_LINES_LEFT_OUT {
                kept.push("[as in the solo run]");
            } else {
                kept.extend(stretch);
            }
        }
        kept.join("\n")
    }

    fn report(&mut self, outputs: Value) {
        self.call("advance", self.agents.report(&self.turn, outputs));
    }

    fn report_blocked(&mut self, reason: &str) {
        self.call("advance", json!({ "run": self.turn["run"], "turn": self.turn["number"], "blocked": reason }));
    }

    fn answer(&mut self, option: &str) {
        self.call("answer_checkpoint", answer(&self.turn, option));
    }

    fn answer_with_note(&mut self, option: &str, note: &str) {
        let mut arguments = answer(&self.turn, option);
        arguments["note"] = note.into();
        self.call("answer_checkpoint", arguments);
    }

    fn hand_to_worker(&mut self) {
        let arguments = self.agents.hand_to_worker(&self.turn);
        self.call("advance", arguments);
    }

    fn hand_to_coordinator(&mut self) {
        let arguments = self.agents.hand_to_coordinator(&self.turn);
        self.call("advance", arguments);
    }

    /// Goes on to the end, reporting from `outputs` and giving each of `answers` in turn.
    fn finish(&mut self, outputs: &Value, answers: &[&str]) {
        let mut answers = answers.iter();
        for _ in 0..100 {
            match self.turn["kind"].as_str().unwrap() {
                "work" => self.report(expected_outputs(&self.turn, outputs)),
                "ask" => self.answer(answers.next().unwrap_or_else(|| panic!("a question too many:\n{}", self.text))),
                "dispatch" => self.hand_to_worker(),
                "stop" => self.hand_to_coordinator(),
                _ => return,
            }
        }
        panic!("the run does not end:\n{}", self.text);
    }

    fn assert_snapshot(&self, name: &str) {
        let filters = vec![(r"\d{4}-\d\d-\d\d", "[date]"), (r"took \d+ (s|min)\b", "took [duration]")];
        insta::with_settings!({ filters => filters, omit_expression => true, prepend_module_to_snapshot => false }, {
            insta::assert_snapshot!(name, self.text);
        });
    }
}

fn assert_solo_and_delegated(workflow: &str, request: &str, outputs: Value, answers: &[&str]) {
    let mut solo = Transcript::new(Project::new());
    solo.call("start_run", json!({ "workflow": workflow, "request": request }));
    solo.finish(&outputs, answers);
    solo.assert_snapshot(&format!("{workflow}_solo"));

    let mut delegated = Transcript::new(Project::new());
    delegated.solo_lines = solo.text.lines().map(str::to_owned).collect();
    delegated.call("start_run", json!({ "workflow": workflow, "request": request, "delegate": true }));
    delegated.finish(&outputs, answers);
    delegated.assert_snapshot(&format!("{workflow}_delegated"));
}

#[test]
fn feature() {
    let outputs = json!({
        "brief_summary": "Reports can be saved as CSV.",
        "open_questions": "1. Commas or semicolons? I suggest commas.",
        "is_small_job": false,
        "plan_summary": "Add a writer and a flag.",
        "tasks": ["1. Write the rows", "2. Add the flag"],
        "checks_passed": true,
        "handover_summary": "The export works.",
        "commit_id": "abc1234",
        "pull_request_url": "https://example.com/pull/7",
    });
    assert_solo_and_delegated(
        "feature",
        "Add a CSV export",
        outputs,
        &["proceed", "revise", "approve", "pull-request"],
    );
}

#[test]
fn bugfix() {
    let outputs = json!({
        "is_reproduced": true,
        "reproduction_summary": "An empty file crashes it.",
        "diagnosis_summary": "The header is read unchecked.",
        "is_risky_fix": true,
        "checks_passed": true,
        "fix_summary": "An empty file gives an empty report.",
        "commit_id": "abc1234",
    });
    assert_solo_and_delegated("bugfix", "Fix the crash", outputs, &["approve", "commit"]);
}

#[test]
fn review() {
    let outputs = json!({
        "pull_request_url": "https://example.com/pull/7",
        "review_areas": ["The writer", "The flag"],
        "review_summary": "One defect: quotes are not escaped.",
        "posted_review_url": "https://example.com/pull/7#review",
    });
    assert_solo_and_delegated("review", "Review the export", outputs, &["post"]);
}

const LAUNDRY: &str = "
id: laundry
version: 1.0.0
title: Do the laundry
initialActivity: wash
variables:
  - { name: is_clean, type: boolean, defaultValue: false }
  - { name: peg_count, type: number }
";

const WASH: &str = "
id: wash
version: 1.0.0
name: Wash
steps:
  - { kind: technique, technique: sort }
  - kind: checkpoint
    id: heat
    message: How warm?
    blocking: false
    defaultOption: cool
    autoAdvanceMs: 600000
    options: [{ id: cool, label: Cool }, { id: hot, label: Hot, description: Wool will shrink. }]
  - kind: loop
    id: until-clean
    loopType: while
    condition: { type: simple, variable: is_clean, operator: '==', value: false }
    maxIterations: 2
    steps: [{ kind: technique, technique: scrub }]
transitions: [{ to: dry, isDefault: true }]
";

const DRY: &str = "
id: dry
version: 1.0.0
name: Dry
steps:
  - { kind: technique, technique: hang, actions: [{ action: message, message: 'It took {peg_count} pegs.' }] }
";

fn laundry() -> Project {
    let project = Project::new();
    project.write("workflows/laundry/workflow.yaml", LAUNDRY);
    project.write("workflows/laundry/activities/01-wash.yaml", WASH);
    project.write("workflows/laundry/activities/02-dry.yaml", DRY);
    for (name, text) in [
        ("sort", "Sort by colour."),
        ("scrub", "Scrub the stains.\n## Outputs\n### is_clean\nWhether they came out."),
        ("hang", "Hang it out.\n## Outputs\n### peg_count\nHow many pegs it took."),
    ] {
        let technique = format!("---\nmetadata:\n  version: 1.0.0\n---\n## Capability\n{text}\n");
        project.write(format!("workflows/laundry/techniques/{name}.md"), &technique);
    }
    project
}

fn start_laundry(project: Project, mut arguments: Value) -> Transcript {
    let mut transcript = Transcript::new(project);
    arguments["workflow"] = "laundry".into();
    arguments["request"] = "Wash the shirts".into();
    transcript.call("start_run", arguments);
    transcript
}

#[test]
fn blocked_work_is_retried_then_skipped_then_aborted() {
    let mut run = start_laundry(laundry(), json!({}));
    run.report_blocked("The basket is locked");
    run.answer_with_note("retry", "The key is on the shelf");
    run.report_blocked("The key does not fit");
    run.answer("skip");
    run.answer("cool");
    run.report_blocked("There is no soap");
    run.answer("abort");
    run.assert_snapshot("blocked_and_aborted");
}

#[test]
fn a_soft_gate_takes_its_default_when_it_is_due() {
    let project = laundry();
    project.edit("workflows/laundry/activities/01-wash.yaml", "600000", "1");
    let mut run = start_laundry(project, json!({}));
    run.report(json!({}));
    // A lower bound, so a slow machine changes nothing.
    std::thread::sleep(std::time::Duration::from_millis(5));
    run.call("advance", json!({ "run": run.turn["run"], "turn": run.turn["number"] }));
    run.assert_snapshot("soft_gate");
}

#[test]
fn an_unattended_run_passes_its_soft_gate_and_has_a_loop_cut_short() {
    let mut run = start_laundry(laundry(), json!({ "unattended": true }));
    run.finish(&json!({ "is_clean": false, "peg_count": 12 }), &[]);
    run.assert_snapshot("unattended_and_cut_short");
}

#[test]
fn a_worker_is_resumed_after_a_question_and_replaced_once_lost() {
    let mut run = start_laundry(laundry(), json!({ "delegate": true }));
    run.hand_to_worker();
    run.report(json!({}));
    run.hand_to_coordinator();
    run.answer_with_note("hot", "They are cotton");
    run.hand_to_worker();
    // It returns without reporting its turn.
    run.hand_to_coordinator();
    run.finish(&json!({ "is_clean": true, "peg_count": 12 }), &[]);
    run.assert_snapshot("worker_resumed_and_replaced");
}

#[test]
fn a_child_run_ends_with_its_results() {
    let mut run = start_laundry(laundry(), json!({}));
    run.call("start_run", json!({ "parent": run.turn["run"], "workflow": "laundry", "unattended": true }));
    run.finish(&json!({ "is_clean": true, "peg_count": 12 }), &[]);
    run.assert_snapshot("child_run");
}
