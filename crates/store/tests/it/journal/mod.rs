mod contract;
mod postgres;
mod relay;
mod sqlite;

use workflow_store::journal::{Append, Entry, Listing, RunKey};

const WORKSPACE: &str = "/srv/shop";

fn key(run: &str) -> RunKey<'_> {
    RunKey { workspace: WORKSPACE, run }
}

fn entry(number: u64, body: &str) -> Entry {
    Entry { number, format: 1, body: body.into(), mac: format!("mac {number}") }
}

fn append<'a>(run: &'a str, entries: &'a [Entry]) -> Append<'a> {
    Append { run: key(run), entries, snapshot: None, listings: &[], durations: &[] }
}

fn listing(index: &str, run: &str) -> Listing {
    Listing {
        index: index.into(),
        run: run.into(),
        parent: (index != run).then(|| run.into()),
        workflow: "release".into(),
        status: "running".into(),
        activity: "build".into(),
        waiting: None,
        guided: true,
        slug: "ship-it".into(),
        request: "Ship it".into(),
        checkout: None,
        commit: None,
        started_at: 1,
        updated_at: 2,
        ..Listing::default()
    }
}
