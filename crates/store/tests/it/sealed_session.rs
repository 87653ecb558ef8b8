use std::fs;
use std::path::Path;

use data_encoding::HEXLOWER;
use workflow_store::canonical;
use workflow_store::folder::{Disk, Folder};
use workflow_store::key::Key;

#[test]
#[ignore = "needs a session sealed by the reference server, under SHARED_DIR"]
fn a_reference_session_verifies_and_round_trips() {
    let path = Path::new(&std::env::var("SHARED_DIR").expect("SHARED_DIR is set")).join("spec/sealed-session");
    let hex = fs::read(path.join("key.hex")).unwrap();
    let key = Key::from_bytes(HEXLOWER.decode(hex.trim_ascii()).unwrap().try_into().unwrap());
    let pair = Folder::new(&Disk, &path).read().unwrap().unwrap();
    let seal = pair.seal.unwrap();

    assert!(key.verify(&pair.bytes, &seal));
    for position in 0..pair.bytes.len() {
        let mut edited = pair.bytes.clone();
        edited[position] ^= 1;
        assert!(!key.verify(&edited, &seal), "an edit at byte {position} went unnoticed");
    }

    let mut document: serde_json::Value = serde_json::from_slice(&pair.bytes).unwrap();
    // Otherwise the outermost keys would already be in the right order.
    document.sort_all_objects();
    assert_eq!(String::from_utf8(canonical::to_bytes(&document)), String::from_utf8(pair.bytes));

    let original = document["planningFolderPath"].as_str().unwrap();
    assert_eq!(key.index(original), "C47EAT");
    assert_eq!(key.index(&format!("{original}:triggeredWorkflows.0.state")), "7I3B3K");
}
