//! A corpus as git recorded it, read without touching the working tree or the index.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use workflow_corpus::Sources;
use workflow_lint::{CONFIG_FILE, TRIAGE_FILE};
use workflow_service::definitions::is_definition;
use workflow_syntax::SourceFile;

pub(super) struct Revision {
    files: BTreeMap<String, Vec<u8>>,
}

impl Revision {
    /// The folder at the merge base of HEAD and `name`, so that later work on `name` is not held against this change.
    pub(super) fn read(folder: &Path, name: &str) -> Result<Self> {
        let line = |arguments: &[&str]| {
            Ok::<_, anyhow::Error>(String::from_utf8(git(folder, arguments, "")?)?.trim().to_owned())
        };
        let commit = line(&["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")])
            .with_context(|| format!("--since: `{name}` is not a revision of a repository at {}", folder.display()))?;
        let base = line(&["merge-base", "--end-of-options", &commit, "HEAD"]).with_context(|| {
            format!("--since: `{name}` and HEAD share no history; in a shallow clone, run `git fetch --unshallow`")
        })?;

        let listing = git(folder, &["ls-tree", "-r", "-z", &base], "")?;
        let listing = String::from_utf8_lossy(&listing);
        let blobs: Vec<_> = listing.split('\0').filter_map(regular_file).filter(|(_, path)| is_wanted(path)).collect();
        let request: String = blobs.iter().map(|(object, _)| format!("{object}\n")).collect();
        let reply = git(folder, &["cat-file", "--batch=%(objectsize)"], &request)?;

        let (mut files, mut rest) = (BTreeMap::new(), &reply[..]);
        for (_, path) in blobs {
            let (content, after) =
                next_blob(rest).with_context(|| format!("--since: git does not have {path} at {base}"))?;
            files.insert(path.to_owned(), content.to_vec());
            rest = after;
        }
        Ok(Self { files })
    }

    /// Empty if the file was not there.
    pub(super) fn text(&self, path: &str) -> String {
        self.files.get(path).map(|bytes| String::from_utf8_lossy(bytes).into_owned()).unwrap_or_default()
    }

    pub(super) fn sources(&self) -> Sources {
        let mut sources = Sources::default();
        for (path, bytes) in self.files.iter().filter(|(path, _)| is_definition(path)) {
            match std::str::from_utf8(bytes) {
                Ok(text) => sources.insert(Arc::new(SourceFile::new(path, text))),
                Err(error) => sources.insert_unreadable(path, error.to_string()),
            }
        }
        sources
    }
}

/// The object and the path of `<mode> blob <object>\t<path>`, unless it is a link or a submodule.
fn regular_file(entry: &str) -> Option<(&str, &str)> {
    let (about, path) = entry.split_once('\t')?;
    about.starts_with("100").then_some((about.rsplit(' ').next()?, path))
}

fn is_wanted(path: &str) -> bool {
    let is_hidden = path.split('/').any(|name| name.starts_with('.'));
    (is_definition(path) && !is_hidden) || [CONFIG_FILE, TRIAGE_FILE].contains(&path)
}

/// Splits `<size>\n<content>\n` from what follows it.
fn next_blob(reply: &[u8]) -> Option<(&[u8], &[u8])> {
    let header = reply.iter().position(|byte| *byte == b'\n')?;
    let size = std::str::from_utf8(&reply[..header]).ok()?.parse().ok()?;
    let (content, rest) = reply[header + 1..].split_at_checked(size)?;
    Some((content, rest.get(1..)?))
}

fn git(folder: &Path, arguments: &[&str], input: &str) -> Result<Vec<u8>> {
    let mut command = Command::new("git");
    // A hook sets these for the top of the repository, and they would make git take this folder for that.
    command.current_dir(folder).args(arguments).env_remove("GIT_DIR").env_remove("GIT_WORK_TREE");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().context("cannot start git; install it")?;
    let mut stdin = child.stdin.take().context("git has no input")?;
    // Git answers as it reads, so writing and reading in turn would fill both pipes.
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input.as_bytes()));
        child.wait_with_output()
    })?;
    ensure!(output.status.success(), "git {}: {}", arguments[0], String::from_utf8_lossy(&output.stderr).trim());
    Ok(output.stdout)
}
