//! A launcher whose agent is a puppet: it hands its prompt to the test, and then does what the test tells it.

use std::collections::HashMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::client::{Reply, Server};
use crate::commands::support::eventually;
use crate::project::{BINARY, Project};

const PUPPET: &str = r#"#!/bin/sh
me="$HOME/workers/$$"
mkdir -p "$me" && mkfifo "$me/orders"
cat >"$me/prompt"; env >"$me/env"; printf '%s\n' "$@" >"$me/arguments"; pwd >"$me/folder"
echo "$me" >>"$HOME/started"
exec 8<>"$me/orders"
while read -r order <&8; do eval "$order"; done
"#;
/// The programs that the puppet and the workflows use. No real client may be found.
const TOOLS: [&str; 10] = ["sh", "cat", "env", "mkdir", "mkfifo", "sleep", "sed", "tail", "git", "yes"];

pub(super) fn with_workflow(text: &str) -> Project {
    let project = Project::new();
    project.write("workflows/job.yaml", text);
    let bin = project.home.join("bin");
    fs::create_dir(&bin).unwrap();
    let path = std::env::var_os("PATH").unwrap();
    for tool in TOOLS {
        if let Some(found) = std::env::split_paths(&path).map(|folder| folder.join(tool)).find(|file| file.is_file()) {
            std::os::unix::fs::symlink(found, bin.join(tool)).unwrap();
        }
    }
    install(&project, "puppet", PUPPET);
    project
}

pub(super) fn install(project: &Project, name: &str, script: &str) {
    // A file that this process had open for writing could not be run while another test forks.
    let (draft, path) = (project.home.join("draft"), project.home.join("bin").join(name));
    fs::write(&draft, script).unwrap();
    assert!(Command::new("cp").arg(draft).arg(&path).status().unwrap().success());
    fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
}

/// Has the puppet stand in for a client.
pub(super) fn install_as(project: &Project, client: &str) {
    install(project, client, PUPPET);
}

pub(super) fn environment(project: &Project, program: &str) -> Command {
    let mut command = project.command(program);
    command.env("PATH", project.home.join("bin")).env("XDG_RUNTIME_DIR", &project.home).stdin(Stdio::null());
    command
}

pub(super) fn run_command(project: &Project, arguments: &[&str]) -> Command {
    let mut command = environment(project, BINARY);
    command.arg("run").args(arguments);
    command
}

/// Killed when dropped.
pub(super) struct Launcher {
    pub(super) process: Child,
    pub(super) run: String,
    lines: Receiver<String>,
    pub(super) events: Vec<Value>,
}

impl Launcher {
    /// Starts the workflow `job` with the puppet.
    pub(super) fn start(project: &Project, flags: &[&str]) -> Self {
        Self::of(&mut run_command(project, &[&["job", "--agent-command", "exec puppet", "--json"], flags].concat()))
    }

    pub(super) fn resume(project: &Project, run: &str, flags: &[&str]) -> Self {
        Self::of(&mut run_command(
            project,
            &[&["--resume", run, "--agent-command", "exec puppet", "--json"], flags].concat(),
        ))
    }

    /// The command must have `--json`.
    pub(super) fn of(command: &mut Command) -> Self {
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (output, (sender, lines)) = (BufReader::new(process.stdout.take().unwrap()), channel());
        std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let mut launcher = Self { process, run: String::new(), lines, events: Vec::new() };
        launcher.run = launcher.next("started")["run"].as_str().unwrap().to_owned();
        launcher
    }

    /// Reads on to the next event of a kind.
    #[track_caller]
    pub(super) fn next(&mut self, kind: &str) -> Value {
        loop {
            let line = self.lines.recv_timeout(Duration::from_secs(60));
            let line = line.unwrap_or_else(|_| panic!("no `{kind}` after {:#?}", self.events));
            self.events.push(serde_json::from_str(&line).unwrap());
            if let Some(event) = self.events.last().filter(|event| event["event"] == kind) {
                return event.clone();
            }
        }
    }

    /// The last event, once it has exited with this code.
    #[track_caller]
    pub(super) fn end(&mut self, code: i32, status: &str) -> Value {
        let ending = self.next("ended");
        assert_eq!((self.process.wait().unwrap().code(), &ending["status"]), (Some(code), &json!(status)), "{ending}");
        assert_eq!((self.lines.recv().ok(), &ending["run"]), (None, &json!(self.run)));
        ending
    }

    /// The events that have not been read, once it has exited.
    pub(super) fn rest(&self) -> Vec<Value> {
        self.lines.iter().map(|line| serde_json::from_str(&line).unwrap()).collect()
    }

    /// One member of each event of a kind so far.
    pub(super) fn all(&self, kind: &str, member: &str) -> Value {
        self.events.iter().filter(|event| event["event"] == kind).map(|event| event[member].clone()).collect()
    }

    pub(super) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }
}

impl Drop for Launcher {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

/// One process of the puppet.
pub(super) struct Worker {
    folder: PathBuf,
    pub(super) prompt: String,
    pub(super) env: HashMap<String, String>,
    pub(super) server: Server,
    turn: u64,
}

pub(super) fn workers_started(project: &Project) -> Vec<PathBuf> {
    fs::read_to_string(project.home.join("started")).unwrap_or_default().lines().map(PathBuf::from).collect()
}

/// Waits for the process with this number, counted from 1.
#[track_caller]
pub(super) fn worker(project: &Project, number: usize) -> Worker {
    eventually("a worker starts", || workers_started(project).len() >= number);
    let folder = workers_started(project).swap_remove(number - 1);
    let [prompt, env, arguments] =
        ["prompt", "env", "arguments"].map(|name| fs::read_to_string(folder.join(name)).unwrap());
    let env: HashMap<_, _> = env
        .lines()
        .filter_map(|line| line.split_once('='))
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect();
    let servers_file = env.get("WORKFLOW_MCP_CONFIG").map(String::as_str);
    let servers_file = servers_file.or(arguments.lines().find(|word| word.ends_with("servers.json"))).unwrap();
    let servers: Value = serde_json::from_str(&fs::read_to_string(servers_file).unwrap()).unwrap();
    let entry = &servers["mcpServers"]["workflow-server"];
    let mut command = Command::new(entry["command"].as_str().unwrap());
    command.env_clear().args(entry["args"].as_array().unwrap().iter().filter_map(Value::as_str));
    command.envs(entry["env"].as_object().unwrap().iter().map(|(name, value)| (name, value.as_str().unwrap())));
    let turn = prompt.split_once(", turn ").unwrap().1.split(':').next().unwrap().parse().unwrap();
    Worker { folder, prompt, env, server: Server::start(&mut command, json!({})), turn }
}

/// The same for several that start at once, in the order of their ids.
pub(super) fn workers<const N: usize>(project: &Project, first: usize) -> [Worker; N] {
    let mut workers = std::array::from_fn(|offset| worker(project, first + offset));
    workers.sort_by_key(|worker: &Worker| worker.env["WORKFLOW_AGENT"].clone());
    workers
}

impl Worker {
    pub(super) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.join(name)).unwrap()
    }

    /// The arguments of a call that cites its turn.
    pub(super) fn citing(&self, mut arguments: Value) -> Value {
        arguments["run"] = json!(self.env["WORKFLOW_RUN"]);
        arguments["agent"] = json!(self.env["WORKFLOW_AGENT"]);
        arguments["turn"] = self.turn.into();
        arguments
    }

    /// Reports its turn, and does not wait for the reply.
    pub(super) fn send(&mut self, arguments: Value) {
        let call = json!({ "name": "advance", "arguments": self.citing(arguments) });
        self.server.begin("tools/call", call);
    }

    #[track_caller]
    pub(super) fn receive(&mut self) -> Reply {
        let reply = Reply::from(self.server.receive().unwrap());
        assert!(!reply.is_error, "{}", reply.text);
        self.turn = reply.turn()["number"].as_u64().unwrap();
        reply
    }

    #[track_caller]
    pub(super) fn report(&mut self, outputs: Value) -> Reply {
        self.send(json!({ "outputs": outputs }));
        self.receive()
    }

    /// Reports its last turn, is told to stop, and exits.
    #[track_caller]
    pub(super) fn finish(mut self, outputs: Value) {
        let reply = self.report(outputs);
        assert_eq!(reply.turn()["kind"], "stop", "{}", reply.text);
        self.obey("exit 0");
    }

    /// Has the process run a line of shell.
    pub(super) fn obey(&self, order: &str) {
        fs::write(self.folder.join("orders"), format!("{order}\n")).unwrap();
    }

    /// Has the process print these events.
    pub(super) fn print(&self, events: &[Value]) {
        for event in events {
            self.obey(&format!("printf '%s\\n' {}", shlex::try_quote(&event.to_string()).unwrap()));
        }
    }
}
