//! One edit to one file: worked out first, written later.

use std::fs::{self, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use tempfile::NamedTempFile;

#[derive(Debug, Serialize)]
pub(crate) struct Change {
    pub(crate) path: PathBuf,
    /// `server`, `rule` or `hooks`.
    pub(crate) holds: &'static str,
    pub(crate) status: Status,
    /// Our part alone, since the rest of the file may hold secrets.
    pub(crate) ours: String,
    #[serde(skip)]
    text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Created,
    Updated,
    Unchanged,
}

impl Change {
    /// `edit` gets the file's text, which is empty if there is no file.
    pub(super) fn plan(
        path: PathBuf,
        holds: &'static str,
        ours: String,
        edit: impl FnOnce(&str) -> Result<String>,
    ) -> Result<Self> {
        let refusal = || format!("nothing was changed, because {} cannot be edited", path.display());
        let old = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            read => Some(read.with_context(refusal)?),
        };
        let saved = old.as_deref().unwrap_or_default();
        let body = saved.trim_start_matches('\u{feff}');
        let text = saved[..saved.len() - body.len()].to_owned() + &edit(body).with_context(refusal)?;
        let status = match old {
            None => Status::Created,
            Some(old) if old == text => Status::Unchanged,
            Some(_) => Status::Updated,
        };
        Ok(Self { path, holds, status, ours, text })
    }

    /// Writes the new text beside the real file, and returns both.
    fn stage(&self) -> Result<(NamedTempFile, PathBuf)> {
        let target = behind_links(&self.path);
        let folder = target.parent().context("it has no folder")?;
        fs::create_dir_all(folder)?;
        let kept = target.metadata().ok().map(|old| old.permissions());
        let mode = Permissions::from_mode(if kept.is_some() { 0o600 } else { 0o666 });
        let mut draft = tempfile::Builder::new().permissions(mode).tempfile_in(folder)?;
        draft.write_all(self.text.as_bytes())?;
        if let Some(kept) = kept {
            draft.as_file().set_permissions(kept)?;
        }
        draft.as_file().sync_all()?;
        Ok((draft, target))
    }
}

/// Replaces no file until every new one is on disk.
pub(crate) fn write_all(changes: &[Change]) -> Result<()> {
    let stage = |change: &Change| {
        change
            .stage()
            .with_context(|| format!("nothing was changed, because {} cannot be written", change.path.display()))
    };
    let staged: Vec<_> =
        changes.iter().filter(|change| change.status != Status::Unchanged).map(stage).collect::<Result<_>>()?;
    for (draft, target) in staged {
        draft.persist(&target).with_context(|| format!("cannot replace {}", target.display()))?;
    }
    Ok(())
}

/// Unlike `canonicalize`, this follows a link to a file that does not exist yet. Reading has ruled out a cycle.
fn behind_links(path: &Path) -> PathBuf {
    match path.read_link() {
        Ok(next) => behind_links(&path.with_file_name("").join(next)),
        Err(_) => path.to_owned(),
    }
}
