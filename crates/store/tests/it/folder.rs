use std::fs;
use std::os::unix::fs::symlink;

use workflow_store::folder::{Disk, Folder, MAX_STATE_MIB, Pair};

use crate::support::{assert_mentions, mode, names_in, race, scratch};

fn pair(bytes: &str, seal: &str) -> Option<Pair> {
    Some(Pair { bytes: bytes.into(), seal: Some(seal.into()) })
}

#[test]
fn a_write_leaves_two_private_files_and_clears_old_drafts() {
    let (_guard, path) = scratch();
    let folder = Folder::new(&Disk, &path);
    fs::write(path.join(".session.json.tmp"), "left by a kill").unwrap();
    assert_eq!(folder.read().unwrap(), None);
    assert!(folder.file_names().unwrap().is_empty());

    folder.write(b"{}", "abc").unwrap();
    assert_eq!(folder.read().unwrap(), pair("{}", "abc"));
    assert_eq!(names_in(&path), [".session-token", "session.json"]);
    assert_eq!((mode(&path.join("session.json")), mode(&path.join(".session-token"))), (0o600, 0o600));

    fs::create_dir(path.join("notes")).unwrap();
    assert_eq!(folder.file_names().unwrap(), [".session-token", "session.json"]);
}

#[test]
fn a_seal_is_trimmed_or_missing() {
    let (_guard, path) = scratch();
    let folder = Folder::new(&Disk, &path);
    fs::write(path.join("session.json"), "{}").unwrap();
    assert_eq!(folder.read().unwrap().unwrap().seal, None);
    folder.write_seal("\u{feff} abc\r\n").unwrap();
    assert_eq!(folder.read().unwrap(), pair("{}", "abc"));
}

#[test]
fn failing_to_write_the_seal_changes_neither_file() {
    let (_guard, path) = scratch();
    let folder = Folder::new(&Disk, &path);
    folder.write(b"old", "old seal").unwrap();
    fs::create_dir(path.join(".session-token.tmp")).unwrap();
    assert_mentions(folder.write(b"new", "new seal").unwrap_err(), &["cannot write", ".session-token"]);
    assert_eq!(folder.read().unwrap(), pair("old", "old seal"));
    assert!(!path.join(".session.json.tmp").exists());
}

#[test]
fn the_stamp_follows_both_files() {
    let (_guard, path) = scratch();
    let folder = Folder::new(&Disk, &path);
    assert!(folder.stamp().is_absent());
    folder.write(b"1", "a").unwrap();
    let written = folder.stamp();
    assert!(!written.is_absent());
    assert_eq!(folder.stamp(), written);
    folder.write_seal("b").unwrap();
    let resealed = folder.stamp();
    assert_ne!(resealed, written);
    fs::write(path.join("session.json"), "22").unwrap();
    assert_ne!(folder.stamp(), resealed);
}

#[test]
fn what_cannot_be_read_is_never_absent() {
    let (_guard, path) = scratch();
    let (folder, state) = (Folder::new(&Disk, &path), path.join("session.json"));
    symlink("nowhere", &state).unwrap();
    assert!(!folder.stamp().is_absent());
    assert_mentions(folder.read().unwrap_err(), &["session.json", "symbolic link"]);

    fs::remove_file(&state).unwrap();
    fs::File::create(&state).unwrap().set_len((MAX_STATE_MIB << 20) + 1).unwrap();
    assert_mentions(folder.read().unwrap_err(), &["256 MiB"]);

    fs::remove_file(&state).unwrap();
    fs::create_dir(&state).unwrap();
    assert_mentions(folder.read().unwrap_err(), &["not a regular file"]);
}

#[test]
fn the_lock_keeps_every_update() {
    let (_guard, path) = scratch();
    let folder = Folder::new(&Disk, &path);
    folder.write(b"", "").unwrap();
    race(8, |_| {
        for _ in 0..5 {
            let _lock = folder.lock().unwrap();
            folder.write(&[folder.read().unwrap().unwrap().bytes, vec![b'x']].concat(), "").unwrap();
        }
    });
    assert_eq!(folder.read().unwrap().unwrap().bytes.len(), 40);
    assert!(Folder::new(&Disk, path.join("gone")).lock().is_err_and(|error| error.is_not_found()));
}
