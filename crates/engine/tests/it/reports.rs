//! What an agent reports is taken once, as it was meant, or refused.

use serde_json::json;

use crate::world::{World, one_activity};

fn look_then_ask() -> World {
    let steps = "steps:
- {kind: technique, technique: look}
- {kind: checkpoint, id: g, message: '{depth} by {width}?', options: [{id: go, label: Go}, {id: halt, label: Halt}]}
- {kind: technique, technique: dig}";
    one_activity("", steps, &["look: depth width", "dig"])
}

#[test]
fn a_different_report_for_a_taken_turn_is_refused_with_what_is_on_record() {
    let mut world = look_then_ask();
    let look = world.start(json!({}));
    let ask = world.report(&look, json!({ "depth": 2, "width": { "a": 1, "b": 2 } }));
    world.restart(true);
    assert_eq!(world.report(&look, json!({ "width": { "b": 2, "a": 1 }, "depth": 2, "spare": null })), ask);

    let before = world.records.len();
    for different in [json!({ "outputs": { "depth": 3, "width": 1 } }), json!({ "blocked": "No spade" }), json!({})] {
        let mut request = different;
        request["turn"] = look.meta["number"].clone();
        let refusal = world.advance(request).unwrap_err();
        assert!(refusal.contains("depth = 2") && refusal.contains("answer_checkpoint"), "{refusal}");
    }
    assert_eq!(world.records.len(), before);
}

#[test]
fn a_different_answer_for_a_taken_turn_is_refused_with_the_one_that_stands() {
    let mut world = look_then_ask();
    let look = world.start(json!({}));
    let ask = world.report(&look, json!({ "depth": 2, "width": 1 }));
    let dig = world.answer(&ask, "go");
    assert_eq!(world.answer(&ask, "go"), dig);
    for (option, note) in [("halt", None), ("go", Some("But gently"))] {
        let refusal = world.relay(json!({ "turn": ask.meta["number"], "option": option, "note": note })).unwrap_err();
        assert!(refusal.contains("stands: `go`") && refusal.contains("amend_run"), "{refusal}");
    }
    let done = world.report(&dig, json!({}));
    let refusal = world.advance(json!({ "turn": done.meta["number"], "outputs": { "depth": 9 } })).unwrap_err();
    assert!(refusal.contains("asks for no report"), "{refusal}");
}

#[test]
fn the_outputs_of_a_skipped_step_lapse() {
    let header = "variables: [{name: is_sound, type: boolean, defaultValue: false}]";
    let steps = "steps: [{kind: loop, id: l, loopType: forEach, variable: part, over: parts, steps: [
  {kind: technique, technique: test, actions: [{action: set, target: was_sound, value: '{is_sound}'}]},
  {kind: technique, technique: ship, when: is_sound || was_sound}]}]";
    let mut world = one_activity(header, steps, &["test: is_sound", "ship"]);
    let test = world.start(json!({ "inputs": { "parts": [1, 2] } }));
    let ship = world.report(&test, json!({ "is_sound": true })).is("work ship");
    let test = world.report(&ship, json!({})).is("work test");
    let ask = world.block(&test);
    world.answer(&ask, "skip").is("done completed");
    assert_eq!(json!([world.variable("is_sound"), world.variable("was_sound")]), json!([false, null]));
}

#[test]
fn a_required_variable_with_no_value_cannot_be_left_hollow() {
    let header = "variables: [{name: site_name, type: string, required: true}]";
    let steps =
        "steps: [{kind: technique, technique: name}, {kind: technique, id: rename, technique: name, when: site_name}]";
    let mut world = one_activity(header, steps, &["name: site_name"]);
    let first = world.start(json!({ "inputs": { "site_name": null } }));
    for hollow in [json!(null), json!(""), json!(" ")] {
        let refusal = world.advance(json!({ "turn": 1, "outputs": { "site_name": hollow } })).unwrap_err();
        assert!(refusal.contains("`site_name` is required"), "{refusal}");
    }
    let second = world.report(&first, json!({ "site_name": "moon" }));
    world.report(&second, json!({ "site_name": null })).is("done completed");
}

#[test]
fn a_member_that_a_gate_reads_and_the_report_lacks_is_asked_for_once_in_each_pass() {
    let steps = "steps: [{kind: loop, id: l, loopType: forEach, variable: part, over: parts, steps: [
  {kind: technique, technique: lint},
  {kind: technique, technique: mend, when: lint_report.verdict == 'dirty'},
  {kind: technique, technique: ship, when: lint_report.is_safe}]}]";
    let mut world = one_activity("", steps, &["lint: lint_report", "mend", "ship"]);
    let lint = world.start(json!({ "inputs": { "parts": [1, 2, 3] } }));
    let ask = world.report(&lint, json!({ "lint_report": { "result": "dirty" } })).expects(&["lint_report"]);
    let ask = ask.says("lacks lint_report.is_safe, lint_report.verdict");
    let lint = world.report(&ask, json!({ "lint_report": { "result": "still" } })).is("work lint");

    let ask = world.report(&lint, json!({ "lint_report": { "is_safe": "false" } })).is("work");
    let mend = world.report(&ask, json!({ "lint_report": { "verdict": "dirty", "is_safe": "false" } })).is("work mend");
    let lint = world.report(&mend, json!({})).is("work lint");
    world.report(&lint, json!({ "lint_report": { "verdict": null, "is_safe": true } })).is("work ship");
}

#[test]
fn a_member_that_a_loops_item_lacks_is_asked_for() {
    let steps = "steps: [{kind: loop, id: l, loopType: forEach, variable: part, over: parts, steps: [
  {kind: technique, technique: guard, when: part.is_risky}]}]";
    let mut world = one_activity("", steps, &["guard"]);
    let ask = world.start(json!({ "inputs": { "parts": [{ "is_risky": false }, { "name": "saw" }] } })).says("saw");
    world.report(&ask.expects(&["part"]), json!({ "part": { "name": "saw", "is_risky": true } })).is("work guard");
}

#[test]
fn a_report_that_adds_to_a_list_under_way_is_told_how_to_go_back() {
    let steps = "steps: [{kind: loop, id: each-part, loopType: forEach, variable: part, over: parts, steps: [{kind: technique, technique: build}]}]";
    let mut world = one_activity("", steps, &["build"]);
    let first = world.start(json!({ "inputs": { "parts": ["roof", "door"] } }));
    let second = world.report(&first, json!({ "parts": ["door"] })).says("\"door\"").omits("amend_run");
    let done = world.report(&second, json!({ "parts": ["gate"] })).is("done completed");
    done.says("will not be done").says("`back_to` `each-part`");
    world.amend(json!({ "note": "One more", "back_to": "each-part" })).unwrap().is("work build").says("\"gate\"");
}

#[test]
fn a_set_can_append_to_a_list_and_records_only_what_it_adds() {
    let header = "variables: [{name: done_parts, type: array}]";
    let steps = "steps: [{kind: loop, id: l, loopType: forEach, variable: part, over: parts, steps: [
  {kind: technique, technique: build, actions: [{action: set, target: done_parts, value: '[{done_parts}, {part}]'}]}]}]";
    let mut world = one_activity(header, steps, &["build"]);
    let parts = json!(["roof", ["door", "lock"], "gate", 4]);
    let first = world.start(json!({ "inputs": { "parts": parts } }));
    world.play(first, &[]);
    world.restart(false);
    assert_eq!(world.variable("done_parts"), parts);
    let last_records = json!(world.records[world.records.len() - 12..]).to_string();
    assert!(last_records.contains("done_parts") && !last_records.contains("roof"), "{last_records}");
}

#[test]
fn no_record_of_a_pass_grows_with_the_list() {
    let bytes_of_a_pass = |length: usize| {
        let steps = "steps: [{kind: loop, id: l, loopType: forEach, variable: part, over: parts, maxIterations: 999, steps: [{kind: technique, technique: build}]}]";
        let mut world = one_activity("", steps, &["build"]);
        let first = world.start(json!({ "inputs": { "parts": Vec::from_iter(0..length) } }));
        let second = world.report(&first, json!({}));
        let before = world.records.len();
        world.report(&second, json!({}));
        json!(world.records[before..]).to_string().len()
    };
    assert_eq!(bytes_of_a_pass(900), bytes_of_a_pass(5));
}
