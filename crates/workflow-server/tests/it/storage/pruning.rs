//! `runs prune` removes what has ended, and nothing that anyone still needs.

use std::fs::{self, File};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::bakery::{PLANS, column};
use crate::client::{Reply, Server};
use crate::postgres::fresh_database;
use crate::project::{Project, assert_has};

const PRUNE: [&str; 4] = ["runs", "prune", "--older-than", "0s"];

/// A project whose workflows have one step and then one question.
struct Desk {
    project: Project,
    database: String,
}

impl Desk {
    fn on_sqlite() -> Self {
        let project = Project::new();
        Self { database: project.state_dir().join("journal.sqlite").to_str().unwrap().into(), project }
    }

    fn on_postgres() -> Self {
        Self { project: Project::new(), database: fresh_database("TEST_PGBOUNCER_URL") }
    }

    fn define(&self, workflow: &str, words: &str) {
        let steps = format!("steps:\n  - {{ id: write, do: {words} }}\n  - {{ id: review, ask: Good? }}\n");
        self.project.write(format!("workflows/{workflow}.yaml"), &steps);
    }

    fn serve(&self) -> Server {
        let mut command = self.project.server_command();
        Server::start(command.args(["--database", &self.database, "--workflow-dir", "workflows"]), json!({}))
    }

    fn json(&self, arguments: &[&str]) -> Value {
        self.project.json(&[arguments, &["--database", &self.database]].concat())
    }

    /// What a new process sends for a run's turn.
    fn turn_text(&self, run: &str) -> String {
        self.serve().call("advance", json!({ "run": run })).text
    }

    fn folder(&self, run: &str) -> String {
        self.json(&["runs", "show", run])["variables"]["planning_folder_path"].as_str().unwrap().to_owned()
    }
}

impl Server {
    fn start_memo(&mut self, request: &str) -> String {
        run_of(&self.call("start_run", json!({ "workflow": "memo", "request": request })))
    }

    fn finish(&mut self, run: &str) {
        let work = self.call("advance", json!({ "run": run }));
        let ask = self.call("advance", json!({ "run": run, "turn": work.turn()["number"] }));
        let answer = json!({ "run": run, "turn": ask.turn()["number"], "option": "approve" });
        assert_eq!(self.call("answer_checkpoint", answer).turn()["status"], "completed");
    }
}

fn run_of(reply: &Reply) -> String {
    reply.turn()["run"].as_str().unwrap().to_owned()
}

fn only_ended_runs_and_what_only_they_used_are_removed(desk: &Desk) {
    desk.define("memo", "Write in ink.");
    let mut first = desk.serve();
    let ended = first.start_memo("Old");
    desk.project.write(format!("{}/memo.md", desk.folder(&ended)), "Dear all");
    first.finish(&ended);
    desk.define("memo", "Write in pencil.");
    let mut second = desk.serve();
    let (running, parent) = (second.start_memo("Under way"), second.start_memo("Left a child"));
    second.call("start_run", json!({ "workflow": "memo", "parent": parent }));
    second.finish(&parent);
    desk.define("memo", "Write in chalk.");
    let (files, listed) = (desk.project.files(), desk.json(&["runs", "list"]));

    assert_eq!(desk.json(&["runs", "prune", "--older-than", "1h"])["runs"], json!([]));
    let planned = desk.json(&[&PRUNE[..], &["--dry-run"]].concat());
    assert_eq!(desk.json(&["runs", "list"]), listed);
    for pruned in [planned, desk.json(&PRUNE)] {
        assert_eq!((column(&pruned["runs"], "index"), &pruned["definitions"]), (json!([ended]), &json!(1)));
    }
    assert_eq!(desk.project.files(), files);
    assert_has(&desk.turn_text(&running), &["pencil"]);

    // Its folder is still there, and neither a list nor a process that knew it brings it back.
    assert_has(&first.refusal("advance", json!({ "run": ended })), &["was pruned", "runs reseal"]);
    assert_has(&desk.serve().refusal("run_status", json!({ "run": ended })), &["was pruned"]);
    let listed = desk.json(&["runs", "list"]);
    assert_eq!((listed["runs"].as_array().unwrap().len(), &listed["unreadable"]), (3, &json!([])));
    desk.json(&["runs", "reseal", &ended]);
    assert_eq!(first.call("run_status", json!({ "run": ended })).json()["status"], "completed");
}

#[test]
fn on_sqlite_only_ended_runs_and_what_only_they_used_are_removed() {
    only_ended_runs_and_what_only_they_used_are_removed(&Desk::on_sqlite());
}

#[test]
#[ignore = "needs PgBouncer"]
fn on_postgres_only_ended_runs_and_what_only_they_used_are_removed() {
    only_ended_runs_and_what_only_they_used_are_removed(&Desk::on_postgres());
}

#[test]
fn the_space_is_given_back_and_a_folders_name_can_be_used_again() {
    let desk = Desk::on_sqlite();
    desk.define("memo", "Write in ink.");
    let mut server = desk.serve();
    let run = server.start_memo("Old");
    let folder = desk.folder(&run);
    desk.project.write(format!("{folder}/memo.md"), &"Dear all. ".repeat(50_000));
    server.finish(&run);

    let pruned = desk.json(&PRUNE);
    let on_disk: u64 = ["", "-wal"].map(|end| fs::metadata(desk.database.clone() + end).unwrap().len()).iter().sum();
    assert!(pruned["bytes_before"].as_u64() > Some(500_000) && on_disk < 100_000, "{pruned} {on_disk}");
    let others = "SELECT count(*) FROM texts WHERE hash NOT LIKE 'pruned-1 %'";
    assert_eq!(desk.project.journal().query_row(others, [], |row| row.get::<_, i64>(0)).unwrap(), 0);

    // This process pinned the same definitions before they were removed.
    fs::remove_dir_all(&folder).unwrap();
    let again = server.start_memo("Old");
    assert!(again != run && desk.folder(&again) == folder);
    desk.define("memo", "Write in chalk.");
    assert_has(&desk.turn_text(&again), &["ink"]);
}

#[test]
fn another_workspace_keeps_its_runs_and_definitions() {
    let ours = Desk::on_sqlite();
    let theirs = Desk { project: Project::new(), database: ours.database.clone() };
    std::os::unix::fs::symlink(ours.project.state_dir(), theirs.project.state_dir()).unwrap();
    ours.json(&["runs", "list"]);
    theirs.define("memo", "Write in ink.");
    let mut server = theirs.serve();
    let (running, ended) = (server.start_memo("Under way"), server.start_memo("Old"));
    server.finish(&ended);

    let pruned = ours.json(&PRUNE);
    assert_eq!((&pruned["runs"], &pruned["definitions"]), (&json!([]), &json!(0)));
    theirs.define("memo", "Write in chalk.");
    assert_has(&theirs.turn_text(&running), &["ink"]);
}

#[test]
fn a_run_that_is_starting_meanwhile_keeps_its_definitions() {
    let desk = Desk::on_sqlite();
    desk.define("memo", "Write in ink.");
    let parent = desk.serve().start_memo("Under way");
    desk.define("footnote", "Write in pencil.");

    // The start has pinned its definitions by the time that it waits for the folder.
    let folder = File::open(desk.folder(&parent)).unwrap();
    folder.lock().unwrap();
    let (mut server, began) = (desk.serve(), Instant::now());
    server
        .begin("tools/call", json!({ "name": "start_run", "arguments": { "workflow": "footnote", "parent": parent } }));
    while desk.json(&PRUNE)["definitions"] != 1 {
        assert!(began.elapsed() < Duration::from_secs(15), "nothing was pinned");
    }
    drop(folder);
    let child = run_of(&server.receive().unwrap().into());

    desk.define("footnote", "Write in chalk.");
    assert_has(&desk.turn_text(&child), &["pencil"]);
}

#[test]
fn a_server_that_knew_the_run_does_not_mistake_the_one_that_was_brought_back() {
    let desk = Desk::on_sqlite();
    desk.define("memo", "Write in ink.");
    let mut server = desk.serve();
    let run = server.start_memo("Old");
    for command in [&["runs", "abort", &run][..], &PRUNE, &["runs", "reseal", &run]] {
        desk.json(command);
    }
    assert_eq!(server.call("advance", json!({ "run": run })).turn()["status"], "aborted");
    assert_eq!(desk.json(&["runs", "show", &run])["status"], "aborted");
}

#[test]
fn a_folder_that_is_behind_is_brought_up_to_date_first() {
    let desk = Desk::on_sqlite();
    desk.define("memo", "Write in ink.");
    let mut server = desk.serve();
    let run = server.start_memo("Old");
    let files = ["session.json", ".session-token"].map(|name| format!("{}/{name}", desk.folder(&run)));
    let early = files.clone().map(|file| desk.project.read(&file));
    server.finish(&run);
    for (file, text) in files.iter().zip(early) {
        desk.project.write(file, &text);
    }

    assert_eq!(column(&desk.json(&PRUNE)["runs"], "index"), json!([run]));
    assert_eq!(desk.json(&["runs", "list"])["unreadable"], json!([]));
    desk.json(&["runs", "reseal", &run]);
    assert_eq!(desk.json(&["runs", "show", &run])["status"], "completed");
}

#[test]
fn a_copy_of_the_project_goes_on_with_a_run_that_the_original_pruned() {
    let ours = Desk::on_sqlite();
    let theirs = Desk { project: Project::new(), database: ours.database.clone() };
    ours.define("memo", "Write in ink.");
    theirs.define("memo", "Write in ink.");
    let run = ours.serve().start_memo("Old");
    std::os::unix::fs::symlink(ours.project.state_dir(), theirs.project.state_dir()).unwrap();
    for name in ["session.json", ".session-token"] {
        theirs
            .project
            .write(format!("{PLANS}/old/{name}"), &ours.project.read(format!("{}/{name}", ours.folder(&run))));
    }
    ours.json(&["runs", "abort", &run]);
    ours.json(&PRUNE);

    assert_has(&theirs.turn_text(&run), &["ink"]);
    assert_has(&ours.serve().refusal("run_status", json!({ "run": run })), &["was pruned"]);
}

#[test]
fn aborting_a_run_that_has_ended_ends_the_child_that_it_left() {
    let desk = Desk::on_sqlite();
    desk.define("memo", "Write in ink.");
    let mut server = desk.serve();
    let parent = server.start_memo("Left a child");
    server.call("start_run", json!({ "workflow": "memo", "parent": parent }));
    server.finish(&parent);
    desk.json(&["runs", "abort", &parent]);
    assert_eq!(column(&desk.json(&PRUNE)["runs"], "status"), json!(["completed"]));
}

#[test]
fn an_age_needs_its_unit() {
    let project = Project::new();
    for age in ["30", "soon", "1.5d", "99999999999d"] {
        assert_has(&project.refusal(&["runs", "prune", "--older-than", age], 2), &["as in 30d"]);
    }
    assert_has(&project.run(&["runs", "prune", "--older-than", "4294967295w"]), &["Removed 0 ended runs"]);
    assert!(!project.root.join(PLANS).exists());
}
