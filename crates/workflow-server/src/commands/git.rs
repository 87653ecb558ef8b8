//! Reads what git has recorded, without touching a working tree or an index.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// A hook sets these for its own repository, and they would make git take any folder for that.
const REPOSITORY_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"];

/// A file of a commit.
pub(super) struct Entry {
    pub(super) path: String,
    pub(super) kind: Kind,
    pub(super) bytes: u64,
    object: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Plain,
    Executable,
    Link,
    Submodule,
}

/// The files of a commit under `folder`, by their paths from there.
pub(super) fn entries(folder: &Path, commit: &str) -> Result<Vec<Entry>> {
    let listing = git(folder, &["ls-tree", "-r", "-z", "--long", commit], "")?;
    Ok(String::from_utf8_lossy(&listing).split('\0').filter_map(entry).collect())
}

/// From `<mode> <type> <object> <size>\t<path>`.
fn entry(line: &str) -> Option<Entry> {
    let (about, path) = line.split_once('\t')?;
    let [mode, _, object, size] = about.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    let kind = match mode {
        "100755" => Kind::Executable,
        "120000" => Kind::Link,
        "160000" => Kind::Submodule,
        _ => Kind::Plain,
    };
    Some(Entry { path: path.to_owned(), kind, bytes: size.parse().unwrap_or(0), object: object.to_owned() })
}

/// What each holds. For a link, that is its target's path.
pub(super) fn contents(folder: &Path, entries: &[&Entry]) -> Result<Vec<Vec<u8>>> {
    let request: String = entries.iter().map(|entry| format!("{}\n", entry.object)).collect();
    let reply = git(folder, &["cat-file", "--batch=%(objectsize)"], &request)?;
    let (mut contents, mut rest) = (Vec::new(), &reply[..]);
    for entry in entries {
        let (content, after) = next_blob(rest).with_context(|| format!("git does not have {}", entry.path))?;
        contents.push(content.to_vec());
        rest = after;
    }
    Ok(contents)
}

/// Splits `<size>\n<content>\n` from what follows it.
fn next_blob(reply: &[u8]) -> Option<(&[u8], &[u8])> {
    let header = reply.iter().position(|byte| *byte == b'\n')?;
    let size = std::str::from_utf8(&reply[..header]).ok()?.parse().ok()?;
    let (content, rest) = reply[header + 1..].split_at_checked(size)?;
    Some((content, rest.get(1..)?))
}

/// The id of the commit that a user's words name.
pub(super) fn commit(folder: &Path, name: &str) -> Result<String> {
    line(folder, &["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")])
}

pub(super) fn line(folder: &Path, arguments: &[&str]) -> Result<String> {
    Ok(String::from_utf8(git(folder, arguments, "")?)?.trim().to_owned())
}

fn git(folder: &Path, arguments: &[&str], input: &str) -> Result<Vec<u8>> {
    let mut command = Command::new("git");
    command.current_dir(folder).args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    for name in REPOSITORY_VARIABLES {
        command.env_remove(name);
    }
    let mut child = command.spawn().context("cannot start git; install it")?;
    let mut stdin = child.stdin.take().context("git has no input")?;
    // Git answers as it reads, so writing and reading in turn would fill both pipes.
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input.as_bytes()));
        child.wait_with_output()
    })?;
    let said = crate::terminal::printable(String::from_utf8_lossy(&output.stderr).trim());
    ensure!(output.status.success(), "git says: {said}");
    Ok(output.stdout)
}
