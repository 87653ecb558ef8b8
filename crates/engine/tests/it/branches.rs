//! Fresh and parallel workers.

use serde_json::{Value, json};

use crate::world::{Turn, World, one_activity, short};

const SURVEY: &str = "inputs: {field: {default: north}}
steps:
- id: survey
  parallel:
  - {id: soil, do: 'Test the soil of {field}.', model: small, out: {ph: number}}
  - {id: pests, do: Look for pests., out: {pest: text}}
- {id: sow, do: 'Sow, given {ph} and {pest}.'}";

/// A worker does its one turn.
fn work(world: &mut World, agent: &str, outputs: Value) -> Turn {
    let turn = world.as_worker(agent, None, json!({}));
    world.as_worker(agent, Some(&turn), outputs)
}

fn agents(dispatch: &Turn) -> Vec<&str> {
    let workers = dispatch.meta["workers"].as_array().unwrap_or_else(|| panic!("{}", dispatch.text));
    workers.iter().map(|worker| worker["agent"].as_str().unwrap()).collect()
}

#[test]
fn each_entry_gets_a_worker_though_nobody_asked_to_delegate() {
    let mut world = short(SURVEY);
    let dispatch = world.start(json!({})).is("dispatch w1").says("small model").says("no sub-agents").omits("Test the");
    let workers = json!([{ "agent": "w1", "resume": false, "model": "small" }, { "agent": "w2", "resume": false, "model": null }]);
    assert_eq!(dispatch.meta["workers"], workers);
    let soil = world.as_worker("w1", None, json!({})).is("work soil").says("of north").says("Edit no project file");
    work(&mut world, "w2", json!({ "pest": "slugs" })).is("stop");
    world.as_worker("w1", Some(&soil), json!({ "ph": 6 })).is("stop");
    world.report(&dispatch, json!({})).is("work sow").says("given 6 and slugs");
}

#[test]
fn a_worker_that_has_not_finished_is_dispatched_again() {
    let mut world = short(SURVEY);
    let first = world.start(json!({}));
    work(&mut world, "w1", json!({ "ph": 6 }));
    let second = world.report(&first, json!({})).says("pests").omits("soil");
    assert_eq!(agents(&second), ["w3"]);
    assert!(world.advance(json!({ "agent": "w2" })).unwrap_err().contains("retired"));
    work(&mut world, "w3", json!({ "pest": "slugs" }));
    world.report(&second, json!({})).is("work sow");
}

#[test]
fn workers_that_a_client_starts_one_at_a_time_do_not_count_as_lost() {
    let mut world = short(&format!("steps:\n- parallel:\n{}", "  - do: Hoe.\n".repeat(6)));
    let mut turn = world.start(json!({}));
    for _ in 0..6 {
        let first = agents(&turn)[0].to_owned();
        work(&mut world, &first, json!({}));
        turn = world.report(&turn, json!({}));
    }
    turn.is("done completed");
}

#[test]
fn without_sub_agents_the_caller_does_them_in_turn_and_the_user_is_told() {
    let mut world = short(SURVEY);
    let soil = world.start(json!({ "delegate": false })).is("work soil");
    let pests = world.report(&soil, json!({ "ph": 6 })).is("work pests");
    let sow = world.report(&pests, json!({ "pest": "slugs" })).is("work sow");
    world.report(&sow, json!({})).is("done completed").says("not by fresh workers").says("`soil`, `pests`");
}

#[test]
fn a_fresh_worker_does_nothing_else() {
    let mut world = short("steps: [{id: sow, do: Sow.}, {id: judge, do: Judge., fresh: true}, {id: reap, do: Reap.}]");
    let first = world.start(json!({ "delegate": true }));
    work(&mut world, "w1", json!({})).is("stop");
    let second = world.report(&first, json!({})).is("dispatch w2");
    work(&mut world, "w2", json!({})).is("stop");
    world.report(&second, json!({})).is("dispatch w3");
    world.as_worker("w3", None, json!({})).is("work reap");
}

#[test]
fn at_once_bounds_the_workers_and_keeps_the_order_of_the_list() {
    let mut world = short(
        "inputs: {rows: {default: [a, b, c]}}
steps: [{id: all, each: rows, at_once: 2, steps: [{do: 'Count {item}.', out: {count: number}}]}]",
    );
    let first = world.start(json!({}));
    assert_eq!(agents(&first), ["w1", "w2"]);
    work(&mut world, "w2", json!({ "count": 2 }));
    work(&mut world, "w1", json!({ "count": 1 }));
    let second = world.report(&first, json!({}));
    let last = world.as_worker("w3", None, json!({})).says("Count c.");
    world.as_worker("w3", Some(&last), json!({ "count": 3 }));
    world.report(&second, json!({})).is("done completed");
    assert_eq!(world.variable("all"), json!([{ "count": 1 }, { "count": 2 }, { "count": 3 }]));
}

#[test]
fn a_blocked_branch_waits_alone_and_questions_come_oldest_first() {
    let mut world = short(SURVEY);
    let dispatch = world.start(json!({}));
    for agent in ["w2", "w1"] {
        let turn = world.as_worker(agent, None, json!({}));
        world.advance(json!({ "agent": agent, "turn": turn.meta["number"], "blocked": "Fog" })).unwrap().is("stop");
    }
    let pests = world.report(&dispatch, json!({})).is("ask blocked").says("`pests`");
    let soil = world.answer(&pests, "skip").is("ask blocked").says("`soil`");
    assert_eq!(world.answer(&soil, "retry").is("dispatch w1").meta["resume"], true);
}

#[test]
fn going_back_retires_every_worker() {
    let mut world = short(SURVEY);
    world.start(json!({}));
    work(&mut world, "w1", json!({ "ph": 6 }));
    let pests = world.as_worker("w2", None, json!({}));
    let again = world.amend(json!({ "note": "The south field", "back_to": "survey" })).unwrap();
    assert_eq!(agents(&again), ["w3", "w4"]);
    let late = json!({ "agent": "w2", "turn": pests.meta["number"], "outputs": { "pest": "slugs" } });
    assert!(world.advance(late).unwrap_err().contains("retired"));
    world.as_worker("w3", None, json!({})).is("work soil").says("The south field");
}

#[test]
fn an_approval_in_one_pass_of_the_long_format_opens_no_other() {
    let variables = "variables: [{name: all_rows, type: array, defaultValue: [a, b]}, {name: may_reap, type: boolean, defaultValue: false}]";
    let steps = "steps:
- kind: loop
  id: rows
  loopType: forEach
  over: all_rows
  variable: row
  atOnce: 2
  steps:
  - kind: checkpoint
    id: ripe
    message: Reap {row}?
    options: [{id: reap, label: Reap, effect: {setVariable: {may_reap: true}}}, {id: wait, label: Wait}]
  - {kind: technique, technique: reap, when: may_reap}";
    let mut world = one_activity(variables, steps, &["reap"]);
    let first = world.start(json!({})).says("Reap a?");
    let dispatch = world.answer(&first, "reap").is("dispatch w1");
    work(&mut world, "w1", json!({}));
    let second = world.report(&dispatch, json!({})).says("Reap b?");
    world.answer(&second, "wait").is("done completed");
}
