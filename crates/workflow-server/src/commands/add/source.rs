//! A repository's workflows at one commit. They are read from git's objects and never checked out, so no link is
//! followed and no filter or hook is run.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;
use workflow_corpus::{Sources, join_path, top_name};
use workflow_service::definitions::{MAX_FILE_BYTES, is_definition};
use workflow_syntax::{SourceFile, clip};

use crate::commands::git::{self, Entry, Kind};
use crate::commands::install::File;

const MAX_FILES: usize = 20_000;
const MAX_BYTES: u64 = 64 << 20;

/// What the user typed, in its parts.
pub(super) struct Address {
    url: String,
    pub(super) reference: Option<String>,
}

pub(super) struct Source {
    repository: TempDir,
    pub(super) commit: String,
    /// By their paths in the folder of workflows. Hidden ones are left out.
    entries: BTreeMap<String, Entry>,
}

impl Address {
    pub(super) fn parse(typed: &str) -> Result<Self> {
        let typed = typed.trim();
        let (url, reference) = match typed.rsplit_once('#').filter(|_| !Path::new(typed).is_dir()) {
            Some((url, reference)) => (url, Some(reference)),
            None => (typed, None),
        };
        ensure!(!url.is_empty() && !url.starts_with('-'), "`{}` is not the address of a git repository", clip(url));
        if let Some(name) = reference.filter(|name| name.is_empty() || name.starts_with('-')) {
            bail!("`#{}` is not a branch, a tag or a commit. Name one, or leave the `#` out", clip(name));
        }
        let folder = Path::new(url).canonicalize().ok().and_then(|path| Some(path.to_str()?.to_owned()));
        Ok(Self { url: folder.unwrap_or_else(|| url.to_owned()), reference: reference.map(str::to_owned) })
    }

    /// The URL without a password or a token, since it is printed and committed.
    pub(super) fn public_url(&self) -> String {
        let Some((scheme, rest)) = self.url.split_once("://") else { return self.url.clone() };
        let authority = &rest[..rest.find('/').unwrap_or(rest.len())];
        match authority.rsplit_once('@') {
            Some((user, _)) if scheme != "ssh" || user.contains(':') => {
                format!("{scheme}://{}", &rest[user.len() + 1..])
            }
            _ => self.url.clone(),
        }
    }
}

impl Source {
    pub(super) fn fetch(address: &Address) -> Result<Self> {
        let (repository, url) = (tempfile::tempdir()?, address.public_url());
        let reference = address.reference.as_deref();
        let branch = reference.map(|name| format!("--branch={name}"));
        let mut arguments =
            vec!["-c", "protocol.ext.allow=never", "clone", "--quiet", "--bare", "--no-local", "--template="];
        // A commit can be found only in the whole history.
        if reference.is_none_or(|name| !name.bytes().all(|byte| byte.is_ascii_hexdigit())) {
            arguments.extend(["--depth=1"].into_iter().chain(branch.as_deref()));
        }
        // Git can be set to refuse a bare repository that it finds, unless that is a folder's `.git`.
        arguments.extend(["--", &address.url, ".git"]);
        git::line(repository.path(), &arguments).with_context(|| format!("cannot fetch {url}"))?;
        let name = reference.unwrap_or("HEAD");
        let commit = git::commit(repository.path(), name).ok();
        let commit = commit.with_context(|| {
            format!("{url} has no commit `{}`. Name a branch, a tag or a commit after a `#`", clip(name))
        })?;
        let entries = within_workflows(git::entries(repository.path(), &commit)?);
        Ok(Self { repository, commit, entries })
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    pub(super) fn definitions(&self) -> Result<Sources> {
        let paths: Vec<_> = self.paths().filter(|path| is_definition(path)).collect();
        let mut sources = Sources::default();
        for (path, file) in paths.iter().zip(self.read(&paths)?) {
            match file.and_then(|file| String::from_utf8(file.content).map_err(|_| "is not UTF-8 text".to_owned())) {
                Ok(text) => sources.insert(Arc::new(SourceFile::new(*path, &text))),
                Err(why) => sources.insert_unreadable(path, why),
            }
        }
        Ok(sources)
    }

    /// Each of these files, or why it cannot be copied.
    pub(super) fn read(&self, paths: &[&str]) -> Result<Vec<Result<File, String>>> {
        ensure!(
            paths.len() <= MAX_FILES,
            "that is over the limit of {MAX_FILES} files. Keep the workflows in a folder named `workflows`"
        );
        let found = self.with_links_resolved(paths)?;
        let readable: Vec<_> = found.iter().flatten().copied().collect();
        let bytes: u64 = readable.iter().map(|entry| entry.bytes).sum();
        ensure!(
            bytes <= MAX_BYTES,
            "that is over the limit of {} MiB. Keep the workflows in a folder named `workflows`",
            MAX_BYTES >> 20
        );
        let mut contents = git::contents(self.repository.path(), &readable)?.into_iter();
        let mut file = |entry: &Entry| File {
            content: contents.next().unwrap_or_default(),
            is_executable: entry.kind == Kind::Executable,
        };
        Ok(found.into_iter().map(|entry| entry.map(&mut file)).collect())
    }

    /// A link to another of these files stands for that file.
    fn with_links_resolved(&self, paths: &[&str]) -> Result<Vec<Result<&Entry, String>>> {
        let is_link = |entry: &&Entry| entry.kind == Kind::Link && entry.bytes <= 4096;
        let links: Vec<_> = paths.iter().map(|path| &self.entries[*path]).filter(is_link).collect();
        let mut targets = git::contents(self.repository.path(), &links)?.into_iter();
        let resolved = paths.iter().map(|path| {
            let mut entry = &self.entries[*path];
            if is_link(&entry) {
                let target = join_path(path, &String::from_utf8_lossy(&targets.next().unwrap_or_default()));
                entry = target.and_then(|target| self.entries.get(&target)).unwrap_or(entry);
            }
            match entry.kind {
                Kind::Link => Err("is a symbolic link that does not lead to a file among the workflows".to_owned()),
                Kind::Submodule => Err("is a submodule, which is not fetched".to_owned()),
                _ if entry.bytes > MAX_FILE_BYTES => Err(format!("is over the limit of {} MiB", MAX_FILE_BYTES >> 20)),
                _ => Ok(entry),
            }
        });
        Ok(resolved.collect())
    }
}

/// The files of its `workflows` folder if that has any YAML, else all.
fn within_workflows(entries: Vec<Entry>) -> BTreeMap<String, Entry> {
    const FOLDER: &str = "workflows/";
    let is_yaml = |path: &str| top_name(path.rsplit('/').next().unwrap_or(path)).is_some();
    let has_folder = entries.iter().any(|entry| entry.path.starts_with(FOLDER) && is_yaml(&entry.path));
    let placed = entries.into_iter().filter_map(|entry| {
        let path = entry.path.strip_prefix(if has_folder { FOLDER } else { "" })?.to_owned();
        is_plain_path(&path).then_some((path, entry))
    });
    placed.collect()
}

/// Whether it leads to a place inside a folder, through nothing hidden. Git itself does not see to that.
pub(super) fn is_plain_path(path: &str) -> bool {
    path.split('/').all(|name| !name.is_empty() && !name.starts_with('.') && !name.contains(char::is_control))
}
