use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use serde_json::{Value, json};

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

    call(&workshop.service(), "run_status", json!({ "run": run })).unwrap();
    let saved: Value = serde_json::from_slice(&fs::read(folder.join("session.json")).unwrap()).unwrap();
    assert_eq!(saved["status"], "aborted");
}
