//! The journal is the truth, whatever git does to `session.json`.

use std::fs;

use serde_json::json;

use super::{approved, build, folder_of, planned, repository, serve_in};
use crate::client::{Reply, Server};
use crate::clients::start;
use crate::commands::support::{answer, assert_turn, citing, run_of, serve, sh, status};
use crate::project::{Project, assert_has};

const COMMITTED: &str = "commit-state = true";

fn is_state_seen_by_git(project: &Project, turn: &Reply) -> bool {
    let name = folder_of(project, turn).file_name().unwrap().to_str().unwrap().to_owned();
    sh(project, "git status --porcelain -uall").contains(&format!("{name}/session.json"))
}

#[test]
#[ignore = "needs git"]
fn git_ignores_a_runs_state_unless_the_project_commits_it() {
    let project = repository("");
    let mut server = serve(&project);
    let walls = approved(&mut server);
    assert_eq!(sh(&project, "git status --porcelain -uall"), "");
    sh(&project, "git clean -qfdx");
    fs::create_dir_all(folder_of(&project, &walls)).unwrap();
    build(&project, &mut server, &walls);
    assert_eq!(sh(&project, "git ls-files -o --exclude-standard | xargs -n1 basename"), "walls.md\n");

    project.write("workflow-server.toml", COMMITTED);
    assert!(is_state_seen_by_git(&project, &start(&mut server)));
    sh(&project, "git add -A; git commit -qm state");
    for (settings, is_seen) in [("", true), ("commit-state = false", false)] {
        project.write("workflow-server.toml", settings);
        assert_eq!(is_state_seen_by_git(&project, &start(&mut server)), is_seen);
    }
    project.write("workflow-server.toml", "\ncommit-state = 'yes'");
    assert_has(&start(&mut server).text, &["workflow-server.toml:2", "`true` or `false`"]);
}

#[test]
#[ignore = "needs git"]
fn reading_a_run_writes_nothing_to_the_project() {
    let project = repository(COMMITTED);
    let mut server = serve(&project);
    let question = planned(&mut server);
    let run = run_of(&question);
    sh(&project, "git add -A; git commit -qm planned");
    answer(&mut server, &question, "approve");
    sh(&project, "git stash -q");
    assert_has(&project.refusal(&["runs", "reseal", run], 1), &["--force"]);
    sh(&project, "git stash pop -q");
    for change in ["git stash -q", "git stash pop -q; rm -r .engineering"] {
        sh(&project, change);
        let before = project.files();
        assert_eq!(server.call("run_status", json!({ "run": run })).json()["activity"], "walls");
        server.call("inspect_session", json!({ "session_index": run }));
        server.call("start_run", json!({}));
        assert_turn(&server.call("advance", json!({ "run": run })), "steps", ["walls"]);
        for command in [&["runs", "show", run][..], &["runs", "list"], &["report", run]] {
            project.run(command);
        }
        crate::hook::fire(&project, &json!({ "hook_event_name": "PreCompact" }));
        assert_eq!(project.files(), before);
    }
}

/// Commits the run as it stands, and returns a server in a clone that has the same key and a journal of its own.
fn in_clone(project: &Project) -> Server {
    sh(project, "git add -A; git commit -qm shared; git clone -q . ../clone");
    serve_in(project, &project.root.with_file_name("clone"))
}

fn pull_from_clone(project: &Project) {
    sh(
        project,
        "git -C ../clone add -A; git -C ../clone commit -qm theirs; git checkout -q .; git pull -q ../clone main",
    );
}

#[test]
#[ignore = "needs git"]
fn progress_from_a_clone_is_taken_in_with_its_turn() {
    let project = repository(COMMITTED);
    project.write("workflows/shed.yaml", "steps: [{ id: size, ask: Big? }, { id: paint, ask: Red? }]");
    let mut server = serve(&project);
    let size = start(&mut server);
    let mut theirs = in_clone(&project);
    let paint = answer(&mut theirs, &size, "approve");
    pull_from_clone(&project);

    assert_eq!(server.call("advance", json!({ "run": run_of(&size) })).turn(), paint.turn());
    assert!(server.try_call("answer_checkpoint", citing(&size, json!({ "option": "cancel" }))).is_error);
    assert_turn(&answer(&mut server, &paint, "approve"), "status", "completed");
}

#[test]
#[ignore = "needs git"]
fn another_history_is_set_aside_and_taken_only_by_force() {
    let project = repository(COMMITTED);
    let steps = "[{ id: way, ask: Which?, options: { paint: Paint, sell: Sell } }, \
        { id: colour, ask: Red?, when: way.choice == 'paint' }, { id: price, ask: Cheap?, when: way.choice == 'sell' }]";
    project.write("workflows/shed.yaml", &format!("steps: {steps}"));
    let mut server = serve(&project);
    let way = start(&mut server);
    let (run, folder) = (run_of(&way), folder_of(&project, &way));
    let price = answer(&mut in_clone(&project), &way, "sell");
    let colour = answer(&mut server, &way, "paint");
    assert_eq!(price.turn()["number"], colour.turn()["number"]);
    pull_from_clone(&project);
    assert_turn(&server.call("advance", json!({ "run": run })), "checkpoint", "colour");

    sh(&project, "git checkout -q .");
    assert_has(&project.refusal(&["runs", "reseal", run], 1), &["--force"]);
    let copy = project.json(&["runs", "reseal", run, "--force"])["copy"].take();
    assert_has(&project.read(copy.as_str().unwrap()), &["\"optionId\": \"paint\""]);
    assert!(copy.as_str().unwrap().starts_with(folder.to_str().unwrap()));

    // The approval was of the colour, so it must not go to the price.
    assert!(server.try_call("answer_checkpoint", citing(&colour, json!({ "option": "approve" }))).is_error);
    project.refusal(&["runs", "answer", run, "approve", "--turn", &colour.turn()["number"].to_string()], 1);
    let asked = server.call("advance", json!({ "run": run }));
    assert_turn(&asked, "checkpoint", "price");
    assert_turn(&answer(&mut server, &asked, "approve"), "status", "completed");
}

#[test]
#[ignore = "needs git"]
fn a_run_that_has_ended_stays_ended_and_the_user_hears_of_the_other_history() {
    let project = repository(COMMITTED);
    let mut server = serve(&project);
    let question = planned(&mut server);
    answer(&mut in_clone(&project), &question, "approve");
    project.run(&["runs", "abort", run_of(&question)]);
    pull_from_clone(&project);
    let ending = server.call("advance", json!({ "run": run_of(&question) }));
    assert_turn(&ending, "status", "aborted");
    assert_has(&ending.text, &["another history", "session.replaced-", "--force"]);
}

#[test]
#[ignore = "needs git"]
fn a_teammates_file_is_not_resealed_over_later_steps() {
    let project = repository(COMMITTED);
    let mut server = serve(&project);
    let walls = approved(&mut server);
    let (run, file) = (run_of(&walls), folder_of(&project, &walls).join("session.json"));
    let edited = project.read(&file).replace("A red shed", "A blue shed");
    build(&project, &mut server, &walls);
    project.write(&file, &edited);

    assert_has(&server.refusal("advance", json!({ "run": run })), &["seal", "delete it"]);
    assert_has(&project.refusal(&["runs", "reseal", run], 1), &["would undo", "delete that file"]);
    fs::remove_file(file).unwrap();
    assert_turn(&server.call("advance", json!({ "run": run })), "steps", ["roof"]);
}

#[test]
#[ignore = "needs git"]
fn conflict_markers_are_named_with_a_way_out_that_works() {
    let project = repository(COMMITTED);
    let mut server = serve(&project);
    let question = planned(&mut server);
    let (run, folder) = (run_of(&question), folder_of(&project, &question));
    sh(&project, "git add -A; git commit -qm planned; git switch -qc side");
    let walls = answer(&mut server, &question, "approve");
    sh(&project, "git commit -qam approved; git switch -q main");
    build(&project, &mut server, &walls);
    sh(&project, "git add -A; git commit -qm walls; git merge side || true");

    let advice = "git checkout --ours -- session.json .session-token";
    assert_has(&server.refusal("advance", json!({ "run": run })), &["conflict markers", advice]);
    assert_has(&project.refusal(&["runs", "reseal", run], 1), &["conflict markers"]);
    sh(
        &project,
        &format!("cd {}; {}", shlex::try_quote(folder.to_str().unwrap()).unwrap(), advice.replace("ours", "theirs")),
    );
    assert_eq!(status(&project, &question)["activity"], "roof");
}
