//! Coordinators and workers.

use serde_json::json;
use workflow_engine::person;

use crate::world::{Turn, World, technique, workflow};

const GATE: &str = "{kind: checkpoint, id: gate, message: Go on?, options: [{id: ok, label: OK}]}";

/// Activities in a row, each with these steps.
fn chain(steps: &[&str]) -> Vec<(String, String)> {
    let bodies: Vec<_> = (0..steps.len())
        .map(|at| {
            let next = if at + 1 < steps.len() { format!("a{}", at + 1) } else { "__terminal__".to_owned() };
            (
                format!("a{at}"),
                format!(
                    "steps: [{}]\ntransitions: [{{to: {next}}}]",
                    steps[at].replace("WORK", "{kind: technique, technique: work}")
                ),
            )
        })
        .collect();
    workflow("", &bodies.iter().map(|(id, body)| (id.as_str(), body.as_str())).collect::<Vec<_>>(), &["work", "more"])
}

fn worker(world: &mut World, agent: &str, cited: Option<&Turn>) -> Turn {
    world.advance(json!({ "agent": agent, "turn": cited.map(|turn| &turn.meta["number"]) })).unwrap()
}

#[test]
fn a_worker_carries_three_activities_and_its_messages_reach_the_coordinator() {
    let talking = "WORK, {kind: action, id: say, actions: [{action: message, message: Halfway there.}]}";
    let mut world = World::new(chain(&["WORK", talking, "WORK", "WORK"]));
    let dispatch = world.start(json!({ "delegate": true })).is("dispatch w1").omits("Do the work thing");
    let third =
        (0..2).fold(worker(&mut world, "w1", None), |turn, _| worker(&mut world, "w1", Some(&turn)).is("work work"));
    worker(&mut world, "w1", Some(&third)).is("stop");
    world.report(&dispatch, json!({})).is("dispatch w2").says("Halfway there.");
    worker(&mut world, "w2", None).says("Do the work thing");
}

#[test]
fn a_lost_worker_is_replaced_and_refused() {
    let mut world = World::new(chain(&["WORK", "{kind: technique, technique: more}"]));
    let dispatch = world.start(json!({ "delegate": true }));
    let first = worker(&mut world, "w1", None);
    let unfinished = worker(&mut world, "w1", Some(&first));
    let replacement = world.report(&dispatch, json!({})).is("dispatch w2");
    assert_eq!(world.report(&dispatch, json!({})), replacement);
    assert!(
        world.advance(json!({ "agent": "w1", "turn": unfinished.meta["number"] })).unwrap_err().contains("retired")
    );
    worker(&mut world, "w2", None).is("work more");
}

#[test]
fn a_gate_at_either_end_is_asked_between_workers() {
    let mut world = World::new(chain(&[&format!("{GATE}, WORK"), &format!("WORK, {GATE}"), "WORK"]));
    let ask = world.start(json!({ "delegate": true })).is("ask gate");
    let dispatch = world.answer(&ask, "ok").is("dispatch w1");
    let last = (0..2).fold(worker(&mut world, "w1", None), |turn, _| worker(&mut world, "w1", Some(&turn)));
    last.is("stop");
    let ask = world.report(&dispatch, json!({})).is("ask gate");
    assert_eq!(world.answer(&ask, "ok").is("dispatch w2").meta["resume"], false);
}

#[test]
fn a_worker_stopped_partway_is_resumed_unless_a_new_one_is_cheaper() {
    for (wait_millis, technique_chars, resumes) in
        [(1000, 30_000, true), (400_000, 100, true), (400_000, 30_000, false)]
    {
        let mut files = chain(&[&format!("WORK, {GATE}, {{kind: technique, technique: more}}")]);
        files.push(("w/techniques/work.md".to_owned(), technique(&"word ".repeat(technique_chars / 5), "")));
        let mut world = World::new(files);
        let dispatch = world.start(json!({ "delegate": true }));
        let work = worker(&mut world, "w1", None);
        let stop = worker(&mut world, "w1", Some(&work)).is("stop");
        let ask = world.report(&dispatch, json!({}));
        world.now.0 += wait_millis;
        let dispatch = world.answer(&ask, "ok");
        assert_eq!(
            (&dispatch.meta["resume"], dispatch.text.contains("tokens")),
            (&json!(resumes), wait_millis > 300_000)
        );
        worker(&mut world, dispatch.meta["agent"].as_str().unwrap(), resumes.then_some(&stop))
            .is("work more")
            .says("Go on?");
    }
}

#[test]
fn an_answer_reaches_the_worker_who_does_the_work() {
    let mut world = World::new(chain(&[&format!("{GATE}, WORK")]));
    let ask = world.start(json!({ "delegate": true }));
    let dispatch = world.answer(&ask, "ok");
    let work = worker(&mut world, "w1", None).says("Go on?");
    world.advance(json!({ "agent": "w1", "turn": work.meta["number"], "blocked": "No disk" })).unwrap();
    let ask = world.report(&dispatch, json!({}));
    let resume = world.answer(&ask, "retry");
    world.report(&resume, json!({})).is("dispatch w2");
    worker(&mut world, "w2", None).says("Go on?").says("No disk");
}

#[test]
fn a_coordinator_who_lost_its_place_is_not_told_to_start_a_running_worker() {
    let mut world = World::new(chain(&["WORK"]));
    world.start(json!({ "delegate": true }));
    world.advance(json!({})).unwrap().says(r#""agent":"w1""#);
    worker(&mut world, "w1", None);
    world.advance(json!({})).unwrap().is("dispatch w1").omits(r#""agent":"w1""#);
}

#[test]
fn a_worker_that_leaves_out_its_id_is_given_its_own_call() {
    let mut world = World::new(chain(&["WORK"]));
    world.start(json!({ "delegate": true }));
    let work = worker(&mut world, "w1", None);
    let refusal = world.advance(json!({ "turn": work.meta["number"] })).unwrap_err();
    assert!(refusal.ends_with(r#"advance {"run":"RUNRUN","agent":"w1","turn":2}"#), "{refusal}");
}

#[test]
fn an_answer_is_kept_past_a_chore_but_not_told_twice_to_one_worker() {
    let mut files = chain(&[GATE, "WORK"]);
    files[0].1.push_str("afterActivity: [more]");
    let mut world = World::new(files);
    let ask = world.start(json!({ "delegate": true }));
    let dispatch = world.answer(&ask, "ok");
    let chore = worker(&mut world, "w1", None).is("work more").says("Go on?");
    worker(&mut world, "w1", Some(&chore)).omits("Go on?");
    world.report(&dispatch, json!({})).is("dispatch w2");
    worker(&mut world, "w2", None).says("Go on?");
}

#[test]
fn the_coordinator_hears_of_a_loop_that_was_cut_short() {
    let repeat = "{kind: loop, id: l, loopType: while, maxIterations: 1, condition: {type: simple, variable: absent, operator: notExists}, steps: [WORK]}";
    let mut world = World::new(chain(&[repeat, "WORK"]));
    let dispatch = world.start(json!({ "delegate": true }));
    (0..2).fold(worker(&mut world, "w1", None), |turn, _| worker(&mut world, "w1", Some(&turn))).is("stop");
    world.report(&dispatch, json!({})).is("done completed").says("limit of 1");
}

#[test]
fn an_aborted_run_dispatches_nobody() {
    let mut world = World::new(chain(&["WORK"]));
    world.start(json!({ "delegate": true }));
    world.call(person::abort).unwrap();
    world.advance(json!({})).unwrap().is("done aborted");
}

#[test]
fn the_third_worker_lost_on_one_turn_asks_the_user() {
    let mut world = World::new(chain(&["WORK", "{kind: technique, technique: more}"]));
    let first = world.start(json!({ "delegate": true }));
    let second = world.report(&first, json!({})).is("dispatch w2");
    let third = world.report(&second, json!({})).is("dispatch w3");
    // This one gets further, so the count starts again with it.
    let work = worker(&mut world, "w3", None);
    worker(&mut world, "w3", Some(&work)).is("work more");
    let fourth = world.report(&third, json!({})).is("dispatch w4");
    let fifth = world.report(&fourth, json!({})).is("dispatch w5");
    let ask = world.report(&fifth, json!({})).is("ask blocked").says("3 workers").says("more");
    let sixth = world.answer(&ask, "retry").is("dispatch w6");
    world.report(&sixth, json!({})).is("dispatch w7");
}

#[test]
fn going_back_ends_the_workers_part() {
    let mut world = World::new(chain(&["WORK", "{kind: technique, technique: more}"]));
    let dispatch = world.start(json!({ "delegate": true }));
    let work = worker(&mut world, "w1", None);
    let more = worker(&mut world, "w1", Some(&work));
    world.call(|change| person::redo(change, "a0")).unwrap();
    worker(&mut world, "w1", Some(&more)).is("stop").says("void");
    world.report(&dispatch, json!({})).is("dispatch w2");
    worker(&mut world, "w2", None).is("work work");

    world.amend(json!({ "note": "Once more", "back_to": "a0" })).unwrap().is("dispatch w3");
    assert!(world.advance(json!({ "agent": "w2" })).unwrap_err().contains("retired"));
}

#[test]
fn each_note_reaches_each_later_context_once() {
    let mut world = World::new(chain(&[&format!("{GATE}, WORK"), "WORK", "WORK", "WORK"]));
    let ask = world.start(json!({ "delegate": true }));
    let answer = json!({ "turn": ask.meta["number"], "option": "ok", "note": "Keep the flag" });
    let dispatch = world.relay(answer).unwrap().says("Keep the flag");
    let first = worker(&mut world, "w1", None).says("Note: Keep the flag");
    world.amend(json!({ "note": "Use tabs" })).unwrap().is("dispatch w1").says("Do not start it again");
    let second = worker(&mut world, "w1", Some(&first)).says("Use tabs").omits("Keep the flag");
    let third = worker(&mut world, "w1", Some(&second)).omits("Use tabs");
    worker(&mut world, "w1", Some(&third)).is("stop");
    world.report(&dispatch, json!({})).is("dispatch w2").omits("Keep the flag").omits("Use tabs");
    worker(&mut world, "w2", None).says("`gate`: Keep the flag").says("Use tabs");
}
