//! What the launcher makes of a client's events, with the puppet standing in for Claude Code.

use serde_json::{Value, json};

use super::support::*;
use crate::dashboard::{Dashboard, between};
use crate::project::{Project, assert_has};

fn launch(project: &Project, flags: &[&str]) -> Launcher {
    install_as(project, "claude");
    Launcher::of(&mut run_command(project, &[&["job", "--json"], flags].concat()))
}

fn opening() -> Value {
    json!({ "type": "system", "subtype": "init", "session_id": "talk-1" })
}

fn response(id: &str, tokens: u64) -> Value {
    let usage = json!({ "input_tokens": 10, "cache_read_input_tokens": tokens - 10 });
    json!({ "type": "assistant", "message": { "id": id, "content": [], "usage": usage } })
}

fn result(tokens: u64, dollars_so_far: f64) -> Value {
    let usage = json!({ "input_tokens": 10, "cache_read_input_tokens": tokens - 15, "output_tokens": 5 });
    json!({ "type": "result", "total_cost_usd": dollars_so_far, "usage": usage })
}

fn stop_with(mut worker: Worker, events: &[Value]) {
    assert_eq!(worker.report(json!({})).turn()["kind"], "stop");
    worker.print(events);
    worker.obey("exit 0");
}

#[test]
fn a_step_that_needs_other_rights_resumes_the_conversation_and_its_cost_is_counted_once() {
    let project = with_workflow(
        "steps:
  - { id: plan, do: Plan it., edits: false }
  - { id: build, do: Build it. }
  - { id: tests, check: 'test -d . && echo \"a; b\" 2>&1' }
  - { id: ship, run: echo shipped }",
    );
    project.write(
        "workflow-server.toml",
        "[commands]\nlint = 'echo tidy'\nship = 'echo shipped'\nwild = 'echo *'\nnew = 'echo new'",
    );
    project.write("workflows/other.yaml", "steps: [{ check: echo tidy }, { check: 'echo *' }]");
    for workflow in ["job", "other"] {
        project.run(&["allow", workflow]);
    }
    let mut launcher = launch(&project, &[]);

    let planner = worker(&project, 1);
    assert_has(&planner.read("arguments"), &["--permission-mode\ndontAsk\n"]);
    stop_with(planner, &[opening(), response("a", 100), response("a", 100), result(105, 0.25)]);
    let builder = worker(&project, 2);
    let arguments = builder.read("arguments");
    assert_has(&arguments, &["--permission-mode\nacceptEdits\n", "--resume\ntalk-1\n"]);
    let commands: Vec<_> = arguments.lines().filter_map(|rule| rule.strip_prefix("Bash(")?.strip_suffix(')')).collect();
    assert_eq!(commands, ["echo \"a; b\" 2>&1", "echo tidy", "test -d .", "test -d . && echo \"a; b\" 2>&1"]);
    assert_has(&builder.prompt, &["Go on with the workflow.", "Build it."]);
    assert!(!builder.prompt.contains("Planning folder"), "{}", builder.prompt);
    stop_with(builder, &[opening(), result(50, 1.0)]);

    let ending = launcher.end(0, "completed");
    assert_eq!((&ending["tokens"], &ending["cost_usd"]), (&json!(155), &json!(1.0)));
    assert_eq!(launcher.all("step_started", "steps"), json!([["plan"], ["build"]]));
    let report = project.run(&["report", &launcher.run]);
    assert_has(report.lines().find(|line| line.starts_with("w1")).unwrap(), &[" 155 ", " $1.00"]);
    let page = Dashboard::start(&project).get(&format!("/runs/{}", launcher.run));
    assert_has(between(&page, "id=\"workers\"", "</section>"), &["<th>Cost</th>", "<td>155</td><td>$1.00</td>"]);
}

#[test]
fn after_a_long_question_the_worker_is_resumed_or_replaced_by_price() {
    for (cache_seconds, agent) in [("300", "w1"), ("0", "w2")] {
        let project =
            with_workflow("steps: [{ id: all, steps: [{ do: Measure. }, { id: sure, ask: Sure? }, { do: Cut. }] }]");
        install_as(&project, "claude");
        let mut command = run_command(&project, &["job", "--json", "--wait"]);
        command.envs([
            ("COMMAND_WAIT_SECONDS", "0"),
            ("PROMPT_CACHE_SECONDS", cache_seconds),
            ("WORKER_CATCH_UP_TOKENS", "0"),
        ]);
        let mut launcher = Launcher::of(&mut command);
        stop_with(worker(&project, 1), &[opening()]);
        launcher.next("worker_ended");
        project.run(&["runs", "answer", &launcher.run, "approve"]);

        let cutter = worker(&project, 2);
        assert_eq!(
            (&*cutter.env["WORKFLOW_AGENT"], cutter.read("arguments").contains("talk-1")),
            (agent, agent == "w1")
        );
        stop_with(cutter, &[opening()]);
        launcher.end(0, "completed");
    }
}

#[test]
fn the_token_limit_stops_a_worker_in_mid_step_and_a_steps_model_beats_the_users() {
    let project = with_workflow("steps: [{ id: work, do: Work., model: small }]");
    let mut launcher = launch(&project, &["--max-tokens", "250", "--", "--model=mine", "--effort", "low"]);
    let spender = worker(&project, 1);
    assert!(spender.read("arguments").ends_with("\n--model\nhaiku\n--effort\nlow\n"));
    spender.print(&[opening(), response("a", 200), response("b", 100)]);

    let ending = launcher.end(4, "stopped");
    assert_has(ending["reason"].as_str().unwrap(), &["--max-tokens"]);
    assert_eq!(ending["tokens"], 300);
}

#[test]
fn a_client_that_prints_nonsense_or_reports_an_error_is_not_tried_again() {
    let error = json!({ "type": "result", "is_error": true, "result": "Not logged in · Please run /login" });
    for (events, words) in [
        (vec![json!("<html>"), json!({ "type": "banana" })], ["could be understood", "> \"<html>\"", "banana"]),
        (vec![opening(), error], ["reported an error", "> Not logged in", "Run `claude auth login`"]),
    ] {
        let project = with_workflow("steps: [{ id: work, do: Work. }]");
        let mut launcher = launch(&project, &[]);
        let client = worker(&project, 1);
        client.print(&events);
        client.obey("exit 0");

        assert_has(launcher.end(4, "stopped")["error"].as_str().unwrap(), &words);
        assert_eq!(workers_started(&project).len(), 1);
    }
}
