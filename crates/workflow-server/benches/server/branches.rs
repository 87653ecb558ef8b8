//! What an `at_once` loop costs, at two lengths.

use std::fs;
use std::path::Path;

use rusqlite::Connection;
use serde_json::json;

use crate::client::Server;
use crate::{compare, heading, time};

const WORKFLOW: &str = "inputs: { rows: list }
steps:
  - { id: all, each: rows, at_once: 4, max: 100000, steps: [{ do: 'Count {item}.', out: { count: number } }] }
";

pub(crate) fn measure(scratch: &Path, many_items: usize) {
    let corpus = scratch.join("branch-corpus");
    fs::create_dir_all(&corpus).unwrap();
    fs::write(corpus.join("count.yaml"), WORKFLOW).unwrap();
    let sizes = [many_items / 10, many_items];
    let [few, many] = sizes.map(|items| per_item(&corpus, &scratch.join(format!("branches-{items}")), items));
    heading("Items of an at_once loop", &sizes[0].to_string(), &sizes[1].to_string());
    compare("time for each item, ms", few[0], many[0]);
    compare("entries for each item, kB", few[1], many[1]);
    compare("entries and every snapshot for each item, kB", few[2], many[2]);
}

fn per_item(corpus: &Path, workspace: &Path, items: usize) -> [f64; 3] {
    let mut server = Server::start(corpus, workspace);
    let rows: Vec<_> = (0..items).map(|number| format!("row {number}")).collect();
    let mut turn = server.call("start_run", json!({ "workflow": "count", "inputs": { "rows": rows } }))["turn"].take();
    let journal = Connection::open(workspace.join(".workflow-server/journal.sqlite")).unwrap();
    let figure = |query: &str| journal.query_row(query, [], |row| row.get::<_, i64>(0)).unwrap();
    let (mut millis, mut last_snapshot, mut snapshot_bytes) = (0.0, 0, 0);
    while turn["kind"] == "dispatch" {
        millis += time(|| {
            for worker in turn["workers"].as_array().unwrap() {
                let mut call = json!({ "run": turn["run"], "agent": worker["agent"] });
                call["turn"] = server.call("advance", call.clone())["turn"]["number"].take();
                call["outputs"] = json!({ "count": 1 });
                server.call("advance", call);
            }
            turn = server.call("advance", json!({ "run": turn["run"], "turn": turn["number"] }))["turn"].take();
        });
        let snapshot = figure("SELECT coalesce(max(number), 0) FROM snapshots");
        if std::mem::replace(&mut last_snapshot, snapshot) != snapshot {
            snapshot_bytes += figure("SELECT octet_length(body) FROM snapshots ORDER BY number DESC LIMIT 1");
        }
    }
    assert_eq!(turn["status"], "completed");
    let entry_bytes = figure("SELECT sum(octet_length(body)) FROM entries");
    [millis, entry_bytes as f64 / 1000.0, (entry_bytes + snapshot_bytes) as f64 / 1000.0]
        .map(|total| total / items as f64)
}
