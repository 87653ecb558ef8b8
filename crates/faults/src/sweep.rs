//! The tests: many schedules of each kind.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::schedule::play;
use crate::weather::Tally;
use crate::workflow::Corpus;
use crate::{branches, jobs};

const DEFAULT_SEEDS: Range<u64> = 0..100;
const FULL_SWEEP: u64 = 2000;
/// Seeds next to each other share a corpus, which is compiled once.
const SEEDS_PER_CORPUS: u64 = 25;

/// Each must come up in a full sweep, or the sweep proves less than it seems to.
const MUST_HAPPEN: [&str; 33] = [
    "abort",
    "adopt",
    "amend: back_to",
    "amend: cancel",
    "amend: note",
    "answer from the command line",
    "blocked",
    "child run",
    "clock set back",
    "cold start",
    "compaction",
    "completed",
    "conflict",
    "corrected report",
    "crash after an effect",
    "crash before an effect",
    "delegated run",
    "duplicate",
    "error after an effect",
    "error before an effect",
    "form answered",
    "form declined",
    "helper given up on",
    "journal lost",
    "next page",
    "question cited with no answer",
    "redo",
    "reply lost",
    "skip",
    "snapshot read",
    "torn pair",
    "worker lost",
    "worker resumed",
];

const MUST_HAPPEN_TO_JOBS: [&str; 16] = [
    "`allow` relayed",
    "clock set back",
    "command stopped",
    "completed",
    "conflict",
    "crash after an effect",
    "error after an effect",
    "failed",
    "fix",
    "job held by another",
    "killed during a command",
    "machines apart",
    "reply lost",
    "result forged",
    "retry",
    "sent back",
];

const MUST_HAPPEN_TO_BRANCHES: [&str; 12] = [
    "blocked",
    "command run",
    "compaction",
    "conflict",
    "crash after an effect",
    "dispatch cited early",
    "reply lost",
    "retired worker refused",
    "sent back",
    "worker lost",
    "worker resumed",
    "workers side by side",
];

#[test]
fn no_schedule_of_commands_breaks_a_promise() {
    play_each(jobs::play, "of_commands", &MUST_HAPPEN_TO_JOBS);
}

#[test]
fn no_schedule_of_branches_breaks_a_promise() {
    play_each(branches::play, "of_branches", &MUST_HAPPEN_TO_BRANCHES);
}

fn play_each(play: fn(u64) -> Result<Tally, String>, test_name: &str, must_happen: &[&str]) {
    let mut total = Tally::new();
    for seed in chosen_seeds() {
        let replay = format!("To replay it: FAULT_SEEDS={seed} cargo test -p workflow-faults {test_name}");
        let played = catch_unwind(|| play(seed)).unwrap_or_else(|_| Err("the simulation itself panicked".to_owned()));
        for (what, count) in played.unwrap_or_else(|fault| panic!("seed {seed}: {fault}\n{replay}")) {
            *total.entry(what).or_default() += count;
        }
    }
    check_reach(&chosen_seeds(), &total, must_happen);
}

#[test]
fn no_schedule_breaks_a_promise() {
    let seeds = chosen_seeds();
    let next_corpus = AtomicU64::new(seeds.start / SEEDS_PER_CORPUS);
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let results: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..threads).map(|_| scope.spawn(|| sweep(&seeds, &next_corpus))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    if let Some(seed) = results.iter().filter_map(|result| result.as_ref().err()).min() {
        fail(*seed);
    }
    let mut total = Tally::new();
    for (what, count) in results.into_iter().flatten().flatten() {
        *total.entry(what).or_default() += count;
    }
    check_reach(&seeds, &total, &MUST_HAPPEN);
}

fn check_reach(seeds: &Range<u64>, total: &Tally, must_happen: &[&str]) {
    eprintln!("{} schedules: {total:#?}", seeds.end - seeds.start);
    if seeds.end - seeds.start >= FULL_SWEEP {
        let missing: Vec<_> = must_happen.iter().filter(|what| !total.contains_key(*what)).collect();
        assert!(missing.is_empty(), "no schedule came to {missing:?}");
    }
}

#[test]
fn a_seed_plays_the_same_whatever_was_played_before() {
    let shared = corpus_for(0);
    for seed in 0..SEEDS_PER_CORPUS {
        assert_eq!(play(seed, &shared, true).log, play(seed, &corpus_for(seed), true).log, "seed {seed}");
    }
}

/// `FAULT_SEEDS` is one seed, or a range such as `0..100000`.
fn chosen_seeds() -> Range<u64> {
    let Ok(text) = std::env::var("FAULT_SEEDS") else { return DEFAULT_SEEDS };
    let number = |text: &str| text.trim().parse::<u64>().expect("FAULT_SEEDS is a number, or a range such as 0..100");
    let seeds = match text.split_once("..") {
        Some((start, end)) => number(start)..number(end),
        None => number(&text)..number(&text) + 1,
    };
    assert!(!seeds.is_empty(), "FAULT_SEEDS holds no seed");
    seeds
}

fn corpus_for(seed: u64) -> Arc<Corpus> {
    Arc::new(Corpus::generate(seed / SEEDS_PER_CORPUS))
}

/// Takes corpora until none is left. The error is a seed that failed.
fn sweep(seeds: &Range<u64>, next_corpus: &AtomicU64) -> Result<Tally, u64> {
    let mut total = Tally::new();
    loop {
        let first = next_corpus.fetch_add(1, Ordering::Relaxed) * SEEDS_PER_CORPUS;
        if first >= seeds.end {
            return Ok(total);
        }
        let corpus = corpus_for(first);
        for seed in (first..first + SEEDS_PER_CORPUS).filter(|seed| seeds.contains(seed)) {
            let played = catch_unwind(AssertUnwindSafe(|| play(seed, &corpus, false)));
            let Some(played) = played.ok().filter(|played| played.verdict.is_ok()) else {
                // The other threads stop too.
                next_corpus.fetch_max(seeds.end, Ordering::Relaxed);
                return Err(seed);
            };
            for (what, count) in played.tally {
                *total.entry(what).or_default() += count;
            }
        }
    }
}

/// Plays the seed again, this time with a log.
fn fail(seed: u64) -> ! {
    let replay = format!("To replay it: FAULT_SEEDS={seed} cargo test -p workflow-faults no_schedule_breaks");
    let Ok(played) = catch_unwind(|| play(seed, &corpus_for(seed), true)) else {
        panic!("seed {seed} made the simulation itself panic.\n{replay}");
    };
    eprintln!("{}", played.log.join("\n"));
    panic!("seed {seed}: {}\n{replay}", played.verdict.expect_err("a seed always plays the same"));
}
