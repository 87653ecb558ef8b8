use std::fs;

use serde_json::json;

use crate::bakery::column;
use crate::client::Server;
use crate::gated::Gated;
use crate::project::{BINARY, Project, assert_has};

#[test]
fn an_answer_from_the_command_line_lets_the_agent_go_on() {
    let mut gated = Gated::new("Add a CSV export.");
    let run = gated.run.clone();
    assert_has(&gated.project.run(&["runs", "list"]), &[&run, "waiting on plan-review", "Add a CSV export."]);
    assert_has(&gated.project.run(&["runs", "answer", &run.to_lowercase()]), &["Add a CSV export.", "revise"]);
    assert_has(&gated.project.refusal(&["runs", "answer", &run, "aprove"], 1), &["approve, revise, stop"]);

    gated.project.run(&["runs", "answer", &run, "approve", "--note", "--quietly, please"]);
    assert_eq!(gated.turn(None)["activity"], "carry-out");
    let decision = &gated.status()["decisions"][0];
    assert_eq!([&decision["decided_by"], &decision["note"]], ["user", "--quietly, please"]);
    assert_has(&gated.project.refusal(&["runs", "answer", &run, "stop"], 1), &["stands: `approve`"]);
}

#[test]
fn the_list_is_narrowed_and_says_when_there_is_more() {
    let mut gated = Gated::new("First");
    gated.server.call("start_run", json!({ "workflow": "feature", "request": "Second" }));
    let list = |flags: &[&str]| gated.project.json(&[&["runs", "list"], flags].concat());
    let first = list(&["--limit", "1"]);
    assert_eq!((&first["runs"][0]["request"], &first["has_more"]), (&json!("First"), &json!(true)));
    assert_eq!(list(&["--workflow", "feature"])["runs"][0]["request"], "Second");
    assert_eq!(list(&["--status", "aborted"])["runs"], json!([]));
}

#[test]
fn the_list_is_searched_by_any_word_of_a_request_and_narrowed_to_those_waiting() {
    let mut gated = Gated::new(&format!("{} Then add --quiet to the CAFÉ.", "Tidy up. ".repeat(50)));
    let other = gated.server.call("start_run", json!({ "workflow": "feature", "request": "Open the café" }));
    let (waiting, working) = (gated.run.as_str(), other.turn()["run"].as_str().unwrap());
    let found = |flags: &[&str]| column(&gated.project.json(&[&["runs", "list"], flags].concat())["runs"], "index");
    assert_eq!(found(&["--search", "café"]), json!([waiting, working]));
    assert_eq!(found(&["--search", "--quiet tidy"]), json!([waiting]));
    assert_eq!(found(&["--search", working]), json!([working]));
    assert_eq!(found(&["--status", "waiting"]), json!([waiting]));
    assert_eq!(found(&["--status", "waiting", "--search", "open"]), json!([]));
    let flood = Vec::from_iter((0..30).map(|number| number.to_string())).join(" ");
    assert_has(&gated.project.refusal(&["runs", "list", "--search", &flood], 1), &["at most 20 words"]);
}

#[test]
fn no_control_sequence_reaches_the_terminal() {
    let gated = Gated::new("red \u{1b}[31m \u{9b}2J \u{7} \r \u{202e} end");
    for action in [&["list"][..], &["show", &gated.run], &["answer", &gated.run]] {
        for form in [&[][..], &["--json"]] {
            let printed = gated.project.run(&[&["runs"], action, form].concat());
            assert_has(&printed, &["red", "end"]);
            assert!(!printed.contains(['\u{1b}', '\u{9b}', '\u{7}', '\r', '\u{202e}']), "{printed:?}");
        }
    }
}

#[test]
fn redo_asks_again_and_abort_ends_the_run() {
    let mut gated = Gated::new("Plan");
    let run = gated.run.clone();
    gated.project.run(&["runs", "answer", &run, "approve"]);
    gated.turn(None);
    assert_has(&gated.project.refusal(&["runs", "redo", &run, "carry-out"], 1), &["Finished: plan"]);
    gated.project.run(&["runs", "redo", &run, "plan"]);
    assert_eq!(gated.work(None, json!({ "plan_summary": "Again" }))["kind"], "ask");
    assert_eq!(gated.status()["variables"]["plan_approved"], false);

    gated.project.run(&["runs", "abort", &run]);
    assert_eq!(gated.turn(None)["status"], "aborted");
    assert_has(&gated.project.refusal(&["runs", "abort", &run], 1), &["ended already"]);
}

#[test]
fn a_run_adopts_edited_definitions_at_its_next_activity() {
    let mut gated = Gated::new("Plan");
    let adopt = |gated: &Gated| gated.project.json(&["runs", "adopt", &gated.run])["changed"].clone();
    assert_eq!(adopt(&gated), false);
    let path = "workflows/ship/activities/02-carry-out.yaml";
    gated.project.write(path, &gated.project.read(path).replace("{result_summary}", "Ring the bell."));
    assert_eq!(adopt(&gated), true);
    gated.project.run(&["runs", "answer", &gated.run, "approve"]);
    assert_has(&gated.server.call("advance", json!({ "run": gated.run })).text, &["Ring the bell."]);
}

#[test]
fn a_run_that_lost_its_definitions_keeps_its_place_unless_its_activity_was_edited() {
    for (file, old, new, kind) in [
        ("02-carry-out.yaml", "{result_summary}", "Ring the bell.", "ask"),
        (
            "01-plan.yaml",
            "steps:\n",
            "steps:\n  - { kind: action, id: greet, actions: [{ action: message, message: Hi }] }\n",
            "work",
        ),
    ] {
        let Gated { project, run, .. } = Gated::new("Plan");
        project.edit(format!("workflows/ship/activities/{file}"), old, new);
        let mut elsewhere = project.server_command();
        elsewhere.args(["--database", "../other.sqlite"]);
        let mut gated = Gated { server: Server::start(&mut elsewhere, json!({})), project, run };
        let reply = gated.server.call("advance", json!({ "run": gated.run }));
        assert_eq!(reply.turn()["kind"], kind);
        assert_eq!(reply.text.contains("starts again"), kind == "work");

        // From here on it is pinned to the definitions that it found.
        fs::remove_dir_all(gated.project.root.join("workflows")).unwrap();
        gated.server = Server::start(&mut elsewhere, json!({}));
        assert_eq!(gated.turn(None)["number"], reply.turn()["number"]);
    }
}

#[test]
fn an_edited_session_is_reported_until_it_is_resealed_by_any_of_its_names() {
    let gated = Gated::new("Plan A");
    let (project, folder) = (&gated.project, gated.folder());
    let names = [gated.run.as_str(), folder.to_str().unwrap(), folder.file_name().unwrap().to_str().unwrap()];
    for (name, [old, new]) in names.into_iter().zip([["Plan A", "Plan B"], ["Plan B", "Plan C"], ["Plan C", "Plan D"]])
    {
        let file = folder.join("session.json");
        project.write(&file, &project.read(&file).replace(old, new));
        assert_has(&project.refusal(&["runs", "show", &gated.run], 1), &["runs reseal"]);
        project.run(&["runs", "reseal", name]);
        assert_eq!(gated.status()["variables"]["plan_summary"], new);
    }
}

#[test]
fn the_list_takes_in_sealed_folders_and_reports_those_it_cannot_read() {
    let gated = Gated::new("Plan");
    let broken = gated.folder().with_file_name("broken");
    gated.project.write(broken.join("session.json"), "{");
    let list = gated.project.json(&["runs", "list", "--database", "../empty.sqlite"]);
    assert_eq!(list["runs"][0]["index"], gated.run);
    assert_has(list["unreadable"][0].as_str().unwrap(), &[broken.to_str().unwrap()]);
}

#[test]
fn a_moved_run_goes_on_in_the_other_database_and_stays_in_this_one() {
    let gated = Gated::new("Plan");
    let (project, moving) = (&gated.project, ["runs", "move", &gated.run, "--to", "../other.sqlite"]);
    assert_has(&project.run(&moving), &["backup"]);
    assert_has(&project.refusal(&moving, 1), &["already"]);
    fs::remove_dir_all(gated.folder()).unwrap();
    project.run(&["runs", "answer", &gated.run, "approve", "--database", "../other.sqlite"]);
    assert_eq!(project.json(&["runs", "list"])["runs"][0]["waiting"], "plan-review");
}

#[test]
fn an_unknown_run_is_refused_and_every_action_has_examples() {
    let project = Project::new();
    assert_has(&project.refusal(&["runs", "show", "AAAAAA"], 1), &["AAAAAA", "runs list"]);
    for action in ["list", "show", "answer", "abort", "redo", "adopt", "reseal", "move"] {
        assert_has(&project.run(&["runs", action, "--help"]), &[&format!("  workflow-server runs {action}"), "--json"]);
    }
}

#[test]
fn connect_passes_on_the_database_but_never_its_password() {
    let project = Project::new();
    let flags = ["--database", "postgres://ann@localhost:5432/runs", "--repo", "ann/shop", "--install-dir", "plans"];
    project.run(&[&["connect", "claude-code"], &flags[..], &["--", "--tools", "all"]].concat());
    let plans = project.root.join("plans");
    assert_has(&project.read(".mcp.json"), &[flags[1], flags[3], plans.to_str().unwrap(), "--tools"]);

    for url in ["postgres://ann:hunter2@localhost/runs", "postgres://localhost/runs?user=ann&password=hunter2"] {
        for flags in [&["--database", url][..], &["--", "--database", url]] {
            let complaint = project.refusal(&[&["connect", "claude-code"], flags].concat(), 2);
            assert!(complaint.contains("WORKFLOW_SERVER_DATABASE_URL") && !complaint.contains("hunter2"));
        }
        let mut connect = project.command(BINARY);
        let output =
            connect.args(["connect", "claude-code"]).env("WORKFLOW_SERVER_DATABASE_URL", url).output().unwrap();
        assert!(output.status.success() && !output.stderr.is_empty());
        assert!(project.files().iter().all(|(_, text)| !text.contains("hunter2")));
    }
}

#[test]
fn the_printed_command_answers_only_the_question_that_it_was_printed_under() {
    let mut gated = Gated::new("Plan A");
    let run = gated.run.clone();
    let shown = gated.project.run(&["runs", "answer", &run]);
    let command =
        shown.split_once("workflow-server ").unwrap().1.replace("[--note TEXT]", "").replace("OPTION", "approve");
    let command: Vec<_> = command.split_whitespace().collect();

    assert_has(&gated.project.run(&["runs", "answer", &run, "revise"]), &["`revise` to plan-review", "Plan A"]);
    assert_eq!(gated.work(None, json!({ "plan_summary": "Plan B" }))["kind"], "ask");
    assert_has(&gated.project.refusal(&command, 1), &["not recorded", "stands: `revise`"]);

    let turn = gated.turn(None)["number"].to_string();
    assert_has(&gated.project.run(&["runs", "answer", &run, "approve", "--turn", &turn]), &["Plan B"]);
}

#[test]
fn a_child_of_an_aborted_run_cannot_be_revived() {
    let mut gated = Gated::started(json!({ "request": "Plan" }));
    let parent = gated.run.clone();
    let child = gated.server.call("start_run", json!({ "parent": parent, "workflow": "ship" }));
    gated.run = child.turn()["run"].as_str().unwrap().to_owned();
    gated.work(None, json!({ "plan_summary": "Plan" }));
    gated.project.run(&["runs", "answer", &gated.run, "approve"]);
    gated.turn(None);
    gated.project.run(&["runs", "abort", &parent]);
    assert_has(&gated.project.refusal(&["runs", "redo", &gated.run, "plan"], 1), &[&parent, "aborted"]);
}

#[test]
fn what_the_user_says_in_mid_run_is_kept_with_the_run() {
    let mut gated = Gated::new("Plan");
    let run = gated.run.clone();
    gated.server.call("start_run", json!({ "run": run, "request": "Use oak" }));
    assert_has(
        &gated.server.refusal("amend_run", json!({ "run": run, "note": "Again", "backTo": "plan" })),
        &["back_to"],
    );
    let plan = gated.server.call("amend_run", json!({ "run": run, "note": "No nails", "back_to": "plan" }));
    assert_eq!(plan.turn()["steps"], json!(["write-plan"]));
    assert_has(&gated.project.run(&["runs", "show", &run]), &["Notes", "Use oak", "No nails"]);
    assert_has(&gated.project.read(gated.folder().join("session.json")), &["No nails"]);
}

#[test]
fn abort_and_reseal_take_several_runs_and_go_on_past_one_that_is_refused() {
    let mut gated = Gated::new("Plan");
    let second = gated.server.call("start_run", json!({ "workflow": "ship", "request": "Another" })).turn().clone();
    let (first, second, project) = (gated.run.as_str(), second["run"].as_str().unwrap(), &gated.project);
    let resealed = project.run(&["runs", "reseal", first, second]);
    assert_has(&resealed, &[&format!("Run {first} goes on"), &format!("Run {second} goes on")]);

    let mut abort = project.command(crate::project::BINARY);
    let output = abort.args(["runs", "abort", first, "AAAAAA", second, "--json"]).output().unwrap();
    let result: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(result["runs"], json!([first, second].map(|run| json!({ "run": run, "status": "aborted" }))));
    assert_eq!((output.status.code(), &result["refused"][0]["run"]), (Some(1), &json!("AAAAAA")));
    assert_eq!(project.json(&["runs", "list", "--status", "running"])["runs"], json!([]));
}
