//! Where the server cannot go on by itself, it asks. It neither decides in silence nor runs away.

use serde_json::json;
use workflow_engine::guided;

use crate::world::{World, one_activity, parse, workflow};

#[test]
fn a_gate_that_does_not_parse_asks_each_time() {
    let steps = "steps: [{kind: loop, id: l, loopType: forEach, variable: part, over: parts, steps: [
  {kind: technique, technique: never, when: 'a is b', condition: {type: simple, variable: parts, operator: notExists}},
  {kind: technique, technique: dig, when: 'depth is deep'}]}]";
    let mut world = one_activity("", steps, &["dig", "never"]);
    let ask = world.start(json!({ "inputs": { "parts": [1, 2] }, "unattended": true })).says("`depth is deep`");
    assert_eq!(world.play(ask, &["run", "skip"]), "RUN dig SKIP");
}

#[test]
fn an_exit_that_does_not_parse_asks_too() {
    let exits = "transitions: [{to: left, when: 'it rains'}, {to: right, when: 'it snows'}]";
    let step = |name: &str| format!("steps: [{{kind: technique, technique: {name}}}]");
    for (answers, path) in
        [(&["run"][..], "RUN dig"), (&["skip", "run"], "SKIP RUN fill"), (&["skip", "skip"], "SKIP SKIP")]
    {
        let activities = [("fork", exits), ("left", &step("dig")), ("right", &step("fill"))];
        let mut world = World::new(workflow("", &activities, &["dig", "fill"]));
        let ask = world.start(json!({}));
        assert_eq!(world.play(ask, answers), path);
    }
}

#[test]
fn a_run_does_not_start_on_a_misplaced_key() {
    let steps = "steps: [{kind: checkpoint, id: g, message: Go?, options: [{id: stop, label: Stop, transitionTo: __terminal__}]}]";
    let mut world = one_activity("", steps, &[]);
    let refusal = world.call(|change| guided::start_run(change, "w", &parse(json!({})), "/")).unwrap_err();
    assert!(refusal.contains("transitionTo") && refusal.contains("0-only.yaml"), "{refusal}");
}

fn looping_set(target: &str, value: &str, passes: u32) -> String {
    let set = format!("{{kind: action, id: s, actions: [{{action: set, target: {target}, value: {value}}}]}}");
    format!("{{kind: loop, id: grow, loopType: while, maxIterations: {passes}, steps: [{set}]}}")
}

#[test]
fn the_servers_own_sets_keep_to_the_limits() {
    let header = "variables: [{name: log_text, type: string, defaultValue: ab}, {name: log_list, type: array, defaultValue: [ab]}]";
    for (target, value, limit) in [
        ("log_text", "'{log_text}{log_text}'", "4 MiB"),
        ("log_list", "'[{log_list}, {log_list}]'", "4 MiB"),
        ("log_list", "['{log_list}']", "32 deep"),
        ("log_tree.inner", "'{log_tree}'", "32 deep"),
    ] {
        let steps = format!("steps: [{{kind: technique, technique: dig}}, {}]", looping_set(target, value, 200));
        let mut world = one_activity(header, &steps, &["dig: depth"]);
        let dig = world.start(json!({ "inputs": { "log_tree": {} } }));
        let ask = world.report(&dig, json!({ "depth": 2 })).is("ask blocked").says(target).says(limit);
        world.restart(false);
        assert_eq!(world.variable("depth"), 2);
        world.answer(&ask, "abort").is("done aborted");
    }
}

#[test]
fn an_activity_that_spins_can_be_mended() {
    let files = |passes| {
        let inner = looping_set("spare_text", "x", passes);
        let outer = format!("{{kind: loop, id: outer, loopType: while, maxIterations: {passes}, steps: [{inner}]}}");
        workflow("", &[("only", &format!("steps: [{outer}, {{kind: technique, technique: dig}}]"))], &["dig"])
    };
    let mut world = World::new(files(400));
    let ask = world.start(json!({})).is("ask blocked").says("goes round").says("runs adopt");
    world.adopt(files(2));
    world.answer(&ask, "retry").is("work dig");
}

#[test]
fn definitions_adopted_at_a_question_hold_from_the_retry_on() {
    let gate = "{kind: checkpoint, id: new, message: Go?, options: [{id: go, label: Go}]}, ";
    let files = |first: &str| {
        let body = format!("steps: [{first}{{kind: technique, technique: spin}}]\ntransitions: [{{to: only}}]");
        workflow("", &[("only", &body)], &["spin"])
    };
    let mut world = World::new(files(""));
    let ask = (1..20).fold(world.start(json!({})), |turn, _| world.report(&turn, json!({}))).is("ask blocked");
    world.adopt(files(gate));
    world.answer(&ask, "retry").is("ask new");

    let mut world = World::new(workflow("", &[("only", "steps: [{kind: technique, technique: spin}]")], &[]));
    let broken = world.start(json!({})).says("Report `blocked`");
    let ask = world.block(&broken);
    world.adopt(files(""));
    world.answer(&ask, "retry").says("Do the spin thing.");
}
