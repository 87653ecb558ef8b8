use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::bakery::{Bakery, SEAL, STATE, assert_lacks, column, copy_tree, keys};
use crate::client::Server;
use crate::project::{Project, assert_has};

/// Opens a `meta` session and dispatches `bakery` into `monday`. Returns both indexes.
fn dispatch(server: &mut Server) -> (String, String) {
    let meta = server.call("start_session", json!({ "user_request": "A loaf, please" })).index();
    let arguments =
        json!({ "session_index": meta, "workflow_id": "bakery", "planning_slug": "monday", "repo": "acme/shop" });
    (meta, server.call("dispatch_child", arguments).index())
}

fn child_session() -> (String, Bakery) {
    let project = Project::bakery();
    let mut server = project.serve();
    let (meta, index) = dispatch(&mut server);
    (meta, Bakery { server, index, folder: project.plan("monday"), project })
}

#[test]
fn the_sessionless_tools_describe_the_server() {
    let project = Project::bakery();
    let mut server =
        Server::start(project.server_command().env("WORKFLOW_DIR", "workflows").env("SERVER_NAME", "oven"), json!({}));
    assert_has(
        &server.call("discover", json!({})).text,
        &["server: oven\nversion: ", "repo_binding: required", "\n\nUnlock the shop"],
    );
    let listing = server.call("list_workflows", json!({})).text;
    assert_has(&listing, &["- id: bakery", "title: Bake a loaf"]);
    assert_lacks(&listing, &["meta"]);
    let health = server.call("health_check", json!({})).json();
    assert_eq!(keys(&health), ["status", "server", "version", "workflows_available", "uptime_seconds", "repo_binding"]);
    assert_eq!(health["workflows_available"], 1);
}

#[test]
fn a_new_session_is_seeded_and_saved_privately() {
    let mut bakery = Bakery::new();
    let folder = bakery.project.plan("tuesday");
    let arguments = json!({ "workflow_id": "bakery", "planning_folder": "/elsewhere/tuesday/", "user_request": "Buns", "repo": "git@host:acme/shop.git" });
    let reply = bakery.server.call("start_session", arguments);
    let workflow = json!({ "id": "bakery", "version": "1.0.0", "title": "Bake a loaf" });
    assert_eq!(
        reply.json(),
        json!({ "workflow": workflow, "session_index": reply.index(), "planning_slug": "tuesday", "planning_folder_path": folder, "repo": "acme/shop" })
    );
    assert_eq!(reply.meta["validation"], json!({ "status": "valid", "warnings": [] }));
    bakery.folder = folder.clone();
    let saved = bakery.saved();
    assert_eq!(
        saved["variables"],
        json!({ "loaf_kind": "rye", "loaf_count": 0, "oven_hot": false, "user_request": "Buns" })
    );
    assert_eq!(column(&saved["history"], "type"), json!(["workflow_started", "variables_seeded"]));
    assert_eq!((&saved["seq"], &saved["agentId"]), (&json!(0), &json!("orchestrator")));
    let modes = ["", STATE, SEAL].map(|name| folder.join(name).metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(modes, [0o700, 0o600, 0o600]);
}

#[test]
fn resuming_adopts_a_new_version_and_adds_no_event() {
    let mut bakery = Bakery::new();
    bakery.call("next_activity", json!({ "activity_id": "mix", "variables_changed": { "loaf_kind": "spelt" } }));
    let before = bakery.saved();
    bakery.project.edit("workflows/bakery/workflow.yaml", "1.0.0", "1.1.0");
    bakery.project.edit(
        "workflows/bakery/workflow.yaml",
        "chosen_loaf, type: string",
        "chosen_loaf, type: string, defaultValue: none",
    );
    bakery.restart();
    assert_has(&bakery.call("get_workflow", json!({})).warnings()[0], &["1.0.0", "1.1.0"]);

    let arguments = json!({ "workflow_id": "ignored", "planning_folder": bakery.folder, "agent_id": "baker" });
    assert_eq!(bakery.server.call("start_session", arguments).index(), bakery.index);
    let after = bakery.saved();
    assert_eq!(after["history"], before["history"]);
    assert_eq!(after["seq"], before["seq"].as_u64().unwrap() + 1, "only get_workflow counts");
    assert_eq!(
        [&after["agentId"], &after["variables"]["loaf_kind"], &after["variables"]["chosen_loaf"]],
        ["baker", "spelt", "none"]
    );
    assert!(bakery.call("get_workflow", json!({})).warnings().is_empty());
}

#[test]
fn a_refused_start_writes_nothing() {
    let mut bakery = Bakery::new();
    bakery.server.call("start_session", json!({ "planning_folder": bakery.folder, "repo": "acme/shop" }));
    for copy in ["a/twin", "b/twin"] {
        copy_tree(&bakery.folder, &bakery.project.plan(copy));
    }
    let before = bakery.project.files();
    for (arguments, parts) in [
        (json!({ "workflow_id": "bakry", "planning_folder": "/x/new" }), &["`bakry`", "bakery"][..]),
        (json!({ "workflow_id": "bakery", "planning_folder": "plans/new" }), &["plans/new", "absolute"]),
        (json!({ "workflow_id": "bakery", "planning_folder": "/x/.." }), &["slug"]),
        (json!({ "workflow_id": "bakery", "planning_folder": "/x/new", "repo": "shop" }), &["owner/name"]),
        (json!({ "planning_folder": bakery.folder, "repo": "acme/mill" }), &["acme/shop", "acme/mill"]),
        (json!({ "planning_folder": "/x/twin" }), &["a/twin", "b/twin"]),
        (json!({ "workflow": "bakery" }), &["`workflow`", "workflow_id"]),
    ] {
        assert_has(&bakery.server.refusal("start_session", arguments), parts);
    }
    assert_eq!(bakery.project.files(), before);
    assert!(!bakery.project.plan("new").exists());
}

#[test]
fn dispatching_gives_a_folderless_parent_its_folder() {
    let project = Project::bakery();
    let mut server = project.serve();
    let start = json!({ "planning_folder": "/x/monday", "user_request": "A loaf" });
    let meta = server.call("start_session", start.clone());
    assert_eq!(keys(&meta.json()), ["workflow", "session_index", "planning_slug", "repo_unbound"]);
    assert_eq!(server.call("start_session", start).index(), meta.index());
    let scratch = project.home.join(format!("workflow-server-transient-{}", meta.index()));
    assert_has(
        &server.call("get_workflow", json!({ "session_index": meta.index() })).text,
        &[scratch.to_str().unwrap()],
    );
    assert!(scratch.is_dir());

    let arguments = json!({ "session_index": meta.index(), "workflow_id": "bakery", "repo": "acme/shop" });
    let (child, folder) = (server.call("dispatch_child", arguments.clone()), project.plan("monday"));
    let workflow = json!({ "id": "bakery", "version": "1.0.0", "initialActivity": "mix" });
    assert_eq!(
        child.json(),
        json!({ "session_index": child.index(), "workflow": workflow, "planning_slug": "monday", "planning_folder_path": folder })
    );
    assert!(!scratch.exists());
    let second = server.call("dispatch_child", arguments);
    assert!(second.json().get("planning_slug").is_none());

    let saved = Bakery { server, index: meta.index(), folder: folder.clone(), project }.saved();
    assert_eq!((&saved["sessionIndex"], &saved["planningFolderPath"]), (&json!(meta.index()), &json!(folder)));
    assert_eq!(column(&saved["triggeredWorkflows"], "sessionIndex"), json!([child.index(), second.index()]));
    let state = &saved["triggeredWorkflows"][0]["state"];
    assert_eq!(
        [&state["agentId"], &state["repo"], &state["variables"]["user_request"]],
        ["worker", "acme/shop", "A loaf"]
    );
}

#[test]
fn a_refused_dispatch_makes_no_folder() {
    let mut bakery = Bakery::new();
    bakery.index = bakery.server.call("start_session", json!({ "repo": "acme/shop" })).index();
    for (arguments, part) in [
        (json!({ "workflow_id": "butchery", "planning_slug": "new" }), "butchery"),
        (json!({ "workflow_id": "bakery", "planning_slug": "new", "repo": "acme/mill" }), "acme/shop"),
        (json!({ "workflow_id": "bakery", "planning_slug": "../new" }), "slug"),
        (json!({ "workflow_id": "bakery", "slug": "new" }), "`slug`"),
    ] {
        assert_has(&bakery.refusal("dispatch_child", arguments), &[part]);
    }
    assert_eq!(bakery.project.plan("").read_dir().unwrap().count(), 1);
}

#[test]
fn dispatching_into_a_saved_folder_continues_its_run() {
    let (_, mut bakery) = child_session();
    bakery.enter("mix");
    bakery.answer("taste", "approve");
    bakery.enter("prove");
    bakery.restart();

    let (meta, child) = dispatch(&mut bakery.server);
    assert_eq!(child, bakery.index);
    assert_eq!(bakery.current(), "prove");
    assert_eq!(bakery.view("variables")["chosen_loaf"], "rye");
    let children = bakery.server.call("inspect_session", json!({ "session_index": meta, "view": "children" })).json();
    assert_eq!(column(&children, "currentActivity"), json!(["prove"]));

    bakery.enter("__terminal__");
    let (_, next) = dispatch(&mut bakery.server);
    assert_eq!(column(&bakery.saved()["triggeredWorkflows"], "sessionIndex"), json!([child, next]));
}

#[test]
fn a_child_knows_its_parent_and_returns_to_it() {
    let (meta, mut bakery) = child_session();
    bakery.enter("mix");
    let status = bakery.call("get_workflow_status", json!({})).json();
    assert_eq!((&status["parent"]["session_index"], &status["completed_activities"]), (&json!(meta), &json!([])));
    assert_eq!(bakery.enter("__terminal__").json()["name"], "Workflow Complete");
    assert_eq!(bakery.call("get_workflow_status", json!({})).json()["status"], "completed");
    let entry = &bakery.saved()["triggeredWorkflows"][0];
    assert!(entry["status"] == "completed" && entry["completedAt"].is_string(), "{entry}");
    assert_eq!(bakery.events("workflow_returned"), [json!({ "workflowId": "bakery", "sessionIndex": bakery.index })]);
}

#[test]
fn a_session_without_a_folder_survives_a_restart_with_its_trace() {
    let mut bakery = Bakery::new();
    bakery.index = bakery.server.call("start_session", json!({})).index();
    bakery.enter("choose");
    bakery.restart();
    assert_eq!(bakery.current(), "choose");
    assert_eq!(
        column(&bakery.call("get_trace", json!({})).json()["events"], "name"),
        json!(["start_session", "next_activity"])
    );
}

#[test]
fn an_unknown_index_names_the_nearest_and_where_it_looked() {
    let mut bakery = Bakery::new();
    let typo = format!("{}{}", &bakery.index[..5], if bakery.index.ends_with('A') { 'B' } else { 'A' });
    let message = bakery.server.refusal("get_workflow", json!({ "session_index": typo }));
    assert_has(&message, &[&typo, &bakery.index, "artifacts/planning", "start_session"]);
}

#[test]
fn a_resume_takes_up_the_child_that_has_begun_at_the_current_version() {
    let (meta, mut bakery) = child_session();
    bakery.enter("mix");
    bakery.server.call("dispatch_child", json!({ "session_index": meta, "workflow_id": "bakery" }));
    bakery.project.edit("workflows/bakery/workflow.yaml", "1.0.0", "2.0.0");
    bakery.server = bakery.project.serve();
    assert_eq!(dispatch(&mut bakery.server).1, bakery.index);
    assert_lacks(&bakery.enter("prove").text, &["2.0.0"]);
}
