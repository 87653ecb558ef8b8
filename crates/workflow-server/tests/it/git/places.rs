//! Subfolders, worktrees, renames and branches.

use std::fs;

use serde_json::json;

use super::{approved, build, folder_of, planned, repository, serve_in};
use crate::client::Server;
use crate::clients::{shed, start};
use crate::commands::support::{
    answer, assert_turn, citing, done, evidence, run_of, serve, server_command, sh, status,
};
use crate::project::{BINARY, Project, assert_has};

#[test]
#[ignore = "needs git"]
fn the_project_is_found_from_any_folder_in_it() {
    for project in [shed(), repository("")] {
        let first = start(&mut serve(&project));
        project.write(".github/workflows/tests.yml", "on: push");
        project.write("workflows/workflow-server.toml", "");
        project.write("src/workflows/mod.rs", "");
        for below in [".github/workflows", "workflows", "src/workflows"] {
            let below = project.root.join(below);
            assert_has(&serve_in(&project, &below).call("start_run", json!({})).text, &["- shed", run_of(&first)]);
            assert!(project.command(BINARY).arg("check").current_dir(&below).output().unwrap().status.success());
        }
    }
}

#[test]
#[ignore = "needs git"]
fn the_search_stops_at_the_top_of_the_repository_and_below_the_home_folder() {
    let project = shed();
    sh(&project, "git init -q vendored; mkdir -p ~/loose; cp -r workflows ~/");
    for folder in [project.root.join("vendored"), project.home.join("loose")] {
        assert!(!serve_in(&project, &folder).call("start_run", json!({})).text.contains("- shed"));
    }
}

#[test]
fn a_tilde_is_expanded_and_a_path_that_cannot_be_meant_is_refused() {
    let project = shed();
    sh(&project, "mkdir ~/shed");
    let mut command = server_command(&project);
    command.args(["--workspace", "~/shed", "--database", "~/runs.sqlite"]).env("WORKFLOW_SERVER_KEY_DIR", "~/keys");
    start(&mut Server::start(&mut command, json!({})));
    assert!(["shed/.engineering", "runs.sqlite", "keys/secret"].iter().all(|path| project.home.join(path).exists()));

    for (flag, value, cause) in [
        ("--workspace", "${workspaceFolder}", "expanded"),
        ("--database", "${HOME}/runs.sqlite", "expanded"),
        ("--workspace", "mistyped", "not a folder"),
    ] {
        assert_has(&project.refusal(&[flag, value], 1), &[value, cause]);
    }
}

#[test]
#[ignore = "needs git"]
fn a_renamed_project_keeps_every_call_of_its_runs() {
    let mut project = repository("");
    project.write("workflows/shed.yaml", "inputs: { walls: list }\nsteps: [{ id: all, each: walls, as: wall, steps: [{ id: raise, do: 'Raise {wall}.' }] }]");
    let mut server = serve(&project);
    let first =
        server.call("start_run", json!({ "workflow": "shed", "inputs": { "walls": ["north", "east", "south"] } }));
    let second = done(&mut server, &first);
    drop(server);
    let renamed = project.root.with_file_name("renamed");
    fs::rename(&project.root, &renamed).unwrap();
    project.root = renamed;

    let mut server = serve(&project);
    assert_has(&server.call("start_run", json!({})).text, &[run_of(&first)]);
    assert_has(&done(&mut server, &second).text, &["Raise south."]);
    assert!(folder_of(&project, &first).starts_with(&project.root));
}

#[test]
#[ignore = "needs git"]
fn a_worktree_sees_the_same_runs_and_commands_run_where_the_agent_is() {
    let project = repository("");
    project.write(
        "workflows/shed.yaml",
        "steps: [{ id: door, do: Hang it. }, { id: tests, check: test -e door }, { id: end, ask: Good? }]",
    );
    project.run(&["allow", "shed"]);
    sh(&project, "git commit -qam door; git worktree add -qb side ../side");
    let (first, side) = (start(&mut serve(&project)), project.root.with_file_name("side"));

    let mut server = serve_in(&project, &side);
    let again = server.call("start_run", json!({ "run": run_of(&first) }));
    assert_has(&again.text, &["on branch `main`", "is now in", "side on branch `side`"]);
    fs::write(side.join("door"), "").unwrap();
    let question = done(&mut server, &again);
    assert_has(&evidence(&question).join(" "), &["passed.", "door"]);
    assert!(!question.text.contains("is now in"), "{}", question.text);
    // From the main checkout, the evidence is still about the worktree.
    let shown = sh(&project, &format!("'{BINARY}' runs show {}", run_of(&first)));
    assert_has(&shown, &["Files changed since the run began: door.", "side"]);
}

#[test]
#[ignore = "needs git"]
fn a_run_outlives_its_worktree() {
    let project = repository("");
    sh(&project, "git worktree add -q ../side");
    let walls = approved(&mut serve_in(&project, &project.root.with_file_name("side")));
    sh(&project, "git worktree remove --force ../side");
    let mut server = serve(&project);
    let walls = server.call("start_run", json!({ "run": run_of(&walls) }));
    assert!(folder_of(&project, &walls).starts_with(&project.root));
    assert_turn(&build(&project, &mut server, &walls), "steps", ["roof"]);
}

#[test]
#[ignore = "needs git"]
fn runs_that_an_earlier_release_filed_under_a_worktree_are_still_there() {
    let project = repository("");
    sh(&project, "git worktree add -q ../side");
    let side = project.root.with_file_name("side");
    let question = planned(&mut serve_in(&project, &side));
    let journal = rusqlite::Connection::open(project.state_dir().join("journal.sqlite")).unwrap();
    for table in ["runs", "entries", "sessions"] {
        journal.execute(&format!("UPDATE {table} SET workspace = ?1"), [side.to_str()]).unwrap();
    }
    fs::remove_dir_all(side.join(".engineering")).unwrap();
    assert_turn(&answer(&mut serve_in(&project, &side), &question, "approve"), "steps", ["walls"]);
    assert_eq!(status(&project, &question)["activity"], "walls");
}

#[test]
#[ignore = "needs git"]
fn a_committed_entry_with_a_path_serves_the_worktree_that_it_is_in() {
    let project = repository("");
    sh(&project, "git worktree add -q ../plain");
    project.run(&["connect", "claude-code"]);
    sh(&project, "git add -A; git commit -qm connect; git worktree add -q ../side");
    for (start_in, served) in [("side", project.root.with_file_name("side")), ("plain", project.root.clone())] {
        let mut command = server_command(&project);
        command.arg("--workspace").arg(&project.root).current_dir(project.root.with_file_name(start_in));
        assert!(folder_of(&project, &start(&mut Server::start(&mut command, json!({})))).starts_with(served));
    }
}

#[test]
#[ignore = "needs git"]
fn a_new_run_names_one_that_is_unfinished_in_the_same_checkout() {
    let project = repository("");
    sh(&project, "git worktree add -q ../side");
    let mut server = serve(&project);
    let (first, second) = (start(&mut server), start(&mut server));
    assert_has(&second.text, &["Tell the user: Also unfinished", run_of(&first), "A red shed"]);
    assert!(!start(&mut serve_in(&project, &project.root.with_file_name("side"))).text.contains("unfinished"));
}

#[test]
#[ignore = "needs git"]
fn a_turn_says_when_the_branch_has_changed_and_taken_documents_with_it() {
    let project = repository("");
    sh(&project, "git switch -qc shed");
    let mut server = serve(&project);
    let walls = approved(&mut server);
    let roof = build(&project, &mut server, &walls);
    sh(&project, "git add -A; git commit -qm walls; git switch -q main");
    let again = |server: &mut Server| server.call("advance", json!({ "run": run_of(&roof) })).text;
    assert_has(
        &again(&mut server),
        &["began on branch `shed`", "now on branch `main`", "Gone from the planning folder", "walls.md"],
    );

    sh(&project, "git switch -q shed");
    let text = again(&mut server);
    assert!(!text.contains("Gone") && !text.contains("`main`"), "{text}");
    assert_has(
        &text,
        &[&format!("is now on branch `shed` at {}", sh(&project, "git rev-parse --short=10 HEAD").trim())],
    );
}

fn folder_name(project: &Project, zone: &str, request: &str) -> String {
    let mut server = Server::start(server_command(project).env("TZ", zone), json!({}));
    let turn = server.call("start_run", json!({ "workflow": "shed", "request": request }));
    folder_of(project, &turn).file_name().unwrap().to_str().unwrap().to_owned()
}

#[test]
fn a_folder_is_named_with_the_local_date_and_words_in_any_script() {
    let project = shed();
    // At any hour, one of these is on another day than UTC.
    for zone in ["<+14>-14", "<-12>12"] {
        let today = || sh(&project, &format!("TZ='{zone}' date +%F")).trim().to_owned();
        let (before, name) = (today(), folder_name(&project, zone, "Shed"));
        assert!(name.starts_with(&before) || name.starts_with(&today()), "{name}");
    }
    for (request, words) in [
        ("Größe ändern: ../Tür!", "größe-ändern-tür"),
        ("नई खिड़की 🪟", "नई-खिड़की"),
        (&"小屋".repeat(200), &"小屋".repeat(10)),
        ("Use 0123456789abcdef0123456789abcdef now", "use-now"),
    ] {
        assert_eq!(folder_name(&project, "UTC", request)["2000-01-01-shed-".len()..], *words);
    }
}

#[test]
#[ignore = "needs git"]
fn runs_on_two_branches_get_two_folders_even_with_two_journals() {
    let project = repository("commit-state = true");
    let mut names = Vec::new();
    for (branch, then) in [
        ("one", "git stash -uq"),
        ("two", "git add -A; git commit -qm run; rm ~/.workflow-server/journal*"),
        ("three", "true"),
    ] {
        sh(&project, &format!("git switch -qc {branch} main"));
        names.push(folder_name(&project, "UTC", "Paint it"));
        sh(&project, then);
    }
    assert!(names[0] != names[1] && names[1] != names[2], "{names:?}");
}

#[test]
#[ignore = "needs git"]
fn a_server_whose_checkout_has_gone_refuses_to_go_on_and_makes_no_folder() {
    let project = repository("");
    sh(&project, "git worktree add -q inner");
    let mut server = serve_in(&project, &project.root.join("inner"));
    let question = planned(&mut server);
    sh(&project, "git worktree remove --force inner");
    let approval = citing(&question, json!({ "option": "approve" }));
    for (tool, arguments) in [("answer_checkpoint", approval.clone()), ("start_run", json!({ "workflow": "shed" }))] {
        assert_has(&server.refusal(tool, arguments), &["removed or renamed", "start their client again"]);
    }
    assert!(!project.root.join("inner").exists());
    assert_turn(&serve(&project).call("answer_checkpoint", approval), "steps", ["walls"]);
}

#[test]
#[ignore = "needs git"]
fn a_renamed_repository_is_known_by_its_commits_when_its_folders_have_gone() {
    let mut project = repository("");
    let question = planned(&mut serve(&project));
    sh(
        &project,
        "git clean -qfdx; git init -q ../other; git -C ../other commit -qm other --allow-empty; mv \"$PWD\" ../renamed",
    );
    project.root.set_file_name("other");
    assert_has(&project.run(&["runs", "list"]), &["No runs"]);
    project.root.set_file_name("renamed");
    assert_turn(&answer(&mut serve(&project), &question, "approve"), "steps", ["walls"]);
}

#[test]
#[ignore = "needs git"]
fn a_folder_deep_in_a_worktree_of_a_submodule_sees_its_runs() {
    let project = repository("");
    sh(&project, "git init -q ../part; git -C ../part commit -qm part --allow-empty");
    sh(
        &project,
        "git -c protocol.file.allow=always submodule -q add ../part; git -C part worktree add -q ../../side; mkdir ../side/src",
    );
    let first = serve_in(&project, &project.root.join("part"))
        .call("start_run", json!({ "workflow": "fix", "request": "It leaks" }));
    assert_has(
        &serve_in(&project, &project.root.with_file_name("side/src")).call("start_run", json!({})).text,
        &[run_of(&first)],
    );
}
