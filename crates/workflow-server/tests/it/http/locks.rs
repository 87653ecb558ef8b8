//! Nothing waits for ever on a lock that another process holds, and what was given up does not happen later.

use std::any::Any;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use super::replica::{Replica, message, post_head};
use crate::client::Server;
use crate::postgres::fresh_database;
use crate::project::{Project, assert_has};

/// Takes a lock, which lasts as long as what it returns.
type Locker<'a> = &'a dyn Fn() -> Box<dyn Any>;

/// Returns what `/ready` said while the lock was held.
fn calls_give_up(project: &Project, database: &str, lock: Locker<'_>) -> (u16, Value) {
    let replica_that_waits = |seconds: &str| {
        let mut command = project.http_command();
        command.env("WORKFLOW_SERVER_LOCK_SECONDS", seconds).env("WORKFLOW_SERVER_LOG", "info,workflow_mcp=debug");
        Replica::start(command.args(["--database", database]))
    };
    let (hasty, mut patient) = (replica_that_waits("1"), replica_that_waits("600"));
    let mut stdio = project.notice_command();
    let mut stdio =
        Server::start(stdio.env("WORKFLOW_SERVER_LOCK_SECONDS", "600").args(["--database", database]), json!({}));
    let report = stdio.call("start_run", json!({ "workflow": "notice" })).turn().clone();
    let report = |text| json!({ "run": report["run"], "turn": report["number"], "outputs": { "notice_text": text } });
    let call = |text| json!({ "name": "advance", "arguments": report(text) });
    assert_eq!(hasty.client().get("/ready").status, 200);

    let held = lock();
    stdio.begin("tools/call", call("Cancelled"));
    let body = message("tools/call", call("Hung up"));
    let connection = patient.connect(&(post_head(&format!("content-length: {}", body.len())) + &body));
    std::thread::scope(|scope| {
        let client = hasty.client();
        let calls = [(); 3].map(|()| (client.clone(), report("Timed out")));
        for call in calls.map(|(client, report)| scope.spawn(move || client.try_call("advance", report))) {
            let reply = call.join().unwrap();
            assert!(reply.is_error);
            assert_has(&reply.text, &["locked or busy", "WORKFLOW_SERVER_LOCK_SECONDS"]);
        }
    });
    stdio.send(json!({ "method": "notifications/cancelled", "params": { "requestId": stdio.last_id } }));
    drop(connection);
    assert_eq!(patient.logged("call")["outcome"], "refused");
    let ready = hasty.client().get("/ready");
    // Messages are read in order, so by this answer the cancellation has been.
    assert_eq!(stdio.request("ping", json!({}))["result"], json!({}));

    drop(held);
    std::thread::sleep(Duration::from_millis(200));
    let run = stdio.call("advance", report("In time")).turn()["run"].clone();
    assert_eq!(stdio.call("run_status", json!({ "run": run })).json()["variables"]["notice_text"], "In time");
    let after = hasty.client().get("/ready");
    assert_eq!((after.status, &after.json()["lockedFolders"]), (200, &Value::Null));
    (ready.status, ready.json())
}

#[test]
fn a_locked_sqlite_journal_holds_up_nothing_for_ever() {
    let project = Project::new();
    let file = project.home.join("journal.sqlite");
    let (status, ready) = calls_give_up(&project, file.to_str().unwrap(), &|| {
        let connection = rusqlite::Connection::open(&file).unwrap();
        connection.execute_batch("BEGIN IMMEDIATE").unwrap();
        Box::new(connection)
    });
    assert_eq!((status, &ready["checks"]["database"]), (503, &json!(false)));
}

#[test]
fn a_locked_planning_folder_holds_up_nothing_for_ever() {
    let project = Project::new();
    let (status, ready) = calls_give_up(&project, project.home.join("journal.sqlite").to_str().unwrap(), &|| {
        let mut folders = project.root.join(".engineering/artifacts/planning").read_dir().unwrap();
        let folder = File::open(folders.next().unwrap().unwrap().path()).unwrap();
        folder.lock().unwrap();
        Box::new(folder)
    });
    assert_eq!((status, &ready["lockedFolders"]), (200, &json!(1)));
}

/// A `psql` that holds a lock until it is dropped.
struct Holder(Child);

impl Drop for Holder {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

fn a_locked_table_holds_up_nothing(variable: &str, mode: &str) {
    let (project, url) = (Project::new(), fresh_database(variable));
    let direct = std::env::var("TEST_DATABASE_URL").unwrap();
    let direct = format!("{}/{}", direct.rsplit_once('/').unwrap().0, url.rsplit_once('/').unwrap().1);
    let (status, ready) = calls_give_up(&project, &url, &|| {
        let mut psql = Command::new("psql");
        psql.args([&direct, "--no-psqlrc", "--quiet"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut holder = Holder(psql.spawn().unwrap());
        let script = format!("BEGIN; LOCK TABLE entries IN {mode} MODE; SELECT 1;\n");
        holder.0.stdin.as_mut().unwrap().write_all(script.as_bytes()).unwrap();
        BufReader::new(holder.0.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        Box::new(holder)
    });
    assert_eq!((status, &ready["checks"]["database"]), (503, &json!(false)));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_table_closed_to_readers_holds_up_nothing_for_ever() {
    a_locked_table_holds_up_nothing("TEST_DATABASE_URL", "ACCESS EXCLUSIVE");
}

#[test]
#[ignore = "needs PgBouncer"]
fn a_table_closed_to_writers_holds_up_nothing_for_ever_behind_a_pooler() {
    a_locked_table_holds_up_nothing("TEST_PGBOUNCER_URL", "SHARE");
}
