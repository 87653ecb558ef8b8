//! What a long `forEach` costs: in the journal, at each pass, and after a restart.

use std::fs;
use std::path::Path;

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::client::Server;
use crate::{STARTS, compare, heading, median, time};

const FEW_ITEMS: usize = 10;
const ITEM_CHARS: usize = 100;

pub(crate) fn measure(scratch: &Path, many_items: usize) {
    let corpus = scratch.join("loop-corpus");
    write_workflow(&corpus, many_items);
    let sizes = [FEW_ITEMS, many_items];
    let [few, many] = sizes.map(|items| in_one_process(&corpus, &scratch.join(format!("loop-{items}")), items));
    heading("Items in a forEach", &FEW_ITEMS.to_string(), &many_items.to_string());
    compare("entries, kB", kilobytes(few.entry_bytes), kilobytes(many.entry_bytes));
    compare("entries and every snapshot, kB", kilobytes(few.written_bytes), kilobytes(many.written_bytes));
    compare("database, kB", kilobytes(few.database_bytes), kilobytes(many.database_bytes));
    compare("advance, ms", few.advance_millis, many.advance_millis);

    let [few, many] = sizes.map(|items| with_restarts(&corpus, &scratch.join(format!("loop-{items}-cold")), items));
    compare("late advance, first call of a process, ms", few.advance_millis, many.advance_millis);
    compare("answer (writes session.json), first call, ms", few.answer_millis, many.answer_millis);
}

/// A loop of one step, then a question for each restart.
fn write_workflow(corpus: &Path, most_items: usize) {
    let mut activity = format!(
        "id: sweep\nversion: 1.0.0\nname: Sweep\nsteps:
- {{ kind: loop, id: each, loopType: forEach, over: all_items, variable: current_item, maxIterations: {most_items},
    steps: [{{ kind: technique, technique: handle }}] }}\n"
    );
    for number in 0..STARTS {
        let options = "[{ id: go, label: Go }, { id: wait, label: Wait }]";
        activity += &format!("- {{ kind: checkpoint, id: q{number}, message: 'Go on?', options: {options} }}\n");
    }
    for (path, text) in [
        ("workflow.yaml", "id: items\nversion: 1.0.0\ntitle: Items\nvariables: [{ name: all_items, type: array }]\n"),
        ("activities/01-sweep.yaml", &activity),
        ("techniques/handle.md", "---\nmetadata:\n  version: 1.0.0\n---\n## Capability\nHandle {current_item}.\n"),
    ] {
        let path = corpus.join("items").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
}

struct Run {
    server: Server,
    turn: Value,
}

impl Run {
    fn start(corpus: &Path, workspace: &Path, items: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        let list: Vec<String> = (0..items).map(|_| (0..ITEM_CHARS).map(|_| random.alphanumeric()).collect()).collect();
        let mut server = Server::start(corpus, workspace);
        let started = server.call("start_run", json!({ "workflow": "items", "inputs": { "all_items": list } }));
        Self { server, turn: started["turn"].clone() }
    }

    fn advance(&mut self) {
        assert_eq!(self.turn["kind"], "work");
        let report = json!({ "run": self.turn["run"], "turn": self.turn["number"] });
        self.turn = self.server.call("advance", report)["turn"].take();
    }

    fn answer(&mut self) {
        assert_eq!(self.turn["kind"], "ask");
        let answer = json!({ "run": self.turn["run"], "turn": self.turn["number"], "option": "go" });
        self.turn = self.server.call("answer_checkpoint", answer)["turn"].take();
    }

    /// Waits for the definitions to load, which takes as long for a short loop as for a long one.
    fn restart(&mut self) {
        self.server.restart();
        self.server.call("health_check", json!({}));
    }
}

struct Warm {
    entry_bytes: i64,
    /// Entries, and snapshots including those since replaced.
    written_bytes: i64,
    database_bytes: i64,
    advance_millis: f64,
}

fn in_one_process(corpus: &Path, workspace: &Path, items: usize) -> Warm {
    let mut run = Run::start(corpus, workspace, items);
    let journal = Connection::open(workspace.join(".workflow-server/journal.sqlite")).unwrap();
    let figure = |query: &str| journal.query_row(query, [], |row| row.get::<_, i64>(0)).unwrap();
    let mut times = Vec::new();
    let (mut last_snapshot, mut snapshot_bytes) = (0, 0);
    for _ in 0..items {
        times.push(time(|| run.advance()));
        // Each snapshot replaces the one before, so it has to be counted while it is there.
        let snapshot = figure("SELECT coalesce(max(number), 0) FROM snapshots");
        if snapshot != last_snapshot {
            snapshot_bytes += figure("SELECT octet_length(body) FROM snapshots ORDER BY number DESC LIMIT 1");
            last_snapshot = snapshot;
        }
    }
    assert_eq!(run.turn["kind"], "ask");
    let entry_bytes = figure("SELECT sum(octet_length(body)) FROM entries");
    Warm {
        entry_bytes,
        written_bytes: entry_bytes + snapshot_bytes,
        database_bytes: figure("PRAGMA page_count") * figure("PRAGMA page_size"),
        advance_millis: median(times.into_iter()),
    }
}

struct Cold {
    advance_millis: f64,
    answer_millis: f64,
}

fn with_restarts(corpus: &Path, workspace: &Path, items: usize) -> Cold {
    let mut run = Run::start(corpus, workspace, items);
    // The last pass is not timed either: it opens a question, and so writes `session.json`.
    for _ in 0..items - STARTS - 1 {
        run.advance();
    }
    let mut advances = Vec::new();
    for _ in 0..STARTS {
        run.restart();
        advances.push(time(|| run.advance()));
    }
    run.advance();
    let mut answers = Vec::new();
    for _ in 0..STARTS {
        run.restart();
        answers.push(time(|| run.answer()));
    }
    Cold { advance_millis: median(advances.into_iter()), answer_millis: median(answers.into_iter()) }
}

fn kilobytes(bytes: i64) -> f64 {
    bytes as f64 / 1000.0
}
