use serde_json::{Value, json};

use crate::bakery::{Bakery, column};
use crate::client::Server;
use crate::project::assert_has;

fn steps(ids: &[&str]) -> Value {
    ids.iter().map(|id| json!({ "step_id": id, "output": "done" })).collect()
}

/// The warnings on leaving `mix` with a faultless report, but for these arguments.
fn warnings(bakery: &mut Bakery, changes: &Value) -> Vec<String> {
    bakery.enter("mix");
    bakery.call("get_activity", json!({ "context_tokens": 200_000 }));
    let mut arguments = json!({ "activity_id": "prove", "step_manifest": steps(&["weigh", "knead", "taste"]) });
    arguments.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    let reply = bakery.call("next_activity", arguments);
    assert_eq!(reply.json().get("warnings").unwrap_or(&json!([])), &json!(reply.warnings()));
    reply.warnings()
}

#[test]
fn a_transition_records_its_report_in_order() {
    let mut bakery = Bakery::at("mix");
    bakery.take("w1");
    let arguments = json!({
        "activity_id": "prove",
        "transition_condition": "default",
        "step_manifest": [{ "step_id": "weigh", "output": "500 g" }, { "step_id": "knead", "output": "" }],
        "activity_manifest": [{ "activity_id": "mix", "outcome": "smooth" }],
        "variables_changed": { "loaf_count": 2 },
        "artifacts_produced": [{ "id": "recipe", "name": "recipe.md", "path": "recipe.md" }],
        "agent_id": "w1",
        "context_tokens": 1000,
        "progress_published": false,
    });
    let reply = bakery.call("next_activity", arguments);
    assert_eq!([&reply.json()["activity_id"], &reply.json()["name"]], ["prove", "Let it rise"]);
    assert_eq!((&reply.meta["batch"]["activities"], &reply.meta["batch"]["budget_chars"]), (&json!(1), &json!(1400)));

    let saved = bakery.saved();
    let history = saved["history"].as_array().unwrap();
    let last = json!(history[history.len() - 6..]);
    let kinds = [
        "activity_exited",
        "activity_outcome",
        "variable_set",
        "step_completed",
        "activity_entered",
        "progress_published",
    ];
    assert_eq!(column(&last, "type"), json!(kinds));
    assert_eq!(column(&last, "activity"), json!(["mix", "mix", "mix", "mix", "prove", "prove"]));
    assert_eq!(last[2]["data"], json!({ "name": "loaf_count", "value": 2, "source": "variables_changed" }));
    assert_eq!((&saved["condition"], &saved["seq"]), (&json!("default"), &json!(3)));

    bakery.call(
        "next_activity",
        json!({ "activity_id": "bake", "artifacts_produced": [{ "id": "recipe", "name": "card.md" }] }),
    );
    assert_eq!(
        bakery.saved()["declaredArtifacts"],
        json!([{ "id": "recipe", "name": "card.md", "path": "recipe.md" }])
    );
}

#[test]
fn each_fault_in_a_report_gives_one_warning() {
    let mut bakery = Bakery::new();
    for faultless in
        [json!({}), json!({ "activity_id": "bake", "variables_changed": { "loaf_count": "{later}", "own": null } })]
    {
        assert_eq!(warnings(&mut bakery, &faultless), [""; 0]);
    }
    let blank = json!([{ "step_id": "weigh", "output": " " }, { "step_id": "knead", "output": "x" }, { "step_id": "taste", "output": "x" }]);
    for (changes, parts) in [
        (json!({ "activity_id": "bake", "transition_condition": "default" }), &["oven_hot == true"][..]),
        (json!({ "activity_id": "bake", "transition_condition": "hungry" }), &["oven_hot == true", "hungry"]),
        (json!({ "transition_condition": "hungry" }), &["default", "hungry"]),
        (json!({ "step_manifest": null }), &["step_manifest"]),
        (json!({ "step_manifest": steps(&["weigh", "taste"]) }), &["knead"]),
        (json!({ "step_manifest": steps(&["weigh", "knead", "taste", "glaze"]) }), &["glaze"]),
        (json!({ "step_manifest": steps(&["knead", "weigh", "taste"]) }), &["weigh", "knead"]),
        (json!({ "step_manifest": blank }), &["weigh"]),
        (json!({ "step_manifest": steps(&["weigh", "knead", "soak", "taste"]) }), &["soak"]),
        (json!({ "agent_id": "stranger" }), &["weigh, knead"]),
        (json!({ "activity_manifest": [] }), &["activity_manifest"]),
        (json!({ "activity_manifest": [{ "activity_id": "fry", "outcome": "ok" }] }), &["fry"]),
        (json!({ "activity_manifest": [{ "activity_id": "mix", "outcome": "" }] }), &["outcome"]),
        (
            json!({ "activity_manifest": [{ "activity_id": "mix", "outcome": "ok", "transition_condition": "hungry" }] }),
            &["hungry"],
        ),
        (json!({ "variables_changed": { "oven_hot": "very" } }), &["oven_hot", "boolean", "string"]),
        (json!({ "artifacts_produced": [{ "id": "card", "name": "card.md", "path": "../card.md" }] }), &["../card.md"]),
    ] {
        let found = warnings(&mut bakery, &changes);
        assert_eq!(found.len(), 1, "{changes}: {found:?}");
        assert_has(&found[0], parts);
    }
    assert_eq!(bakery.view("variables")["oven_hot"], "very");
}

#[test]
fn undeclared_files_in_the_folder_are_named() {
    let mut bakery = Bakery::new();
    for name in ["README.md", ".draft", "01-recipe.md", "stray.md"] {
        bakery.project.write(bakery.folder.join(name), "x");
    }
    let found = warnings(&mut bakery, &json!({ "artifacts_produced": [{ "id": "recipe", "name": "The recipe" }] }));
    assert!(found.len() == 1 && found[0].ends_with(": stray.md."), "{found:?}");
}

#[test]
fn a_route_that_is_no_exit_is_warned_of_in_the_text() {
    let mut bakery = Bakery::new();
    assert_has(&bakery.enter("bake").text, &["starts at `mix`"]);
    let reply = bakery.enter("mix");
    assert_has(&reply.text, &["`mix` is not an exit of `bake`", "cool"]);
    assert_eq!(reply.meta["validation"]["status"], "warning");
    assert_has(&bakery.refusal("next_activity", json!({ "activity_id": "bak" })), &["`bak`", "bake"]);
}

#[test]
fn a_repeated_call_completes_nothing_until_work_has_begun() {
    let mut bakery = Bakery::at("mix");
    bakery.call("next_activity", json!({ "activity_id": "mix", "variables_changed": { "loaf_count": 2 } }));
    assert_eq!(bakery.saved()["variables"]["loaf_count"], 2);
    assert_eq!(bakery.view("activities")["completed"], json!([]));
    bakery.take("w1");
    bakery.enter("mix");
    assert_eq!(bakery.view("activities")["completed"], json!(["mix"]));
}

#[test]
fn the_announcement_names_the_gate_and_learns_the_duration() {
    let mut bakery = Bakery::new();
    let first = bakery.enter("mix").json()["announcement"].take();
    assert_has(&first.to_string(), &["Mix the dough"]);
    bakery.take("w1");
    bakery.enter("prove");
    bakery.index = bakery.server.open(&bakery.project.plan("tuesday"));
    let second = bakery.enter("mix").json()["announcement"].take();
    assert!(second.to_string().len() > first.to_string().len(), "{first}\n{second}");
}

#[test]
fn an_aborted_session_goes_no_further() {
    let mut bakery = Bakery::at("mix");
    bakery.project.run(&["runs", "abort", &bakery.index]);
    for (tool, arguments) in [
        ("next_activity", json!({ "activity_id": "__terminal__" })),
        ("get_activity", json!({ "context_tokens": 1000 })),
        ("yield_checkpoint", json!({ "checkpoint_id": "taste" })),
        ("dispatch_child", json!({ "workflow_id": "bakery" })),
    ] {
        assert_has(&bakery.refusal(tool, arguments), &["aborted"]);
    }
    assert_eq!(bakery.call("get_workflow_status", json!({})).json()["status"], "aborted");
}

#[test]
fn a_session_of_the_other_kind_is_not_sent_to_tools_that_the_server_lacks() {
    let mut bakery = Bakery::at("mix");
    let guided = bakery.server.call("start_run", json!({ "workflow": "bakery" })).turn()["run"].clone();
    for (tools, tool, arguments, absent) in [
        ("guided", "advance", json!({ "run": bakery.index }), "next_activity"),
        ("classic", "get_workflow", json!({ "session_index": guided }), "advance"),
    ] {
        let mut server = Server::start(bakery.project.server_command().env("WORKFLOW_TOOLS", tools), json!({}));
        let refusal = server.refusal(tool, arguments);
        assert!(refusal.contains("--tools all") && !refusal.contains(absent), "{refusal}");
    }
}
