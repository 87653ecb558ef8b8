//! `--worktree`.

use std::path::PathBuf;

use serde_json::json;

use super::questions::APPROVAL;
use super::support::*;
use crate::commands::support::sh;
use crate::project::{Project, assert_has};

/// Neither the workflow nor the settings have been committed.
fn repository(workflow: &str) -> Project {
    let project = with_workflow(workflow);
    project.write("shop/stock.txt", "3 apples\n");
    sh(
        &project,
        "git init -qb main; git add shop; git -c user.name=test -c user.email=test@example.invalid commit -qm first",
    );
    project.write("workflow-server.toml", "[commands]\nchecks = 'test -s sold.txt'\n");
    project
}

#[test]
#[ignore = "needs git"]
fn two_runs_of_one_request_work_apart_and_leave_the_checkout_alone() {
    let project =
        repository("steps: [{ id: sell, do: Sell. }, { id: tests, check: { project: checks }, on_fail: fail }]");
    let before = sh(&project, "git status --porcelain --branch");
    let start = || Launcher::start(&project, &["Sell one", "--worktree", "--allow-commands"]);
    let mut launchers =
        std::thread::scope(|scope| [scope.spawn(start), scope.spawn(start)].map(|it| it.join().unwrap()));

    for seller in workers::<2>(&project, 1) {
        project.write(PathBuf::from(seller.read("folder").trim_end()).join("sold.txt"), &seller.env["WORKFLOW_RUN"]);
        seller.finish(json!({}));
    }
    for launcher in &mut launchers {
        let ending = launcher.end(0, "completed");
        assert_eq!(project.read(format!("{}/sold.txt", ending["worktree"]["path"].as_str().unwrap())), launcher.run);
        assert_has(&ending["evidence"].to_string(), &["Files changed since the run began: sold.txt."]);
        assert_has(
            &sh(&project, "git worktree list"),
            &[&format!("[{}]", ending["worktree"]["branch"].as_str().unwrap())],
        );
        assert_has(&launcher.all("message", "text").to_string(), &["without your changes to 2 file"]);
    }
    assert_eq!(sh(&project, "git status --porcelain --branch"), before);
}

#[test]
#[ignore = "needs git"]
fn a_run_goes_on_in_its_worktree_from_wherever_it_is_resumed() {
    let project = repository(APPROVAL);
    let mut launcher = Launcher::start(&project, &["--worktree"]);
    let planner = worker(&project, 1);
    let folder = planner.read("folder");
    planner.finish(json!({}));
    launcher.end(4, "waiting");

    project.run(&["runs", "answer", &launcher.run, "approve"]);
    let mut again = Launcher::resume(&project, &launcher.run, &[]);
    let builder = worker(&project, 2);
    assert_eq!(builder.read("folder"), folder);
    builder.finish(json!({}));
    assert_eq!(again.end(0, "completed")["worktree"]["path"], folder.trim_end());
}

#[test]
#[ignore = "needs git"]
fn a_run_that_cannot_start_leaves_no_worktree_or_branch() {
    let project = repository(APPROVAL);
    let arguments = ["job", "--worktree", "--input", "colour=red", "--agent-command", "exec puppet"];
    assert_eq!(run_command(&project, &arguments).output().unwrap().status.code(), Some(2));
    assert_eq!(
        sh(&project, "git branch; git worktree list | wc -l; ls .. | wc -l").split_whitespace().collect::<Vec<_>>(),
        ["*", "main", "1", "2"]
    );
}

#[test]
#[ignore = "needs git"]
fn a_run_follows_its_worktree_and_never_falls_back_on_the_users_checkout() {
    let project = repository(APPROVAL);
    let mut launcher = Launcher::start(&project, &["--worktree"]);
    worker(&project, 1).finish(json!({}));
    let worktree = launcher.end(4, "waiting")["worktree"].take();
    let [path, branch] = ["path", "branch"].map(|member| worktree[member].as_str().unwrap());
    project.run(&["runs", "answer", &launcher.run, "approve"]);

    sh(&project, &format!("git worktree move {} ~/moved", shlex::try_quote(path).unwrap()));
    let mut again = Launcher::resume(&project, &launcher.run, &[]);
    assert!(worker(&project, 2).read("folder").ends_with("/moved\n"));
    again.signal(rustix::process::Signal::INT);
    assert_has(again.end(4, "stopped")["documents"].as_str().unwrap(), &["/moved/"]);

    sh(&project, "git worktree remove --force ~/moved");
    let refused =
        run_command(&project, &["--resume", &launcher.run, "--agent-command", "exec puppet"]).output().unwrap();
    assert_eq!((refused.status.code(), workers_started(&project).len()), (Some(2), 2));
    assert_has(&String::from_utf8_lossy(&refused.stderr), &["has gone", &format!("git worktree add FOLDER {branch}")]);
}
