//! Starts a server and talks to it as a client would.

use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::time::timeout;
use workflow_syntax::clip;

const PATIENCE: Duration = Duration::from_secs(15);
const LAST_WORDS_WITHIN: Duration = Duration::from_secs(1);

const STOPPED: &str = "The server stopped before it answered.";

pub(super) struct Served {
    pub(super) version: String,
    pub(super) tools: usize,
    pub(super) broken_workflows: Vec<String>,
}

/// The error says how it went wrong, in the server's own words if it had any.
pub(super) fn run(command: std::process::Command) -> Result<Served, String> {
    let cannot_start = |error: std::io::Error| format!("The server cannot be started: {error}.");
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot_start)?;
    runtime.block_on(async {
        let mut command = Command::from(command);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut server = command.spawn().map_err(cannot_start)?;
        let (input, output) = server.stdin.take().zip(server.stdout.take()).expect("both are piped");
        let session = Session { input, output: BufReader::new(output).lines() };
        let fault = match timeout(PATIENCE, session.ask_around()).await {
            Ok(Ok(served)) => return Ok(served),
            Ok(Err(fault)) => fault,
            Err(_) => format!("The server did not answer within {} s.", PATIENCE.as_secs()),
        };
        let log = timeout(LAST_WORDS_WITHIN, server.wait_with_output()).await.ok().and_then(Result::ok);
        let log = String::from_utf8_lossy(&log.map(|output| output.stderr).unwrap_or_default()).into_owned();
        Err(log.trim().lines().last().map_or(fault.clone(), |line| format!("{fault} Its last words: {line}")))
    })
}

struct Session {
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
}

impl Session {
    async fn ask_around(mut self) -> Result<Served, String> {
        let client = json!({ "name": "workflow-server-doctor", "version": env!("CARGO_PKG_VERSION") });
        let opening = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client });
        let version = self.request("initialize", opening).await?["serverInfo"]["version"].take();
        self.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).await?;
        let tools = self.request("tools/list", json!({})).await?["tools"].as_array().cloned().unwrap_or_default();
        // Listing the runs opens the key and the journal.
        let listing = if tools.iter().any(|tool| tool["name"] == "start_run") { "start_run" } else { "list_workflows" };
        let result = self.request("tools/call", json!({ "name": listing, "arguments": {} })).await?;
        let text = result["content"][0]["text"].as_str().unwrap_or_default();
        if result["isError"] == true {
            return Err(format!("The server starts, but refuses its first call: {text}"));
        }
        let broken = text.lines().filter_map(|line| Some(line.strip_prefix("- ")?.split_once(" does not load: ")?.0));
        Ok(Served {
            version: version.as_str().unwrap_or("unknown").to_owned(),
            tools: tools.len(),
            broken_workflows: broken.map(str::to_owned).collect(),
        })
    }

    async fn request(&mut self, method: &str, params: Value) -> Result<Value, String> {
        self.send(json!({ "jsonrpc": "2.0", "id": method, "method": method, "params": params })).await?;
        loop {
            let line = self.output.next_line().await.ok().flatten().ok_or(STOPPED)?;
            let message = serde_json::from_str::<Value>(&line).ok().filter(Value::is_object);
            let mut message =
                message.ok_or_else(|| format!("The server prints something that is not MCP: {}", clip(&line)))?;
            match message["error"]["message"].as_str() {
                _ if message["id"] != method => {}
                Some(error) => return Err(format!("The server refuses `{method}`: {error}")),
                None => return Ok(message["result"].take()),
            }
        }
    }

    async fn send(&mut self, message: Value) -> Result<(), String> {
        self.input.write_all(format!("{message}\n").as_bytes()).await.map_err(|_| STOPPED.to_owned())
    }
}
