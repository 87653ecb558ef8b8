use std::fs;

use data_encoding::BASE64URL_NOPAD;
use serde_json::{Value, json};
use workflow_store::folder::{Disk, Folder};
use workflow_store::legacy::{LegacyError, read_legacy, remove_envelope};

use crate::support::{assert_mentions, names_in, scratch};

const NOW: &str = "2026-01-02T03:04:05.678Z";
const EPOCH: &str = "1970-01-01T00:00:00.000Z";

fn convert(files: &[(&str, &str)]) -> Result<Option<Value>, LegacyError> {
    let (_guard, path) = scratch();
    for (name, content) in files {
        fs::write(path.join(name), content).unwrap();
    }
    read_legacy(&Folder::new(&Disk, &path), NOW)
}

fn token(payload: &Value) -> String {
    format!("{}.signature", BASE64URL_NOPAD.encode(payload.to_string().as_bytes()))
}

#[test]
fn the_token_outranks_the_envelope() {
    let envelope = json!({
        "sessionToken": token(&json!({"wf": "stale"})),
        "startedAt": "2025-05-05T10:00:00Z",
        "state": {
            "workflowId": "older", "workflowVersion": "1.2.3", "currentActivity": "plan", "currentSkill": "outline",
            "variables": {"ready": true}, "completedActivities": ["intake"],
            "checkpointResponses": {"a-b": "yes", "a-c": {"optionId": "no", "respondedAt": NOW}, "a-d": 4},
        },
    });
    let token = token(&json!({"wf": "release", "act": "build", "aid": "lead", "cond": "ready"}));
    let document = convert(&[("workflow-state.json", &format!("\u{feff}{envelope}")), (".session-token", &token)]);
    let expected = json!({
        "schemaVersion": 1, "status": "running", "workflowId": "release", "workflowVersion": "1.2.3", "agentId": "lead",
        "currentActivity": "build", "currentTechnique": "outline", "condition": "ready",
        "seq": 0, "ts": 1_767_323_045, "startedAt": "2025-05-05T10:00:00.000Z",
        "completedActivities": ["intake"], "skippedActivities": [], "variables": {"ready": true},
        "checkpointResponses": {
            "a-b": {"optionId": "yes", "respondedAt": EPOCH},
            "a-c": {"optionId": "no", "respondedAt": NOW},
        },
        "history": [{"timestamp": NOW, "type": "workflow_started"}], "triggeredWorkflows": [],
    });
    assert_eq!(document.unwrap(), Some(expected));
}

#[test]
fn either_file_is_enough() {
    let document = convert(&[(".session-token", &token(&json!({"v": "2.x"})))]).unwrap().unwrap();
    let fields = ["workflowId", "workflowVersion", "agentId", "startedAt"].map(|field| &document[field]);
    assert_eq!(fields, ["meta", "0.0.0", "orchestrator", NOW]);

    let envelope = json!({"sessionToken": token(&json!({"wf": "release"}))}).to_string();
    assert_eq!(convert(&[("workflow-state.json", &envelope)]).unwrap().unwrap()["workflowId"], "release");
}

#[test]
fn other_folders_need_no_conversion() {
    assert_eq!(convert(&[]).unwrap(), None);
    assert_eq!(convert(&[("session.json", "{}"), ("workflow-state.json", "{}")]).unwrap(), None);
}

#[test]
fn damaged_files_are_refused_by_name() {
    for envelope in ["[]", "{", r#"{"state": {"variables": 3}}"#, r#"{"startedAt": "yesterday"}"#] {
        assert_mentions(convert(&[("workflow-state.json", envelope)]).unwrap_err(), &["/workflow-state.json"]);
    }
    assert_mentions(
        convert(&[(".session-token", "abc")]).unwrap_err(),
        &["/.session-token", "session.json is missing"],
    );
}

#[test]
fn removing_the_envelope_can_be_repeated() {
    let (_guard, path) = scratch();
    fs::write(path.join("workflow-state.json"), "{}").unwrap();
    remove_envelope(&Folder::new(&Disk, &path)).unwrap();
    remove_envelope(&Folder::new(&Disk, &path)).unwrap();
    assert!(names_in(&path).is_empty());
}
