//! The real binary on a free loopback port, and a client of it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};
use ureq::http::{HeaderMap, Request};

use crate::client::Reply;
use crate::project::Project;

/// A workflow `notice`: activity `draft` with a step and a checkpoint `approval`, then activity `post`.
const WORKFLOWS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/outside/workflows");
/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(30);
pub(super) const MCP_HEADERS: [(&str, &str); 2] =
    [("content-type", "application/json"), ("accept", "application/json, text/event-stream")];

/// Killed when dropped.
pub(super) struct Replica {
    process: Child,
    lines: Receiver<String>,
    log: Vec<Value>,
    pub(super) address: String,
}

#[derive(Clone)]
pub(super) struct Client {
    address: String,
    headers: Vec<(String, String)>,
}

#[derive(Debug)]
pub(super) struct Response {
    pub(super) status: u16,
    pub(super) headers: HeaderMap,
    pub(super) text: String,
}

impl Project {
    pub(super) fn notice_command(&self) -> Command {
        let mut command = self.server_command();
        command.env("WORKFLOW_DIR", WORKFLOWS);
        command
    }

    pub(super) fn http_command(&self) -> Command {
        let mut command = self.notice_command();
        command.env("TRANSPORT", "http").env("PORT", "auto");
        command
    }

    pub(super) fn replica(&self, arguments: &[&str]) -> Replica {
        Replica::start(self.http_command().args(arguments))
    }
}

/// What a server that must not start says.
pub(super) fn start_up_error(command: &mut Command) -> String {
    let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(process.stderr.take().unwrap()).lines().map(Result::unwrap);
    let text: String = lines.take_while(|line| !line.contains("\"listening\"") || process.kill().is_err()).collect();
    assert_eq!(process.wait().unwrap().code(), Some(1), "{text}");
    text
}

impl Replica {
    pub(super) fn start(command: &mut Command) -> Self {
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let (errors, (sender, lines)) = (BufReader::new(process.stderr.take().unwrap()), channel());
        std::thread::spawn(move || errors.lines().try_for_each(|line| sender.send(line.unwrap())));
        let mut replica = Self { process, lines, log: Vec::new(), address: String::new() };
        replica.address = replica.logged("listening")["address"].as_str().unwrap().to_owned();
        replica
    }

    /// Waits for the first line of the log with this message.
    pub(super) fn logged(&mut self, message: &str) -> Value {
        loop {
            if let Some(line) = self.log.iter().find(|line| line["message"] == message) {
                return line.clone();
            }
            let line = self.lines.recv_timeout(PATIENCE).unwrap_or_else(|_| panic!("no `{message}` in {:?}", self.log));
            self.log.push(json_line(&line));
        }
    }

    pub(super) fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Waits for it to exit with 0, and returns its whole log.
    pub(super) fn finish(mut self) -> Vec<Value> {
        assert!(self.process.wait().unwrap().success());
        self.log.drain(..).chain(self.lines.iter().map(|line| json_line(&line))).collect()
    }

    pub(super) fn stop(self) -> Vec<Value> {
        self.signal("TERM");
        self.finish()
    }

    pub(super) fn client(&self) -> Client {
        Client { address: self.address.clone(), headers: Vec::new() }
    }

    /// A connection on which this much has been sent.
    pub(super) fn connect(&self, sent: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(sent.as_bytes()).unwrap();
        stream
    }

    /// A connection whose request the server has begun, and whose body it is waiting for.
    pub(super) fn begin_post(&self, length: usize) -> TcpStream {
        self.begin_post_with("", length)
    }

    pub(super) fn begin_post_with(&self, headers: &str, length: usize) -> TcpStream {
        let mut stream =
            self.connect(&post_head(&format!("{headers}content-length: {length}\r\nexpect: 100-continue")));
        let mut interim = *b"HTTP/1.1 100 Continue\r\n\r\n";
        stream.read_exact(&mut interim).unwrap();
        assert!(interim.starts_with(b"HTTP/1.1 100"));
        stream
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

fn json_line(line: &str) -> Value {
    serde_json::from_str(line).unwrap_or_else(|_| panic!("not a JSON line: {line}"))
}

pub(super) fn post_head(more_headers: &str) -> String {
    let headers = MCP_HEADERS.map(|(name, value)| format!("{name}: {value}\r\n")).concat();
    format!("POST /mcp HTTP/1.1\r\nhost: localhost\r\n{headers}{more_headers}\r\n\r\n")
}

/// Everything that arrives until the server closes the connection.
pub(super) fn rest_of(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

pub(super) fn message(method: &str, params: Value) -> String {
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string()
}

impl Client {
    pub(super) fn with(&self, name: &str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.push((name.to_owned(), value.to_owned()));
        client
    }

    pub(super) fn with_token(&self, token: &str) -> Self {
        self.with("authorization", &format!("Bearer {token}"))
    }

    pub(super) fn send(&self, method: &str, path: &str, body: &str) -> Response {
        let request = Request::builder().method(method).uri(format!("http://{}{path}", self.address));
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).max_redirects(0);
        let agent = config.timeout_global(Some(PATIENCE)).build().new_agent();
        let (head, mut body) = agent.run(request.body(body).unwrap()).unwrap().into_parts();
        Response { status: head.status.as_u16(), headers: head.headers, text: body.read_to_string().unwrap() }
    }

    pub(super) fn get(&self, path: &str) -> Response {
        self.send("GET", path, "")
    }

    pub(super) fn post(&self, body: &str) -> Response {
        MCP_HEADERS
            .iter()
            .fold(self.clone(), |client, (name, value)| client.with(name, value))
            .send("POST", "/mcp", body)
    }

    pub(super) fn ping(&self) -> Response {
        self.post(&message("ping", json!({})))
    }

    /// On 2025-11-25, with no handshake.
    pub(super) fn try_call(&self, tool: &str, arguments: Value) -> Reply {
        let body = message("tools/call", json!({ "name": tool, "arguments": arguments }));
        self.with("mcp-protocol-version", "2025-11-25").post(&body).json().into()
    }

    #[track_caller]
    pub(super) fn call(&self, tool: &str, arguments: Value) -> Reply {
        let reply = self.try_call(tool, arguments);
        assert!(!reply.is_error, "{tool}: {}", reply.text);
        reply
    }

    /// The whole response to a `tools/call` from a client that shows forms.
    pub(super) fn call_with_forms(&self, revision: &str, mut params: Value) -> Value {
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": revision,
            "io.modelcontextprotocol/clientCapabilities": { "elicitation": { "form": {} } },
            "io.modelcontextprotocol/clientInfo": { "name": "tests", "version": "1" },
        });
        let client = self.with("mcp-protocol-version", revision).with("mcp-method", "tools/call");
        client.with("mcp-name", params["name"].as_str().unwrap()).post(&message("tools/call", params)).json()
    }

    /// The arguments with which `advance` takes a new run to its checkpoint.
    pub(super) fn start_notice(&self) -> Value {
        let mut report = citing(&self.call("start_run", json!({ "workflow": "notice" })));
        report["outputs"] = json!({ "notice_text": "Picnic at noon" });
        report
    }

    /// The arguments with which `answer_checkpoint` approves a new run's notice.
    pub(super) fn reach_checkpoint(&self) -> Value {
        let mut answer = citing(&self.call("advance", self.start_notice()));
        answer["option"] = "approve".into();
        answer
    }

    /// The decision of the run that these arguments name. Null if there is none yet.
    pub(super) fn decision(&self, arguments: &Value) -> Value {
        self.call("run_status", json!({ "run": arguments["run"] })).json()["decisions"][0].clone()
    }
}

pub(super) fn citing(reply: &Reply) -> Value {
    json!({ "run": reply.turn()["run"], "turn": reply.turn()["number"] })
}

impl Response {
    #[track_caller]
    pub(super) fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    /// The message of a named error.
    #[track_caller]
    pub(super) fn problem(&self, status: u16, name: &str) -> String {
        let body = self.json();
        assert_eq!((self.status, body["error"].as_str()), (status, Some(name)), "{body}");
        assert_eq!(self.headers["content-type"], "application/json");
        assert_eq!(body["requestId"], self.headers["x-request-id"].to_str().unwrap());
        body["timestamp"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
        body["message"].as_str().unwrap().to_owned()
    }
}
