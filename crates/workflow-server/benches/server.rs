//! Measures the server as a client meets it: `cargo bench --bench server -- [CORPUS] [--quick] [PART]`.
//!
//! Without a folder of workflows it generates one. `--quick` makes the long histories, the crowd, the long loop and the
//! checkout a tenth the size. A `PART` is one of the flags in `main`, and measures that alone.
//! `BENCH_BINARY` names another build of the server to measure.
//! Times are medians, with durable writes on. Memory is read from `/proc`.
#![expect(clippy::print_stdout, reason = "the figures are this program's output")]

#[path = "server/authoring.rs"]
mod authoring;
#[path = "server/branches.rs"]
mod branches;
#[path = "server/client.rs"]
mod client;
#[path = "server/corpus.rs"]
mod corpus;
#[path = "server/evidence.rs"]
mod evidence;
#[path = "server/growth.rs"]
mod growth;
#[path = "server/hooks.rs"]
mod hooks;
#[path = "server/launcher.rs"]
mod launcher;
#[path = "server/loops.rs"]
mod loops;
#[path = "server/search.rs"]
mod search;

use std::path::{Path, PathBuf};
use std::time::Instant;

use serde_json::{Value, json};
use workflow_corpus::Corpus;

use client::Server;

const STARTS: usize = 7;
const SAMPLES: usize = 41;
/// Calls in flight at once while a history or a crowd is built.
const BATCH: usize = 50;
const EVENTS: usize = 50_000;
const CHILDREN: usize = 3000;
const LOOP_ITEMS: usize = 1000;
const CROWD: usize = 10_000;
const CHAIN_ACTIVITIES: usize = 2000;
const CHECKOUT_FILES: usize = 50_000;

fn main() {
    if launcher::work_if_launched() {
        return;
    }
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let scratch = directory.path();
    // It may lie in this project's own checkout, which is not what is being measured.
    std::fs::write(scratch.join(".git"), "").unwrap();
    let scale = if std::env::args().any(|argument| argument == "--quick") { 10 } else { 1 };
    let parts: [(&str, &dyn Fn()); _] = [
        ("--loops", &|| {
            loops::measure(scratch, LOOP_ITEMS / scale);
            branches::measure(scratch, LOOP_ITEMS / scale);
        }),
        ("--growth", &|| growth::measure(scratch, EVENTS / scale, CHILDREN / scale)),
        ("--evidence", &|| evidence::measure(scratch, CHECKOUT_FILES / scale)),
        ("--hooks", &|| hooks::measure(scratch)),
        ("--launcher", &|| launcher::measure(scratch)),
        ("--search", &|| search::measure(scratch, CROWD / scale)),
        ("--authoring", &|| authoring::measure(scratch, CHAIN_ACTIVITIES / scale)),
    ];
    if let Some((_, measure)) = parts.iter().find(|(flag, _)| std::env::args().any(|argument| argument == *flag)) {
        return measure();
    }
    let given = std::env::args().skip(1).find(|argument| !argument.starts_with("--"));
    let given = given.map(from_where_cargo_ran);
    let folder = given.unwrap_or_else(|| corpus::generate(scratch.join("corpus"), 16));
    let small = corpus::generate(scratch.join("small"), 1);

    loading(&folder, scratch);
    delivering(&folder, scratch);
    long_history(&small, scratch, EVENTS / scale);
    crowd(&small, scratch, CROWD / scale);
    for (_, measure) in parts {
        measure();
    }
}

/// Cargo starts a benchmark in its crate, which is not where a relative path was typed.
fn from_where_cargo_ran(path: impl AsRef<Path>) -> PathBuf {
    PathBuf::from(std::env::var_os("PWD").unwrap_or_default()).join(path)
}

fn loading(folder: &Path, scratch: &Path) {
    let tenfold = corpus::multiply(folder, scratch.join("tenfold"), 10);
    let [one, ten] = [folder, &tenfold].map(|folder| {
        let starts = (0..STARTS).map(|_| {
            let started = Instant::now();
            let mut server = Server::start(folder, &scratch.join("loading"));
            server.request("tools/list", json!({}));
            let listed = millis_since(started);
            server.call("health_check", json!({}));
            [listed, millis_since(started), server.peak_mib()]
        });
        let starts: Vec<_> = starts.collect();
        [0, 1, 2].map(|figure| median(starts.iter().map(|start| start[figure])))
    });
    let sources = corpus::read(folder);
    let bytes: usize = sources.files().map(|file| file.text.len()).sum();
    heading(&format!("Corpus of {} files, {} KiB", sources.files().count(), bytes >> 10), "1x", "10x");
    for (figure, label) in
        ["start to tools/list, ms", "start to definitions loaded, ms", "peak memory, MiB"].iter().enumerate()
    {
        compare(label, one[figure], ten[figure]);
    }
}

/// Takes every activity of the corpus, as one worker and then again.
fn delivering(folder: &Path, scratch: &Path) {
    let (corpus, mut server) =
        (Corpus::compile(corpus::read(folder)), Server::start(folder, &scratch.join("delivering")));
    let mut times: Vec<(&str, f64)> = Vec::new();
    for workflow in corpus.workflows.values().flatten() {
        let index = server.call("start_session", json!({ "workflow_id": workflow.name }))["session_index"].take();
        let mut call = |label, tool, mut arguments: Value| {
            arguments["session_index"] = index.clone();
            times.push((label, time(|| server.call(tool, arguments))));
        };
        call("get_workflow", "get_workflow", json!({}));
        for activity in &workflow.activities {
            call("next_activity", "next_activity", json!({ "activity_id": activity.id }));
            let take = json!({ "context_tokens": 200_000, "agent_id": activity.id });
            call("get_activity, composed for a new worker", "get_activity", take.clone());
            call("get_activity, held", "get_activity", take);
            for step in
                activity.all_steps().iter().filter(|step| step.binding().is_some_and(|bound| bound.resolved.is_ok()))
            {
                call(
                    "get_technique, full",
                    "get_technique",
                    json!({ "step_id": step.id, "agent_id": activity.id, "full": true }),
                );
            }
            call("record_usage", "record_usage", json!({ "activity": activity.id, "usage": { "input_tokens": 1 } }));
            call("get_workflow_status", "get_workflow_status", json!({}));
        }
    }
    println!("\n{:<48}{:>10}{:>10}{:>8}", "Calls over the whole corpus, ms", "median", "worst", "calls");
    while let Some(&(label, _)) = times.first() {
        let own: Vec<_> = times.extract_if(.., |(other, _)| *other == label).map(|(_, time)| time).collect();
        let worst = own.iter().copied().fold(0.0, f64::max);
        println!("  {label:<46}{:>10.2}{worst:>10.2}{:>8}", median(own.iter().copied()), own.len());
    }
    println!("  {:<46}{:>10.2}", "peak memory, MiB", server.peak_mib());
}

/// A server with a classic session in an activity and a guided run in a turn.
struct Subject {
    server: Server,
    session: Value,
    turn: Value,
    serial: usize,
}

type Probe = (&'static str, fn(&mut Subject));

const ON_ONE_RUN: [Probe; 5] = [
    ("record_usage", |subject| subject.call("record_usage", json!({ "activity": "a0", "usage": {} }))),
    ("get_activity", |subject| subject.call("get_activity", json!({ "context_tokens": 200_000 }))),
    ("get_workflow_status", |subject| subject.call("get_workflow_status", json!({}))),
    ("advance", Subject::advance),
    ("next_activity", |subject| subject.call("next_activity", json!({ "activity_id": subject.other_activity() }))),
];

const STARTING: [Probe; 3] = [
    ("start_session, new", |subject| {
        drop(subject.server.call("start_session", opening(&format!("new-{}", subject.serial))))
    }),
    ("start_session, resumed", |subject| drop(subject.server.call("start_session", opening("subject")))),
    ("start_run", |subject| {
        subject.server.call("start_run", json!({ "workflow": "w0", "request": format!("job {}", subject.serial) }));
    }),
];

fn opening(slug: &str) -> Value {
    json!({ "workflow_id": "w0", "planning_folder": format!("/{slug}") })
}

impl Subject {
    fn new(corpus: &Path, workspace: &Path) -> Self {
        let mut server = Server::start(corpus, workspace);
        let session = server.call("start_session", opening("subject"))["session_index"].take();
        let turn = server.call("start_run", json!({ "workflow": "w0" }))["turn"].take();
        let mut subject = Self { server, session, turn, serial: 0 };
        subject.call("next_activity", json!({ "activity_id": "a0" }));
        subject
    }

    fn call(&mut self, tool: &str, mut arguments: Value) {
        arguments["session_index"] = self.session.clone();
        self.server.call(tool, arguments);
    }

    /// One pass of the first activity's loop, which is no transition.
    fn advance(&mut self) {
        let report = json!({ "run": self.turn["run"], "turn": self.turn["number"] });
        self.turn = self.server.call("advance", report)["turn"].take();
        assert!(self.turn["kind"] == "work" && self.turn["activity"] == "a0", "{}", self.turn);
    }

    fn other_activity(&self) -> &'static str {
        ["a1", "a2"][self.serial % 2]
    }

    fn add_events(&mut self, count: usize) {
        for index in [&self.session, &self.turn["run"]] {
            self.server.call_many(
                "record_usage",
                count,
                |_| json!({ "session_index": index, "activity": "a0", "usage": {} }),
            );
        }
    }
}

/// Takes turns between the two, so that whatever else the machine does weighs on both.
fn probe(subjects: &mut [Subject; 2], probes: &[Probe]) {
    for (label, probe) in probes {
        let sample = |_| {
            subjects.each_mut().map(|subject| {
                subject.serial += 1;
                time(|| probe(subject))
            })
        };
        let samples: Vec<_> = (0..SAMPLES).map(sample).collect();
        compare(label, median(samples.iter().map(|pair| pair[0])), median(samples.iter().map(|pair| pair[1])));
    }
}

/// The first call of a new process, which has nothing in memory.
fn probe_cold(subjects: &mut [Subject; 2], (label, probe): Probe) {
    let [few, many] = subjects.each_mut().map(|subject| {
        median((0..STARTS).map(|_| {
            subject.server.restart();
            subject.server.call("health_check", json!({}));
            subject.serial += 1;
            time(|| probe(subject))
        }))
    });
    compare(&format!("{label}, first call of a process"), few, many);
}

fn long_history(corpus: &Path, scratch: &Path, events: usize) {
    let mut subjects = [100, events].map(|events| {
        let mut subject = Subject::new(corpus, &scratch.join(format!("history-{events}")));
        subject.add_events(events);
        subject
    });
    heading("Events in the run, ms", "100", &events.to_string());
    probe(&mut subjects, &ON_ONE_RUN);
    probe_cold(&mut subjects, ON_ONE_RUN[0]);
}

fn crowd(corpus: &Path, scratch: &Path, runs: usize) {
    let mut subjects = [0, runs].map(|runs| {
        let mut subject = Subject::new(corpus, &scratch.join(format!("crowd-{runs}")));
        subject.server.call_many("start_session", runs, |number| opening(&format!("other-{number}")));
        subject
    });
    heading("Other runs in the workspace, ms", "1", &runs.to_string());
    probe(&mut subjects, &ON_ONE_RUN);
    for cold in [ON_ONE_RUN[0], STARTING[1], STARTING[2]] {
        probe_cold(&mut subjects, cold);
    }
    probe(&mut subjects, &STARTING);
}

fn heading(title: &str, small: &str, large: &str) {
    println!("\n{title:<48}{small:>10}{large:>10}{:>8}", "ratio");
}

fn compare(label: &str, small: f64, large: f64) {
    println!("  {label:<46}{small:>10.2}{large:>10.2}{:>8.2}", large / small);
}

fn time<T>(work: impl FnOnce() -> T) -> f64 {
    let started = Instant::now();
    work();
    millis_since(started)
}

fn millis_since(started: Instant) -> f64 {
    started.elapsed().as_secs_f64() * 1000.0
}

fn median(figures: impl Iterator<Item = f64>) -> f64 {
    let mut figures: Vec<_> = figures.collect();
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}
