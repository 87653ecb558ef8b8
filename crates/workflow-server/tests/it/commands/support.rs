//! A project with one workflow, `ship`, and an agent's moves in it.

use std::fs::{self, File};
use std::io::Read;
use std::process::Command;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::client::{Reply, Server};
use crate::project::Project;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) const WORK: &str = "{kind: technique, id: work, technique: edit}";
pub(crate) const GATE: &str = "{kind: checkpoint, id: gate, message: Go on?, options: [{id: approve, label: Go}]}";
/// Shell text that [`starts`] counts. It writes outside the project, whose files stay the same.
pub(crate) const COUNT: &str = "echo >>~/starts";
/// Shell text that waits for [`release`].
pub(crate) const HOLD: &str = "until [ -e ~/released ]; do sleep 0.02; done";

/// A step named `tests`, with more fields in `rest`.
pub(crate) fn command(purpose: &str, text: &str, rest: &str) -> String {
    format!("{{kind: command, id: tests, {purpose}: {}, {rest}}}", json!(text))
}

pub(crate) fn ship(steps: &[&str]) -> Project {
    let project = Project::new();
    let workflow = "id: ship\nversion: 1.0.0\ntitle: Ship\nvariables: [{name: release_name, type: string}]";
    project.write("workflows/ship/workflow.yaml", workflow);
    let technique = "---\nmetadata:\n  version: 1.0.0\n---\n## Capability\nMake the change.\n";
    project.write("workflows/ship/techniques/edit.md", technique);
    write_steps(&project, steps);
    project
}

pub(crate) fn write_steps(project: &Project, steps: &[&str]) {
    let activity = format!("id: build\nversion: 1.0.0\nname: Build\nsteps:\n- {}\n", steps.join("\n- "));
    project.write("workflows/ship/activities/1-build.yaml", &activity);
}

/// The same, with its commands allowed.
pub(crate) fn allowed(steps: &[&str]) -> Project {
    let project = ship(steps);
    project.run(&["allow", "ship"]);
    project
}

pub(crate) fn server_command(project: &Project) -> Command {
    let mut command = project.server_command();
    command.env("PATH", std::env::var_os("PATH").unwrap());
    command
}

pub(crate) fn serve(project: &Project) -> Server {
    Server::start(&mut server_command(project), json!({}))
}

pub(crate) fn start(server: &mut Server) -> Reply {
    server.call("start_run", json!({ "workflow": "ship" }))
}

pub(crate) fn run_of(turn: &Reply) -> &str {
    turn.turn()["run"].as_str().unwrap()
}

pub(crate) fn citing(turn: &Reply, mut arguments: Value) -> Value {
    arguments["run"] = run_of(turn).into();
    arguments["turn"] = turn.turn()["number"].clone();
    arguments
}

#[track_caller]
pub(crate) fn report(server: &mut Server, turn: &Reply, outputs: Value) -> Reply {
    server.call("advance", citing(turn, json!({ "outputs": outputs })))
}

/// Reports a turn that expects nothing.
#[track_caller]
pub(crate) fn done(server: &mut Server, turn: &Reply) -> Reply {
    server.call("advance", citing(turn, json!({})))
}

/// Starts a run, and reports its first turn.
#[track_caller]
pub(crate) fn work(server: &mut Server, outputs: Value) -> Reply {
    let first = start(server);
    report(server, &first, outputs)
}

#[track_caller]
pub(crate) fn answer(server: &mut Server, turn: &Reply, option: &str) -> Reply {
    server.call("answer_checkpoint", citing(turn, json!({ "option": option })))
}

pub(crate) fn status(project: &Project, turn: &Reply) -> Value {
    project.json(&["runs", "show", run_of(turn)])
}

/// The result of the step `tests`.
pub(crate) fn result(project: &Project, turn: &Reply) -> Value {
    status(project, turn)["variables"]["tests"].clone()
}

pub(crate) fn evidence(turn: &Reply) -> Vec<&str> {
    let lines = turn.turn()["evidence"].as_array().unwrap_or_else(|| panic!("no evidence in:\n{}", turn.text));
    lines.iter().map(|line| line.as_str().unwrap()).collect()
}

/// Compares one member of `_meta.turn`.
#[track_caller]
pub(crate) fn assert_turn(turn: &Reply, member: &str, expected: impl Into<Value>) {
    assert_eq!(turn.turn()[member], expected.into(), "{}", turn.text);
}

pub(crate) fn starts(project: &Project) -> usize {
    fs::read_to_string(project.home.join("starts")).unwrap_or_default().lines().count()
}

pub(crate) fn release(project: &Project) {
    fs::write(project.home.join("released"), "").unwrap();
}

#[track_caller]
pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Runs a script as the user, and returns what it printed.
#[track_caller]
pub(crate) fn sh(project: &Project, script: &str) -> String {
    let mut shell = project.command("sh");
    let output = shell.env("PATH", std::env::var_os("PATH").unwrap()).args(["-ec", script]).output().unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Knows when a command and all its children have gone, because each of them holds a named pipe open.
pub(crate) struct Tether(mpsc::Receiver<usize>);

impl Tether {
    /// Shell text that takes hold of the pipe, and starts a child that would outlive the command.
    pub(crate) const TIE: &str = "exec 9>~/tether; sleep 600 &";

    pub(crate) fn new(project: &Project) -> Self {
        sh(project, "rm -f ~/tether; mkfifo ~/tether");
        let (pipe, (closed, notice)) = (project.home.join("tether"), mpsc::channel());
        std::thread::spawn(move || closed.send(File::open(pipe).unwrap().read_to_end(&mut Vec::new()).unwrap()));
        Self(notice)
    }

    #[track_caller]
    pub(crate) fn assert_all_ended(self) {
        self.0.recv_timeout(PATIENCE).expect("a process was left behind");
    }
}
