//! Over any interleaving of agents, calls and pages, nothing is left out for a context that was not sent it.
//!
//! Every piece of the generated corpus holds a word of its own. A reader who holds nothing shows which words a call
//! stands for; a context that has read all pages of that call must have met each of them since it last lost its text.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Value, json};
use workflow_engine::sessions::{self, Opening};
use workflow_engine::{Reply, classic};

use crate::world::{World, parse, technique, workflow};

const AGENTS: [&str; 3] = ["ann", "bob", "lead"];

fn corpus(rng: &mut Rng) -> Vec<(String, String)> {
    let mut count = 0;
    let mut text = |rng: &mut Rng| {
        count += 1;
        // A word at each end shows whether a piece that spans pages arrived whole.
        format!("zz{count}a\n{}zz{count}b", "padding é words\n".repeat(rng.usize(0..60)))
    };
    let steps = |rng: &mut Rng| {
        let steps: Vec<_> =
            (0..3).map(|at| format!("{{kind: technique, id: s{at}, technique: 'g::t{}'}}", rng.usize(0..4))).collect();
        format!("description: zzactivity{}\nsteps: [{}]", rng.u32(..), steps.join(", "))
    };
    let mut files = workflow("rules: {activity: [zzrule]}", &[("a0", &steps(rng)), ("a1", &steps(rng))], &[]);
    let shared = text(rng);
    for name in ["TECHNIQUE", "g/TECHNIQUE", "g/t0", "g/t1", "g/t2", "g/t3"] {
        let link = format!("[see](w/r{}#part{})", rng.usize(0..2), rng.usize(0..3));
        let input = if rng.bool() { shared.clone() } else { text(rng) };
        let rest = format!(
            "## Inputs\n### in{}\n{input}\n## Protocol\n{} {link}\n## Rules\n### rule{}\n{}",
            rng.usize(0..3),
            text(rng),
            rng.usize(0..3),
            text(rng)
        );
        files.push((format!("w/techniques/{name}.md"), technique(&text(rng), &rest)));
    }
    for name in ["r0", "r1"] {
        let body = format!("{}\n## Part0\n{}\n### Part1\n{}\n## Part2\n{}", text(rng), text(rng), text(rng), text(rng));
        files.push((format!("w/resources/{name}.md"), body));
    }
    files
}

fn words(text: &str) -> BTreeSet<String> {
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| word.starts_with("zz")).map(str::to_owned).collect()
}

fn call(world: &mut World, request: &Value) -> Result<Reply, String> {
    world.call(|change| match request["tool"].as_str() {
        Some("activity") => classic::get_activity(change, &parse(request.clone())),
        Some("technique") => classic::get_technique(change, &parse(request.clone())),
        _ => classic::get_resource(change, &parse(request.clone())),
    })
}

/// The words of what a reply says that its reader now has.
fn owed(world: &mut World, request: &Value, meta: &Value) -> BTreeSet<String> {
    let saved = (world.run.clone(), std::mem::take(&mut world.page_bytes));
    let mut requests = vec![request.clone()];
    if request["tool"] == "activity" {
        requests[0]["context_tokens"] = 1.into();
        requests.extend(meta.get("bundled_steps").map(|ids| json!({ "tool": "technique", "step_ids": ids })));
        requests.extend(meta.get("bundled_resources").map(|ids| json!({ "resource_ids": ids })));
    }
    let mut owed = BTreeSet::new();
    for mut request in requests {
        (request["bundle"], request["agent_id"]) = ("full".into(), "lead".into());
        owed.extend(words(&call(world, &request).unwrap().text()));
    }
    (world.run, world.page_bytes) = saved;
    owed
}

fn random_request(rng: &mut Rng, agent: &str) -> Value {
    let resource =
        |rng: &mut Rng| format!("r{}{}", rng.usize(0..2), ["", "#part0", "#part1", "#part2"][rng.usize(0..4)]);
    let mut request = match rng.usize(0..3) {
        0 => json!({ "tool": "activity", "context_tokens": ([400, 1500, 200_000][rng.usize(0..3)]) }),
        1 => json!({ "tool": "technique", "step_id": format!("s{}", rng.usize(0..3)) }),
        _ => json!({ "resource_ids": [resource(rng), resource(rng)] }),
    };
    request["agent_id"] = agent.into();
    request["bundle"] = json!([None, None, Some("reference"), Some("reference"), Some("full")][rng.usize(0..5)]);
    request
}

#[test]
fn nothing_is_left_out_that_was_not_sent() {
    let (mut omitted, mut later_pages) = (0, 0);
    for seed in 0..24 {
        let rng = &mut Rng::with_seed(seed);
        let mut world = World::new(corpus(rng));
        (world.page_bytes, world.settings.batch_headroom) = (rng.usize(600..3000), 1000.0);
        world
            .call(|change| {
                sessions::open(change, "w", Opening { agent_id: "lead".to_owned(), ..Opening::default() }).map(drop)
            })
            .unwrap();
        let mut seen: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
        // Replies with pages still to read: the reader, the call, the words owed, and those this reply has had.
        let mut open: Vec<(&str, Value, BTreeSet<String>, BTreeSet<String>)> = Vec::new();
        for round in 0..120 {
            let agent = AGENTS[rng.usize(0..3)];
            match rng.usize(0..20) {
                roll if roll == 0 || round == 0 => {
                    let next = parse(json!({ "activity_id": format!("a{}", rng.usize(0..2)) }));
                    world.call(|change| classic::next_activity(change, &next, None, &[])).unwrap();
                    continue;
                }
                1 => {
                    world.forget(agent);
                    seen.remove(agent);
                    continue;
                }
                2 => world.restart(true),
                _ => {}
            }
            let resumed = (!open.is_empty() && rng.usize(0..3) > 0).then(|| open.swap_remove(rng.usize(0..open.len())));
            let (agent, mut request, due, mut carried) =
                resumed.unwrap_or_else(|| (agent, random_request(rng, agent), BTreeSet::new(), BTreeSet::new()));
            let is_later_page = request.get("cursor").is_some();
            let reply = match call(&mut world, &request) {
                Err(refusal) if is_later_page && refusal.contains("without `cursor`") => continue,
                reply => reply.unwrap(),
            };
            assert!(reply.text().len() <= world.page_bytes, "seed {seed}");
            let due = if is_later_page { due } else { owed(&mut world, &request, &json!(reply.meta)) };
            later_pages += usize::from(is_later_page);
            carried.extend(words(&reply.text()));
            let seen = seen.entry(agent).or_default();
            seen.extend(words(&reply.text()));
            if let Some(cursor) = reply.meta.get("next_cursor") {
                request["cursor"] = cursor.clone();
                open.push((agent, request, due, carried));
                continue;
            }
            assert_eq!(due.difference(seen).next(), None, "seed {seed}, round {round}: {agent} {request}");
            omitted += due.difference(&carried).count();
        }
    }
    assert!(
        omitted > 1000 && later_pages > 300,
        "the runs were too tame: {omitted} omitted, {later_pages} later pages"
    );
}
