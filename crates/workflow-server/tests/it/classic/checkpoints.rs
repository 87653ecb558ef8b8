use std::time::Duration;

use serde_json::json;

use crate::bakery::{Bakery, assert_lacks};
use crate::project::{Project, assert_has};

#[test]
fn a_checkpoint_is_yielded_presented_answered_and_replayed() {
    let mut bakery = Bakery::at("mix");
    for tool in ["present_checkpoint", "respond_checkpoint"] {
        assert_has(&bakery.refusal(tool, json!({})), &["no active checkpoint on session"]);
    }
    assert_eq!(bakery.reach("taste"), "yielded");
    assert_eq!(bakery.saved()["activeCheckpoint"]["checkpointId"], "taste");
    assert_eq!(bakery.call("get_workflow_status", json!({})).json()["status"], "blocked");
    assert_has(
        &bakery.call("present_checkpoint", json!({})).text,
        &["id: taste", "label: Sell it warm", "transitionTo: bake"],
    );
    for (tool, arguments, parts) in [
        ("resume_checkpoint", json!({}), &["checkpoint is still active"][..]),
        ("yield_checkpoint", json!({ "checkpoint_id": "taste#2" }), &["`taste#2`", "`taste`"]),
        ("next_activity", json!({ "activity_id": "prove" }), &["taste", "mix", "respond_checkpoint"]),
        ("respond_checkpoint", json!({ "option_id": "eat" }), &["Invalid option", "approve, reject, rush"]),
        ("respond_checkpoint", json!({ "auto_advance": false }), &["exactly one"]),
        ("respond_checkpoint", json!({ "condition_not_met": false }), &["exactly one"]),
        ("respond_checkpoint", json!({ "option_id": "rush", "auto_advance": true }), &["exactly one"]),
        ("respond_checkpoint", json!({ "auto_advance": true }), &["defaultOption"]),
        ("respond_checkpoint", json!({ "condition_not_met": true }), &["condition"]),
    ] {
        assert_has(&bakery.refusal(tool, arguments), parts);
    }

    let effect = json!({ "transitionTo": "bake", "skipActivities": ["cool"] });
    let answered = bakery.call("respond_checkpoint", json!({ "option_id": "rush", "auto_advance": false })).json();
    assert_eq!((&answered["resolved"], &answered["effect"]), (&json!(true), &effect));
    assert_eq!(bakery.call("resume_checkpoint", json!({})).json()["status"], "resumed");
    let replayed = bakery.call("yield_checkpoint", json!({ "checkpoint_id": "taste" })).json();
    assert_eq!(
        [&replayed["status"], &replayed["resolved_option"], &replayed["effect"]],
        [&json!("replayed"), &json!("rush"), &effect]
    );
    assert_eq!((bakery.view("activities")["skipped"].take(), bakery.current()), (json!(["cool"]), json!("mix")));
    assert_eq!(bakery.events("activity_skipped").len(), 1);
    assert_eq!(bakery.reach("taste#2"), "yielded");
}

#[test]
fn returning_to_an_activity_asks_again() {
    let mut bakery = Bakery::at("mix");
    bakery.answer("taste", "reject");
    bakery.enter("prove");
    bakery.enter("mix");
    bakery.answer("taste", "reject");
    bakery.enter("mix");
    assert_eq!(bakery.reach("taste"), "yielded");
}

#[test]
fn a_message_has_its_variables_filled_in() {
    let mut bakery = Bakery::at("mix");
    bakery.reach("taste");
    assert_has(&bakery.call("present_checkpoint", json!({})).text, &["Bake the rye loaf?"]);
}

#[test]
fn an_effect_stores_the_value_of_its_template() {
    let mut bakery = Bakery::at("mix");
    assert_eq!(bakery.answer("taste", "approve")["effect"], json!({ "setVariable": { "chosen_loaf": "rye" } }));
    assert_eq!(
        bakery.events("variable_set"),
        [json!({ "name": "chosen_loaf", "value": "rye", "source": "setVariable" })]
    );
}

#[test]
fn a_timer_answers_only_a_soft_gate_that_is_due_and_says_so() {
    let mut bakery = Bakery::at("prove");
    let timer = json!({ "auto_advance": true });
    for (checkpoint, reason) in [("firm", "blocking"), ("slow", "600")] {
        bakery.reach(checkpoint);
        let presented = bakery.call("present_checkpoint", json!({})).text;
        assert_eq!(presented.contains("blocking: true"), checkpoint == "firm");
        assert_has(&bakery.refusal("respond_checkpoint", timer.clone()), &[reason]);
        bakery.call("respond_checkpoint", json!({ "option_id": "wait" }));
    }
    bakery.reach("quick");
    std::thread::sleep(Duration::from_millis(5));
    assert_eq!(bakery.call("respond_checkpoint", timer).json()["resolved_option"], "go");
    let answers = bakery.view("checkpoints");
    assert_eq!([&answers["prove-firm"]["decidedBy"], &answers["prove-quick"]["decidedBy"]], ["relayed", "timer"]);
}

#[test]
fn only_the_worker_that_yielded_waits() {
    let mut bakery = Bakery::at("mix");
    bakery.take("a");
    bakery.reach("taste");
    let fetch = |agent_id| json!({ "resource_id": "handbook", "agent_id": agent_id });
    assert_has(&bakery.call("get_resource", fetch("b")).text, &["Lay out the tins."]);
    assert_has(&bakery.refusal("get_resource", fetch("a")), &["taste", "respond_checkpoint"]);
}

#[test]
fn a_gate_whose_when_is_false_can_be_dismissed() {
    let mut bakery = Bakery::at("prove");
    bakery.reach("only-if-hot");
    assert_eq!(bakery.call("respond_checkpoint", json!({ "condition_not_met": true })).json()["dismissed"], true);
    assert_eq!(bakery.saved()["checkpointResponses"]["prove-only-if-hot"]["optionId"], "__condition_not_met__");
    bakery.enter("bake");
}

#[test]
fn an_undeclared_question_needs_an_activity_a_message_and_options() {
    let mut bakery = Bakery::new();
    let options = json!([{ "id": "tin", "label": "In a tin" }, { "id": "free", "label": "Free-form" }]);
    let question = |id, message| json!({ "checkpoint_id": id, "message": message, "options": options });
    assert_has(&bakery.refusal("yield_checkpoint", question("form", "Which shape?")), &["next_activity"]);
    bakery.enter("mix");
    assert_has(&bakery.refusal("yield_checkpoint", json!({ "checkpoint_id": "tast" })), &["taste", "mix", "`options`"]);
    assert_has(&bakery.refusal("yield_checkpoint", question("form", " ")), &["`message`"]);
    assert_has(&bakery.refusal("yield_checkpoint", question("taste", "Which shape?")), &["declared"]);

    bakery.call("yield_checkpoint", question("form", "Which shape?"));
    bakery.restart();
    let presented = bakery.call("present_checkpoint", json!({})).text;
    assert_has(&presented, &["Which shape?", "Free-form", "blocking: true", "declared: false"]);
    assert_lacks(&bakery.call("respond_checkpoint", json!({ "option_id": "tin" })).text, &["effect"]);
}

#[test]
fn an_answer_faster_than_a_person_is_refused() {
    let mut bakery = Bakery::with(Project::bakery(), &[("MIN_CHECKPOINT_RESPONSE_SECONDS", "900")]);
    bakery.enter("mix");
    bakery.reach("taste");
    assert_has(&bakery.refusal("respond_checkpoint", json!({ "option_id": "approve" })), &["900"]);
}

#[test]
fn a_new_question_under_a_used_id_is_asked_and_not_replayed() {
    let mut bakery = Bakery::at("mix");
    let ask = |bakery: &mut Bakery, message: &str| {
        let options = json!([{ "id": "yes", "label": "Yes" }, { "id": "no", "label": "No" }]);
        let question = json!({ "checkpoint_id": "confirm", "message": message, "options": options });
        bakery.call("yield_checkpoint", question).json()["status"].take()
    };
    ask(&mut bakery, "Sweep the floor?");
    bakery.call("respond_checkpoint", json!({ "option_id": "yes" }));
    assert_eq!(ask(&mut bakery, "Sweep the floor?"), "replayed");
    assert_eq!(ask(&mut bakery, "Throw out the starter?"), "yielded");
}
