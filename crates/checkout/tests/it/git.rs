use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;
use workflow_checkout::git::{ChangedFile, Files, Version};

use crate::support::{eventually, folder_of_helper, helper};

const FIRST_COMMIT: &str =
    "git init -q; mkdir src; echo a >src/a; echo b >b; echo '*.tmp' >.gitignore; git add .; git commit -qm first";

struct Checkout {
    root: TempDir,
    workspace: &'static str,
}

impl Checkout {
    fn new(script: &str) -> Self {
        let checkout = Self { root: tempfile::tempdir().unwrap(), workspace: "project" };
        fs::create_dir(checkout.root.path().join("project")).unwrap();
        checkout.sh(script);
        checkout
    }

    fn sh(&self, script: &str) -> String {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(self.root.path().join("project"));
        command.env("GIT_CONFIG_GLOBAL", "/dev/null");
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "A").env(format!("GIT_{role}_EMAIL"), "a@example.com");
        }
        let output = command.output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    fn files(&self) -> Files {
        files(self.root.path(), self.workspace)
    }

    #[track_caller]
    fn expect(&self, script: &str, changed: &[&str]) {
        let before = self.files().mark().unwrap();
        self.sh(script);
        let after = self.files().mark().unwrap();
        assert_eq!(self.files().changed(&before, &after).unwrap(), changed, "{script}");
        assert_eq!(before == after, changed.is_empty(), "{script}");
    }
}

fn files(root: &Path, workspace: &str) -> Files {
    Files::new(&root.join(workspace), &[root.join(workspace).join("plans")], &root.join("cache"))
}

#[test]
fn outside_a_checkout_there_is_no_mark() {
    let checkout = Checkout::new("echo a >a");
    assert_eq!(checkout.files().mark(), None);
    assert_eq!(checkout.files().changed("00", "../project/a"), None);
}

#[test]
#[ignore = "needs git"]
fn the_mark_follows_the_files_and_not_git() {
    let checkout = Checkout::new(FIRST_COMMIT);
    for (script, changed) in [
        ("echo A >src/a", &["src/a"][..]),
        ("chmod +x b", &["b"]),
        ("echo new >src/new; ln -s nowhere link", &["link", "src/new"]),
        ("ln -sf elsewhere link", &["link"]),
        ("mv b c", &["b", "c"]),
        ("rm c; mkdir c; echo d >c/d", &["c", "c/d"]),
        ("rm -r c; : >c", &["c", "c/d"]),
        ("mkdir plans; echo p >plans/p; echo x >x.tmp; echo q >plans-b", &["plans-b"]),
    ] {
        checkout.expect(script, changed);
        for same in ["git add -N .", "git add -A", "git commit -qm next", "touch src/a"] {
            checkout.expect(same, &[]);
        }
    }
    checkout.expect("git rm -q --cached src/a; echo P >plans/p", &[]);
}

#[test]
#[ignore = "needs git"]
fn odd_names_and_no_commit_yet() {
    let checkout = Checkout::new("git init -q");
    let script = r#"for name in -n 'a b' "$(printf 'c\n\td')" '"é*' "$(printf 'z\377')"; do echo 1 >"./$name"; done"#;
    checkout.expect(script, &["\"é*", "-n", "a b", "c\n\td", "z\u{fffd}"]);
    checkout.expect("git add .", &[]);
}

#[test]
#[ignore = "needs git"]
fn settings_of_git_neither_hide_nor_invent_a_change() {
    let checkout = Checkout::new(FIRST_COMMIT);
    checkout.expect("git update-index --assume-unchanged b; git update-index --skip-worktree src/a", &[]);
    checkout.expect("echo B >b; echo A >src/a", &["b", "src/a"]);
    checkout.sh("git config core.autocrlf true; git config core.fileMode false");
    checkout.expect(r"printf 'x\r\n' >x; chmod +x x", &["x"]);
    checkout.expect("git add x", &[]);
}

#[test]
#[ignore = "needs git"]
fn a_workspace_below_the_root_or_in_a_worktree_sees_only_itself() {
    let mut checkout = Checkout::new(FIRST_COMMIT);
    checkout.workspace = "project/src";
    checkout.expect("echo B >b; echo A >src/a; echo n >src/n", &["a", "n"]);
    checkout.expect("git add .", &[]);
    checkout.sh("git worktree add -q ../linked; mkdir ignored.tmp; echo a >ignored.tmp/a");
    checkout.workspace = "linked";
    checkout.expect("echo C >b; echo L >../linked/src/a", &["src/a"]);
    checkout.workspace = "project/ignored.tmp";
    assert_eq!(checkout.files().mark(), None);
}

#[test]
#[ignore = "needs git"]
fn a_conflict_is_a_file_like_any_other() {
    let checkout = Checkout::new(FIRST_COMMIT);
    checkout.sh("git checkout -qb side; echo 1 >b; git commit -qam 1; git checkout -q -; echo 2 >b; git commit -qam 2");
    checkout.expect("git merge side || true", &["b"]);
    checkout.expect("echo 3 >b", &["b"]);
    checkout.expect("git add b", &[]);
}

#[test]
#[ignore = "needs git"]
fn a_change_inside_a_submodule_counts() {
    let checkout = Checkout::new(FIRST_COMMIT);
    checkout.expect("git init -q lib; cd lib; echo 1 >x; git add x; git commit -qm x", &["lib/x"]);
    checkout.expect("git submodule -q add ./lib lib; git submodule -q absorbgitdirs", &[".gitmodules"]);
    checkout.expect("echo 2 >lib/x; echo 1 >lib/y", &["lib/x", "lib/y"]);
    checkout.expect("cd lib; git add .; git commit -qm y; cd ..; git commit -qam lib", &[]);
    checkout.expect("git submodule -q deinit -f lib", &["lib", "lib/x", "lib/y"]);
}

#[test]
#[ignore = "needs git"]
fn the_repository_is_only_read() {
    let checkout = Checkout::new(FIRST_COMMIT);
    checkout.sh("echo s >b; git stash -q; git update-index --split-index; : >.git/index.lock");
    checkout.sh("git config core.fsmonitor 'touch .git/hook-ran; false'");
    let contents = "find .git -type f | sort | xargs cksum";
    let before = checkout.sh(contents);
    checkout.expect("echo B >b; touch src/a; echo n >n", &["b", "n"]);
    assert_eq!(checkout.sh(contents), before);
}

#[test]
#[ignore = "needs git"]
fn another_process_agrees_whatever_it_inherits() {
    if let Some(root) = folder_of_helper() {
        fs::write(root.join("mark"), files(&root, "project").mark().unwrap()).unwrap();
        return;
    }
    let checkout = Checkout::new(FIRST_COMMIT);
    checkout.sh("echo kept >kept.tmp; git add -f kept.tmp");
    let root = checkout.root.path();
    let mut other = helper("git::another_process_agrees_whatever_it_inherits", root);
    assert!(other.env("GIT_DIR", root).env("GIT_INDEX_FILE", root.join("none")).status().unwrap().success());
    checkout.sh("echo B >b");
    let (before, after) = (fs::read_to_string(root.join("mark")).unwrap(), checkout.files().mark().unwrap());
    assert_eq!(checkout.files().changed(&before, &after).unwrap(), ["b"]);
    checkout.sh("rm -r ../cache");
    assert_eq!(checkout.files().changed(&before, &after), None);
}

#[test]
#[ignore = "needs git"]
fn a_large_file_is_not_copied_and_soon_not_read_again() {
    let checkout = Checkout::new(FIRST_COMMIT);
    checkout.sh("echo 'big filter=count' >.gitattributes; git config filter.count.clean 'echo >>../reads; cat'");
    checkout.expect("head -c 8000000 /dev/zero >big", &["big"]);
    eventually("its id is remembered", || {
        checkout.sh("rm -f ../reads");
        checkout.files().mark().unwrap();
        !checkout.root.path().join("reads").exists()
    });
    checkout.expect("touch -r big ../times; printf x | dd of=big conv=notrunc; touch -r ../times big", &["big"]);
    assert_eq!(checkout.sh("find ../cache .git -size +100"), "");
}

#[test]
#[ignore = "needs git"]
fn the_cache_drops_what_is_old_and_keeps_what_is_used() {
    let checkout = Checkout::new(FIRST_COMMIT);
    let first = checkout.files().mark().unwrap();
    let old = checkout.root.path().join("cache/manifests-1/old");
    File::create(&old).unwrap().set_len(128 << 20).unwrap();
    for round in 0..16 {
        checkout.sh(&format!("echo {round} >b"));
        let mark = checkout.files().mark().unwrap();
        assert_eq!(checkout.files().changed(&first, &mark).unwrap(), ["b"]);
    }
    assert!(!old.exists());
}

/// Each changed file's path, with its two versions.
fn diff(checkout: &Checkout, files: Option<Vec<ChangedFile>>) -> Vec<(String, [Version; 2])> {
    let files = files.unwrap();
    files.iter().map(|file| file.path.display().to_string()).zip(checkout.files().versions(&files)).collect()
}

fn text(text: &str) -> Version {
    Version::Text(text.to_owned())
}

#[test]
#[ignore = "needs git"]
fn a_diff_starts_from_the_files_as_they_were_committed_or_not() {
    let checkout = Checkout::new(FIRST_COMMIT);
    checkout.sh("echo mine >>b; echo draft >notes; git init -q inner; echo i >inner/i; git -C inner add i");
    let mark = checkout.files().mark().unwrap();
    checkout.sh("echo theirs >>b; git rm -q src/a; echo j >inner/i; ln -s ../cache link; git commit -qam second");
    checkout.sh("printf 'a\\0b' >picture; head -c 10000000 /dev/zero | tr '\\0' x >large");
    let expected = [
        ("b", [text("b\nmine\n"), text("b\nmine\ntheirs\n")]),
        ("inner/i", [text("i\n"), text("j\n")]),
        ("large", [Version::Absent, Version::TooLarge(10_000_000)]),
        ("link", [Version::Absent, text("../cache")]),
        ("picture", [Version::Absent, Version::Binary(3)]),
        ("src/a", [text("a\n"), Version::Absent]),
    ];
    assert_eq!(diff(&checkout, checkout.files().since_mark(&mark)), expected.map(|(path, both)| (path.into(), both)));

    checkout.sh("rm -r ../cache");
    assert_eq!(checkout.files().since_mark(&mark), None);
    let since_first = diff(&checkout, checkout.files().since_commit("HEAD~"));
    assert_eq!(since_first[0], ("b".into(), [text("b\n"), text("b\nmine\ntheirs\n")]));
}

#[test]
#[ignore = "needs git"]
fn a_diff_has_no_file_that_git_ignores_or_has_come_to_ignore() {
    let checkout = Checkout::new(FIRST_COMMIT);
    checkout.sh("echo secret >kept.env; echo secret >src/gone.env");
    let mark = checkout.files().mark().unwrap();
    checkout.sh("echo '*.env' >>.gitignore; rm src/gone.env; echo secret >new.tmp");
    let changed = diff(&checkout, checkout.files().since_mark(&mark));
    assert_eq!(changed, [(".gitignore".into(), [text("*.tmp\n"), text("*.tmp\n*.env\n")])]);
}
