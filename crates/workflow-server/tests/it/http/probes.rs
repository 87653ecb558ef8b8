use std::fs;

use serde_json::{Value, json};

use super::replica::Replica;
use crate::project::{Project, assert_has};

fn failed_checks(replica: &Replica) -> Vec<String> {
    let response = replica.client().get("/ready");
    let Value::Object(checks) = response.json()["checks"].take() else { panic!("{response:?}") };
    let failed: Vec<_> =
        checks.into_iter().filter(|(_, has_passed)| *has_passed != true).map(|(name, _)| name).collect();
    let expected = if failed.is_empty() { (200, json!("ready")) } else { (503, json!("not-ready")) };
    assert_eq!((response.status, response.json()["status"].take()), expected);
    failed
}

#[test]
fn probes_need_no_token_and_create_no_key() {
    let project = Project::new();
    let replica = Replica::start(project.http_command().env("WORKFLOW_SERVER_TOKEN", "shared-token"));
    assert_eq!(replica.client().get("/health").json(), json!({ "status": "ok" }));
    let checks = json!({
        "workflowDir": true, "schemasDir": true, "workspaceDir": true, "sessionKeyWritable": true,
        "sessionKeyMatches": true, "database": true,
    });
    assert_eq!(replica.client().get("/ready").json(), json!({ "status": "ready", "checks": checks }));

    let key = project.home.join(".workflow-server/secret");
    assert!(!key.exists());
    replica.client().with_token("shared-token").start_notice();
    assert!(key.exists());
}

#[test]
fn a_missing_folder_is_not_ready_until_it_is_there() {
    let project = Project::new();
    let mut command = project.http_command();
    command.args(["--workspace", "work", "--workflow-dir", "flows"]).env("WORKFLOW_SERVER_ENGINEERING_DIR", "plans");
    let replica = Replica::start(&mut command);
    assert_eq!(failed_checks(&replica), ["engineeringDir", "workflowDir", "workspaceDir"]);
    for name in ["work", "flows", "plans"] {
        fs::create_dir(project.root.join(name)).unwrap();
    }
    assert!(failed_checks(&replica).is_empty());
}

#[test]
fn a_replica_without_the_journals_key_is_not_ready_and_says_why() {
    let project = Project::new();
    let with_keys_in = |folder: &str| {
        Replica::start(
            project.http_command().args(["--database", "shared.sqlite"]).env("WORKFLOW_SERVER_KEY_DIR", folder),
        )
    };
    let first = with_keys_in("first");
    let report = first.client().start_notice();
    project.write("other/secret", &"k".repeat(32));
    project.write("short/secret", "k");
    for (folder, check, reason) in [
        ("other", "sessionKeyMatches", "different signing key"),
        ("empty", "sessionKeyMatches", "no signing key"),
        ("short", "sessionKeyWritable", "exactly 32"),
    ] {
        let mut replica = with_keys_in(folder);
        assert_eq!(failed_checks(&replica), [check]);
        assert_has(replica.logged("not ready")["reason"].as_str().unwrap(), &[reason]);
        assert!(replica.client().try_call("advance", report.clone()).is_error);
    }
    assert!(failed_checks(&first).is_empty());
}

#[test]
fn a_database_that_cannot_be_opened_is_not_ready() {
    let project = Project::new();
    project.write("notes.txt", &"This is no database. ".repeat(100));
    let replica = project.replica(&["--database", "notes.txt"]);
    assert_eq!(failed_checks(&replica), ["database"]);
    assert_eq!(replica.client().get("/health").status, 200);
}
