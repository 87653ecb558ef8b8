//! How long the dashboard takes to search many runs: the whole request for a page, with the counts on its tabs.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use serde_json::json;

use crate::client::{Server, command};
use crate::{SAMPLES, median, time};

const WORDS_IN_A_REQUEST: usize = 50;
const VOCABULARY: usize = 5000;

pub(crate) fn measure(scratch: &Path, runs: usize) {
    let (corpus, workspace) = (scratch.join("search-corpus"), scratch.join("search"));
    fs::create_dir_all(&corpus).unwrap();
    fs::write(corpus.join("chore.yaml"), "steps: [{ do: Do it. }]").unwrap();
    let start = |number| json!({ "workflow": "chore", "request": request(number) });
    Server::start(&corpus, &workspace).call_many("start_run", runs, start);

    let mut dashboard =
        command(&corpus, &workspace).args(["dashboard", "--port", "0"]).stdout(Stdio::piped()).spawn().unwrap();
    let greeting = BufReader::new(dashboard.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let url = greeting.split(' ').find(|word| word.starts_with("http://")).unwrap();

    println!("\nThe dashboard's list, with {runs} runs, ms");
    for (label, query, found) in [
        ("no search", "", runs),
        ("the last word of the oldest request", "ticket-0.", 1),
        ("a word that every request has", "export", runs),
        ("three words", "export+mend+ticket-0.", 1),
        ("a word that none has", "zebra", 0),
    ] {
        let fetch = || ureq::get(format!("{url}?q={query}")).call().unwrap().into_body().read_to_string().unwrap();
        assert!(fetch().contains(&format!("All <span class=\"count\">{found}<")), "{label}");
        println!("  {label:<46}{:>10.1}", median((0..SAMPLES).map(|_| time(fetch))));
    }
    dashboard.kill().unwrap();
    dashboard.wait().unwrap();
}

fn request(number: usize) -> String {
    let mut random = fastrand::Rng::with_seed(number as u64);
    let words: Vec<_> = (0..WORDS_IN_A_REQUEST).map(|_| format!("w{}", random.usize(..VOCABULARY))).collect();
    format!("Mend the export {} for ticket-{number}.", words.join(" "))
}
