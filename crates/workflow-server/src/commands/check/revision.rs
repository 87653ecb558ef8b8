//! A corpus as git recorded it, read without touching the working tree or the index.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use workflow_corpus::Sources;
use workflow_lint::{CONFIG_FILE, TRIAGE_FILE};
use workflow_service::definitions::is_definition;
use workflow_syntax::SourceFile;

use crate::commands::git::{self, Kind};

pub(super) struct Revision {
    files: BTreeMap<String, Vec<u8>>,
}

impl Revision {
    /// The folder at the merge base of HEAD and `name`, so that later work on `name` is not held against this change.
    pub(super) fn read(folder: &Path, name: &str) -> Result<Self> {
        let commit = git::commit(folder, name)
            .with_context(|| format!("--since: `{name}` is not a revision of a repository at {}", folder.display()))?;
        let base = git::line(folder, &["merge-base", "--end-of-options", &commit, "HEAD"]).with_context(|| {
            format!("--since: `{name}` and HEAD share no history; in a shallow clone, run `git fetch --unshallow`")
        })?;
        let entries = git::entries(folder, &base)?;
        let regular = entries.iter().filter(|entry| matches!(entry.kind, Kind::Plain | Kind::Executable));
        let wanted: Vec<_> = regular.filter(|entry| is_wanted(&entry.path)).collect();
        let contents = git::contents(folder, &wanted).with_context(|| format!("--since: cannot read {base}"))?;
        Ok(Self { files: wanted.iter().map(|entry| entry.path.clone()).zip(contents).collect() })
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

fn is_wanted(path: &str) -> bool {
    let is_hidden = path.split('/').any(|name| name.starts_with('.'));
    (is_definition(path) && !is_hidden) || [CONFIG_FILE, TRIAGE_FILE].contains(&path)
}
