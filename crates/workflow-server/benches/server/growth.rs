//! How the bytes that a run writes grow with its events and its children.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::client::Server;
use crate::{compare, corpus, heading, opening, time};

const EVENTS_PER_TRANSITION: usize = 50;

type Grow = fn(&mut Server, usize);

pub(crate) fn measure(scratch: &Path, events: usize, children: usize) {
    let corpus = corpus::generate(scratch.join("growth-corpus"), 1);
    fs::write(corpus.join("errand.yaml"), "steps: [do: Fetch it.]").unwrap();
    let parts: [(_, _, Grow); 2] = [("Events", events, add_events), ("Children", children, add_children)];
    for (name, most, grow) in parts {
        let sizes = [most / 10, most];
        let [few, many] = sizes.map(|size| {
            let mut server = Server::start(&corpus, &scratch.join(format!("growth-{name}-{size}")));
            [time(|| grow(&mut server, size)) / size as f64, server.written_megabytes()]
        });
        heading(&format!("{name} of one run"), &sizes[0].to_string(), &sizes[1].to_string());
        compare("time for each, ms", few[0], many[0]);
        compare("all that is written, MB", few[1], many[1]);
    }
}

fn add_events(server: &mut Server, events: usize) {
    let index = server.call("start_session", opening("subject"))["session_index"].take();
    for activity in ["a1", "a2"].iter().cycle().take(events / EVENTS_PER_TRANSITION) {
        server.call("next_activity", json!({ "session_index": index, "activity_id": activity }));
        let usage = json!({ "session_index": index, "activity": activity, "usage": {} });
        server.call_many("record_usage", EVENTS_PER_TRANSITION - 1, |_| usage.clone());
    }
}

fn add_children(server: &mut Server, children: usize) {
    let parent = server.call("start_run", json!({ "workflow": "errand" }))["turn"]["run"].take();
    for _ in 0..children {
        let turn = server.call("start_run", json!({ "workflow": "errand", "parent": parent }))["turn"].take();
        let ending = server.call("advance", json!({ "run": turn["run"], "turn": turn["number"] }));
        assert_eq!(ending["turn"]["status"], "completed");
    }
}
