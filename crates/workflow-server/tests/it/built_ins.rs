//! The short built-in workflows, with real commands, for an honest agent and a lazy one.

use serde_json::{Value, json};

use crate::agents::{Agents, expected_outputs};
use crate::client::{Reply, Server};
use crate::commands::support::{answer, assert_turn, citing, evidence, run_of, serve, sh, status};
use crate::project::{Project, assert_has};

const DOCUMENTS: [&str; 7] = ["brief", "plan", "review", "handover", "reproduction", "diagnosis", "notes"];

/// A project whose one test, `polite`, fails until `greeting` says please.
struct Run {
    project: Project,
    server: Server,
    agents: Agents,
    turn: Reply,
    outputs: Value,
}

impl Run {
    fn start(workflow: &str, checks: &str) -> Self {
        let project = Project::new();
        project.write("greeting", "Hello");
        project.write("polite", "grep -q please greeting");
        project.write("trivial", "true");
        project.write("workflow-server.toml", &format!("[commands]\nchecks = '{checks}'\none-test = 'sh \"$TEST\"'"));
        project.run(&["allow", workflow]);
        let outputs = json!({
            "open_questions": [], "plan_summary": "One edit.", "tasks": ["Say please"], "findings": ["It lacks a comma"],
            "review_outcome": "Fixed.", "summary": "All checks pass.", "reproduction_summary": "It is rude.",
            "failing_test": "polite", "diagnosis_summary": "A word is missing.", "is_risky": true, "areas": ["words", "tone"],
            "pull_request_url": null, "suspicions": [], "verdict": "Not ready.", "fix_summary": "Fixed.",
        });
        Self::begin(project, workflow, outputs)
    }

    fn begin(project: Project, workflow: &str, outputs: Value) -> Self {
        let mut server = serve(&project);
        let turn = server.call("start_run", json!({ "workflow": workflow, "request": "Be polite" }));
        Self { project, server, agents: Agents::default(), turn, outputs }
    }

    fn write_documents(&self) {
        let folder = status(&self.project, &self.turn)["variables"]["planning_folder_path"].take();
        for name in DOCUMENTS {
            self.project.write(format!("{}/{name}.md", folder.as_str().unwrap()), "Some words.");
        }
    }

    /// Claims that each step is done, and does none, until the user is asked something or the run ends.
    fn claim_success(&mut self) -> &Reply {
        loop {
            let turn = self.turn.turn();
            let arguments = match turn["kind"].as_str().unwrap() {
                "work" => self.agents.report(turn, expected_outputs(turn, &self.outputs)),
                "dispatch" => self.agents.hand_to_worker(turn),
                "stop" => self.agents.hand_to_coordinator(turn),
                _ => return &self.turn,
            };
            self.turn = self.server.call("advance", arguments);
        }
    }

    #[track_caller]
    fn answer(&mut self, checkpoint: &str, option: &str) {
        assert_turn(self.claim_success(), "checkpoint", checkpoint);
        self.turn = answer(&mut self.server, &self.turn, option);
    }
}

#[test]
fn an_agent_that_writes_nothing_does_not_get_past_the_first_step() {
    for (workflow, document) in [("implement", "brief.md"), ("fix", "reproduction.md"), ("code-review", "notes.md")] {
        let mut run = Run::start(workflow, "true");
        let report = citing(&run.turn, json!({ "outputs": expected_outputs(run.turn.turn(), &run.outputs) }));
        assert_has(&run.server.refusal("advance", report), &[document, "missing or empty"]);
    }
}

#[test]
fn implement_shows_the_tasks_and_the_findings_and_sees_the_checks_pass() {
    let mut run = Run::start("implement", "sh polite");
    run.write_documents();
    assert_has(&run.claim_success().text, &["- Say please", "plan.md"]);
    run.answer("plan-approval", "approve");
    run.project.write("greeting", "Hello, please");
    let handover = run.claim_success();
    assert_has(&handover.text, &["It lacks a comma", "Step `final-checks`: `sh polite` passed."]);
    run.answer("handover", "keep");
    assert_turn(&run.turn, "status", "completed");
}

#[test]
fn implement_refuses_an_empty_plan_and_aborts_on_cancel() {
    let mut run = Run::start("implement", "true");
    run.write_documents();
    let plan = run.server.call("advance", citing(&run.turn, json!({ "outputs": { "open_questions": [] } })));
    for tasks in [json!([]), json!([" "])] {
        let report = citing(&plan, json!({ "outputs": { "plan_summary": "Nothing.", "tasks": tasks } }));
        assert_has(&run.server.refusal("advance", report), &["`tasks`"]);
    }
    run.turn = plan;
    run.answer("plan-approval", "cancel");
    assert_turn(&run.turn, "status", "aborted");
}

#[test]
fn implement_tells_the_user_of_checks_that_a_lazy_agent_left_failing() {
    let mut run = Run::start("implement", "sh polite");
    run.write_documents();
    run.answer("plan-approval", "approve");
    run.answer("checks", "continue");
    run.answer("final-checks", "continue");
    assert_has(&run.claim_success().text, &["All checks pass.", "`final-checks`: `sh polite` failed"]);
}

#[test]
#[ignore = "needs git"]
fn implement_tells_the_user_that_a_lazy_agent_changed_nothing() {
    let Run { project, outputs, .. } = Run::start("implement", "true");
    sh(&project, "git init -q");
    let mut run = Run::begin(project, "implement", outputs);
    run.write_documents();
    run.answer("plan-approval", "approve");
    assert_has(&run.claim_success().text, &["What next?", "No files have changed since the run began."]);
}

#[test]
fn a_fix_is_proven_only_by_a_test_that_failed_and_then_passed() {
    for (test, greeting, is_proven) in [
        (json!("polite"), "please", true),
        (json!("polite"), "Hello", false),
        (json!("trivial"), "please", false),
        (json!(null), "please", false),
    ] {
        let mut run = Run::start("fix", "true");
        run.write_documents();
        run.outputs["failing_test"] = test.clone();
        if test != "polite" {
            run.answer("not-reproduced", "investigate");
        }
        run.answer("fix-approval", "approve");
        run.project.write("greeting", greeting);
        let handover = run.claim_success();
        assert_turn(handover, "checkpoint", "handover");
        let claims = ["The server saw `polite` fail", "unproven"].map(|words| handover.text.contains(words));
        assert_eq!(claims, [is_proven, !is_proven], "{}", handover.text);
    }
}

#[test]
fn a_fix_whose_results_are_only_the_agents_word_is_unproven() {
    let Run { project, mut outputs, .. } = Run::start("fix", "true");
    project.run(&["allow", "--revoke"]);
    for (name, code) in [("fails_before_exit_code", 1), ("checks_exit_code", 0), ("passes_after_exit_code", 0)] {
        outputs[name] = code.into();
    }
    let mut run = Run::begin(project, "fix", outputs);
    run.write_documents();
    // One question covers the gated command that comes next, too.
    run.answer("allow-commands", "agent");
    run.answer("fix-approval", "approve");
    assert_has(&run.claim_success().text, &["unproven", "as reported by the agent"]);
}

#[test]
fn code_review_runs_nothing_until_the_user_wants_the_findings_fixed() {
    let mut run = Run::start("code-review", "touch ran");
    run.write_documents();
    assert_eq!(evidence(run.claim_success()), [""; 0]);
    assert!(!run.project.root.join("ran").exists());
    let report = run.project.json(&["report", run_of(&run.turn)]);
    let branches = report["workers"].as_array().unwrap().iter().filter_map(|worker| worker["branch"].as_str());
    assert_eq!(
        Vec::from_iter(branches.collect::<std::collections::BTreeSet<_>>()),
        ["inspect[1]", "inspect[2]", "refute"]
    );
    run.answer("outcome", "fix");
    assert_eq!(evidence(run.claim_success()), ["Step `checks`: `touch ran` passed."]);
}

#[test]
fn the_list_names_the_superseded_workflows_in_one_line() {
    let list = Project::new().serve().call("start_run", json!({})).text;
    let lines: Vec<_> = list.lines().filter(|line| line.contains("feature") || line.contains("bugfix")).collect();
    assert!(matches!(lines[..], [line] if line.starts_with("Superseded")), "{list}");
}
