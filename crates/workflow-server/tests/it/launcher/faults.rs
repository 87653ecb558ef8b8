//! Agents that go wrong, and commands that cannot be followed.

use serde_json::json;

use super::support::*;
use crate::project::{Project, assert_has};

const ONE_STEP: &str = "steps: [{ id: work, do: Work. }]";

fn with_agent(project: &Project, script: &str, flags: &[&str]) -> Launcher {
    Launcher::of(&mut run_command(project, &[&["job", "--json", "--agent-command", script], flags].concat()))
}

#[test]
fn an_agent_that_fails_is_started_once_and_the_run_goes_on_later() {
    let project = with_workflow(ONE_STEP);
    for (script, flags, words) in [
        (
            "echo 'HTTP 429: slow down' >&2; exit 1",
            &[][..],
            ["exited with code 1", "> HTTP 429: slow down", "Wait for that"],
        ),
        ("no-such-agent", &[], ["exited with code 127", "no-such-agent", "works by itself"]),
        ("printf '\\377\\033[2J'; kill -s SEGV $$", &[], ["signal 11", "\u{fffd}", "logs/"]),
        (
            "echo Thinking; sleep 600",
            &["--idle-minutes", "0.01"],
            ["no sign of life for 1 s", "> Thinking", "--idle-minutes"],
        ),
    ] {
        let mut launcher = with_agent(&project, script, flags);
        assert_has(launcher.end(4, "stopped")["error"].as_str().unwrap(), &words);
        assert_eq!(launcher.all("worker_started", "agent"), json!(["w1"]));

        let started = workers_started(&project).len();
        let mut again = Launcher::resume(&project, &launcher.run, &[]);
        worker(&project, started + 1).finish(json!({}));
        again.end(0, "completed");
    }
}

#[test]
fn the_third_worker_to_walk_away_asks_the_user_or_fails_an_unattended_run() {
    let project = with_workflow(ONE_STEP);
    let [mut attended, mut unattended] =
        [&[][..], &["--unattended"]].map(|flags| with_agent(&project, "echo All done!", flags));

    assert_has(&attended.end(4, "waiting")["question"]["message"].to_string(), &["3 workers in a row"]);
    assert_has(&unattended.end(1, "failed")["reason"].to_string(), &["3 workers in a row"]);
    for launcher in [attended, unattended] {
        assert_eq!(launcher.all("worker_lost", "last_words"), json!([["All done!"], ["All done!"], ["All done!"]]));
        assert_eq!(launcher.all("worker_started", "agent"), json!(["w1", "w2", "w3"]));
    }
}

#[test]
fn when_one_agent_fails_the_others_finish_and_no_more_start() {
    let project = with_workflow("steps: [{ parallel: [{ id: a, do: A. }, { id: b, do: B. }, { id: c, do: C. }] }]");
    let mut launcher = Launcher::start(&project, &["--jobs", "2"]);
    let [first, second] = workers(&project, 1);
    first.obey("exit 1");
    launcher.next("worker_ended");
    second.finish(json!({}));

    launcher.end(4, "stopped");
    assert_eq!(launcher.all("step_ended", "outcome"), json!(["unfinished", "done"]));
    assert_eq!(workers_started(&project).len(), 2);
}

#[test]
fn an_agent_that_fails_or_lingers_after_its_work_does_not_fail_the_run() {
    let project = with_workflow("steps: [{ id: a, do: A. }, { id: b, do: B., fresh: true }]");
    let mut launcher = Launcher::start(&project, &[]);
    let mut first = worker(&project, 1);
    first.report(json!({}));
    first.obey("exit 1");
    assert_eq!(worker(&project, 2).report(json!({})).turn()["kind"], "stop");

    launcher.end(0, "completed");
}

#[test]
fn a_time_limit_ends_an_agent_that_floods_its_output() {
    let project = with_workflow(ONE_STEP);
    let ending = with_agent(&project, "yes", &["--max-minutes", "0.01"]).end(4, "stopped");
    assert_has(ending["reason"].as_str().unwrap(), &["--max-minutes"]);
    assert!(!ending["resume"].as_str().unwrap().contains("--max-minutes"));
    assert!(project.files().iter().all(|(_, text)| text.len() < 2 << 20));
}

#[test]
fn what_cannot_run_exits_with_2_and_starts_nothing() {
    let project =
        with_workflow("inputs: { request: text, size: number }\nsteps: [{ do: 'Make {request} of {size}.' }]");
    let refusal = |arguments: &[&str], words: &[&str]| {
        let output = run_command(&project, arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{arguments:?}: {output:?}");
        assert_has(&String::from_utf8_lossy(&output.stderr), words);
    };
    refusal(&["job", "a shelf"], &["none of claude, codex, gemini, opencode is on your PATH", "--agent-command"]);
    refusal(&["job", "a shelf", "--agent", "codex"], &["`codex` is not on your PATH", "npm install -g @openai/codex"]);
    refusal(&["job", "a shelf", "--agent", "cursor"], &["claude-code, codex, gemini, opencode"]);

    install_as(&project, "claude");
    refusal(&["jbo"], &["`job`"]);
    refusal(&["job"], &["needs a request, in quotes after its name and --input size=VALUE"]);
    refusal(&["job", "a", "shelf"], &["shelf"]);
    refusal(&["job", "a shelf", "--input", "size=big"], &["size", "number"]);
    refusal(&["job", "a shelf", "--input", "size=1", "--input", "size=2"], &["size is given twice"]);
    refusal(&["job", "a shelf", "--input", "size=1", "--input", "colour=red"], &["`colour` is not an input"]);
    refusal(&["job", "a shelf", "--input", "size"], &["NAME=VALUE"]);
    refusal(&["job", "--unatended"], &["Did you mean --unattended?"]);
    refusal(&["job", "a shelf", "--jobs", "0"], &["--jobs"]);
    refusal(&["job", "a shelf", "--max-minutes", "soon"], &["number of minutes"]);
    refusal(&["job", "a shelf", "--worktree"], &["needs a git repository with a commit"]);
    refusal(&["--resume", "AAAAAA"], &["AAAAAA"]);
    for (settings, words) in [
        ("[models.claude]\nsmall = 'a'", ":1: `claude` is not the table of one of claude-code"),
        ("[models]\nsmall = 'a'", ":2: `small` is not the table"),
        ("[models.codex]\ntiny = 'a'", ":2: `tiny` should be one of small, medium, large"),
    ] {
        project.write("workflow-server.toml", settings);
        refusal(&["job", "a shelf", "--input", "size=1"], &[words]);
    }
    assert_eq!((project.json(&["runs", "list"])["runs"].take(), workers_started(&project).len()), (json!([]), 0));
}

#[test]
fn a_worker_that_goes_round_in_circles_is_stopped() {
    let project = with_workflow("steps: [{ id: count, do: Count., out: { books: number } }]");
    let mut launcher = Launcher::start(&project, &["--unattended"]);
    let mut counter = worker(&project, 1);
    for _ in 0..24 {
        counter.server.refusal("advance", counter.citing(json!({ "outputs": { "books": "many" } })));
    }
    counter.send(json!({ "outputs": { "books": "many" } }));

    assert_has(launcher.end(4, "stopped")["error"].as_str().unwrap(), &["25 calls refused", "last refusal", "books"]);
    assert_eq!(workers_started(&project).len(), 1);
}

#[test]
fn a_named_request_is_never_a_flag() {
    let project = with_workflow("steps: [do: 'Do: {request}']");
    for (number, request) in (1..).zip(["--full-access", "--agent-command=touch ran", "--", "--help"]) {
        let mut launcher = Launcher::start(&project, &["--request", request]);
        let doer = worker(&project, number);
        assert_has(&doer.prompt, &[&format!("Do: {request}\n")]);
        doer.finish(json!({}));
        launcher.end(0, "completed");
    }
}

#[test]
fn an_unattended_run_says_when_it_leaves_a_command_to_a_worker() {
    let project = with_workflow("steps: [{ id: tests, check: 'true' }]");
    let mut launcher = Launcher::start(&project, &["--unattended"]);
    assert_has(launcher.next("message")["text"].as_str().unwrap(), &["only its word", "--allow-commands"]);
}
