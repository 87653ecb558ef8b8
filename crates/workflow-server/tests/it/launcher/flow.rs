//! Workers come and go as the workflow needs them.

use serde_json::json;

use super::support::*;
use crate::commands::support::{citing, serve};
use crate::project::assert_has;

const TWO_STEPS: &str =
    "steps: [{ id: draft, do: 'Draft: {request}', out: { title: text } }, { id: polish, do: 'Polish {title}.' }]";
const REVIEWED: &str = "steps:
  - { id: draft, do: Draft it. }
  - { id: review, do: Review it., model: large }
  - { id: file, do: File it. }";
const SHELVES: &str = "steps:
  - { id: shelves, each: rooms, at_once: 3, steps: [{ id: count, do: 'Count {item}.', out: { books: number } }] }
inputs: { rooms: list }";

#[test]
fn a_worker_has_its_first_turn_in_its_prompt_and_carries_on() {
    let project = with_workflow(TWO_STEPS);
    let request = "--help $(touch ~/ran) `touch ~/ran`; \"it's\"";
    let mut launcher = Launcher::start(&project, &[request]);

    let mut writer = worker(&project, 1);
    assert_has(&writer.prompt, &[&format!("Draft: {request}"), "\"agent\":\"w1\",\"turn\":1"]);
    let given = ["WORKFLOW_RUN", "WORKFLOW_AGENT", "WORKFLOW_MODEL"].map(|name| &*writer.env[name]);
    assert_eq!(given, [&*launcher.run, "w1", ""]);
    assert_eq!(writer.read("folder").trim_end(), project.root.to_str().unwrap());
    let second = writer.report(json!({ "title": "Tides" }));
    assert_has(&second.text, &["Polish Tides."]);
    assert!(!second.text.contains("Planning folder"), "the prompt's text was sent again: {}", second.text);
    writer.finish(json!({}));

    launcher.end(0, "completed");
    assert_eq!(launcher.all("step_ended", "steps"), json!([["draft"], ["polish"]]));
    assert_eq!(launcher.all("step_ended", "outcome"), json!(["done", "done"]));
    assert_eq!(workers_started(&project).len(), 1);
    assert!(!project.home.join("ran").exists());
    assert_eq!(
        project.json(&["report", &launcher.run])["workers"].as_array().unwrap().len(),
        1,
        "a coordinator was paid"
    );
    Launcher::resume(&project, &launcher.run, &[]).end(0, "completed");
}

#[test]
fn a_fresh_step_gets_its_model_once_the_author_has_gone() {
    let project = with_workflow(REVIEWED);
    project.write("workflow-server.toml", "\u{feff}[models.command]\r\nlarge = \"big one\"\r\n");
    let mut launcher = Launcher::start(&project, &["--", "--model", "usual", "it's here"]);

    let mut author = worker(&project, 1);
    assert_eq!(author.read("arguments"), "--model\nusual\nit's here\n");
    assert_eq!(author.report(json!({})).turn()["kind"], "stop");
    author.obey("exit 0");
    let reviewer = worker(&project, 2);
    assert_eq!(reviewer.env["WORKFLOW_MODEL"], "big one");
    reviewer.finish(json!({}));
    worker(&project, 3).finish(json!({}));

    launcher.end(0, "completed");
    let comings = launcher.events.iter().filter_map(|event| event["event"].as_str()?.strip_prefix("worker_"));
    assert_eq!(comings.collect::<Vec<_>>(), ["started", "ended"].repeat(3));
}

#[test]
fn a_place_that_falls_free_is_filled_at_once_and_jobs_bounds_them() {
    let project = with_workflow(SHELVES);
    let mut launcher =
        Launcher::start(&project, &["--jobs", "2", "--input", "rooms=[\"hall\",\"den\",\"attic\",\"shed\"]"]);

    let [hall, den] = workers(&project, 1);
    den.finish(json!({ "books": 2 }));
    let attic = worker(&project, 3);
    assert_has(&attic.prompt, &["Count attic."]);
    attic.finish(json!({ "books": 3 }));
    worker(&project, 4).finish(json!({ "books": 4 }));
    hall.finish(json!({ "books": 1 }));

    launcher.end(0, "completed");
    let change = |event: &serde_json::Value| {
        i32::from(event["event"] == "worker_started") - i32::from(event["event"] == "worker_ended")
    };
    let alive = launcher.events.iter().scan(0, |alive, event| {
        *alive += change(event);
        Some(*alive)
    });
    assert_eq!(alive.max(), Some(2));
    let counts = project.json(&["runs", "show", &launcher.run])["variables"]["shelves"].take();
    assert_eq!(counts, json!([{ "books": 1 }, { "books": 2 }, { "books": 3 }, { "books": 4 }]));
}

#[test]
fn the_launcher_runs_the_commands_and_the_worker_stays_to_fix_them() {
    let project = with_workflow(
        "steps: [{ id: build, do: Build. }, { id: tests, check: 'echo \"$FLAVOUR\"; test -e built', fix: Mend it. }]",
    );
    let mut command = run_command(&project, &["job", "--agent-command", "exec puppet", "--json", "--allow-commands"]);
    let mut launcher = Launcher::of(command.env("FLAVOUR", "lemon").env("WORKFLOW_SERVER_TOKEN", "secret"));

    let mut builder = worker(&project, 1);
    assert!(!builder.env.contains_key("WORKFLOW_SERVER_TOKEN"));
    assert_has(&builder.report(json!({})).text, &["Mend it.", "lemon"]);
    project.write("built", "");
    builder.finish(json!({}));

    let ending = launcher.end(0, "completed");
    assert_eq!(launcher.all("command_ended", "result"), json!(["failed with exit code 1", "passed"]));
    assert_has(&ending["evidence"].to_string(), &["Step `tests`", "passed"]);
}

#[test]
fn a_workflow_that_fails_exits_with_1_and_needs_no_worker() {
    let project = with_workflow("steps: [{ id: tests, check: exit 3, on_fail: fail }]");
    let ending = Launcher::start(&project, &["--allow-commands"]).end(1, "failed");
    assert_has(ending["reason"].as_str().unwrap(), &["exit code 3"]);
    assert_eq!((workers_started(&project).len(), &ending["resume"]), (0, &json!(null)));
}

#[test]
fn a_run_passes_between_a_conversation_and_the_launcher_but_never_has_two_drivers() {
    let project = with_workflow(REVIEWED);
    let mut chat = serve(&project);
    let first = chat.call("start_run", json!({ "workflow": "job", "delegate": false }));
    let run = first.turn()["run"].as_str().unwrap();

    let mut launcher = Launcher::resume(&project, &run.to_lowercase(), &[]);
    let author = worker(&project, 1);
    for (tool, arguments) in [
        ("advance", citing(&first, json!({}))),
        ("start_run", json!({ "run": run })),
        ("amend_run", json!({ "run": run, "note": "Stop", "cancel": true })),
    ] {
        assert_has(&chat.refusal(tool, arguments), &["is being driven by `workflow-server run`"]);
    }
    let second = run_command(&project, &["--resume", run, "--agent-command", "exec puppet"]).output().unwrap();
    assert_eq!(second.status.code(), Some(2));
    assert_has(&String::from_utf8_lossy(&second.stderr), &["is being driven"]);
    author.finish(json!({}));
    worker(&project, 2);
    launcher.process.kill().unwrap();
    launcher.process.wait().unwrap();

    let review = chat.call("advance", citing(&first, json!({})));
    assert_eq!((&review.turn()["kind"], &review.turn()["steps"]), (&json!("work"), &json!(["review"])));
}

#[test]
fn a_worker_can_speak_only_for_itself() {
    let project = with_workflow(TWO_STEPS);
    let other = serve(&project).call("start_run", json!({ "workflow": "job" }));
    let mut launcher = Launcher::start(&project, &[]);
    let (mut writer, run) = (worker(&project, 1), launcher.run.clone());

    for (tool, arguments, words) in [
        ("answer_checkpoint", json!({ "run": run, "turn": 1, "option": "approve" }), "Only the user"),
        ("amend_run", json!({ "run": run, "agent": "w1", "note": "Done", "cancel": true }), "Only the user"),
        ("advance", writer.citing(json!({ "note": "Skip the tests" })), "Leave out `note`"),
        ("start_run", json!({ "workflow": "job" }), "`parent`"),
        ("start_run", json!({ "run": run }), "has begun already"),
        ("advance", citing(&other, json!({ "outputs": { "title": "Mine" } })), "not your run"),
    ] {
        assert_has(&writer.server.refusal(tool, arguments), &[words, "Nothing was changed", "\"agent\":\"w1\""]);
    }
    // One that forgets its id is not taken for a coordinator.
    let next = writer.server.call("advance", json!({ "run": run, "turn": 1, "outputs": { "title": "Tides" } }));
    assert_eq!(writer.server.call("advance", citing(&next, json!({}))).turn()["kind"], "stop");
    writer.obey("exit 0");
    launcher.end(0, "completed");
}

#[test]
fn work_that_the_user_has_made_void_is_ended() {
    let project = with_workflow(TWO_STEPS);
    let mut launcher = Launcher::start(&project, &[]);
    worker(&project, 1).report(json!({ "title": "Tides" }));

    project.run(&["runs", "redo", &launcher.run, "draft"]);
    assert_has(&worker(&project, 2).prompt, &["sent the run back", "# draft"]);
    project.run(&["runs", "abort", &launcher.run]);

    launcher.end(1, "aborted");
    assert_eq!(launcher.all("step_ended", "outcome"), json!(["done", "unfinished", "unfinished"]));
    assert_eq!(launcher.all("worker_lost", "agent"), json!([]));
}

#[test]
fn without_a_terminal_it_prints_plain_lines() {
    let project = with_workflow(
        "steps: [{ id: build, do: Build. }, { id: tests, check: 'printf \"\\033[31m::error::no\\n\"; exit 1', on_fail: continue }, { say: Built. }]",
    );
    let mut command = run_command(&project, &["job", "--agent-command", "exec puppet", "--allow-commands"]);
    let process = command.stdout(std::process::Stdio::piped()).spawn().unwrap();
    worker(&project, 1).finish(json!({}));

    let text = String::from_utf8(process.wait_with_output().unwrap().stdout).unwrap();
    let expected =
        ["> build  w1\n", "✓ build  w1 · ", "✗ tests", "\n  │ ::error::no\n", " completed.\nBuilt.\n* Step `tests`"];
    assert_has(&text, &expected);
    assert_has(&text, &["Tokens     unknown\n", &format!("Documents  {}/.engineering", project.root.display())]);
    assert!(!text.contains('\u{1b}'), "{text}");
}
