use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::gated::Gated;
use crate::project::{Project, assert_has};

/// An event of a `session.json`, some minutes past nine.
fn event(minute: u32, kind: &str, activity: &str, data: Value) -> Value {
    let timestamp = format!("2026-03-02T09:{minute:02}:00.000Z");
    json!({ "timestamp": timestamp, "type": kind, "activity": activity, "checkpoint": "review", "data": data })
}

fn session(index: &str, history: &[Value]) -> Value {
    json!({
        "schemaVersion": 1, "sessionIndex": index, "workflowId": "ship", "workflowVersion": "1.0.0", "agentId": "lead",
        "status": "completed", "seq": 1, "ts": 1, "startedAt": history[0]["timestamp"], "history": history,
    })
}

#[test]
fn an_imported_session_is_accounted_for_with_its_child() {
    let dispatch = |agent, kind, chars| json!({ "agentId": agent, "dispatch": kind, "chars": chars });
    let usage = |agent, basis, tokens| json!({ "agentId": agent, "basis": basis, "usage": { "input_tokens": tokens } });
    let mut parent = session(
        "PARENT",
        &[
            event(0, "activity_entered", "plan", json!({})),
            event(1, "activity_dispatched", "plan", dispatch("w1", "fresh", 5000)),
            event(3, "checkpoint_reached", "plan", json!({})),
            event(3, "activity_usage", "plan", usage("w1", "cumulative", 700)),
            event(13, "checkpoint_response", "plan", json!({ "optionId": "approve" })),
            event(14, "activity_dispatched", "plan", dispatch("w1", "resume", 300)),
            event(15, "resource_fetched", "plan", json!({ "agentId": "w1", "chars": 900, "delivery": "unchanged" })),
            event(16, "activity_usage", "plan", usage("w1", "cumulative", 1000)),
            event(16, "activity_entered", "build", json!({})),
            event(17, "activity_dispatched", "build", dispatch("w2", "fresh", 4000)),
            event(30, "workflow_completed", "build", json!({})),
        ],
    );
    let child = [
        event(18, "activity_entered", "check", json!({})),
        event(18, "activity_dispatched", "check", dispatch("w1", "fresh", 20)),
        event(20, "activity_usage", "check", usage("w1", "delta", 50)),
        event(20, "workflow_completed", "check", json!({})),
    ];
    parent["triggeredWorkflows"] = json!([{
        "workflowId": "ship", "sessionIndex": "CHILD2", "triggeredAt": child[0]["timestamp"], "triggeredFrom": {},
        "state": session("CHILD2", &child),
    }]);
    let project = Project::new();
    project.write(".engineering/artifacts/planning/earlier/session.json", &parent.to_string());
    project.run(&["runs", "reseal", "earlier"]);

    let report = project.json(&["report", "PARENT"]);
    assert_eq!([&report["elapsed_ms"], &report["waiting_ms"]], [30 * 60_000, 10 * 60_000]);
    let total = json!({
        "fresh_dispatches": 3, "resumed_dispatches": 1, "dispatches_without_usage": 1, "sent_chars": 9320,
        "saved_chars": 900, "usage": { "input_tokens": 1050, "total_tokens": 1050 }, "cost_usd": null,
    });
    assert_eq!(report["total"], total);
    assert_eq!([&report["single_dispatch"]["sent_chars"], &report["multi_dispatch"]["sent_chars"]], [4020, 5300]);
    assert_eq!((&report["activities"][1]["id"], &report["activities"][1]["usage"]), (&json!("build"), &Value::Null));
    assert_eq!(report["workers"][0]["elapsed_ms"], 4 * 60_000);
    assert_has(&project.run(&["report", "PARENT"]), &["1,050+", "unknown", "CHILD2/check", "1 of 4 dispatches"]);
    assert_eq!(project.json(&["report", "CHILD2"])["total"]["sent_chars"], 20);
}

#[test]
fn a_guided_runs_text_adds_up_to_its_status_and_its_usage_is_unknown() {
    let gated = Gated::new("Plan");
    let report = gated.project.json(&["report", &gated.run]);
    assert!(report["total"]["sent_chars"].as_u64() > Some(0));
    assert_eq!(report["total"]["sent_chars"], gated.status()["cost"]["sent_chars"]);
    assert_eq!((&report["total"]["usage"], &report["waits"][0]["is_open"]), (&Value::Null, &json!(true)));
    assert_has(&gated.project.refusal(&["report", "AAAAAA"], 1), &["runs list"]);
}

#[test]
fn what_an_imported_guided_run_never_recorded_is_unknown() {
    let Gated { project, run, server } = Gated::new("Plan");
    drop(server);
    let report = |more: &[&str]| project.json(&[&["report", "--database", "other.sqlite"], more].concat());
    let imported = report(&[&run]);
    assert_eq!([&imported["total"]["sent_chars"], &imported["total"]["saved_chars"]], [&Value::Null; 2]);
    assert_eq!(imported["unrecorded"], json!(["sent_chars", "saved_chars"]));
    assert_eq!(report(&[])["workflows"][0]["sent_chars"], json!({ "sum": null, "is_whole": false }));
    assert_eq!(project.json(&["report", &run])["unrecorded"], json!([]));
}

#[test]
fn with_no_run_recent_runs_are_summed_up_by_workflow() {
    let mut gated = Gated::new("Plan");
    let mut start = |arguments| gated.server.call("start_run", arguments).turn()["run"].as_str().unwrap().to_owned();
    let second = start(json!({ "workflow": "ship", "request": "Another" }));
    start(json!({ "workflow": "ship", "parent": second }));
    start(json!({ "workflow": "implement", "request": "Add a flag" }));
    let project = &gated.project;
    project.run(&["runs", "abort", &gated.run]);

    let ship = &project.json(&["report"])["workflows"][1];
    assert_eq!(json!([ship["workflow"], ship["runs"], ship["running"], ship["aborted"]]), json!(["ship", 2, 1, 1]));
    let sent = [&gated.run, &second].map(|run| project.json(&["report", run])["total"]["sent_chars"].as_u64().unwrap());
    assert_eq!(ship["sent_chars"], json!({ "sum": sent[0] + sent[1], "is_whole": true }));
    assert_eq!([&ship["tokens"]["sum"], &ship["median_elapsed_ms"]], [&Value::Null; 2]);
    let latest = project.run(&["report", "--limit", "1"]);
    assert_has(&latest, &["ship", "unknown", "latest 1 of 3 runs"]);
    assert!(!latest.contains("implement"), "{latest}");
    assert_has(&Project::new().run(&["report"]), &["No runs"]);
}

#[test]
fn each_command_has_its_runs_and_time() {
    let steps = "- {kind: command, id: warm, run: sleep 0.3}
- {kind: command, id: heat, check: exit 3, fix: Add wood., max: 1, on_fail: fail}";
    let project = Project::kiln("[]", steps);
    let mut server = project.serve_allowing_commands();
    let fix = server.start_kiln();
    server.call("advance", json!({ "run": fix["run"], "turn": fix["number"] }));

    let run = fix["run"].as_str().unwrap();
    let report = project.json(&["report", run]);
    let [warm, heat] = [0, 1].map(|place| &report["commands"][place]);
    assert_eq!(json!([warm["text"], warm["runs"], warm["failures"]]), json!(["sleep 0.3", 1, 0]));
    assert_eq!(json!([heat["step"], heat["runs"], heat["failures"]]), json!(["heat", 2, 2]));
    assert!(warm["elapsed_ms"].as_u64() >= Some(300), "{warm}");
    assert_has(&project.run(&["report", run]), &["of kiln, failed", "fire/heat  failed with exit code 3"]);
    assert_has(&project.run(&["runs", "list", "--status", "failed"]), &[run, "failed"]);
    assert!(!project.run(&["runs", "list", "--status", "aborted"]).contains(run));
}

#[test]
fn a_command_that_the_agent_ran_is_marked() {
    let project = Project::kiln("[]", "- {kind: command, id: heat, check: exit 3}");
    let mut server = project.serve();
    let ask = server.start_kiln();
    let work = server.call("answer_checkpoint", json!({ "run": ask["run"], "turn": ask["number"], "option": "agent" }));
    let outputs = json!({ "heat_exit_code": 0 });
    server.call("advance", json!({ "run": ask["run"], "turn": work.turn()["number"], "outputs": outputs }));
    let report = project.run(&["report", ask["run"].as_str().unwrap()]);
    assert_has(&report, &["fire/heat  passed (reported by the agent)     1       0     -"]);
}

#[test]
#[ignore = "needs a session sealed by the reference server, under SHARED_DIR"]
fn a_reference_session_is_reported() {
    let sealed = Path::new(&std::env::var("SHARED_DIR").expect("SHARED_DIR is set")).join("spec/sealed-session");
    let (project, read) = (Project::new(), |name| fs::read_to_string(sealed.join(name)).unwrap());
    for name in ["session.json", ".session-token"] {
        project.write(Path::new(".engineering/artifacts/planning/earlier").join(name), &read(name));
    }
    let key = data_encoding::HEXLOWER.decode(read("key.hex").trim().as_bytes()).unwrap();
    fs::create_dir(project.home.join(".workflow-server")).unwrap();
    fs::write(project.home.join(".workflow-server/secret"), key).unwrap();

    let document: Value = serde_json::from_str(&read("session.json")).unwrap();
    let total = &project.json(&["report", document["sessionIndex"].as_str().unwrap()])["total"];
    assert_eq!([&total["fresh_dispatches"], &total["resumed_dispatches"], &total["dispatches_without_usage"]], [1; 3]);
    assert_eq!(total["usage"]["total_tokens"], 1500);
}
