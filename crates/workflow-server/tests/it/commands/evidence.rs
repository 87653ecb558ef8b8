//! What the server sees of the files, and where the user is shown it.

use serde_json::json;

use super::support::*;
use crate::client::Server;
use crate::project::{Project, assert_has};

const COMMIT: &str = "git init -q; git config user.name A; git config user.email a@example.com
    echo one >source.txt; git add .; git commit -qm first";

fn committed(steps: &[&str]) -> Project {
    let project = allowed(steps);
    sh(&project, COMMIT);
    project
}

#[test]
fn a_report_is_refused_until_its_documents_are_written() {
    let project = ship(&["{kind: technique, id: plan, technique: edit, writes: plan.md}", GATE, WORK]);
    let mut server = serve(&project);
    let first = start(&mut server);
    let plan = format!("{}/plan.md", status(&project, &first)["variables"]["planning_folder_path"].as_str().unwrap());
    assert_has(&server.refusal("advance", citing(&first, json!({}))), &["plan.md", "missing or empty"]);
    project.write(&plan, " \n");
    assert_has(&server.refusal("advance", citing(&first, json!({}))), &["plan.md", "missing or empty"]);
    project.write(&plan, "The plan");
    let ask = done(&mut server, &first);
    let last = answer(&mut server, &ask, "approve");
    project.write(&plan, "Another plan");
    assert_eq!(
        evidence(&done(&mut server, &last)),
        ["Documents changed after they were put up for approval: plan.md (at `gate`)."]
    );
}

#[test]
fn every_channel_shows_the_evidence() {
    let line = "Step `tests`: `exit 3` failed with exit code 3.";
    let project = allowed(&[&command("check", "exit 3", "on_fail: continue"), GATE]);
    let mut server = serve(&project);
    let ask = start(&mut server);
    let run = run_of(&ask);
    assert_eq!(evidence(&ask), [line]);
    assert_has(&ask.text, &[line]);
    assert_eq!(server.call("run_status", json!({ "run": run })).json()["evidence"], json!([line]));
    assert_has(&project.run(&["runs", "show", run]), &[line]);
    assert_has(&project.run(&["runs", "answer", run]), &[line]);

    let mut with_forms = Server::start(&mut server_command(&project), json!({ "elicitation": {} }));
    let form = with_forms.request("tools/call", json!({ "name": "start_run", "arguments": { "workflow": "ship" } }));
    assert_has(form["params"]["message"].as_str().unwrap(), &["Go on?", line]);

    assert_has(&project.run(&["runs", "answer", run, "approve"]), &[line]);
    assert_has(&done(&mut server, &ask).text, &["completed", line]);
    assert_has(&project.run(&["runs", "show", run]), &[line]);
}

#[test]
#[ignore = "needs git"]
fn a_step_that_must_not_edit_is_shown_to_have_edited() {
    let project = committed(&["{kind: technique, id: plan, technique: edit, edits: false}", GATE]);
    let mut server = serve(&project);
    assert_eq!(evidence(&work(&mut server, json!({}))), ["No files have changed since the run began."]);
    let first = start(&mut server);
    project.write("source.txt", "two");
    let expected = [
        "Files changed since the run began: source.txt.",
        "Changed during `plan`, which must not edit the project: source.txt.",
    ];
    assert_eq!(evidence(&done(&mut server, &first)), expected);
}

#[test]
#[ignore = "needs git"]
fn a_passed_check_runs_again_only_on_other_files() {
    let check = |id| format!("{{kind: command, id: {id}, check: '{COUNT}'}}");
    let more = "{kind: technique, id: more, technique: edit}";
    let project = committed(&[&check("first"), WORK, &check("second"), more, &check("third")]);
    let mut server = serve(&project);
    let turn = start(&mut server);
    sh(&project, "touch source.txt; git commit -q --allow-empty -m same");
    let turn = done(&mut server, &turn);
    assert_eq!(starts(&project), 1);
    project.write("new.txt", "new");
    assert_turn(&done(&mut server, &turn), "status", "completed");
    assert_eq!(starts(&project), 2);
}

#[test]
#[ignore = "needs git"]
fn a_pass_is_shown_as_stale_in_few_lines_however_many_files_change() {
    let project = committed(&[&command("check", "true", ""), GATE]);
    let ask = start(&mut serve(&project));
    assert_eq!(evidence(&ask)[0], "Step `tests`: `true` passed.");
    for number in 1000..3000 {
        project.write(format!("{number}"), "new");
    }
    let expected = [
        "Step `tests`: `true` passed. Files have changed since.",
        "Files changed since the run began: 1000, 1001, 1002, 1003, 1004 and 1995 more.",
    ];
    assert_eq!(status(&project, &ask)["evidence"], json!(expected));
    assert_has(&project.run(&["runs", "answer", run_of(&ask)]), &expected);
}

#[test]
#[ignore = "needs git"]
fn a_run_leaves_the_repository_byte_for_byte() {
    let project = committed(&[WORK, &command("check", "echo output", "")]);
    sh(&project, "git branch side; echo two >source.txt; git stash -q; echo staged >staged.txt; git add staged.txt");
    let contents = "find .git -type f | sort | xargs cksum";
    let before = sh(&project, contents);
    let mut server = serve(&project);
    let first = start(&mut server);
    sh(&project, "echo three >source.txt; touch staged.txt");
    assert_eq!(evidence(&done(&mut server, &first))[1], "Files changed since the run began: source.txt.");
    assert_eq!(sh(&project, contents), before);
    assert!(!sh(&project, "git status --short --untracked-files=all").contains(".log"));
}

#[test]
#[ignore = "needs git"]
fn with_no_commit_yet_files_are_still_compared() {
    let project = allowed(&[WORK, &command("check", "true", "")]);
    sh(&project, "git init -q");
    let mut server = serve(&project);
    let first = start(&mut server);
    project.write("new.txt", "new");
    let expected = ["Step `tests`: `true` passed.", "Files changed since the run began: new.txt."];
    assert_eq!(evidence(&done(&mut server, &first)), expected);
}

#[test]
fn without_git_every_check_runs_and_files_go_unmentioned() {
    let again = format!("{{kind: command, id: again, check: '{COUNT}'}}");
    let project = allowed(&[&command("check", COUNT, ""), &again]);
    let end = start(&mut Server::start(project.server_command().env("PATH", &project.home), json!({})));
    assert_eq!(
        evidence(&end),
        [format!("Step `tests`: `{COUNT}` passed."), format!("Step `again`: `{COUNT}` passed.")]
    );
    assert_eq!(starts(&project), 2);
}

#[test]
#[ignore = "needs git"]
fn a_passed_check_runs_again_after_a_run_step_or_once_the_document_that_it_reads_has_changed() {
    let check = |id| {
        format!("{{kind: command, id: {id}, check: '{COUNT}', env: {{PLAN: '{{planning_folder_path}}/plan.md'}}}}")
    };
    let deploy = "{kind: command, id: deploy, run: 'true'}";
    let project = committed(&[&check("first"), &check("same"), deploy, &check("deployed"), WORK, &check("planned")]);
    let mut server = serve(&project);
    let turn = start(&mut server);
    assert_eq!(starts(&project), 2);
    let folder = status(&project, &turn)["variables"]["planning_folder_path"].take();
    std::fs::write(format!("{}/plan.md", folder.as_str().unwrap()), "A plan").unwrap();
    let end = done(&mut server, &turn);
    assert_eq!(starts(&project), 3);
    assert!(evidence(&end)[1].ends_with("and was not run again."), "{:?}", evidence(&end));
}
