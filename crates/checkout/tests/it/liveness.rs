use std::io::{ErrorKind, Read};
use std::process::Stdio;

use workflow_checkout::liveness::{Held, forget, is_alive};

use crate::support::{eventually, folder_of_helper, helper};

#[test]
fn a_holder_is_alive_until_it_lets_go() {
    let root = tempfile::tempdir().unwrap();
    let dir = root.path().join("held");
    assert_eq!(is_alive(&dir, "../a/b"), None);
    let held = Held::take(&dir, "../a/b").unwrap();
    assert_eq!(Held::take(&dir, "../a/b").unwrap_err().kind(), ErrorKind::AlreadyExists);
    forget(&dir, "../a/b");
    assert_eq!(is_alive(&dir, "../a/b"), Some(true));
    assert_eq!(dir.read_dir().unwrap().count(), 1);
    drop(held);
    assert_eq!(is_alive(&dir, "../a/b"), None);
}

#[test]
fn a_killed_holder_is_dead_until_forgotten() {
    if let Some(dir) = folder_of_helper() {
        let _held = Held::take(&dir, "job").unwrap();
        std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
        return;
    }
    let root = tempfile::tempdir().unwrap();
    let dir = root.path();
    let mut holder =
        helper("liveness::a_killed_holder_is_dead_until_forgotten", dir).stdin(Stdio::piped()).spawn().unwrap();
    eventually("it holds the file", || is_alive(dir, "job") == Some(true));
    holder.kill().unwrap();
    holder.wait().unwrap();
    assert_eq!([is_alive(dir, "job"), is_alive(dir, "job")], [Some(false); 2]);
    forget(dir, "job");
    assert_eq!(is_alive(dir, "job"), None);
}
