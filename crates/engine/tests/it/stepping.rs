//! What a guided run does with gates, loops, checkpoints and exits.

use serde_json::json;
use workflow_engine::{guided, person};

use crate::world::{RUN, World, one_activity, reference_marker, workflow};

#[test]
fn a_turn_ends_before_a_gate_that_reads_what_it_produces() {
    let steps = "steps:
- {kind: technique, technique: look}
- {kind: technique, technique: never, when: 'false'}
- {kind: technique, technique: note, when: is_off && is_found || true}
- {kind: technique, technique: mend, when: is_found}
- {kind: technique, technique: close}";
    let mut world = one_activity("", steps, &["look: is_found unread", "never", "note", "mend", "close"]);
    let first = world.start(json!({})).is("work look note").expects(&["is_found"]).omits("never");
    let second = world.report(&first, json!({ "is_found": false, "unread": 7 })).is("work close");
    world.report(&second, json!({})).is("done completed");
    assert_eq!(world.variable("unread"), 7);
}

#[test]
fn sets_fill_in_templates_in_step_order() {
    let header = "variables: [{name: all_seen, type: array}, {name: kept_text, type: string, defaultValue: old}]";
    let steps = "steps:
- {kind: action, id: before, actions: [{action: set, target: all_seen, value: '[]'}, {action: set, target: kept_text, value: '{nowhere}'}]}
- {kind: technique, technique: count, actions: [{action: set, target: first_count, value: '{total}'}, {action: set, target: said.aloud, value: 'n={total}'}]}
- {kind: technique, id: recount, technique: count}";
    let mut world = one_activity(header, steps, &["count: total"]);
    let first = world.start(json!({})).is("work count");
    let second = world.report(&first, json!({ "total": 2 })).is("work recount");
    world.report(&second, json!({ "total": 3 }));
    let values = ["all_seen", "kept_text", "first_count", "said", "total"].map(|name| world.variable(name));
    assert_eq!(json!(values), json!([[], "old", 2, { "aloud": "n=2" }, 3]));
}

#[test]
fn a_list_that_nothing_produces_is_asked_for_once() {
    let steps = "steps:
- {kind: loop, id: each, loopType: forEach, variable: task, over: plan.tasks, steps: [{kind: technique, technique: {name: build, inputs: {what: '{task.title}'}}}]}
- {kind: technique, technique: extra, when: never_given}
- {kind: technique, id: again, technique: extra, when: never_given}";
    let mut world = one_activity("", steps, &["build", "extra"]);
    let ask = world.start(json!({})).is("work").expects(&["plan"]).says("plan.tasks[].title");
    let first = world.report(&ask, json!({ "plan": { "tasks": [{ "title": "roof" }, { "title": "door" }] } }));
    let second =
        world.report(&first.is("work build").says("\"roof\""), json!({})).says("\"door\"").omits("Do the build thing");
    let ask = world.report(&second, json!({})).expects(&["never_given"]);
    world.report(&ask, json!({ "never_given": null })).is("done completed");
}

#[test]
fn a_loop_says_when_its_limit_ends_it() {
    let steps = "steps:
- {kind: loop, id: spin, loopType: while, maxIterations: 2, condition: {type: simple, variable: is_done, operator: '!=', value: true}, steps: [{kind: technique, technique: try}]}";
    let mut world = one_activity("", steps, &["try: is_done"]);
    let first = world.start(json!({}));
    let second = world.report(&first, json!({ "is_done": false })).is("work try");
    world.report(&second, json!({ "is_done": false })).is("done completed").says("limit of 2");
}

const APPROVAL: &str = "steps:
- {kind: technique, technique: draft}
- kind: checkpoint
  id: approval
  message: Publish {topic}?
  options:
  - {id: approve, label: Yes please, effect: {setVariable: {is_approved: true, chosen: '{topic}'}}}
  - {id: leave, label: Leave, description: Go straight to the end, effect: {transitionTo: last}}
- {kind: action, id: mark, actions: [{action: set, target: was_asked, value: true}]}
- {kind: technique, technique: publish}
transitions: [{to: check}]";

fn approval_world() -> World {
    let header = "variables: [{name: is_approved, type: boolean, defaultValue: false}, {name: topic_size, type: number}]\nafterActivity: [commit]";
    let check = "transitions:\n- {to: last, isDefault: true}\n- {to: write, condition: {type: simple, variable: is_poor, operator: '==', value: true}}\nsteps: [{kind: technique, technique: judge}]";
    World::new(workflow(
        header,
        &[("write", APPROVAL), ("check", check), ("last", "")],
        &["draft: topic", "publish", "judge: is_poor", "commit"],
    ))
}

#[test]
fn a_chosen_transition_waits_for_sets_and_chores() {
    let mut world = approval_world();
    let draft = world.start(json!({})).is("work draft").expects(&["topic"]);
    let ask = world.report(&draft, json!({ "topic": "tides" })).is("ask approval").says("Publish tides?");
    let chore = world.answer(&ask, "leave").is("work commit").says("Go straight to the end");
    assert_eq!((world.variable("was_asked"), &chore.meta["activity"]), (json!(true), &json!("write")));
    assert_eq!(world.report(&chore, json!({})).meta["activity"], "last");
}

#[test]
fn an_approval_lapses_when_the_run_comes_back() {
    let mut world = approval_world();
    let draft = world.start(json!({}));
    let ask = world.report(&draft, json!({ "topic": "tides" }));
    let publish = world.answer(&ask, "approve").is("work publish commit");
    assert_eq!(json!([world.variable("is_approved"), world.variable("chosen")]), json!([true, "tides"]));
    let judge = world.report(&publish, json!({}));
    let draft = world.report(&judge, json!({ "is_poor": true })).is("work draft");
    assert_eq!(json!([world.variable("is_approved"), world.variable("chosen")]), json!([false, null]));
    world.report(&draft, json!({ "topic": null })).is("ask approval").says("Publish tides?");
}

#[test]
fn a_bad_report_is_refused_with_the_right_call_and_changes_nothing() {
    let mut world = approval_world();
    assert!(
        world
            .call(|change| guided::start_run(
                change,
                "w",
                &crate::world::parse(json!({ "inputs": { "is_approved": true } })),
                "/"
            ))
            .is_err()
    );
    world.start(json!({}));
    let before = world.records.len();
    for (request, fault) in [
        (json!({ "turn": 1 }), "lacks topic"),
        (json!({ "turn": 1, "outputs": { "topic": "t", "topic_size": "big" } }), "`topic_size` must be of type number"),
        (json!({ "turn": 1, "outputs": { "topic": "t", "is_approved": true } }), "`is_approved` is protected"),
        (json!({ "turn": 7, "outputs": { "topic": "t" } }), "Turn 7 is not"),
        (json!({ "outputs": { "topic": "t" } }), "needs the `turn`"),
    ] {
        let refusal = world.advance(request).unwrap_err();
        assert!(
            refusal.contains(fault) && refusal.contains(r#"advance {"run":"RUNRUN","turn":1,"outputs":{"topic""#),
            "{refusal}"
        );
    }
    assert_eq!(world.records.len(), before);
}

#[test]
fn a_soft_gate_takes_its_default_when_due_or_unattended() {
    let gate = |blocking| {
        let steps = format!(
            "steps: [{{kind: checkpoint, id: g, message: Go?, blocking: {blocking}, defaultOption: go, autoAdvanceMs: 5000, options: [{{id: go, label: Go}}]}}]"
        );
        World::new([workflow("", &[("only", &steps)], &[]), vec![reference_marker()]].concat())
    };
    let decider = |world: &World| json!(world.run.session(RUN).unwrap().answers["only-g"].decided_by);
    let mut world = gate(false);
    let ask = world.start(json!({}));
    assert!(world.advance(json!({ "turn": 1 })).unwrap_err().contains("answer_checkpoint"));
    world.now.0 += 5000;
    world.report(&ask, json!({})).is("done completed");
    assert_eq!(decider(&world), "timer");

    for start in [json!({ "unattended": true }), json!({ "inputs": { "headless_mode": true } })] {
        let mut world = gate(false);
        world.start(start.clone()).is("done completed");
        assert_eq!(decider(&world), "preset");
        let mut world = gate(true);
        world.start(start).is("ask g");
        world.now.0 += 5000;
        assert!(world.advance(json!({ "turn": 1 })).is_err());
    }
}

#[test]
fn blocked_asks_whether_to_retry_skip_or_abort() {
    for (option, next) in [("retry", "work dig"), ("skip", "work fill"), ("abort", "done aborted")] {
        let steps = "steps: [{kind: technique, technique: dig}, {kind: technique, technique: fill, when: '!is_deep'}]";
        let mut world = one_activity("", steps, &["dig: is_deep", "fill"]);
        world.start(json!({}));
        let ask = world.advance(json!({ "turn": 1, "blocked": "hit rock" })).unwrap().says("hit rock");
        assert_eq!(ask.meta["options"], json!(["retry", "skip", "abort"]));
        world.answer(&ask, option).is(next);
    }
}

#[test]
fn the_twentieth_entry_asks_the_user() {
    let mut world =
        one_activity("", "steps: [{kind: technique, technique: spin}]\ntransitions: [{to: only}]", &["spin"]);
    let nineteenth = (1..19).fold(world.start(json!({})), |turn, _| world.report(&turn, json!({})).is("work spin"));
    let ask = world.report(&nineteenth, json!({})).is("ask blocked");
    let twentieth = world.answer(&ask, "retry").is("work spin");
    world.report(&twentieth, json!({})).is("work spin");
}

#[test]
fn exits_go_by_decision_then_transition_and_pass_through_what_is_skipped() {
    let first = "steps: [{kind: checkpoint, id: g, message: Skip?, options: [{id: skip, label: Skip, effect: {skipActivities: [b]}}]}]
transitions: [{to: c}]
decisions: [{id: d, name: D, branches: [{id: no, label: No, isDefault: true}, {id: yes, label: Yes, transitionTo: b, condition: {type: simple, variable: absent, operator: notExists}}]}]";
    let step = |name: &str, more: &str| format!("steps: [{{kind: technique, technique: {name}}}]\n{more}");
    let b = step(
        "tb",
        "transitions: [{to: d, isDefault: true, condition: {type: simple, variable: absent, operator: exists}}]",
    );
    let mut world = World::new(workflow(
        "",
        &[("a", first), ("b", &b), ("c", &step("tc", "")), ("d", &step("td", ""))],
        &["tb", "tc", "td"],
    ));
    let ask = world.start(json!({}));
    world.answer(&ask, "skip").is("work td");
}

#[test]
fn the_first_turn_gathers_required_inputs() {
    let header = "variables: [{name: target_name, type: string, required: true}]";
    let mut world = one_activity(
        header,
        "steps: [{kind: checkpoint, id: g, message: 'Use {target_name}?', options: [{id: ok, label: OK}]}]",
        &[],
    );
    let gather = world.start(json!({})).expects(&["target_name"]);
    world.report(&gather, json!({ "target_name": "moon" })).says("Use moon?");
}

#[test]
fn redo_goes_back_and_voids_the_turn_in_hand() {
    let mut world = approval_world();
    let draft = world.start(json!({}));
    let ask = world.report(&draft, json!({ "topic": "tides" }));
    let publish = world.answer(&ask, "approve");
    let judge = world.report(&publish, json!({}));
    assert!(world.call(|change| person::redo(change, "check")).unwrap_err().contains("Finished: write"));
    world.call(|change| person::redo(change, "write")).unwrap();
    world.report(&judge, json!({ "is_poor": false })).is("work draft").says("back to activity `write`");
    assert_eq!(json!([world.variable("is_approved"), world.variable("is_poor")]), json!([false, null]));
    assert_eq!(world.run.session(RUN).unwrap().tally.count("checkpoint_response"), 1);
}

#[test]
fn a_skipped_turn_does_not_run_its_sets_but_keeps_what_was_reported() {
    let steps = "steps:
- {kind: technique, technique: dig, actions: [{action: set, target: is_dug, value: true}]}
- {kind: technique, technique: fill, when: hole_depth && is_dug}";
    let mut world = one_activity("", steps, &["dig: hole_depth", "fill"]);
    world.start(json!({}));
    let ask = world.advance(json!({ "turn": 1, "blocked": "hit rock", "outputs": { "hole_depth": 2 } })).unwrap();
    world.answer(&ask, "skip").is("done completed");
    assert_eq!(json!([world.variable("is_dug"), world.variable("hole_depth")]), json!([null, 2]));
}

#[test]
fn a_skip_lapses_with_its_answer_and_redo_overrides_it() {
    let size = "steps: [{kind: checkpoint, id: size, message: How big?, options: [{id: small, label: S, effect: {skipActivities: [review]}}, {id: large, label: L}]}]
transitions: [{to: review}]";
    let review = "steps: [{kind: technique, technique: read}]\ntransitions: [{to: ship}]";
    let ship = "steps: [{kind: technique, technique: send}]";
    let mut world = World::new(workflow("", &[("plan", size), ("review", review), ("ship", ship)], &["read", "send"]));
    let redo = |world: &mut World, activity| {
        world.call(|change| person::redo(change, activity)).unwrap();
        world.advance(json!({})).unwrap()
    };
    let ask = world.start(json!({}));
    world.answer(&ask, "small").is("work send");
    let ask = redo(&mut world, "plan");
    let read = world.answer(&ask, "large").is("work read");
    world.report(&read, json!({})).is("work send");
    redo(&mut world, "review").is("work read");
}

#[test]
fn one_answer_can_set_several_members_of_an_object() {
    let steps = "steps: [{kind: checkpoint, id: g, message: Go?, options: [{id: go, label: Go, effect: {setVariable: {oven.heat: 200, oven.fan: true}}}]}]";
    let mut world = one_activity("", steps, &[]);
    let ask = world.start(json!({}));
    world.answer(&ask, "go");
    assert_eq!(world.variable("oven"), json!({ "heat": 200, "fan": true }));
}
