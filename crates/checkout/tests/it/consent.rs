use std::fs;
use std::path::{Path, PathBuf};

use workflow_checkout::consent::{Allowed, Consents};

use crate::support::mode;

const VERSION_1: &str = include_str!("../fixtures/allowed-v1.json");

fn plain(text: &str) -> Allowed {
    Allowed { text: text.into(), env: Default::default() }
}

fn only_file(state: &Path) -> PathBuf {
    state.join("allowed").read_dir().unwrap().next().unwrap().unwrap().path()
}

#[test]
fn consent_belongs_to_one_project_by_any_path() {
    let root = tempfile::tempdir().unwrap();
    let consents = |project| Consents::new(root.path(), &root.path().join(project));
    fs::create_dir(root.path().join("shop")).unwrap();
    std::os::unix::fs::symlink("shop", root.path().join("link")).unwrap();
    consents("shop").allow(&[plain("a"), plain("b"), plain("a")]).unwrap();
    assert_eq!(consents("link").list().unwrap(), [plain("a"), plain("b")]);
    assert_eq!(consents("other").list().unwrap(), []);
    assert_eq!(mode(&only_file(root.path())), 0o600);
    assert_eq!(consents("shop").revoke(|command| command.text == "a"), Ok(1));
    assert_eq!(consents("shop").list().unwrap(), [plain("b")]);
}

#[test]
fn writers_at_once_lose_nothing() {
    let root = tempfile::tempdir().unwrap();
    let consents = &Consents::new(root.path(), Path::new("/projects/shop"));
    std::thread::scope(|scope| {
        for number in 0..16 {
            scope.spawn(move || consents.allow(&[plain(&number.to_string())]).unwrap());
        }
    });
    assert_eq!(consents.list().unwrap().len(), 16);
}

#[test]
fn version_1_is_read_where_it_was_written() {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir(root.path().join("allowed")).unwrap();
    fs::write(root.path().join("allowed/e90ec126c37f02cc005f0bb3c5b5689a.json"), VERSION_1).unwrap();
    let env = [("VERSION".into(), "v{release_version}".into())].into();
    let expected = [plain("make test"), Allowed { text: "git tag \"$VERSION\"".into(), env }];
    assert_eq!(Consents::new(root.path(), Path::new("/projects/shop")).list().unwrap(), expected);
}

#[test]
fn a_newer_or_damaged_file_is_refused_and_kept() {
    let root = tempfile::tempdir().unwrap();
    let consents = Consents::new(root.path(), Path::new("/projects/shop"));
    consents.allow(&[plain("a")]).unwrap();
    let file = only_file(root.path());
    for (contents, advice) in [(r#"{"version": 2}"#, "Upgrade workflow-server"), ("{", "Delete it")] {
        fs::write(&file, contents).unwrap();
        assert!(consents.allow(&[plain("b")]).unwrap_err().contains(advice));
        assert!(consents.revoke(|_| true).unwrap_err().contains(advice));
        assert_eq!(fs::read_to_string(&file).unwrap(), contents);
    }
}
