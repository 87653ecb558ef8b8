//! Durable writes and abandoned connections, against the real binary on loopback: `cargo bench --bench http`.
//!
//! `TEST_DATABASE_URL` adds PostgreSQL, and must name a database that no server has used. SQLite and the planning
//! folders go under cargo's target directory, since the system's temporary one may be in memory.
#![expect(clippy::print_stdout, reason = "the figures are the output")]

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

const CLIENTS: usize = 16;
const CALLS_EACH: usize = 1000;
const ABANDONED: usize = 10_000;
/// More than the server keeps open, so it has closed each one before this program lets go of it.
const HELD: usize = 900;
const ACCEPT: &str = "application/json, text/event-stream";

/// A turn for each of `items`, then a checkpoint.
const WORKFLOW: [(&str, &str); 3] = [
    ("workflow.yaml", "{ id: sort, version: 1.0.0, title: Sort, initialActivity: sort }"),
    (
        "activities/01-sort.yaml",
        "{ id: sort, version: 1.0.0, name: Sort, steps: [
          { kind: loop, id: each, loopType: forEach, over: items, variable: item,
            steps: [{ kind: technique, technique: file-item }] },
          { kind: checkpoint, id: close, message: Close the drawer?, options: [{ id: close, label: Close it }] }] }",
    ),
    (
        "techniques/file-item.md",
        "---\nmetadata:\n  version: 1.0.0\n---\n\n## Capability\n\nFile an item.\n\n## Protocol\n\n1. File it.\n",
    ),
];

fn main() {
    let postgres = std::env::var("TEST_DATABASE_URL").ok().map(|url| ("PostgreSQL", url));
    println!(
        "{CLIENTS} clients, {CALLS_EACH} calls each. Starts, checkpoints, answers and ends also write session.json."
    );
    for (store, database) in [("SQLite", "journal.sqlite".to_owned())].into_iter().chain(postgres) {
        let server = Server::start(&database);
        for work_turns in [50, 10, 1] {
            print!("{store:10} {work_turns:2} work turns a run: ");
            writes(&server, work_turns);
        }
    }
    abandoned_connections(&Server::start("journal.sqlite"));
}

fn writes(server: &Server, work_turns: usize) {
    let (before, started) = (server.commits(), Instant::now());
    let mut latencies: Vec<_> = thread::scope(|scope| {
        let clients: Vec<_> =
            (0..CLIENTS).map(|client| scope.spawn(move || drive(server, client, work_turns))).collect();
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    let (seconds, commits) = (started.elapsed().as_secs_f64(), server.commits() - before);
    assert_eq!(commits, latencies.len(), "every call is one durable write");
    latencies.sort();
    let [p50, p99] = [50, 99].map(|percent| latencies[latencies.len() * percent / 100]);
    println!(
        "{:5.0} writes/s, p50 {p50:.1?}, p99 {p99:.1?}, {:.1} MiB",
        commits as f64 / seconds,
        server.resident_mib()
    );
}

/// Takes one run after another to its end, and returns how long each call took.
fn drive(server: &Server, client: usize, work_turns: usize) -> Vec<Duration> {
    let (agent, mut turn) = (agent(), Value::Null);
    let call = |count| {
        let (run, number) = (&turn["run"], &turn["number"]);
        let (tool, arguments) = match turn["kind"].as_str() {
            Some("work") => ("advance", json!({ "run": run, "turn": number })),
            Some("ask") => ("answer_checkpoint", json!({ "run": run, "turn": number, "option": "close" })),
            _ => {
                let (request, items) = (format!("{work_turns} {client} {count}"), Vec::from_iter(0..work_turns));
                ("start_run", json!({ "workflow": "sort", "request": request, "inputs": { "items": items } }))
            }
        };
        let body = message("tools/call", json!({ "name": tool, "arguments": arguments }));
        let request = agent.post(format!("http://{}/mcp", server.address)).header("accept", ACCEPT);
        let started = Instant::now();
        let text = request.content_type("application/json").send(body).unwrap().body_mut().read_to_string().unwrap();
        let elapsed = started.elapsed();
        turn = serde_json::from_str::<Value>(&text).unwrap()["result"]["_meta"]["turn"].take();
        assert!(turn.is_object(), "{text}");
        elapsed
    };
    (0..CALLS_EACH).map(call).collect()
}

/// Each client shakes hands, then neither speaks nor hangs up.
fn abandoned_connections(server: &Server) {
    let client = json!({ "name": "bench", "version": "1" });
    let body =
        message("initialize", json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client }));
    let head = format!("host: localhost\r\naccept: {ACCEPT}\r\ncontent-type: application/json");
    let request = format!("POST /mcp HTTP/1.1\r\n{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
    let mut held = VecDeque::new();
    println!("{:6} abandoned connections: {:.1} MiB", 0, server.resident_mib());
    for count in 1..=ABANDONED {
        let (mut stream, mut status) = (TcpStream::connect(&server.address).unwrap(), [0; 12]);
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_exact(&mut status).unwrap();
        assert_eq!(&status, b"HTTP/1.1 200");
        held.push_front(stream);
        held.truncate(HELD);
        if count == 1000 || count % 2500 == 0 {
            println!("{count:6} abandoned connections: {:.1} MiB", server.resident_mib());
        }
    }
}

fn message(method: &str, params: Value) -> String {
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string()
}

fn agent() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).build().into()
}

struct Server {
    process: Child,
    address: String,
    _folder: TempDir,
}

impl Server {
    fn start(database: &str) -> Self {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        for (path, text) in WORKFLOW.map(|(path, text)| (folder.path().join("workflows/sort").join(path), text)) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let log = folder.path().join("log");
        let mut command = Command::new(env!("CARGO_BIN_EXE_workflow-server"));
        command
            .args(["--transport", "http", "--port", "auto"])
            .current_dir(&folder)
            .stderr(File::create(&log).unwrap());
        command.env_clear().env("HOME", folder.path()).env("WORKFLOW_SERVER_DATABASE_URL", database);
        let process = command.env("MIN_CHECKPOINT_RESPONSE_SECONDS", "0").spawn().unwrap();
        let mut server = Self { process, address: String::new(), _folder: folder };
        while server.address.is_empty() {
            thread::sleep(Duration::from_millis(20));
            let text = fs::read_to_string(&log).unwrap();
            assert!(server.process.try_wait().unwrap().is_none(), "{text}");
            let mut lines = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            server.address = lines.find_map(|line| Some(line["address"].as_str()?.to_owned())).unwrap_or_default();
        }
        server
    }

    fn commits(&self) -> usize {
        let response = agent().get(format!("http://{}/metrics", self.address)).call();
        let metrics = response.unwrap().body_mut().read_to_string().unwrap();
        metrics.lines().find_map(|line| line.strip_prefix("workflow_commits_total ")).unwrap().parse().unwrap()
    }

    fn resident_mib(&self) -> f64 {
        let output = Command::new("ps").args(["-o", "rss=", "-p", &self.process.id().to_string()]).output().unwrap();
        String::from_utf8(output.stdout).unwrap().trim().parse::<f64>().unwrap() / 1024.0
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}
