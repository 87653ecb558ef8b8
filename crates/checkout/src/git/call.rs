//! Calls the user's `git`.

use std::ffi::OsStr;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

/// Set when we are started from a hook or an alias, where they may name another repository.
const REPOSITORY_VARIABLES: [&str; 9] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
];

/// Standard output, if it succeeded.
pub(super) fn git(directory: &Path, arguments: &[impl AsRef<OsStr>]) -> Option<Vec<u8>> {
    git_with_input(directory, arguments, b"")
}

/// `input` must fit in a pipe.
pub(super) fn git_with_input(directory: &Path, arguments: &[impl AsRef<OsStr>], input: &[u8]) -> Option<Vec<u8>> {
    let mut command = command(directory, arguments);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let written = child.stdin.take()?.write_all(input);
    let output = child.wait_with_output().ok()?;
    (written.is_ok() && output.status.success()).then_some(output.stdout)
}

pub(super) fn command(directory: &Path, arguments: &[impl AsRef<OsStr>]) -> Command {
    let mut command = Command::new("git");
    // The file system monitor is the one hook that reading would run.
    command.args(["--no-optional-locks", "-c", "core.fsmonitor="]).args(arguments).current_dir(directory);
    for name in REPOSITORY_VARIABLES {
        command.env_remove(name);
    }
    command
}
