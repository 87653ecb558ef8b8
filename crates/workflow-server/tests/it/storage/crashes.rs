use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use serde_json::json;

use super::{read_pair, usage, write_pair};
use crate::bakery::{Bakery, SEAL, STATE};
use crate::client::Reply;
use crate::project::{Project, assert_has};

#[test]
fn two_hundred_kills_lose_no_acknowledged_write() {
    let (mut bakery, mut random) = (Bakery::at("mix"), fastrand::Rng::with_seed(11));
    for round in 0..200 {
        if round % 20 == 0 {
            // A short history keeps the file's two renames a fair share of each call.
            bakery.folder = bakery.project.plan(&format!("round-{round}"));
            bakery.index = bakery.server.open(&bakery.folder);
        }
        let transition = |number: usize| {
            let activity = ["mix", "bake"][number % 2];
            json!({ "activity_id": activity, "variables_changed": { format!("v{round}_{number}"): true } })
        };
        let started = Instant::now();
        bakery.call("next_activity", transition(0));
        let call_time = started.elapsed();
        for number in 1..4 {
            let arguments = bakery.addressed(transition(number));
            bakery.server.begin("tools/call", json!({ "name": "next_activity", "arguments": arguments }));
        }
        std::thread::sleep(call_time.mul_f64(random.f64() * 2.5));
        bakery.server.process.kill().unwrap();
        let replies: Vec<_> = std::iter::from_fn(|| bakery.server.receive()).collect();
        let first_id = bakery.server.last_id - 3;

        bakery.restart();
        let variables = bakery.view("variables");
        bakery.call("get_workflow", json!({}));
        assert!(bakery.is_sealed() && bakery.saved()["variables"] == variables, "round {round}");
        assert!(
            (round - round % 20..=round).all(|earlier| variables[format!("v{earlier}_0")] == true),
            "round {round}"
        );
        for reply in replies {
            assert_eq!(variables[format!("v{round}_{}", reply["id"].as_u64().unwrap() - first_id)], true);
            assert!(!Reply::from(reply).is_error);
        }
    }
}

#[test]
fn a_torn_pair_is_mended_whichever_half_is_behind() {
    let mut bakery = Bakery::at("mix");
    for (behind, activity) in [(STATE, "prove"), (SEAL, "bake")] {
        let old = fs::read(bakery.folder.join(behind)).unwrap();
        bakery.enter(activity);
        fs::write(bakery.folder.join(behind), old).unwrap();
        bakery.restart();
        assert_eq!(bakery.server.open(&bakery.folder), bakery.index);
        assert!(bakery.is_sealed() && bakery.saved()["currentActivity"] == activity);
    }
    for lost in [STATE, SEAL] {
        fs::remove_file(bakery.folder.join(lost)).unwrap();
        assert_eq!(bakery.server.open(&bakery.folder), bakery.index);
        assert!(bakery.is_sealed() && bakery.saved()["currentActivity"] == "bake");
    }
}

#[test]
fn a_folder_that_cannot_be_written_holds_nothing_up_and_catches_up_later() {
    let mut bakery = Bakery::at("mix");
    let (before, obstacle) = (read_pair(&bakery.folder), bakery.folder.join(".session.json.tmp"));
    fs::create_dir(&obstacle).unwrap();
    for activity in ["prove", "bake"].repeat(10) {
        bakery.enter(activity);
    }
    bakery.restart();
    bakery.enter("cool");
    assert_eq!(read_pair(&bakery.folder), before);
    fs::remove_dir(obstacle).unwrap();
    bakery.call("record_usage", usage(&bakery.index, 0));
    assert!(bakery.is_sealed() && bakery.saved()["currentActivity"] == "cool");
}

#[test]
fn a_conversion_cut_short_between_its_two_files_is_finished() {
    let project = Project::bakery();
    let token = super::moving_in::token(&json!({ "wf": "bakery", "act": "bake" }));
    project.write(project.plan("monday").join(SEAL), &token);
    let mut bakery = Bakery::with(project, &[]);
    let [state, _] = read_pair(&bakery.folder);
    write_pair(&bakery.folder, &[state, token.into()]);
    assert_eq!(bakery.current(), "bake");
    bakery.call("get_workflow", json!({}));
    assert!(bakery.is_sealed());
}

/// A file system of 1 MiB, unmounted when dropped.
struct SmallDisk(PathBuf);

impl SmallDisk {
    fn mount(path: &Path) -> Self {
        fs::create_dir_all(path).unwrap();
        let user = Command::new("id").arg("-u").output().unwrap().stdout;
        let options = format!("size=1m,uid={}", String::from_utf8(user).unwrap().trim());
        assert!(as_root("mount").args(["-t", "tmpfs", "-o", &options, "tmpfs"]).arg(path).status().unwrap().success());
        Self(path.to_owned())
    }

    fn fill(&self) {
        fs::write(self.0.join("ballast"), vec![1; 2 << 20]).unwrap_err();
    }

    fn make_room(&self) {
        fs::remove_file(self.0.join("ballast")).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        as_root("umount").arg("--lazy").arg(&self.0).status().unwrap();
    }
}

fn as_root(program: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", r#"[ "$(id -u)" = 0 ] || set -- sudo "$@"; exec "$@""#, "sh", program]);
    command
}

#[test]
#[ignore = "mounts a file system, which takes root"]
fn a_full_disk_under_the_journal_refuses_calls_until_there_is_room() {
    let project = Project::bakery();
    let disk = SmallDisk::mount(&project.state_dir());
    let mut bakery = Bakery::with(project, &[]);
    bakery.call("record_usage", usage(&bakery.index, 0));
    disk.fill();
    assert_has(&bakery.refusal("record_usage", usage(&bakery.index, 1)), &["journal.sqlite", "full"]);
    bakery.refusal("next_activity", json!({ "activity_id": "mix" }));
    bakery.restart();
    bakery.refusal("record_usage", usage(&bakery.index, 2));
    disk.make_room();
    bakery.call("record_usage", usage(&bakery.index, 3));
    assert_eq!(bakery.usage_numbers(), [0, 3]);
    drop(disk);
}

#[test]
#[ignore = "mounts a file system, which takes root"]
fn a_full_disk_under_the_plans_leaves_a_whole_pair() {
    let project = Project::bakery();
    let disk = SmallDisk::mount(&project.plan(""));
    let mut bakery = Bakery::with(project, &[]);
    let before = read_pair(&bakery.folder);
    disk.fill();
    for activity in ["mix", "prove"] {
        bakery.enter(activity);
    }
    assert_eq!(read_pair(&bakery.folder), before);
    disk.make_room();
    bakery.restart();
    assert_eq!(bakery.current(), "prove");
    bakery.call("get_workflow", json!({}));
    assert!(bakery.is_sealed() && bakery.saved()["currentActivity"] == "prove");
    drop(disk);
}
