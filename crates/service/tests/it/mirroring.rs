use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use serde_json::{Value, json};
use workflow_service::Service;

use crate::workshop::{Workshop, call, start};

#[test]
fn a_folder_that_was_out_of_reach_at_the_last_call_is_brought_up_to_date_by_a_later_process() {
    let workshop = Workshop::new();
    let service = workshop.service();
    let run = start(&service);
    let folder = PathBuf::from(service.runs().unwrap().view(&run).unwrap().folder.unwrap());
    let away = workshop.root.join("away");
    fs::rename(&folder, &away).unwrap();
    symlink("nowhere", &folder).unwrap();
    service.abort(&run).unwrap();
    fs::remove_file(&folder).unwrap();
    fs::rename(&away, &folder).unwrap();

    workshop.service().abort(&run).unwrap_err();
    let saved: Value = serde_json::from_slice(&fs::read(folder.join("session.json")).unwrap()).unwrap();
    assert_eq!(saved["status"], "aborted");
}

#[test]
fn a_torn_pair_is_mended_however_long_its_folder_could_not_be_written() {
    let workshop = Workshop::new();
    let service = workshop.service();
    let index =
        call(&service, "start_session", json!({ "workflow_id": "stool" })).unwrap().meta["session_index"].clone();
    let enter = |service: &Service, activity: &str| {
        call(service, "next_activity", json!({ "session_index": index, "activity_id": activity })).unwrap();
    };
    let folder = PathBuf::from(service.runs().unwrap().view(index.as_str().unwrap()).unwrap().folder.unwrap());
    let (seal, obstacle) = (folder.join(".session-token"), folder.join(".session.json.tmp"));
    let earlier_seal = fs::read(&seal).unwrap();
    enter(&service, "saw");
    fs::write(&seal, &earlier_seal).unwrap();
    fs::create_dir(&obstacle).unwrap();
    for activity in ["sand", "saw"].repeat(10) {
        enter(&service, activity);
    }
    fs::remove_dir(obstacle).unwrap();

    enter(&workshop.service(), "sand");
    assert_ne!(fs::read(&seal).unwrap(), earlier_seal);
}
