//! An approval covers what the person was shown, once, and there is no way round the question.

use serde_json::json;
use workflow_engine::machine::TurnNumber;
use workflow_engine::person::{self, Asked};
use workflow_engine::questions::{self, Decision};
use workflow_engine::{Decider, guided};

use crate::world::{World, one_activity, parse, reference_marker, workflow};

const HEADER: &str = "variables:
- {name: letters, type: array, defaultValue: [ann, bob]}
- {name: may_send, type: boolean, defaultValue: false}";
const TECHNIQUES: &[&str] = &["draft", "send"];
const DRAFT: &str = "{kind: technique, technique: draft}";
const SEND: &str = "{kind: technique, technique: send, when: may_send}";
const AGAIN: &str = "{kind: checkpoint, id: again, message: More?, options: [{id: end, label: End}, {id: more, label: More, effect: {transitionTo: only}}]}";

/// A checkpoint whose `hold` has no effect. `more` is further keys, each after a comma.
fn ask(id: &str, more: &str) -> String {
    let options = "[{id: ok, label: OK, effect: {setVariable: {may_send: true}}}, {id: hold, label: Hold}]";
    format!("{{kind: checkpoint, id: '{id}', message: Send?, options: {options}{more}}}")
}

fn each(steps: &[&str]) -> String {
    format!(
        "{{kind: loop, id: each, loopType: forEach, variable: letter, over: letters, steps: [{}]}}",
        steps.join(", ")
    )
}

fn path(steps: &[&str], answers: &[&str]) -> String {
    let mut world = one_activity(HEADER, &format!("steps: [{}]", steps.join(", ")), TECHNIQUES);
    let first = world.start(json!({}));
    world.play(first, answers)
}

#[test]
fn an_approval_covers_one_pass() {
    for id in ["g", "g#{letter}", "send-{letter}-now"] {
        assert_eq!(path(&[&each(&[DRAFT, &ask(id, ""), SEND])], &["ok", "hold"]), "draft OK send draft HOLD");
    }
    let first_only = ask("g", ", when: letter == 'ann'");
    assert_eq!(path(&[&each(&[DRAFT, &first_only, SEND])], &["ok"]), "draft OK send draft");
}

#[test]
fn an_approval_covers_one_visit() {
    let path = path(&[DRAFT, &ask("g", ""), SEND, AGAIN], &["ok", "more", "hold", "end"]);
    assert_eq!(path, "draft OK send MORE draft HOLD END");
}

#[test]
fn asking_once_and_asking_whether_any_pass_said_yes_keep_their_value() {
    let once = ask("g", ", when: '!may_send'");
    assert_eq!(path(&[&each(&[&once, SEND])], &["ok"]), "OK send send");
    assert_eq!(path(&[&once, SEND, AGAIN], &["ok", "more", "end"]), "OK send MORE send END");
    assert_eq!(path(&[&each(&[&ask("g", "")]), SEND], &["ok", "hold"]), "OK HOLD send");
}

#[test]
fn a_value_that_was_chosen_outside_the_loop_or_the_activity_stays() {
    let rarely = ask("inner", ", when: letter == 'nobody'");
    assert_eq!(path(&[&ask("outer", ""), &each(&[&rarely, SEND])], &["ok"]), "OK send send");

    let first = format!("steps: [{}]\ntransitions: [{{to: only}}]", ask("g", ""));
    let second = format!("steps: [{}, {SEND}, {AGAIN}]", ask("g", ", when: 'false'"));
    let mut world = World::new(workflow(HEADER, &[("first", &first), ("only", &second)], TECHNIQUES));
    let turn = world.start(json!({}));
    assert_eq!(world.play(turn, &["ok", "more", "end"]), "OK send MORE send END");
}

#[test]
fn an_answer_that_asks_for_another_pass_is_acted_on_and_does_not_ask_for_a_third() {
    let condition = "{type: simple, variable: may_send, operator: '==', value: true}";
    let repeat =
        format!("{{kind: loop, id: l, loopType: doWhile, condition: {condition}, steps: [{SEND}, {}]}}", ask("g", ""));
    assert_eq!(path(&[&repeat], &["ok", "hold"]), "OK send HOLD");
}

#[test]
fn reviewing_until_approved_asks_again_for_each_item() {
    let condition = "{type: simple, variable: may_send, operator: '!=', value: true}";
    let review =
        format!("{{kind: loop, id: l, loopType: while, condition: {condition}, steps: [{DRAFT}, {}]}}", ask("g", ""));
    let steps = each(&[&review, "{kind: technique, technique: send}"]);
    assert_eq!(path(&[&steps], &["ok", "hold", "ok"]), "draft OK send draft HOLD draft OK send");
}

#[test]
fn an_approval_that_gates_through_a_copy_covers_one_pass() {
    let copy = "{kind: action, id: copy, actions: [{action: set, target: is_cleared, value: '{may_send}'}]}";
    let send = "{kind: technique, technique: send, when: is_cleared}";
    assert_eq!(path(&[&each(&[&ask("g", ""), copy, send])], &["ok", "hold"]), "OK send HOLD");
}

#[test]
fn repeating_an_approval_in_a_report_does_not_keep_it() {
    let steps = format!("steps: [{}]", each(&[&ask("g", ""), SEND]));
    let mut world = one_activity(HEADER, &steps, TECHNIQUES);
    let ask = world.start(json!({}));
    let send = world.answer(&ask, "ok").is("work send");
    let ask = world.report(&send, json!({ "may_send": true }));
    world.restart(true);
    assert_eq!(world.play(ask, &["hold"]), "HOLD");
}

/// `write` leads to `post` only by its checkpoint, and nothing leads to `aside`.
fn guarded() -> World {
    let exits = "transitions: [{to: post, when: may_send}]";
    let activities = [
        ("look", format!("steps: [{DRAFT}, {}]\ntransitions: [{{to: write}}]", ask("maybe", ", when: is_odd"))),
        ("write", format!("steps: [{DRAFT}, {}]\n{exits}", ask("g", ""))),
        ("post", "steps: [{kind: technique, technique: send}]\ntransitions: [{to: file}]".to_owned()),
        ("file", format!("steps: [{DRAFT}]")),
        ("aside", format!("steps: [{DRAFT}]")),
    ];
    let activities = activities.iter().map(|(id, body)| (*id, body.as_str())).collect::<Vec<_>>();
    World::new(workflow(
        &format!("{HEADER}\n- {{name: is_odd, type: boolean, defaultValue: false}}"),
        &activities,
        TECHNIQUES,
    ))
}

#[test]
fn starting_behind_a_checkpoint_asks_the_user_first() {
    for free in ["look", "write", "aside"] {
        guarded().start(json!({ "activity": free })).is("work draft");
    }
    for (activity, option, next) in [("post", "approve", "work send"), ("file", "abort", "done aborted")] {
        let mut world = guarded();
        let ask = world.start(json!({ "activity": activity, "unattended": true })).is("ask start-at").says(activity);
        world.answer(&ask, option).is(next);
    }
}

#[test]
fn a_child_starts_behind_a_checkpoint_unasked_only_if_its_parent_has_passed_it() {
    for (answer, first_turn) in [("ok", "work draft"), ("hold", "ask start-at")] {
        let mut world = guarded();
        let look = world.start(json!({}));
        let write = world.report(&look, json!({}));
        world.start_child("EARLY2", json!({ "activity": "file" })).unwrap().is("ask start-at");
        let ask = world.report(&write, json!({}));
        world.answer(&ask, answer);
        world.start_child("LATER2", json!({ "activity": "file" })).unwrap().is(first_turn);
    }
}

/// `look` asks only if the agent calls it odd, and one option skips `post`.
fn conditionally_guarded() -> World {
    let options = "[{id: stop, label: Stop, effect: {transitionTo: file}}, {id: omit, label: Omit, effect: {skipActivities: [post]}}]";
    let ask = format!("{{kind: checkpoint, id: g, message: Odd?, when: is_odd, options: {options}}}");
    let look = format!("steps: [{{kind: technique, technique: look}}, {ask}]\ntransitions: [{{to: write}}]");
    let write = format!("steps: [{DRAFT}]\ntransitions: [{{to: post}}]");
    let post = "steps: [{kind: technique, technique: send}]\ntransitions: [{to: file}]";
    let activities = [("look", &*look), ("write", &write), ("post", post), ("file", &format!("steps: [{DRAFT}]"))];
    World::new(workflow("", &activities, &["draft", "send", "look: is_odd"]))
}

#[test]
fn a_child_does_not_get_round_what_its_parent_is_asking_or_was_told() {
    for answer in [None, Some("stop"), Some("omit")] {
        let mut world = conditionally_guarded();
        let look = world.start(json!({}));
        let ask = world.report(&look, json!({ "is_odd": true }));
        if let Some(answer) = answer {
            world.answer(&ask, answer);
        }
        world.start_child("CHILD2", json!({ "activity": "post" })).unwrap().is("ask start-at");
    }
}

#[test]
fn what_a_parent_was_told_binds_its_child_and_lapses_there_too() {
    let mut world = conditionally_guarded();
    let look = world.start(json!({}));
    let ask = world.report(&look, json!({ "is_odd": true }));
    world.answer(&ask, "omit");
    world.start_child("CHILD2", json!({ "activity": "write" })).unwrap();
    assert_eq!(world.run.session("CHILD2").unwrap().header.skipped_activities, ["post"]);

    let (write, post) =
        (format!("steps: [{DRAFT}]\ntransitions: [{{to: post}}]"), format!("steps: [{}, {SEND}]", self::ask("g", "")));
    let mut world = World::new(workflow(HEADER, &[("write", &write), ("post", &post)], TECHNIQUES));
    let draft = world.start(json!({}));
    let question = world.report(&draft, json!({}));
    world.answer(&question, "ok").is("work send");
    world.start_child("CHILD2", json!({ "activity": "write" })).unwrap();
    world.call(|change| guided::advance(&mut change.on("CHILD2"), &parse(json!({ "turn": 1 })))).unwrap();
    assert_eq!(world.run.session("CHILD2").unwrap().variables["may_send"], false);
}

#[test]
fn going_back_does_not_pass_a_checkpoint_that_adopted_definitions_added() {
    let files = |first: &[&str]| {
        let first = format!("steps: [{}]\ntransitions: [{{to: second}}]", first.join(", "));
        let second = format!("steps: [{DRAFT}]\ntransitions: [{{to: third}}]");
        workflow(HEADER, &[("first", &first), ("second", &second), ("third", &format!("steps: [{DRAFT}]"))], TECHNIQUES)
    };
    let send = "{kind: technique, technique: send}";
    for is_taken_up in [false, true] {
        let mut world = World::new(files(&[send]));
        let turn = world.start(json!({}));
        let turn = world.report(&turn, json!({}));
        world.adopt(files(&[&ask("g", ""), send]));
        if is_taken_up {
            world.report(&turn, json!({}));
        }
        world.amend(json!({ "note": "Again", "back_to": "send" })).unwrap().is("ask g");
    }
}

#[test]
fn a_note_at_an_open_question_is_kept_once_and_takes_no_default() {
    let mut world = soft_checkpoint();
    let draft = world.start(json!({}));
    let ask = world.report(&draft, json!({}));
    world.now.0 += 120_000;
    for _ in 0..2 {
        world.advance(json!({ "turn": ask.meta["number"], "note": "Wait for me" })).unwrap().is("ask g");
    }
    assert_eq!(world.call(|change| Ok(guided::status(change))).unwrap()["notes"], json!([{ "text": "Wait for me" }]));
}

#[test]
fn an_amendment_whose_question_was_answered_in_a_form_is_still_the_same_call() {
    let mut world = one_activity(HEADER, &format!("steps: [{}, {SEND}]", ask("g", "")), TECHNIQUES);
    let first = world.start(json!({}));
    world.answer(&first, "ok");
    let amendment = json!({ "note": "Ask me again", "back_to": "g" });
    let again = world.amend(amendment.clone()).unwrap().is("ask g");
    answer_outside(&mut world, parse(again.meta["number"].clone()), "ok").unwrap();
    world.amend(amendment).unwrap().is("work send");
}

fn soft_checkpoint() -> World {
    let steps = format!("steps: [{DRAFT}, {}, {SEND}]", ask("g", ", defaultOption: ok, autoAdvanceMs: 60000"));
    World::new([workflow(HEADER, &[("only", &steps)], TECHNIQUES), vec![reference_marker()]].concat())
}

#[test]
fn no_word_from_an_agent_hurries_a_default_where_only_an_approver_answers() {
    for (start, outputs) in [(json!({ "unattended": true }), json!({})), (json!({}), json!({ "headless_mode": true }))]
    {
        let mut world = soft_checkpoint();
        world.settings.agents_may_answer = false;
        let draft = world.start(start);
        // The next call may come from the command line, which does not know how the server was started.
        world.settings.agents_may_answer = true;
        world.report(&draft, outputs).is("ask g");
    }
}

#[test]
fn a_clock_that_is_set_back_holds_up_neither_an_answer_nor_a_default() {
    for is_answered in [true, false] {
        let mut world = soft_checkpoint();
        world.settings.min_answer_millis = 3000;
        let draft = world.start(json!({}));
        let ask = world.report(&draft, json!({}));
        world.now.0 -= 3_600_000;
        world
            .call(|change| {
                questions::follow_clock(change);
                Ok(())
            })
            .unwrap();
        if is_answered {
            world.answer(&ask, "ok").is("work send");
        } else {
            assert!(world.advance(json!({ "turn": ask.meta["number"] })).unwrap_err().contains("due in 60 s"));
            world.now.0 += 60_000;
            world.report(&ask, json!({})).is("work send");
        }
    }
}

fn answer_outside(world: &mut World, turn: u64, option: &str) -> Result<String, String> {
    let decision = Decision::new(option, Decider::User);
    world.call(|change| person::answer(change, Asked::Turn(TurnNumber(turn)), &decision)).map(|asked| asked.checkpoint)
}

#[test]
fn an_answer_is_for_the_question_that_it_names_and_a_late_one_is_told_what_stands() {
    let steps = format!("steps: [{}, {}, {SEND}]", ask("first", ""), ask("second", ""));
    let mut world = one_activity(HEADER, &steps, TECHNIQUES);
    let first = world.start(json!({}));
    assert!(answer_outside(&mut world, 2, "ok").unwrap_err().contains("Turn 2 names no open question"));
    assert_eq!(answer_outside(&mut world, 1, "hold").unwrap(), "first");
    let second = world.answer(&first, "ok").is("ask second").says("stands: `hold`").says("not recorded");

    let late = answer_outside(&mut world, 1, "ok").unwrap_err();
    assert!(late.contains("`first`") && late.contains("stands: `hold`") && late.contains("`second`"), "{late}");
    world.answer(&second, "hold").is("done completed");
}

#[test]
fn the_number_of_a_question_that_had_no_turn_names_no_later_one() {
    let first = format!("steps: [{}, {}]\ntransitions: [{{to: last}}]", ask("first", ""), ask("second", ""));
    let mut world =
        World::new(workflow(HEADER, &[("ask", &first), ("last", &format!("steps: [{DRAFT}]"))], TECHNIQUES));
    let turn = world.start(json!({}));
    let turn = world.answer(&turn, "ok");
    world.answer(&turn, "ok");
    world.call(|change| person::redo(change, "ask")).unwrap();
    let shown = world.call(|change| Ok(guided::status(change))).unwrap()["waiting"]["turn"].clone();
    answer_outside(&mut world, parse(shown.clone()), "hold").unwrap();
    world.advance(json!({})).unwrap().is("ask second");
    assert!(answer_outside(&mut world, parse(shown), "ok").unwrap_err().contains("stands: `hold`"));
}
