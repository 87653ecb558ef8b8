//! Measures a journal on its own: `cargo bench -p workflow-store --bench journal -- [LOCATION]`.
//!
//! Without a location it uses a new SQLite file under the target directory.
#![expect(clippy::print_stdout, reason = "the figures are this program's output")]

use std::time::{Duration, Instant};

use workflow_store::journal::{self, ActivityDuration, Append, Appended, Entry, Filter, Journal, Listing, RunKey};
use workflow_store::key::random_id;

const THREADS: usize = 16;
const RUNS: usize = 10_000;
const BODY_BYTES: usize = 1_000;
const READS: usize = 200;

fn main() {
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let location = std::env::args().skip(1).find(|argument| !argument.starts_with("--"));
    let location = location.unwrap_or_else(|| directory.path().join("journal.db").display().to_string());
    let journal = &*journal::open(&location, &Default::default()).unwrap();
    let workspace = &random_id();

    for (label, number) in [("create a run", 1), ("append", 2)] {
        let start = Instant::now();
        let times = std::thread::scope(|scope| {
            let work = move |first| -> Vec<_> {
                (first..RUNS).step_by(THREADS).map(|run| time(|| append(journal, workspace, run, number))).collect()
            };
            let threads: Vec<_> = (0..THREADS).map(|first| scope.spawn(move || work(first))).collect();
            threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
        });
        report(&format!("{label}, {THREADS} threads, {:.0}/s", RUNS as f64 / start.elapsed().as_secs_f64()), times);
    }

    let repeat = |label, work: &dyn Fn()| report(label, (0..READS).map(|_| time(work)).collect());
    let list = |slug: Option<&str>| {
        let filter = Filter { slug: slug.map(Into::into), limit: Some(50), ..Filter::default() };
        journal.list(workspace, &filter).unwrap()
    };
    repeat("open and ping", &|| journal::open(&location, &Default::default()).unwrap().ping().unwrap());
    repeat("locate", &|| assert!(journal.locate(workspace, "5000").unwrap().is_some()));
    repeat("read", &|| assert!(journal.read(RunKey { workspace, run: "5000" }, 1).unwrap().is_some()));
    repeat("list 50", &|| assert_eq!(list(None).len(), 50));
    repeat("list by slug", &|| assert_eq!(list(Some("5000")).len(), 1));
}

/// Every append also finishes the same activity, so all of them contend for one row.
fn append(journal: &dyn Journal, workspace: &str, run: usize, number: u64) {
    let run = &run.to_string();
    let listing = Listing {
        index: run.clone(),
        run: run.clone(),
        parent: None,
        workflow: "release".into(),
        status: "running".into(),
        activity: "build".into(),
        waiting: None,
        guided: true,
        slug: run.clone(),
        request: "Ship it".into(),
        checkout: None,
        commit: None,
        started_at: 0,
        updated_at: jiff::Timestamp::now().as_millisecond(),
        ..Listing::default()
    };
    let append = Append {
        run: RunKey { workspace, run },
        entries: &[Entry { number, format: 1, body: "x".repeat(BODY_BYTES), mac: "0".repeat(64) }],
        snapshot: None,
        listings: &[listing],
        durations: &[ActivityDuration { workflow: "release".into(), activity: "plan".into(), millis: number }],
    };
    assert_eq!(journal.append(&append).unwrap(), Appended::Committed);
}

fn time(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

fn report(label: &str, mut times: Vec<Duration>) {
    times.sort_unstable();
    println!("{label:40} p50 {:>9.2?}  p99 {:>9.2?}", times[times.len() / 2], times[times.len() * 99 / 100]);
}
