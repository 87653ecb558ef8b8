//! However workers interleave, get lost or meet restarts, branches leave the variables that one agent doing them in
//! turn does. These workflows are in the long format, whose branches can add to one list and set one name.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::world::{RUN, Turn, World, one_activity, parse};

const VARIABLES: &str = "variables:
- {name: all_rows, type: array, defaultValue: [a, b, c]}
- {name: all_notes, type: array, defaultValue: []}";

/// Two entries of a `parallel` may not write one name, so only steps outside any add to `all_notes`.
fn steps(rng: &mut Rng, prefix: &str, depth: usize, may_share: bool) -> Value {
    let step = |at| {
        let id = format!("{prefix}_{at}");
        let mut step = match rng.usize(0..if depth > 0 { 4 } else { 1 }) {
            0 | 1 => {
                let note =
                    json!({ "action": "set", "target": "all_notes", "value": format!("[{{all_notes}}, {{{id}}}]") });
                let technique = json!({ "name": "work", "outputs": { "result": id } });
                json!({ "kind": "technique", "technique": technique, "actions": Vec::from_iter(may_share.then_some(note)) })
            }
            2 => json!({ "kind": "parallel", "steps": steps(rng, &id, depth - 1, false) }),
            _ => json!({
                "kind": "loop", "loopType": "forEach", "over": "all_rows", "variable": format!("row_{id}"),
                "atOnce": rng.usize(1..=3), "steps": steps(rng, &id, depth - 1, may_share),
            }),
        };
        step["id"] = id.into();
        step["fresh"] = (rng.usize(0..4) == 0).into();
        step
    };
    (0..2).map(step).collect()
}

/// A step reports the rows that its turn lists, so that no two passes report the same.
fn outputs(turn: &Turn) -> Value {
    let mut rows: Vec<_> = turn.text.lines().filter(|line| line.starts_with("- row_")).collect();
    rows.sort_unstable();
    rows.dedup();
    let steps = parse::<Vec<String>>(turn.meta["steps"].clone());
    steps.iter().map(|id| (id, format!("{id} {}", rows.join(" ")))).collect()
}

/// The workers of a `dispatch` take turns at random, until each has stopped or is lost.
fn be_workers(world: &mut World, rng: &mut Rng, dispatch: &Turn) {
    let workers = dispatch.meta["workers"].as_array().unwrap().iter();
    let mut at_work: BTreeMap<_, Option<Turn>> = workers.map(|it| (it["agent"].as_str().unwrap(), None)).collect();
    while let Some(agent) = rng.choice(at_work.keys().copied()) {
        let in_hand = at_work.remove(agent).flatten();
        if rng.usize(0..12) == 0 {
            continue;
        }
        let turn = world.as_worker(agent, in_hand.as_ref(), in_hand.as_ref().map_or(json!({}), outputs));
        if rng.usize(0..12) == 0 {
            world.restart(rng.usize(0..4) > 0);
        }
        if turn.meta["kind"] == "work" {
            at_work.insert(agent, Some(world.as_worker(agent, None, json!({}))));
        }
    }
}

fn variables_after(activity: &str, delegate: Option<bool>, rng: &mut Rng) -> BTreeMap<String, Value> {
    let mut world = one_activity(VARIABLES, activity, &["work: result"]);
    let mut turn = world.start(json!({ "delegate": delegate }));
    while turn.meta["kind"] != "done" {
        turn = match turn.meta["kind"].as_str().unwrap() {
            "work" => {
                let whole = world.advance(json!({})).unwrap();
                world.report(&whole, outputs(&whole))
            }
            "ask" => world.answer(&turn.says("3 workers"), "retry"),
            _ => {
                be_workers(&mut world, rng, &turn);
                world.report(&turn, json!({}))
            }
        };
    }
    turn.is("done completed");
    world.run.session(RUN).unwrap().variables.iter().map(|(name, value)| (name.clone(), value.clone())).collect()
}

#[test]
fn the_order_of_reports_makes_no_difference() {
    let mut notes = 0;
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let activity = format!("steps: {}", steps(rng, "s", 2, true));
        let in_turn = variables_after(&activity, Some(false), rng);
        for delegate in [None, Some(true)] {
            assert_eq!(variables_after(&activity, delegate, rng), in_turn, "seed {seed}: {activity}");
        }
        notes += parse::<Vec<String>>(in_turn["all_notes"].clone()).iter().filter(|note| note.contains("row_")).count();
    }
    assert!(notes > 40, "few passes added to the list: {notes}");
}
