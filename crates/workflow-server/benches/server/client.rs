//! The least client that can time a server: no pages, and no patience with a refusal.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::{BATCH, from_where_cargo_ran};

pub(crate) struct Server {
    process: Child,
    output: BufReader<ChildStdout>,
    last_id: u64,
    command: Command,
}

pub(crate) fn command(corpus: &Path, workspace: &Path) -> Command {
    std::fs::create_dir_all(workspace).unwrap();
    let mut command = match std::env::var_os("BENCH_BINARY") {
        Some(binary) => Command::new(from_where_cargo_ran(binary)),
        None => Command::new(env!("CARGO_BIN_EXE_workflow-server")),
    };
    command.env_clear().envs(std::env::vars_os().filter(|(name, _)| name == "PATH"));
    command.envs([
        ("HOME", workspace),
        ("TMPDIR", workspace),
        ("WORKFLOW_WORKSPACE", workspace),
        ("WORKFLOW_DIR", corpus),
    ]);
    command
}

impl Server {
    /// The workspace holds the journal too.
    pub(crate) fn start(corpus: &Path, workspace: &Path) -> Self {
        Self::start_with(corpus, workspace, &[])
    }

    pub(crate) fn start_with(corpus: &Path, workspace: &Path, flags: &[&str]) -> Self {
        let mut command = command(corpus, workspace);
        command.args(flags);
        command.envs([("WORKFLOW_TOOLS", "all"), ("MAX_RESPONSE_BYTES", "0"), ("WORKFLOW_SERVER_LOG", "warn")]);
        command.env("MIN_CHECKPOINT_RESPONSE_SECONDS", "0");
        Self::of(command)
    }

    pub(crate) fn of(mut command: Command) -> Self {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        let mut server = Self { process, output, last_id: 0, command };
        let client = json!({ "name": "benchmark", "version": "1" });
        server.request(
            "initialize",
            json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client }),
        );
        server.write(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        server
    }

    pub(crate) fn restart(&mut self) {
        *self = Self::of(std::mem::replace(&mut self.command, Command::new("")));
    }

    pub(crate) fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params);
        self.receive()
    }

    /// Returns the reply's `_meta`.
    pub(crate) fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({ "name": tool, "arguments": arguments }))["_meta"].take()
    }

    pub(crate) fn call_many(&mut self, tool: &str, count: usize, arguments: impl Fn(usize) -> Value) {
        for first in (0..count).step_by(BATCH) {
            let batch = first..count.min(first + BATCH);
            batch
                .clone()
                .for_each(|number| self.send("tools/call", json!({ "name": tool, "arguments": arguments(number) })));
            for _ in batch {
                self.receive();
            }
        }
    }

    /// Not a number where there is no `/proc`.
    pub(crate) fn peak_mib(&self) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap_or_default();
        let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
        kib.unwrap_or(f64::NAN) / 1024.0
    }

    /// All that the process has written, to files and to us.
    pub(crate) fn written_megabytes(&self) -> f64 {
        let counts = std::fs::read_to_string(format!("/proc/{}/io", self.process.id())).unwrap_or_default();
        let bytes = counts.lines().find_map(|line| line.strip_prefix("wchar: ")?.parse().ok());
        bytes.unwrap_or(f64::NAN) / 1e6
    }

    fn send(&mut self, method: &str, params: Value) {
        self.last_id += 1;
        self.write(&json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params }));
    }

    fn write(&mut self, message: &Value) {
        self.process.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        let result = serde_json::from_str::<Value>(&line).unwrap()["result"].take();
        assert!(result.is_object() && result["isError"] != true, "{line}");
        result
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}
