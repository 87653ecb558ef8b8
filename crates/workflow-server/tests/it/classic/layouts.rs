//! Where the flags and variables put a session.

use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::json;

use crate::bakery::{Bakery, PLANS, STATE};
use crate::client::Server;
use crate::project::{Project, assert_has};

/// `settings` holds flags, and variables as `NAME=value`.
fn serve(project: &Project, settings: &str) -> Server {
    let (flags, variables): (Vec<_>, Vec<_>) = settings.split_whitespace().partition(|word| word.starts_with("--"));
    let variables = variables.iter().map(|variable| variable.split_once('=').unwrap());
    for workspace in ["a", "projects", "other"] {
        std::fs::create_dir_all(project.root.join(workspace)).unwrap();
    }
    Server::start(project.server_command().env("WORKFLOW_DIR", "workflows").args(flags).envs(variables), json!({}))
}

#[test]
fn each_layout_saves_a_child_where_a_new_journal_finds_it() {
    for (settings, root) in [
        ("", PLANS),
        (
            "--workspace= --workspace=a --workspace=b --colour=red WORKFLOW_WORKSPACE=c",
            "a/.engineering/artifacts/planning",
        ),
        ("WORKTREE_ROOT=a PLANNING_SLUG=docs/plans", "a/docs/plans"),
        ("--workspace=a WORKFLOW_SERVER_ENGINEERING_DIR=e", "e/artifacts/planning"),
        (
            "--repo=acme/shop --install-dir=i WORKFLOW_SERVER_INSTALL_DIR=j",
            "i/projects/shop/.engineering/artifacts/planning",
        ),
        ("--workspace=projects", "projects/shop/.engineering/artifacts/planning"),
    ] {
        let project = Project::bakery();
        let mut server = serve(&project, settings);
        let meta = server.call("start_session", json!({ "repo": "acme/shop" })).index();
        let child = server.call(
            "dispatch_child",
            json!({ "session_index": meta, "workflow_id": "bakery", "planning_slug": "monday" }),
        );
        let folder = project.root.join(root).join("monday");
        assert_eq!(child.json()["planning_folder_path"], json!(folder), "{settings}");

        let mut server = serve(&project, &format!("{settings} --database=new.sqlite"));
        assert!(
            server
                .call("next_activity", json!({ "session_index": child.index(), "activity_id": "mix" }))
                .warnings()
                .is_empty()
        );
        assert_eq!(server.call("start_session", json!({ "planning_folder": folder })).json()["repo"], "acme/shop");
    }
}

#[test]
fn several_projects_need_a_repo_and_are_shown_as_the_host_knows_them() {
    let project = Project::bakery();
    let mut server = serve(&project, "--workspace=projects HOST_PROJECTS_ROOT=/host");
    assert_has(&server.refusal("start_session", json!({ "workflow_id": "bakery" })), &["`repo`"]);
    let arguments =
        json!({ "workflow_id": "bakery", "planning_folder": project.root.join("projects/acme/shop/monday") });
    let started = server.call("start_session", arguments).json();
    assert_eq!(
        [&started["repo"], &started["planning_folder_path"]],
        ["acme/shop", &format!("/host/shop/{PLANS}/monday")]
    );
}

#[test]
fn a_session_misfiled_under_the_install_directory_is_found() {
    let mut bakery = Bakery::at("mix");
    let stray = bakery.project.home.join(".local/share/workflow-server/projects/shop").join(PLANS);
    std::fs::create_dir_all(&stray).unwrap();
    std::fs::rename(&bakery.folder, stray.join("monday")).unwrap();
    bakery.folder = stray.join("monday");
    bakery.lose_journal();
    bakery.enter("prove");
    assert_eq!(bakery.saved()["currentActivity"], "prove");
}

#[test]
fn workspaces_that_share_a_journal_do_not_see_each_other() {
    let bakery = Bakery::new();
    serve(&bakery.project, "--workspace=other").refusal("get_workflow", bakery.addressed(json!({})));
}

#[test]
fn no_link_leads_a_write_out_of_the_workspace() {
    let mut bakery = Bakery::at("mix");
    let outside = bakery.project.home.join("outside");
    std::fs::create_dir(&outside).unwrap();
    symlink(&outside, bakery.project.plan("tuesday")).unwrap();
    let arguments = json!({ "workflow_id": "bakery", "planning_folder": "/x/tuesday" });
    assert_has(&bakery.server.refusal("start_session", arguments), &["symbolic link"]);

    std::fs::remove_dir_all(&bakery.folder).unwrap();
    symlink(&outside, &bakery.folder).unwrap();
    bakery.enter("prove");
    assert_eq!(bakery.current(), "prove");
    assert_eq!(outside.read_dir().unwrap().count(), 0);
}

#[test]
fn a_name_is_found_among_many_folders_however_they_change() {
    let mut bakery = Bakery::new();
    let plan = |slug: &str| bakery.project.plan(slug);
    let indexes: Vec<_> = (0..80).map(|day| bakery.server.open(&plan(&format!("day-{day}")))).collect();
    assert_eq!(bakery.server.open(&plan("day-3")), indexes[3]);
    let other = bakery.project.serve().open(&plan("holiday"));
    assert_eq!(bakery.server.open(&plan("holiday")), other);

    std::fs::create_dir_all(plan("archive/old")).unwrap();
    for day in [5, 6] {
        std::fs::rename(plan(&format!("day-{day}")), plan(&format!("archive/old/day-{day}"))).unwrap();
        assert_eq!(bakery.server.open(Path::new(&format!("/x/day-{day}"))), indexes[day]);
        assert!(!plan(&format!("day-{day}")).join(STATE).exists());
    }
}
