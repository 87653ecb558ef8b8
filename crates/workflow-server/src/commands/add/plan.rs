//! Decides what becomes of each file, before any is touched.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::record::{Record, fingerprint, is_same_repository};
use crate::commands::install::File;

#[derive(Default, Serialize)]
pub(super) struct Plan {
    pub(super) created: Vec<String>,
    pub(super) updated: Vec<String>,
    /// The source no longer has them.
    pub(super) removed: Vec<String>,
    /// They were edited here, and the source has no change to them.
    pub(super) kept: Vec<String>,
    /// Each path, with why it cannot be written.
    #[serde(skip)]
    pub(super) conflicts: Vec<(String, String)>,
}

impl Plan {
    /// `files` come from `url`, and take the record from `before` to `after`.
    pub(super) fn make(
        folder: &Path,
        url: &str,
        files: &BTreeMap<String, File>,
        [before, after]: [&Record; 2],
    ) -> Result<Self> {
        let mut plan = Self::default();
        for (path, file) in files {
            let (local, new) = (local_fingerprint(folder, path)?, fingerprint(&file.content));
            let (own, foreign): (Vec<_>, Vec<_>) =
                before.origins_of(path).partition(|(origin, _)| is_same_repository(origin, url));
            let was = |fingerprint: &str| own.iter().any(|(_, earlier)| *earlier == fingerprint);
            let mut conflict = |why: String| plan.conflicts.push((path.clone(), why));
            match (local, foreign.first()) {
                (None, _) => plan.created.push(path.clone()),
                (Some(local), _) if local == new => {}
                (Some(_), _) if was(&new) => plan.kept.push(path.clone()),
                (Some(_), Some((other, _)))
                    if after.origins_of(path).any(|(origin, _)| origin == *other) || own.is_empty() =>
                {
                    conflict(format!("was added from {other}"));
                }
                (Some(local), _) if was(&local) => plan.updated.push(path.clone()),
                (Some(_), _) if own.is_empty() => conflict("is the project's own".to_owned()),
                (Some(_), _) => conflict("was edited here, and has changed in the source too".to_owned()),
            }
        }
        let earlier: BTreeSet<_> = before.workflows.values().flat_map(|added| added.files.keys()).collect();
        for path in earlier.into_iter().filter(|path| after.origins_of(path).next().is_none()) {
            let Some(local) = local_fingerprint(folder, path)? else { continue };
            let is_unedited =
                before.origins_of(path).any(|(origin, it)| it == local && is_same_repository(origin, url));
            if is_unedited { &mut plan.removed } else { &mut plan.kept }.push(path.clone());
        }
        Ok(plan)
    }

    pub(super) fn written(&self) -> impl Iterator<Item = &String> {
        self.created.iter().chain(&self.updated)
    }
}

/// `None` if there is no such file. It fails if writing there could go through a link, or meet a folder.
pub(super) fn local_fingerprint(folder: &Path, path: &str) -> Result<Option<String>> {
    let (mut place, whole) = (folder.to_owned(), folder.join(path));
    for name in path.split('/') {
        place.push(name);
        let found = match place.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            found => found.with_context(|| format!("cannot read {}", place.display()))?,
        };
        let (is_fit, kind) = if place == whole { (found.is_file(), "file") } else { (found.is_dir(), "folder") };
        let what = if found.is_symlink() { "a symbolic link" } else { "in the way" };
        ensure!(is_fit, "{} is {what}, where a {kind} is to go. Move it, and add again", place.display());
    }
    let content = std::fs::read(&whole).with_context(|| format!("cannot read {}", whole.display()))?;
    Ok(Some(fingerprint(&content)))
}
