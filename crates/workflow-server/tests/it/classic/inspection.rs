use serde_json::json;

use crate::bakery::{Bakery, column, keys};
use crate::project::assert_has;

#[test]
fn usage_sums_deltas_and_keeps_the_latest_running_totals() {
    let mut bakery = Bakery::at("mix");
    for activity in ["prove", "bake"] {
        bakery.enter(activity);
    }
    for (position, (basis, agent_id, tokens)) in
        [(None, "a", 10), (Some("delta"), "b", 5), (Some("cumulative"), "a", 100), (Some("cumulative"), "a", 300)]
            .into_iter()
            .enumerate()
    {
        let arguments = json!({ "activity": "mix", "usage": { "input_tokens": tokens, "model": "m" }, "basis": basis, "agent_id": agent_id });
        assert_eq!(bakery.call("record_usage", arguments).json()["usage_events"], position + 1);
    }
    let usage = bakery.view("usage");
    assert_eq!(usage["totals"], json!({ "input_tokens": 15 }));
    assert_eq!(usage["cumulative_latest_by_agent"], json!({ "a": { "input_tokens": 300 } }));
    assert_eq!(usage["activities_without_usage"], json!(["prove"]));
    assert_eq!(keys(&usage["rows"][0]), ["activity", "timestamp", "usage", "basis", "agentId", "wall_clock_ms"]);
    assert_eq!(
        bakery.call("inspect_session", json!({ "view": "usage", "agent_id": "b" })).json()["totals"]["input_tokens"],
        5
    );
    assert_eq!(
        bakery.call("inspect_session", json!({ "view": "history", "agent_id": "a" })).json()["byType"],
        json!({ "activity_usage": 3 })
    );
}

#[test]
fn looking_changes_nothing() {
    let mut bakery = Bakery::new();
    let status = bakery.call("get_workflow_status", json!({})).json();
    assert_eq!(
        keys(&status),
        ["status", "current_activity", "completed_activities", "variables", "workflow", "session_index"]
    );
    assert_eq!([&status["status"], &status["current_activity"]], ["active", "none"]);
    bakery.call("next_activity", json!({ "activity_id": "mix", "progress_published": false }));
    bakery.answer("taste", "approve");
    bakery.enter("prove");
    bakery.reach("firm");

    let summary = bakery.view("summary");
    assert_eq!(keys(&summary), ["identity", "activities", "variables", "checkpoints", "history", "children"]);
    for view in keys(&summary) {
        assert_eq!(bakery.view(view), summary[view]);
    }
    assert_eq!(summary["activities"]["progress_mark_unpublished"], json!(["mix"]));
    assert_eq!(summary["activities"]["progress_mark_unreported"], json!(["prove"]));
    assert_eq!(summary["checkpoints"]["mix-taste"]["variablesSet"], json!({ "chosen_loaf": "rye" }));
    assert_eq!(summary["history"]["count"], bakery.saved()["history"].as_array().unwrap().len());
    for (variable, value) in [("loaf_kind", json!("rye")), ("unset", json!(null))] {
        assert_eq!(bakery.call("inspect_session", json!({ "view": "variables", "variable": variable })).json(), value);
    }
    bakery.call("present_checkpoint", json!({}));
    assert_eq!(bakery.call("get_workflow_status", json!({})).json()["last_checkpoint"]["activity_id"], "mix");
    assert_eq!(bakery.view("summary"), summary);
}

#[test]
fn a_child_is_viewed_by_its_position_and_costed_apart() {
    let mut bakery = Bakery::new();
    assert_has(&bakery.refusal("inspect_session", json!({ "child_index": 0 })), &["child_index"]);
    let child = bakery.call("dispatch_child", json!({ "workflow_id": "bakery" })).index();
    bakery
        .server
        .call("record_usage", json!({ "session_index": child, "activity": "mix", "usage": { "total_tokens": 7 } }));
    assert_eq!(
        bakery.call("inspect_session", json!({ "view": "identity", "child_index": 0 })).json()["sessionIndex"],
        child
    );
    let usage = bakery.view("usage");
    assert_eq!(usage["totals"], json!({}));
    assert_eq!(
        usage["children_outside_totals"],
        json!([{ "index": 0, "sessionIndex": child, "workflowId": "bakery", "status": "running", "cost_known": true, "rows": 1, "totals": { "total_tokens": 7 } }])
    );
}

#[test]
fn trace_tokens_cover_each_call_once_and_are_signed() {
    let mut bakery = Bakery::new();
    let first = bakery.enter("prove").meta["trace_token"].take();
    bakery.take("w1");
    bakery.refusal("get_resource", json!({ "resource_id": "nothing", "agent_id": "w1" }));
    bakery.restart();
    let second = bakery.enter("bake").meta["trace_token"].take();

    let forged = format!("A{}", second.as_str().unwrap());
    let trace = bakery.call("get_trace", json!({ "trace_tokens": [first, second, forged, "junk"] })).json();
    assert_eq!((&trace["source"], trace["token_errors"].as_array().unwrap().len()), (&json!("tokens"), 2));
    assert_eq!(
        column(&trace["events"], "name"),
        json!(["start_session", "next_activity", "get_activity", "get_resource"])
    );
    assert_eq!(column(&trace["events"], "s"), json!(["ok", "ok", "ok", "error"]));
    assert_eq!(keys(&trace["events"][1]), ["traceId", "spanId", "name", "ts", "ms", "s", "wf", "act", "aid", "vw"]);

    let stored = bakery.call("get_trace", json!({ "agent_id": "w1" })).json();
    assert_eq!(keys(&stored), ["traceId", "source", "tracing_enabled", "event_count", "events", "session_index"]);
    assert_eq!(stored["event_count"], 2);
}
