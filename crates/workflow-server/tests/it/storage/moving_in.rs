//! Folders that the reference server wrote.

use data_encoding::BASE64URL_NOPAD;
use serde_json::{Value, json};

use super::{read_pair, write_pair};
use crate::bakery::{Bakery, SEAL, column, shared_dir};
use crate::client::Server;
use crate::project::{Project, assert_has};

/// A token of the format that came before `session.json`.
pub(super) fn token(payload: &Value) -> String {
    format!("{}.signature", BASE64URL_NOPAD.encode(payload.to_string().as_bytes()))
}

fn seal_into(project: &Project, slug: &str, document: &Value) {
    let bytes = document.to_string().into_bytes();
    let seal = format!("{}\n", project.key().sign(&bytes));
    write_pair(&project.plan(slug), &[bytes, seal.into()]);
}

fn session(index: &str) -> Value {
    let time = "2026-03-02T09:00:00.000Z";
    json!({
        "schemaVersion": 1, "workflowId": "bakery", "workflowVersion": "1.0.0", "agentId": "orchestrator",
        "sessionIndex": index, "currentActivity": "mix", "seq": 9, "ts": 1_772_442_000, "startedAt": time,
        "variables": { "loaf_kind": "crème", "ratio": 0.1, "tiny": 1.5e-7 },
        "checkpointResponses": { "mix-taste": { "optionId": "approve", "respondedAt": time, "mood": "calm", "effects": { "aroma": 3 } } },
        "history": [
            { "timestamp": time, "type": "activity_entered", "activity": "mix", "shift": "early" },
            { "timestamp": time, "type": "oven_cleaned", "data": { "by": ["Ann"] } },
            { "timestamp": time, "type": "technique_fetched" },
            { "timestamp": time, "type": "error", "error": { "message": "smoke" }, "step": 2 },
            { "timestamp": time, "type": "activity_usage", "activity": "mix", "data": { "usage": { "input_tokens": 4 } } },
            { "timestamp": time, "type": "checkpoint_response", "activity": "mix", "checkpoint": "taste", "data": { "optionId": "approve" } },
        ],
        "declaredArtifacts": [{ "id": "recipe", "name": "recipe.md", "pages": 2 }],
        "deliveredContent": { "w1": { "resource:handbook": "0123456789abcdef" } },
        "shopSign": { "lit": true },
    })
}

/// Asserts that all of `original` is in `saved`, where lists may have grown and `changed` keys may differ.
fn assert_kept(original: &Value, saved: &Value, changed: &[&str], path: &str) {
    match original {
        Value::Object(members) => {
            for (key, member) in members.iter().filter(|(key, _)| !changed.contains(&key.as_str())) {
                assert_kept(member, &saved[key], changed, &format!("{path}.{key}"));
            }
        }
        Value::Array(items) => {
            for (position, item) in items.iter().enumerate() {
                assert_kept(item, &saved[position], changed, &format!("{path}[{position}]"));
            }
        }
        _ => assert_eq!(saved, original, "{path}"),
    }
}

#[test]
fn unknown_events_and_fields_are_kept_through_a_write() {
    let (project, mut document) = (Project::bakery(), session("PARENT"));
    document["parentSession"] = session("ELDEST");
    document["triggeredWorkflows"] = json!([{
        "workflowId": "bakery", "sessionIndex": "CHILD2", "triggeredAt": document["startedAt"], "status": "running",
        "triggeredFrom": { "activityId": "mix", "stepIndex": 1 }, "returnedContext": { "a": 1 }, "state": session("CHILD2"),
    }]);
    seal_into(&project, "monday", &document);
    let before = project.files();
    let mut bakery =
        Bakery { server: project.serve(), index: "CHILD2".into(), folder: project.plan("monday"), project };
    assert_eq!(bakery.view("history")["byType"]["oven_cleaned"], 1);
    assert_eq!(bakery.view("usage")["unstated_basis"], 1);
    assert_eq!(bakery.project.files(), before);

    assert_eq!(bakery.reach("taste"), "replayed");
    assert_has(
        &bakery.call("get_resource", json!({ "resource_id": "handbook", "agent_id": "w1" })).text,
        &["Lay out the tins."],
    );
    bakery.restart();
    bakery.enter("prove");
    bakery.index = bakery.server.open(&bakery.folder);
    assert_kept(&document, &bakery.saved(), &["seq", "ts", "currentActivity"], "");
    assert!(bakery.is_sealed() && bakery.saved()["triggeredWorkflows"][0]["state"]["currentActivity"] == "prove");
    assert_eq!(column(&bakery.call("get_trace", json!({})).json()["events"], "psid"), json!(["ELDEST"]));
}

#[test]
fn a_wrong_shape_or_a_newer_version_is_reported_as_such() {
    let project = Project::bakery();
    let mut server = project.serve();
    for (field, value, parts) in [
        ("variables", json!([]), &["variables"][..]),
        ("startedAt", json!("Monday"), &["startedAt"]),
        ("schemaVersion", json!(2), &["schemaVersion", "upgrade"]),
        ("guidedRun", json!({ "format": 3 }), &["guidedRun", "upgrade"]),
    ] {
        let mut document = session("PARENT");
        document[field] = value;
        seal_into(&project, "monday", &document);
        let before = project.files();
        let message = server.refusal("get_workflow", json!({ "session_index": "PARENT" }));
        assert_has(&message, parts);
        assert!(message.contains("monday") && !message.contains("seal") && project.files() == before, "{message}");
    }
}

#[test]
fn the_older_format_is_converted_whatever_workflow_is_asked_for() {
    let project = Project::bakery();
    let (folder, mut server) = (project.plan("monday"), project.serve());
    let (envelope, start) = (folder.join("workflow-state.json"), json!({ "planning_folder": folder }));
    project.write(&envelope, "[]");
    assert_has(&server.refusal("start_session", start.clone()), &["monday/workflow-state.json"]);

    let state = json!({ "completedActivities": ["mix"], "variables": { "loaf_count": 3 }, "checkpointResponses": { "prove-firm": "go" } });
    project.write(&envelope, &json!({ "state": state }).to_string());
    project.write(folder.join(SEAL), &token(&json!({ "wf": "bakery", "v": "0.9.0", "act": "prove" })));
    let started = server.call("start_session", start.clone());
    assert_eq!((&started.json()["migrated"], &started.json()["workflow"]["id"]), (&json!(true), &json!("bakery")));
    assert!(server.call("start_session", start).json().get("migrated").is_none() && !envelope.exists());

    let mut bakery = Bakery { server, index: started.index(), folder, project };
    assert_eq!(bakery.reach("firm"), "replayed");
    assert_eq!(bakery.view("variables"), json!({ "loaf_count": 3, "loaf_kind": "rye", "oven_hot": false }));
    assert!(bakery.is_sealed() && bakery.saved()["completedActivities"] == json!(["mix"]));
}

#[test]
fn a_folder_in_the_older_format_is_listed_untouched_until_it_is_resealed() {
    let project = Project::bakery();
    project.write(project.plan("monday").join(SEAL), &token(&json!({ "wf": "bakery", "act": "prove" })));
    project.write(project.plan("tuesday").join("workflow-state.json"), "[]");
    let (before, listed) = (project.files(), project.json(&["runs", "list"]));
    let monday = json!({ "workflow": "bakery", "activity": "prove", "folder": project.plan("monday") });
    assert_eq!(listed["old_format"], json!([monday]));
    assert_has(listed["unreadable"][0].as_str().unwrap(), &["tuesday/workflow-state.json"]);
    assert_has(&project.run(&["runs", "list"]), &["old format", "bakery  prove"]);
    assert_eq!(project.json(&["runs", "list", "--workflow", "other"])["old_format"], json!([]));
    assert_eq!(project.files(), before);

    let run = project.json(&["runs", "reseal", "monday"])["run"].take();
    let listed = project.json(&["runs", "list"]);
    assert_eq!((column(&listed["runs"], "index"), &listed["old_format"]), (json!([run]), &json!([])));
    let report = project.run(&["report", run.as_str().unwrap()]);
    assert_has(&report, &["unknown waiting", "unknown characters sent, unknown saved\n", "unknown fresh"]);
}

#[test]
fn an_imported_session_gets_the_path_that_its_folder_has_now() {
    let project = Project::bakery();
    for (index, variable, expected) in
        [("MONDAY", "/gone/plans/old-name/", project.plan("MONDAY")), ("FRIDAY", "/gone/notes", "/gone/notes".into())]
    {
        let mut document = session(index);
        document["planningFolderPath"] = "/gone/plans/old-name".into();
        document["variables"]["planning_folder_path"] = variable.into();
        seal_into(&project, index, &document);
        let view =
            |view| project.serve().call("inspect_session", json!({ "session_index": index, "view": view })).json();
        assert_eq!(view("identity")["planningFolderPath"], json!(project.plan(index)));
        assert_eq!(view("variables")["planning_folder_path"], json!(expected));
    }
}

#[test]
#[ignore = "needs the session that the reference server sealed"]
fn the_reference_servers_own_session_opens_whole_and_goes_on() {
    let (project, sealed) = (Project::new(), shared_dir().join("spec/sealed-session"));
    project.install_key(&sealed.join("key.hex"));
    let folder = project.plan("demo-run");
    write_pair(&folder, &read_pair(&sealed));
    let server = Server::start(project.server_command().env("WORKFLOW_DIR", shared_dir().join("corpus")), json!({}));
    let mut run = Bakery { server, index: "7I3B3K".into(), folder, project };
    let original = run.saved();

    let activities = run.view("activities");
    assert_eq!(
        (&activities["current"], &activities["completed"]),
        (&json!("apply-ladder"), &json!(["intake-and-scope"]))
    );
    assert_eq!(run.view("checkpoints")["intake-and-scope-intensity-and-scope-confirmed"]["optionId"], "full-change");
    assert_eq!(run.view("usage")["totals"], json!({ "input_tokens": 1200, "output_tokens": 300 }));
    let repeated = run.call(
        "next_activity",
        json!({ "activity_id": "apply-ladder", "agent_id": "worker-1", "context_tokens": 200_000 }),
    );
    assert_eq!([&repeated.meta["batch"]["activities"], &repeated.meta["batch"]["delivered_chars"]], [2, 47714]);
    assert_eq!(run.server.open(&run.folder), "FWXFUB");
    assert_kept(&original, &run.saved(), &["seq", "ts", "condition", "planningFolderPath"], "");
    assert!(run.is_sealed());
}
