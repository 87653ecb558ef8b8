//! A throwaway project and home folder in which to run the real binary.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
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

    /// The exit code, then standard output and error.
    pub(crate) fn outcome(&self, arguments: &[&str]) -> (i32, String) {
        let mut command = self.command(BINARY);
        let output = command.env("PATH", std::env::var_os("PATH").unwrap()).args(arguments).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }

    /// What a command that must exit with `code` printed, on either stream.
    #[track_caller]
    pub(crate) fn exits_with(&self, code: i32, arguments: &[&str]) -> String {
        let (actual, said) = self.outcome(arguments);
        assert_eq!(actual, code, "{arguments:?}: {said}");
        said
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

/// A terminal: the user's end, and the program's.
pub(crate) fn terminal() -> (File, File) {
    let user = File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap());
    grantpt(&user).and_then(|()| unlockpt(&user)).unwrap();
    let name = ptsname(&user, Vec::new()).unwrap();
    (user, rustix::fs::open(name, OFlags::RDWR | OFlags::NOCTTY, Mode::empty()).unwrap().into())
}

#[track_caller]
pub(crate) fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}
