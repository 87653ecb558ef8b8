//! The journal's own rows: damaged, restored, from the future and from the past.

use std::path::Path;

use serde_json::json;

use super::usage;
use crate::bakery::{Bakery, FIXTURES, assert_lacks, copy_tree};
use crate::project::{BINARY, Project, assert_has};

fn with_history() -> Bakery {
    let mut bakery = Bakery::at("mix");
    for number in 0..3 {
        bakery.call("record_usage", usage(&bakery.index, number));
    }
    bakery.enter("prove");
    bakery
}

#[test]
fn a_changed_deleted_or_reordered_row_is_detected_and_the_folder_brings_the_run_back() {
    for damage in [
        "UPDATE entries SET body = replace(body, 'rye', 'oat') WHERE number = 1",
        "DELETE FROM entries WHERE number = 3",
        "DELETE FROM entries WHERE number = 6",
        "UPDATE entries SET number = number + 10 WHERE number IN (3, 4); UPDATE entries SET number = 17 - number WHERE number > 10",
    ] {
        let mut bakery = with_history();
        bakery.project.journal().execute_batch(damage).unwrap();
        bakery.restart();
        assert_has(
            &bakery.refusal("next_activity", json!({ "activity_id": "bake" })),
            &[&bakery.index, "entry", "runs reseal"],
        );
        bakery.project.run(&["runs", "reseal", &bakery.index]);
        bakery.enter("bake");
        bakery.restart();
        assert_eq!(
            (bakery.usage_numbers(), bakery.view("variables")["loaf_kind"].take()),
            (vec![0, 1, 2], json!("rye"))
        );
    }
}

#[test]
fn a_snapshot_gives_the_same_session_and_neither_it_nor_what_it_covers_can_be_changed() {
    let mut bakery = with_history();
    bakery.take("w1");
    for number in 3..130 {
        bakery.call("record_usage", usage(&bakery.index, number));
    }
    let summary = bakery.view("summary");
    bakery.restart();
    assert_eq!(bakery.view("summary"), summary);
    for (table, fault) in [("entries", "entry 1 "), ("snapshots", "snapshot")] {
        let changed =
            bakery.project.journal().execute(&format!("UPDATE {table} SET body = replace(body, 'rye', 'oat')"), []);
        assert!(changed.unwrap() > 0);
        bakery.restart();
        assert_has(&bakery.refusal("next_activity", json!({ "activity_id": "bake" })), &[fault]);
    }
}

#[test]
fn a_journal_restored_from_an_older_backup_catches_up_with_the_folder() {
    let mut bakery = with_history();
    let backup = bakery.project.home.join("backup.sqlite");
    bakery.project.journal().execute("VACUUM INTO ?1", [backup.to_str()]).unwrap();
    bakery.enter("bake");
    bakery.lose_journal();
    std::fs::rename(backup, bakery.project.state_dir().join("journal.sqlite")).unwrap();
    assert_eq!((bakery.current(), bakery.usage_numbers()), (json!("bake"), vec![0, 1, 2]));
}

#[test]
fn a_newer_format_is_refused_even_by_reseal() {
    for change in ["UPDATE entries SET format = 99 WHERE number = 6", "PRAGMA user_version = 99"] {
        let mut bakery = with_history();
        bakery.project.journal().execute_batch(change).unwrap();
        bakery.restart();
        assert_has(&bakery.refusal("next_activity", json!({ "activity_id": "bake" })), &["99", "Upgrade"]);
        let resealed = bakery.project.command(BINARY).args(["runs", "reseal", "monday"]).output().unwrap();
        assert_has(&String::from_utf8_lossy(&resealed.stderr), &["99", "Upgrade"]);
    }
}

#[test]
fn a_signed_entry_or_snapshot_that_does_not_read_is_newer_and_reseal_keeps_it() {
    let future = r#"[{"session":"AAAAAA","at":"2026-01-01T00:00:00Z","events":[{"private":{"type":"glazed"}}]}]"#;
    for table in ["entries", "snapshots"] {
        let mut bakery = with_history();
        let journal = bakery.project.journal();
        let query = "SELECT mac, format FROM entries WHERE number = 5";
        let (before, format): (String, u32) =
            journal.query_row(query, [], |row| Ok((row.get(0)?, row.get(1)?))).unwrap();
        let link = if table == "entries" { &before } else { "snapshot" };
        let mac = bakery.project.key().sign(format!("{}\n6\n{format}\n{link}\n{future}", bakery.index).as_bytes());
        let replace = format!("REPLACE INTO {table} SELECT workspace, run, 6, ?1, ?2, ?3 FROM runs");
        journal.execute(&replace, (format, future, mac)).unwrap();
        bakery.restart();

        let refusal = bakery.refusal("next_activity", json!({ "activity_id": "bake" }));
        assert_has(&refusal, &["newer", "entry 6", "Upgrade", "nothing was changed"]);
        assert_lacks(&refusal, &["reseal"]);
        assert_has(&bakery.project.refusal(&["runs", "reseal", "monday"], 2), &["newer"]);
        assert_eq!(journal.query_row("SELECT head FROM runs", [], |row| row.get(0)), Ok(6));
    }
}

#[test]
fn a_pinned_manifest_that_does_not_read_is_newer() {
    for manifest in [r#"{"format":2}"#, r#"{"format":1,"files":{"by":"name"}}"#] {
        let project = Project::bakery();
        let run = project.serve().call("start_run", json!({ "workflow": "bakery" })).turn()["run"].clone();
        let replace = r#"UPDATE texts SET body = ?1 WHERE body LIKE '{"format":1,%'"#;
        assert_eq!(project.journal().execute(replace, [manifest]), Ok(1));
        project.edit("workflows/bakery/techniques/fire-oven.md", "birch", "beech");
        assert_has(&project.serve().refusal("advance", json!({ "run": run })), &["newer", "Upgrade"]);
    }
}

/// Each run in the fixture has a snapshot, entries after it, and calls that its `session.json` does not know of.
#[test]
fn runs_stored_in_format_1_open_and_go_on() {
    let (project, stored) = (Project::bakery(), Path::new(FIXTURES).join("format-1"));
    project.install_key(&stored.join("key.hex"));
    copy_tree(&stored.join("plans"), &project.plan(""));
    let journal = project.journal();
    journal.execute_batch(&project.read(stored.join("journal.sql"))).unwrap();
    for table in ["runs", "entries", "snapshots", "sessions"] {
        journal.execute(&format!("UPDATE {table} SET workspace = ?1"), [project.root.to_str()]).unwrap();
    }
    let [classic, guided]: [String; 2] = ["slug = 'monday'", "slug != 'monday'"].map(|which| {
        journal.query_row(&format!("SELECT run FROM sessions WHERE {which}"), [], |row| row.get(0)).unwrap()
    });
    project.edit("workflows/bakery/techniques/fire-oven.md", "birch", "beech");
    let mut bakery = Bakery { server: project.serve(), index: classic, folder: project.plan("monday"), project };

    assert_eq!(bakery.view("usage")["totals"], json!({ "input_tokens": 12 }));
    assert_eq!(bakery.view("checkpoints")["mix-taste"]["note"], "More salt");
    assert_eq!(bakery.call("get_trace", json!({})).json()["events"][0]["name"], "start_session");
    bakery.enter("bake");
    let text = bakery.take("w1").text;
    assert_has(&text, &["beech logs"]);
    assert_lacks(&text, &["Fold it forty times"]);
    assert!(bakery.is_sealed() && bakery.saved()["completedActivities"] == json!(["mix", "prove"]));

    let asked = bakery.server.call("advance", json!({ "run": guided }));
    assert_eq!(asked.turn()["checkpoint"], "taste");
    let mut reply = bakery
        .server
        .call("answer_checkpoint", json!({ "run": guided, "turn": asked.turn()["number"], "option": "rush" }));
    assert_has(&reply.text, &["birch logs"]);
    reply = bakery.server.call("advance", json!({ "run": guided, "turn": reply.turn()["number"] }));
    assert_eq!(reply.turn()["status"], "completed");
}

#[test]
fn a_damaged_journal_says_how_to_go_on_and_that_works() {
    let project = Project::new();
    let mut server = project.serve();
    let run =
        server.call("start_run", json!({ "workflow": "implement", "request": "Add a flag" })).turn()["run"].clone();
    drop(server);
    project.journal().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    let file = project.state_dir().join("journal.sqlite");
    let whole = std::fs::read(&file).unwrap();
    for damaged in [&whole[..whole.len() / 2], &whole[7..]] {
        std::fs::write(&file, damaged).unwrap();
        let advice = ["journal.sqlite", "damaged", "move it aside", "backup"];
        assert_has(&project.serve().refusal("advance", json!({ "run": run })), &advice);
        assert_has(&project.refusal(&["runs", "list"], 2), &advice);
    }

    for suffix in ["", "-wal", "-shm"] {
        let _may_be_absent = std::fs::remove_file(project.state_dir().join(format!("journal.sqlite{suffix}")));
    }
    assert_eq!(project.serve().call("advance", json!({ "run": run })).turn()["kind"], "work");
}
