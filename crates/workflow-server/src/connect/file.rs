//! Edits to files: worked out first, written later.

use std::fs::{self, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde::Serialize;
use tempfile::NamedTempFile;

#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) changes: Vec<Change>,
    /// The new text of each file that changes. `None` deletes it.
    texts: IndexMap<PathBuf, Option<String>>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Change {
    pub(crate) path: PathBuf,
    /// `server`, `rule`, `hooks` or `permission`.
    pub(crate) holds: &'static str,
    pub(crate) status: Status,
    /// Our part alone, since the rest of the file may hold secrets.
    pub(crate) ours: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Created,
    Updated,
    Unchanged,
    Removed,
}

/// Empty if it cannot be read.
pub(crate) fn text_of(path: &Path) -> String {
    let text = Some(path).filter(|path| path.is_file()).and_then(|path| fs::read_to_string(path).ok());
    text.unwrap_or_default().trim_start_matches('\u{feff}').to_owned()
}

impl Plan {
    /// `edit` gets the file's text as earlier edits leave it, which is empty if there is no file.
    pub(super) fn edit(
        &mut self,
        path: PathBuf,
        holds: &'static str,
        ours: String,
        edit: impl FnOnce(&str) -> Result<String>,
    ) -> Result<()> {
        let (old, text) = self.edited(&path, edit)?;
        let status = match old {
            _ if !path.exists() => Status::Created,
            Some(old) if old == text => Status::Unchanged,
            _ => Status::Updated,
        };
        if status != Status::Unchanged {
            self.texts.insert(path.clone(), Some(text));
        }
        self.changes.push(Change { path, holds, status, ours });
        Ok(())
    }

    /// The same for an edit that takes our part out. A file with nothing else in it goes, unless it is a link.
    pub(super) fn remove(
        &mut self,
        path: PathBuf,
        holds: &'static str,
        edit: impl FnOnce(&str) -> Result<String>,
    ) -> Result<()> {
        let (old, text) = self.edited(&path, edit)?;
        if old.is_some_and(|old| !old.trim().is_empty() && old != text) {
            let is_bare = text.chars().all(|c| c.is_whitespace() || "{}".contains(c)) && !path.is_symlink();
            self.texts.insert(path.clone(), (!is_bare).then_some(text));
            self.changes.push(Change { path, holds, status: Status::Removed, ours: String::new() });
        }
        Ok(())
    }

    fn edited(&self, path: &Path, edit: impl FnOnce(&str) -> Result<String>) -> Result<(Option<String>, String)> {
        let refusal = || format!("nothing was changed, because {} cannot be edited", path.display());
        let old = match (self.texts.get(path), fs::read_to_string(path)) {
            (Some(planned), _) => planned.clone(),
            (None, Err(error)) if error.kind() == ErrorKind::NotFound => None,
            (None, read) => Some(read.with_context(refusal)?),
        };
        let saved = old.as_deref().unwrap_or_default();
        let body = saved.trim_start_matches('\u{feff}');
        let text = saved[..saved.len() - body.len()].to_owned() + &edit(body).with_context(refusal)?;
        Ok((old, text))
    }

    /// Replaces no file until every new one is on disk.
    pub(crate) fn write(&self) -> Result<()> {
        let mut staged = Vec::new();
        for (path, text) in self.texts.iter().filter_map(|(path, text)| Some((path, text.as_ref()?))) {
            let refusal = || format!("nothing was changed, because {} cannot be written", path.display());
            staged.push(stage(path, text).with_context(refusal)?);
        }
        for (draft, target) in staged {
            draft.persist(&target).with_context(|| format!("cannot replace {}", target.display()))?;
        }
        for (path, _) in self.texts.iter().filter(|(_, text)| text.is_none()) {
            fs::remove_file(path).with_context(|| format!("cannot delete {}", path.display()))?;
        }
        Ok(())
    }
}

/// Writes the new text beside the real file, and returns both.
fn stage(path: &Path, text: &str) -> Result<(NamedTempFile, PathBuf)> {
    let target = behind_links(path);
    let folder = target.parent().context("it has no folder")?;
    fs::create_dir_all(folder)?;
    let kept = target.metadata().ok().map(|old| old.permissions());
    let mode = Permissions::from_mode(if kept.is_some() { 0o600 } else { 0o666 });
    let mut draft = tempfile::Builder::new().permissions(mode).tempfile_in(folder)?;
    draft.write_all(text.as_bytes())?;
    if let Some(kept) = kept {
        draft.as_file().set_permissions(kept)?;
    }
    draft.as_file().sync_all()?;
    Ok((draft, target))
}

/// Unlike `canonicalize`, this follows a link to a file that does not exist yet. Reading has ruled out a cycle.
fn behind_links(path: &Path) -> PathBuf {
    match path.read_link() {
        Ok(next) => behind_links(&path.with_file_name("").join(next)),
        Err(_) => path.to_owned(),
    }
}
