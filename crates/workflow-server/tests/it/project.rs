//! A throwaway project and home folder in which to run the real binary.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_workflow-server");

pub(crate) struct Project {
    _folder: TempDir,
    pub(crate) root: PathBuf,
    pub(crate) home: PathBuf,
}

impl Project {
    pub(crate) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        // Both names need quoting in a shell.
        let [root, home] = ["Ann's $project", "my home"].map(|name| folder.path().canonicalize().unwrap().join(name));
        for path in [&root, &home] {
            fs::create_dir(path).unwrap();
        }
        Self { _folder: folder, root, home }
    }

    pub(crate) fn write(&self, path: impl AsRef<Path>, text: &str) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub(crate) fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    /// Every file under the project, with its text.
    pub(crate) fn files(&self) -> Vec<(PathBuf, String)> {
        let entries = walkdir::WalkDir::new(&self.root).sort_by_file_name().into_iter().map(Result::unwrap);
        entries
            .filter(|entry| entry.path().is_file())
            .map(|file| (file.path().into(), String::from_utf8_lossy(&fs::read(file.path()).unwrap()).into_owned()))
            .collect()
    }

    pub(crate) fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root).env_clear().env("HOME", &self.home);
        command
    }

    /// What a command that must succeed printed.
    pub(crate) fn run(&self, arguments: &[&str]) -> String {
        let output = self.command(BINARY).args(arguments).output().unwrap();
        assert!(output.status.success(), "{arguments:?}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub(crate) fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[arguments, &["--json"]].concat())).unwrap()
    }

    /// The complaint of a command that must exit with `code` and change nothing.
    pub(crate) fn refusal(&self, arguments: &[&str], code: i32) -> String {
        let before = self.files();
        let output = self.command(BINARY).args(arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(code), "{arguments:?}: {output:?}");
        assert_eq!(self.files(), before);
        String::from_utf8(output.stderr).unwrap()
    }
}

#[track_caller]
pub(crate) fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}
