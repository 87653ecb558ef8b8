use serde_json::{Value, json};

use super::{shed, start};
use crate::bakery::Bakery;
use crate::commands::support::{answer, assert_turn, citing, report, run_of, status};
use crate::project::assert_has;

#[test]
fn json_text_is_taken_for_the_value_that_it_spells() {
    let project = shed();
    let mut server = project.serve();
    let first = server.call(
        "start_run",
        json!({ "workflow": "shed", "delegate": "False", "inputs": "{}", "context_tokens": "9000" }),
    );
    let run = run_of(&first).to_lowercase();
    let call = json!({ "run": run, "turn": "1", "outputs": r#"{"boards": "12"}"# });
    assert_has(&server.call("advance", call.clone()).text, &["Buy 12 boards?"]);
    assert_eq!(status(&project, &first)["variables"]["boards"], 12);
    assert_turn(&server.call("advance", call), "number", 2);

    let mut bakery = Bakery::at("mix");
    bakery.call("next_activity", json!({ "activity_id": "prove", "variables_changed": r#"{"loaf_kind": "oat"}"# }));
    assert_eq!(bakery.view("variables")["loaf_kind"], "oat");
}

#[test]
fn text_that_spells_another_type_is_refused_and_named() {
    let project = shed();
    let mut server = project.serve();
    let first = start(&mut server);
    for (arguments, parts) in [
        (json!({ "outputs": "[12]" }), &["`outputs`", "object"][..]),
        (json!({ "outputs": "twelve" }), &["`outputs`", "\"twelve\""]),
        (json!({ "outputs": { "boards": "true" } }), &["`boards`", "number"]),
    ] {
        assert_has(&server.refusal("advance", citing(&first, arguments)), parts);
    }
}

#[test]
fn an_optional_argument_that_is_only_filled_in_counts_as_absent() {
    let project = shed();
    let mut server = project.serve();
    for filler in [json!(""), json!("null"), json!(0), json!(false), json!([]), json!({})] {
        let filled = |names: &[&str]| names.iter().map(|name| (*name, filler.clone())).collect::<Value>();
        let mut arguments = filled(&["request", "inputs", "context_tokens", "parent", "activity", "run", "cursor"]);
        assert_has(&server.call("start_run", arguments.clone()).text, &["Workflows:"]);
        arguments["workflow"] = "shed".into();
        let first = server.call("start_run", arguments);

        let mut arguments = filled(&["agent", "turn", "outputs", "blocked", "note", "cursor"]);
        arguments["run"] = run_of(&first).into();
        assert_turn(&server.call("advance", arguments.clone()), "number", 1);
        arguments["outputs"] = json!({ "boards": 0 });
        assert_turn(&server.call("advance", citing(&first, arguments)), "checkpoint", "approval");
        assert_eq!(status(&project, &first)["notes"], Value::Null);
    }
}

#[test]
fn a_clients_own_argument_is_passed_over_and_a_models_stray_one_is_named() {
    let project = shed();
    let mut server = project.serve();
    let first = server.call("start_run", json!({ "workflow": "shed", "wait_for_previous": true, "_intent": "start" }));
    assert_has(&server.refusal("start_run", json!({ "workflow": "shed", "reqest": "x" })), &["`reqest`", "`request`"]);
    assert_has(
        &server.refusal("advance", citing(&first, json!({ "boards": 3 }))),
        &["takes no `boards`", "lacks boards"],
    );
    for failure in [json!({ "status": "Failed" }), json!({ "success": false })] {
        assert_has(&server.refusal("advance", citing(&first, failure)), &["`blocked`"]);
    }
    // Passed over, each of these would have the step count as done.
    for (stray, meant) in [
        ("block", "`blocked`"),
        ("notes", "`note`"),
        ("agent_id", "`agent`"),
        ("error", "`blocked`"),
        ("comment", "`note`"),
    ] {
        let arguments = citing(&first, json!({ "outputs": { "boards": 3 }, stray: "x" }));
        assert_has(&server.refusal("advance", arguments), &[stray, meant]);
    }
    assert_turn(
        &server.call(
            "advance",
            citing(&first, json!({ "outputs": { "boards": 3 }, "mood": "good", "status": "done", "blocked": "None" })),
        ),
        "kind",
        "ask",
    );
}

#[test]
fn an_option_is_known_by_its_label_or_in_other_letters() {
    let project = shed();
    let mut server = project.serve();
    for (text, id) in [("APPROVE", "approve"), (" cancel the run", "cancel")] {
        let first = start(&mut server);
        let question = report(&mut server, &first, json!({ "boards": 3 }));
        assert_has(
            &server.refusal("answer_checkpoint", citing(&question, json!({ "option": "yes" }))),
            &["approve, cancel"],
        );
        let (next, resent) = (answer(&mut server, &question, text), answer(&mut server, &question, text));
        assert_eq!(next.text, resent.text);
        assert_eq!(status(&project, &first)["decisions"][0]["option"], id);
    }
}

#[test]
fn consent_cannot_be_relayed_under_another_spelling() {
    let project = shed();
    project.write("workflows/shed.yaml", "steps: [{ id: tests, check: 'true' }]");
    let mut server = project.serve();
    let question = start(&mut server);
    assert_has(
        &server.refusal("answer_checkpoint", citing(&question, json!({ "option": "Allow" }))),
        &["cannot pass on"],
    );
}
