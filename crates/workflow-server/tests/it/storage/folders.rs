//! What git and people do to planning folders.

use std::fs;

use serde_json::json;

use super::{read_pair, usage, write_pair};
use crate::bakery::{Bakery, STATE, copy_tree};
use crate::client::Server;
use crate::project::{Project, assert_has};

#[test]
fn a_moved_folder_is_followed_by_index_and_by_name() {
    let mut bakery = Bakery::at("mix");
    bakery.call("record_usage", usage(&bakery.index, 1));
    let (first, second) = (bakery.folder.clone(), bakery.project.plan("archive/week-1"));
    fs::create_dir(second.parent().unwrap()).unwrap();
    fs::rename(&first, &second).unwrap();
    bakery.folder = second.clone();
    bakery.enter("prove");
    assert!(bakery.saved()["currentActivity"] == "prove" && !first.exists());

    bakery.folder = bakery.project.plan("tuesday");
    fs::rename(&second, &bakery.folder).unwrap();
    let newcomer = bakery.project.serve().open(&first);
    assert_ne!(newcomer, bakery.index);
    assert_eq!(bakery.server.open(&bakery.folder), bakery.index);
    assert_eq!(bakery.usage_numbers(), [1]);
}

#[test]
fn a_folder_is_found_after_a_new_session_has_taken_its_old_name() {
    let mut bakery = Bakery::at("mix");
    let kept = bakery.project.plan("kept");
    fs::rename(&bakery.folder, &kept).unwrap();
    assert_ne!(bakery.server.open(&bakery.folder), bakery.index);
    assert_eq!(bakery.server.open(&kept), bakery.index);
}

#[test]
fn a_copy_is_named_when_opened_and_does_not_disturb_the_original() {
    let mut bakery = Bakery::at("mix");
    let copy = bakery.project.plan("monday copy");
    copy_tree(&bakery.folder, &copy);
    bakery.enter("prove");
    assert_has(
        &bakery.server.refusal("start_session", json!({ "planning_folder": copy })),
        &["monday,", "monday copy"],
    );
    bakery.lose_journal();
    assert_has(&bakery.refusal("get_workflow", json!({})), &["monday,", "monday copy"]);
    fs::remove_dir_all(copy).unwrap();
    assert_eq!(bakery.current(), "prove");
}

#[test]
fn a_deleted_folder_comes_back_with_its_run_or_is_free_for_another() {
    let mut bakery = Bakery::at("mix");
    fs::remove_dir_all(bakery.project.root.join(".engineering")).unwrap();
    bakery.enter("prove");
    assert_eq!(bakery.saved()["completedActivities"], json!(["mix"]));

    fs::remove_dir_all(&bakery.folder).unwrap();
    let newcomer = bakery.server.open(&bakery.folder);
    bakery.enter("bake");
    assert_eq!(bakery.current(), "bake");
    assert_eq!([&bakery.saved()["sessionIndex"], &bakery.saved()["currentActivity"]], [&newcomer, ""]);
}

fn clone_of(here: &Bakery) -> Bakery {
    let clone = Project::bakery();
    clone.write(clone.state_dir().join("secret"), "");
    fs::copy(here.project.state_dir().join("secret"), clone.state_dir().join("secret")).unwrap();
    copy_tree(&here.folder, &clone.plan("monday"));
    Bakery::with(clone, &[])
}

#[test]
fn of_two_clones_the_further_one_wins_and_the_other_file_is_kept() {
    let mut busy = Bakery::at("mix");
    let mut further = clone_of(&busy);
    further.enter("prove");
    for number in 0..5 {
        busy.call("record_usage", usage(&busy.index, number));
    }
    busy.server.open(&busy.folder);
    let (busy_pair, further_pair) = (read_pair(&busy.folder), read_pair(&further.folder));
    write_pair(&busy.folder, &further_pair);
    write_pair(&further.folder, &busy_pair);
    assert_eq!([busy.current(), further.current()], ["prove", "prove"]);
    further.call("get_workflow", json!({}));
    let seal = String::from_utf8_lossy(&busy_pair[1]);
    assert_eq!(fs::read(further.folder.join(format!("session.replaced-{seal:.8}.json"))).unwrap(), busy_pair[0]);
}

#[test]
fn progress_made_in_another_clone_is_picked_up() {
    let mut here = Bakery::at("mix");
    let mut there = clone_of(&here);
    there.answer("taste", "approve");
    there.enter("bake");
    let child = there.call("dispatch_child", json!({ "workflow_id": "bakery" })).index();

    copy_tree(&there.folder, &here.folder);
    here.server.call("get_workflow_status", json!({ "session_index": child }));
    assert_eq!(read_pair(&here.folder), read_pair(&there.folder));
    assert_eq!((here.current(), here.view("variables")["chosen_loaf"].take()), (json!("bake"), json!("rye")));
    here.enter("cool");
    assert_eq!(here.events("activity_entered").len(), 3);
}

#[test]
fn a_folder_rolled_back_however_far_does_not_take_the_run_with_it() {
    let mut bakery = Bakery::at("mix");
    let old = read_pair(&bakery.folder);
    for visits in [1, 10] {
        for activity in ["prove", "bake"].repeat(visits) {
            bakery.enter(activity);
        }
        write_pair(&bakery.folder, &old);
        assert_eq!(bakery.current(), "bake");
        bakery.call("get_workflow", json!({}));
        assert!(bakery.is_sealed() && bakery.saved()["currentActivity"] == "bake");
    }
}

#[test]
fn an_edited_file_is_refused_untouched_until_it_is_resealed() {
    let mut bakery = Bakery::at("mix");
    let (file, folder) = (bakery.folder.join(STATE), bakery.folder.display().to_string());
    bakery.project.edit(&file, "\"rye\"", "\"spelt\"");
    for _ in 0..2 {
        assert_has(
            &bakery.refusal("next_activity", json!({ "activity_id": "bake" })),
            &["seal", &folder, "runs reseal"],
        );
        let before = read_pair(&bakery.folder);
        assert_has(&bakery.server.refusal("start_session", json!({ "planning_folder": folder })), &["runs reseal"]);
        assert_eq!(read_pair(&bakery.folder), before);
        bakery.lose_journal();
    }
    bakery.project.run(&["runs", "reseal", "monday"]);
    assert_eq!(bakery.view("variables")["loaf_kind"], "spelt");
    bakery.project.edit(&file, "\"spelt\"", "\"oat\"");
    bakery.project.run(&["runs", "reseal", &bakery.index]);
    assert_eq!(bakery.view("variables")["loaf_kind"], "oat");

    bakery.project.edit(&file, "\"seq\": 1", "\"seq\": \"one\"");
    assert_has(&bakery.project.refusal(&["runs", "reseal", &folder], 1), &["seq"]);
}

#[test]
fn resealing_a_file_that_an_editor_only_respaced_loses_no_call() {
    let mut bakery = Bakery::at("mix");
    bakery.call("record_usage", usage(&bakery.index, 1));
    let file = bakery.folder.join(STATE);
    bakery.project.write(&file, &format!("{}\r\n", bakery.project.read(&file).replace('\n', "\r\n")));
    bakery.project.run(&["runs", "reseal", "monday"]);
    assert_eq!(bakery.usage_numbers(), [1]);
}

#[test]
fn a_file_that_cannot_be_read_is_never_taken_for_absent() {
    let mut bakery = Bakery::at("mix");
    let file = bakery.folder.join(STATE);
    fs::remove_file(&file).unwrap();
    fs::create_dir(&file).unwrap();
    for _ in 0..2 {
        assert_has(&bakery.refusal("get_workflow", json!({})), &["monday/session.json"]);
        let start = json!({ "workflow_id": "bakery", "planning_folder": bakery.folder });
        assert_has(&bakery.server.refusal("start_session", start), &["monday/session.json"]);
        bakery.lose_journal();
    }
}

#[test]
fn resealing_is_the_way_back_from_a_lost_key() {
    let mut bakery = Bakery::at("mix");
    let other = bakery.server.open(&bakery.project.plan("tuesday"));
    fs::remove_file(bakery.project.state_dir().join("secret")).unwrap();
    bakery.restart();
    assert_has(&bakery.refusal("get_workflow", json!({})), &["WORKFLOW_SERVER_KEY_DIR", "runs reseal"]);

    bakery.project.run(&["runs", "reseal", "monday"]);
    bakery.enter("prove");
    assert_eq!(bakery.saved()["completedActivities"], json!(["mix"]));
    assert_has(&bakery.server.refusal("get_workflow", json!({ "session_index": other })), &["runs reseal"]);
    bakery.project.run(&["runs", "reseal", "tuesday"]);
    bakery.server.call("get_workflow", json!({ "session_index": other }));
}

#[test]
fn a_key_directory_under_a_file_is_named_with_the_setting_that_moves_it() {
    let project = Project::bakery();
    project.write("plain-file", "");
    let mut server =
        Server::start(project.server_command().env("WORKFLOW_SERVER_KEY_DIR", "plain-file/keys"), json!({}));
    let message = server.refusal("start_session", json!({ "workflow_id": "bakery" }));
    assert_has(&message, &["plain-file/keys", "WORKFLOW_SERVER_KEY_DIR"]);
    assert!(!project.plan("").exists());
}
