//! However the launcher ends, it leaves no process behind and loses no work.

use std::collections::HashSet;
use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use super::support::*;
use crate::commands::support::{Tether, eventually};
use crate::project::{BINARY, Project, assert_has};

const KILLS: usize = 50;
const BUSY: &str =
    "steps: [{ parallel: [{ id: think, do: Think. }, { id: tests, check: 'sleep 600 & echo >~/began; wait' }] }]";
/// Reports each step with an output of the same name, and keeps a record of what it began and what was acknowledged.
const AGENT: &str = r#"#!/bin/sh
turn=$(cat)
hello='{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"sh","version":"1"}}}'
while :; do
    number=$(printf '%s\n' "$turn" | sed -n 's/.*, turn \([0-9]*\): work.*/\1/p')
    step=$(printf '%s\n' "$turn" | sed -n 's/.*Do \(step_[a-z0-9]*\).*/\1/p')
    [ -n "$step" ] || exit 0
    echo "began $WORKFLOW_RUN $step" >>"$HOME/record"
    sleep 600 &
    report="\"run\":\"$WORKFLOW_RUN\",\"turn\":$number,\"outputs\":{\"$step\":\"done\"}"
    call="{\"jsonrpc\":\"2.0\",\"id\":2,\"method\":\"tools/call\",\"params\":{\"name\":\"advance\",\"arguments\":{$report}}}"
    turn=$(printf '%s\n' "$hello" "$call" | "$SERVER" serve | tail -n 1)
    case $turn in *', turn '*) echo "reported $WORKFLOW_RUN $step" >>"$HOME/record" ;; *) exit 1 ;; esac
done
"#;

/// Every process under the launcher inherits its hold on the tether.
fn tethered(project: &Project, arguments: &[&str]) -> (Tether, Command) {
    let mut command = environment(project, "/bin/sh");
    command.args(["-c", "exec 9>~/tether; echo >~/tied; exec \"$SERVER\" run --json --allow-commands \"$@\"", "sh"]);
    command.args(arguments).env("SERVER", BINARY);
    (Tether::new(project), command)
}

fn busy(project: &Project) -> (Tether, Launcher, Worker) {
    let (tether, mut command) = tethered(project, &["job", "--agent-command", "exec puppet"]);
    let (launcher, thinker) = (Launcher::of(&mut command), worker(project, 1));
    eventually("the command begins", || project.home.join("began").exists());
    (tether, launcher, thinker)
}

#[test]
fn an_interrupt_ends_every_worker_and_command_and_says_how_to_go_on() {
    for signal in [Signal::INT, Signal::TERM] {
        let project = with_workflow(BUSY);
        let (tether, mut launcher, thinker) = busy(&project);
        thinker.obey("trap 'echo >~/tidied; exit' TERM; sleep 600 & echo >~/ready; wait");
        eventually("the worker is ready", || project.home.join("ready").exists());
        launcher.signal(signal);

        let ending = launcher.end(4, "stopped");
        tether.assert_all_ended();
        assert!(project.home.join("tidied").exists());
        let mut again = Launcher::resume(&project, &launcher.run, &["--allow-commands"]);
        worker(&project, 2).finish(json!({}));
        again.next("worker_ended");
        assert_eq!(again.all("command_started", "step"), json!(["tests"]), "it waited for the lease");
        again.signal(signal);
        again.end(4, "stopped");
        assert_has(
            ending["resume"].as_str().unwrap(),
            &[&format!("run --resume {} ", launcher.run), "--allow-commands"],
        );
        assert!(
            project.home.read_dir().unwrap().all(|entry| !entry
                .unwrap()
                .path()
                .to_string_lossy()
                .contains("/workflow-server-"))
        );
    }
}

#[test]
fn a_second_interrupt_does_not_wait_for_a_worker_that_ignores_the_first() {
    let project = with_workflow(BUSY);
    let (tether, mut launcher, thinker) = busy(&project);
    thinker.obey("trap 'echo >~/asked' TERM; echo >~/ready; while :; do sleep 0.05; done");
    eventually("the worker is ready", || project.home.join("ready").exists());
    launcher.signal(Signal::INT);
    eventually("the worker is asked to end", || project.home.join("asked").exists());
    launcher.signal(Signal::INT);

    assert_eq!(launcher.process.wait().unwrap().code(), Some(4));
    tether.assert_all_ended();
    assert!(launcher.rest().iter().all(|event| event["event"] != "worker_ended"));
}

#[test]
fn killed_at_random_moments_it_repeats_no_reported_step_and_leaves_no_process() {
    let step = |name: &str, more: &str| format!("{{ do: Do step_{name}., out: {{ step_{name}: text }}, {more} }}");
    let stage = |n: usize| {
        let [a, b, c, d, e] = ["a", "b", "c", "d", "e"].map(|letter| format!("{letter}{n}"));
        let (a, b, c, d, e) = (step(&a, ""), step(&b, ""), step(&c, ""), step(&d, ""), step(&e, "fresh: true"));
        format!("  - {a}\n  - {b}\n  - check: sleep 0.03\n  - parallel: [{c}, {d}]\n  - {e}\n")
    };
    let project = with_workflow(&format!("steps:\n{}", (1..=4).map(stage).collect::<String>()));
    install(&project, "agent", AGENT);
    let (mut random, mut kills, mut run) = (fastrand::Rng::with_seed(14), 0, None::<String>);
    while kills < KILLS || run.is_some() {
        let which = run.as_ref().map_or(vec!["job"], |run| vec!["--resume", run]);
        let (tether, mut command) = tethered(&project, &[&which[..], &["--agent-command", "exec agent"]].concat());
        let _ = fs::remove_file(project.home.join("tied"));
        let mut process = command.stdout(Stdio::null()).spawn().unwrap();
        eventually("the launcher begins", || project.home.join("tied").exists());
        if kills < KILLS {
            std::thread::sleep(Duration::from_millis(random.u64(0..400)));
            process.kill().unwrap();
        }
        let code = process.wait().unwrap().code();
        kills += usize::from(code.is_none());
        tether.assert_all_ended();

        let listed = project.json(&["runs", "list"])["runs"].take();
        let unfinished = listed.as_array().unwrap().iter().find(|run| run["status"] != "completed");
        run = unfinished.map(|run| run["run"].as_str().unwrap().to_owned());
        let status = run.as_ref().map(|run| project.json(&["runs", "show", run])).unwrap_or_default();
        // A check that is cut short again and again is put to the user.
        if let (Some(run), true) = (&run, status["waiting"].is_object()) {
            assert_has(status["waiting"]["message"].as_str().unwrap(), &["sleep 0.03"]);
            project.run(&["runs", "answer", run, "retry"]);
        } else {
            assert!(matches!(code, None | Some(0)), "{code:?}: {status}");
        }
        // A report may be in the journal although its reply never came.
        let on_record =
            status["variables"].as_object().into_iter().flatten().filter(|(_, value)| **value == json!("done"));
        let lines: String = on_record.map(|(step, _)| format!("reported {} {step}\n", run.as_ref().unwrap())).collect();
        project.write(project.home.join("record"), &(record(&project) + &lines));
    }

    let (record, mut reported) = (record(&project), HashSet::new());
    for (what, step) in record.lines().map(|line| line.split_once(' ').unwrap()) {
        assert!(what == "reported" || !reported.contains(step), "{step} was repeated:\n{record}");
        reported.extend((what == "reported").then_some(step));
    }
    // The record can lack a run's last report, whose reply a kill cut off.
    for listed in project.json(&["runs", "list"])["runs"].as_array().unwrap() {
        let variables = project.json(&["runs", "show", listed["run"].as_str().unwrap()])["variables"].take();
        assert_eq!(variables.as_object().unwrap().values().filter(|value| *value == "done").count(), 20, "{variables}");
    }
}

fn record(project: &Project) -> String {
    fs::read_to_string(project.home.join("record")).unwrap_or_default()
}
