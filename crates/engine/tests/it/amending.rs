//! `amend_run`: notes, going back and cancelling.

use serde_json::json;
use workflow_engine::guided;

use crate::world::{Turn, World, parse, workflow};

/// Plan, with a question; then for each part build it, ask, and fit it if approved; then sweep.
fn site() -> World {
    let header = "variables:
- {name: parts, type: array, defaultValue: [roof, door]}
- {name: is_planned, type: boolean, defaultValue: false}
- {name: may_fit, type: boolean, defaultValue: false}";
    let ask = |id: &str, flag: &str, gate: &str| {
        let yes = format!("{{id: ok, label: OK, effect: {{setVariable: {{{flag}: true}}}}}}");
        let no = "{id: quit, label: Quit, effect: {transitionTo: tidy}}";
        format!("{{kind: checkpoint, id: {id}, message: Well?, when: '{gate}', options: [{yes}, {no}]}}")
    };
    let plan = format!(
        "steps: [{{kind: technique, technique: draw}}, {}, {{kind: technique, technique: order}}]\ntransitions: [{{to: raise}}]",
        ask("plan-ok", "is_planned", "!is_planned")
    );
    let raise = format!(
        "steps: [{{kind: loop, id: each, loopType: forEach, variable: part, over: parts, steps: [
  {{kind: technique, technique: build}}, {}, {{kind: technique, technique: fit, when: may_fit}}]}}]
transitions: [{{to: tidy}}]",
        ask("fit-ok", "may_fit", "true")
    );
    let activities = [("plan", &*plan), ("raise", &raise), ("tidy", "steps: [{kind: technique, technique: sweep}]")];
    World::new(workflow(header, &activities, &["draw", "order", "build", "fit", "sweep"]))
}

/// The run after this many turns, with every question approved.
fn after(turns: usize) -> (World, Turn) {
    let mut world = site();
    let mut turn = world.start(json!({ "request": "A shed" }));
    for _ in 0..turns {
        turn = if turn.meta["kind"] == "ask" { world.answer(&turn, "ok") } else { world.report(&turn, json!({})) };
    }
    (world, turn)
}

fn back_to(world: &mut World, target: &str) -> Result<Turn, String> {
    world.amend(json!({ "note": "Not like that", "back_to": target }))
}

#[test]
fn a_note_leaves_the_turn_as_it_is_and_is_recorded_once() {
    let (mut world, draw) = after(0);
    let noted = world.amend(json!({ "note": "Use oak" })).unwrap().says("Use oak");
    assert_eq!((&noted.meta, &world.amend(json!({ "note": "Use oak" })).unwrap()), (&draw.meta, &noted));

    let report = json!({ "turn": draw.meta["number"], "note": "No nails" });
    let ask = world.advance(report.clone()).unwrap().says("No nails").omits("Use oak");
    assert_eq!(world.advance(report).unwrap(), ask);
    for request in ["A shed", "Paint it red", "Paint it red"] {
        world.call(|change| guided::return_to_run(change, &parse(json!({ "request": request })), None)).unwrap();
    }
    world.advance(json!({})).unwrap().says("Use oak").says("No nails").says("Paint it red");
    let notes = world.call(|change| Ok(guided::status(change))).unwrap()["notes"].clone();
    assert_eq!(notes, json!([{ "text": "Use oak" }, { "text": "No nails" }, { "text": "Paint it red" }]));
}

#[test]
fn going_back_to_an_activity_lapses_the_approvals_from_there_on() {
    let (mut world, fit) = after(5);
    let draw = back_to(&mut world, "plan").unwrap().is("work draw").says("Not like that");
    assert_eq!(back_to(&mut world, "plan").unwrap(), draw);
    assert_eq!(world.report(&fit.is("work fit"), json!({})), draw);
    assert_eq!(json!([world.variable("is_planned"), world.variable("may_fit")]), json!([false, false]));
    assert_eq!(world.play(draw, &["quit"]), "draw QUIT sweep");
}

#[test]
fn going_back_to_a_step_keeps_what_was_approved_before_it() {
    let (mut world, _) = after(5);
    let order = back_to(&mut world, "order").unwrap();
    assert_eq!(json!([world.variable("is_planned"), world.variable("may_fit")]), json!([true, false]));
    assert_eq!(world.play(order, &["quit"]), "order build QUIT sweep");
}

#[test]
fn a_step_in_a_loop_is_taken_up_in_the_pass_under_way_or_else_from_the_first() {
    let (mut world, _) = after(8);
    let build = back_to(&mut world, "build").unwrap().says("\"door\"");
    assert_eq!(world.play(build, &["ok"]), "build OK fit sweep");
    let build = back_to(&mut world, "fit").unwrap().says("back to step `each`").says("\"roof\"");
    assert_eq!(world.play(build, &["ok", "ok"]), "build OK fit build OK fit sweep");
}

#[test]
fn going_back_is_no_way_past_a_question() {
    let (mut world, ask) = after(7);
    let before = world.records.len();
    for ahead in ["fit", "tidy", "sweep", "nowhere"] {
        assert!(back_to(&mut world, ahead).unwrap_err().contains("Its activities: plan, raise."), "{ahead}");
    }
    assert_eq!(world.records.len(), before);
    world.answer(&ask, "ok").is("work fit").omits("Not like that");

    let (mut world, ask) = after(1);
    world.answer(&ask, "quit").is("work sweep");
    for refused in ["order", "raise"] {
        back_to(&mut world, refused).unwrap_err();
    }
    back_to(&mut world, "plan-ok").unwrap().is("ask plan-ok");
}

#[test]
fn cancelling_ends_the_run_and_its_children_for_good() {
    let (mut world, _) = after(0);
    world.start_child("CHILD2", json!({})).unwrap();
    assert!(
        world.amend(json!({ "note": "Stop", "cancel": true, "back_to": "plan" })).unwrap_err().contains("not both")
    );
    let cancel = json!({ "note": "Stop", "cancel": true });
    let done = world.amend(cancel.clone()).unwrap().is("done aborted").omits("unfinished");
    assert_eq!(world.amend(cancel).unwrap(), done);
    assert!(back_to(&mut world, "plan").unwrap_err().contains("aborted"));
}

#[test]
fn a_run_that_ends_names_its_unfinished_children_and_they_have_its_notes() {
    let (mut world, _) = after(0);
    let draw = world.amend(json!({ "note": "Use oak" })).unwrap();
    world.start_child("CHILD2", json!({})).unwrap().says("Use oak");
    let ask = world.report(&draw, json!({}));
    let sweep = world.answer(&ask, "quit");
    world.report(&sweep, json!({})).is("done completed").says(r#"start_run {"run":"CHILD2"}"#);
}
