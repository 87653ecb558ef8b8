//! A client of the real binary, over stdio.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::project::{BINARY, Project};

/// Killed when dropped.
pub(crate) struct Server {
    pub(crate) process: Child,
    pub(crate) input: ChildStdin,
    output: BufReader<ChildStdout>,
    pub(crate) last_id: u64,
}

/// A tool's result.
#[derive(Debug, Clone)]
pub(crate) struct Reply {
    pub(crate) text: String,
    pub(crate) meta: Value,
    pub(crate) is_error: bool,
}

impl Project {
    /// The command that serves both tool sets, with no minimum time to answer.
    pub(crate) fn server_command(&self) -> Command {
        let mut command = self.command(BINARY);
        command.env("WORKFLOW_TOOLS", "all").env("MIN_CHECKPOINT_RESPONSE_SECONDS", "0").env("TMPDIR", &self.home);
        command
    }

    pub(crate) fn serve(&self) -> Server {
        Server::start(&mut self.server_command(), json!({}))
    }
}

impl Server {
    /// Starts the process and shakes hands, declaring these client capabilities.
    pub(crate) fn start(command: &mut Command, capabilities: Value) -> Self {
        Self::start_as(command, "tests", "2025-11-25", capabilities).0
    }

    /// The same as a named client of some revision, with the result of the handshake.
    pub(crate) fn start_as(command: &mut Command, name: &str, revision: &str, capabilities: Value) -> (Self, Value) {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // The test harness keeps what is printed this way, and shows it only for a test that fails.
        let logs = BufReader::new(process.stderr.take().unwrap()).lines();
        std::thread::spawn(|| {
            for line in logs.map_while(Result::ok) {
                eprintln!("{line}");
            }
        });
        let (input, output) = (process.stdin.take().unwrap(), BufReader::new(process.stdout.take().unwrap()));
        let mut server = Self { process, input, output, last_id: 0 };
        let client = json!({ "name": name, "version": "1" });
        let mut response = server.request(
            "initialize",
            json!({ "protocolVersion": revision, "capabilities": capabilities, "clientInfo": client }),
        );
        server.send(json!({ "method": "notifications/initialized" }));
        (server, response["result"].take())
    }

    pub(crate) fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.input, "{message}").unwrap();
    }

    /// The next message, or `None` once the server has gone.
    pub(crate) fn receive(&mut self) -> Option<Value> {
        let mut line = String::new();
        self.output.read_line(&mut line).ok().filter(|_| line.ends_with('\n'))?;
        Some(serde_json::from_str(&line).unwrap())
    }

    /// Sends a request without waiting for its response.
    pub(crate) fn begin(&mut self, method: &str, params: Value) {
        self.last_id += 1;
        self.send(json!({ "id": self.last_id, "method": method, "params": params }));
    }

    /// The whole response, error or result.
    pub(crate) fn request(&mut self, method: &str, params: Value) -> Value {
        self.begin(method, params);
        self.receive().expect("the server answers")
    }

    /// One page, refused or not.
    pub(crate) fn try_call(&mut self, tool: &str, arguments: Value) -> Reply {
        Reply::from(self.request("tools/call", json!({ "name": tool, "arguments": arguments })))
    }

    /// Every page of a call that must succeed, with the first page's `_meta`.
    #[track_caller]
    pub(crate) fn call(&mut self, tool: &str, mut arguments: Value) -> Reply {
        let mut pages = Vec::new();
        loop {
            let page = self.try_call(tool, arguments.clone());
            assert!(!page.is_error, "{tool} {arguments}: {}", page.text);
            arguments["cursor"] = page.meta["next_cursor"].clone();
            if arguments["cursor"].is_null() {
                pages.push(page);
                break;
            }
            let without_footer = page.text.rsplit_once('\n').unwrap().0.to_owned();
            pages.push(Reply { text: without_footer, ..page });
        }
        Reply { text: pages.iter().map(|page| page.text.as_str()).collect::<Vec<_>>().join("\n"), ..pages[0].clone() }
    }

    /// The message of a call that must be refused.
    #[track_caller]
    pub(crate) fn refusal(&mut self, tool: &str, arguments: Value) -> String {
        let reply = self.try_call(tool, arguments);
        assert!(reply.is_error, "{tool} was not refused: {}", reply.text);
        reply.text
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

impl From<Value> for Reply {
    fn from(response: Value) -> Self {
        let result = response.get("result").unwrap_or_else(|| panic!("not a result: {response}"));
        let blocks: Vec<_> =
            result["content"].as_array().unwrap().iter().map(|block| block["text"].as_str().unwrap()).collect();
        Self { text: blocks.join("\n"), meta: result["_meta"].clone(), is_error: result["isError"] == true }
    }
}

impl Reply {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|error| panic!("{error}: {}", self.text))
    }

    /// `_meta.turn` of a guided reply.
    pub(crate) fn turn(&self) -> &Value {
        &self.meta["turn"]
    }
}
