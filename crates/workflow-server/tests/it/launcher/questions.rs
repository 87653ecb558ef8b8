//! Questions with no terminal.

use serde_json::json;

use super::support::*;
use crate::dashboard::Dashboard;
use crate::project::assert_has;

pub(super) const APPROVAL: &str = "steps:
  - { id: plan, do: Plan it. }
  - { id: approval, ask: Go ahead?, revise: plan }
  - { id: build, do: Build it. }";
const SOFT: &str =
    "steps: [{ id: keep, ask: Keep it?, options: { keep: Keep, drop: Drop }, default: drop, after: DELAY }]";

#[test]
fn a_question_stops_the_launcher_and_the_printed_commands_go_on() {
    let project = with_workflow(APPROVAL);
    let mut launcher = Launcher::start(&project, &["--jobs", "3"]);
    worker(&project, 1).finish(json!({}));
    let ending = launcher.end(4, "waiting");
    assert_eq!(ending["question"]["checkpoint"], "approval");

    Launcher::resume(&project, &launcher.run, &[]).end(4, "waiting");
    project.run(&["runs", "answer", &launcher.run, "approve", "--turn", &ending["question"]["turn"].to_string()]);
    let words = shlex::split(ending["resume"].as_str().unwrap()).unwrap();
    assert_eq!(words[4..], ["--agent-command", "exec puppet", "--json", "--jobs", "3"]);
    let mut again = Launcher::of(environment(&project, crate::project::BINARY).args(&words[1..]));
    let builder = worker(&project, 2);
    assert_has(&builder.prompt, &["Answer at approval: Approve", "Build it."]);
    builder.finish(json!({}));
    again.end(0, "completed");
}

#[test]
fn an_answer_in_the_dashboard_reaches_the_worker_whose_call_is_waiting() {
    let project = with_workflow(APPROVAL);
    let mut launcher = Launcher::start(&project, &["--wait"]);
    let mut planner = worker(&project, 1);
    planner.send(json!({}));
    launcher.next("asked");

    let dashboard = Dashboard::start(&project);
    let form = format!("{}&option=approve&note=In+oak", dashboard.hidden_fields(&launcher.run));
    assert_eq!(dashboard.answer(&launcher.run, &form).0, 303);

    assert_has(&planner.receive().text, &["In oak", "Build it."]);
    planner.finish(json!({}));
    launcher.end(0, "completed");
    assert_eq!(launcher.all("answered", "decided_by"), json!(["user"]));
    assert_eq!(workers_started(&project).len(), 1);
}

#[test]
fn a_long_question_lets_the_worker_go_and_a_cancellation_exits_with_1() {
    let project = with_workflow(APPROVAL);
    let mut command = run_command(&project, &["job", "--agent-command", "exec puppet", "--json", "--wait"]);
    let mut launcher = Launcher::of(command.env("COMMAND_WAIT_SECONDS", "0.2"));
    worker(&project, 1).finish(json!({}));
    launcher.next("worker_ended");

    project.run(&["runs", "answer", &launcher.run, "revise", "--note", "Smaller"]);
    let planner = worker(&project, 2);
    assert_has(&planner.prompt, &["Smaller", "Plan it."]);
    planner.finish(json!({}));
    project.run(&["runs", "answer", &launcher.run, "cancel"]);
    launcher.end(1, "aborted");
}

#[test]
fn a_default_is_taken_on_time_or_unattended_and_never_just_because_nobody_is_there() {
    let project = with_workflow(&SOFT.replace("DELAY", "1h"));
    let mut attended = Launcher::start(&project, &[]);
    attended.end(4, "waiting");
    for mut launcher in
        [Launcher::resume(&project, &attended.run, &["--unattended"]), Launcher::start(&project, &["--unattended"])]
    {
        launcher.end(0, "completed");
        assert_eq!(project.json(&["runs", "show", &launcher.run])["decisions"][0]["decided_by"], "preset");
        assert_eq!(["checkpoint", "option"].map(|it| launcher.all("answered", it)), [json!(["keep"]), json!(["drop"])]);
    }

    project.write("workflows/job.yaml", &SOFT.replace("DELAY", "1s"));
    let mut waiting = Launcher::start(&project, &["--wait"]);
    waiting.end(0, "completed");
    assert_eq!(waiting.all("answered", "decided_by"), json!(["timer"]));
}

#[test]
fn a_branch_that_asks_waits_alone_and_gives_up_its_place() {
    let project = with_workflow(
        "steps:
  - parallel:
      - { id: left, steps: [{ id: measure, do: Measure. }, { id: sure, ask: Sure? }, { id: cut, do: Cut. }] }
      - { id: right, do: Paint. }",
    );
    let mut launcher = Launcher::start(&project, &["--wait", "--jobs", "1"]);
    worker(&project, 1).finish(json!({}));
    let painter = worker(&project, 2);
    assert_has(&painter.prompt, &["Paint."]);
    painter.finish(json!({}));

    project.run(&["runs", "answer", &launcher.run, "approve"]);
    worker(&project, 3).finish(json!({}));
    launcher.end(0, "completed");
}

#[test]
fn the_question_and_the_command_of_a_child_run_are_the_launchers_too() {
    let project = with_workflow("steps: [{ id: lead, do: Start the errand. }]");
    project.write("workflows/errand.yaml", "steps: [{ id: sure, ask: Sure? }, { id: look, check: 'true' }]");
    let mut launcher = Launcher::start(&project, &["--wait", "--allow-commands"]);
    let mut lead = worker(&project, 1);
    let start = json!({ "name": "start_run", "arguments": { "workflow": "errand", "parent": launcher.run } });
    lead.server.begin("tools/call", start);

    let child = launcher.next("asked")["session"].as_str().unwrap().to_owned();
    project.run(&["runs", "answer", &child, "approve"]);

    let ending = crate::client::Reply::from(lead.server.receive().unwrap());
    assert_eq!((&ending.turn()["run"], &ending.turn()["status"]), (&json!(child), &json!("completed")));
    lead.finish(json!({}));
    launcher.end(0, "completed");
    assert_eq!(launcher.all("command_ended", "step"), json!(["look"]));
}

#[test]
fn a_worker_that_is_blocked_asks_the_user() {
    let project = with_workflow(APPROVAL);
    let mut launcher = Launcher::start(&project, &["--unattended"]);
    let mut planner = worker(&project, 1);
    planner.send(json!({ "blocked": "No wood" }));
    assert_eq!(planner.receive().turn()["kind"], "stop");
    planner.obey("exit 0");

    assert_has(launcher.end(4, "waiting")["question"]["message"].as_str().unwrap(), &["No wood"]);
    assert_eq!(launcher.all("step_ended", "outcome"), json!(["blocked"]));
}

#[test]
fn the_user_is_notified_once_of_this_runs_question_and_of_no_other() {
    let project = with_workflow("steps: [{ id: sure, ask: Sure? }]");
    Launcher::start(&project, &[]).end(4, "waiting");
    let flags = ["--notify", "cat >>~/told"];
    let mut launcher = Launcher::start(&project, &flags);
    assert_has(launcher.end(4, "waiting")["resume"].as_str().unwrap(), &["--notify 'cat >>~/told'"]);
    Launcher::resume(&project, &launcher.run, &flags).end(4, "waiting");

    let told: serde_json::Value = serde_json::from_str(&project.read(project.home.join("told"))).unwrap();
    assert_eq!((&told["run"], &told["message"]), (&json!(launcher.run), &json!("Sure?")));
}
