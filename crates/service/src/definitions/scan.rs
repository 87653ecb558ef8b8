//! Lists and reads the definition files under one folder, and nothing outside it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use walkdir::{DirEntry, WalkDir};
use workflow_corpus::{Sources, TESTS_FOLDER, has_scenario_extension};
use workflow_syntax::SourceFile;

pub const MAX_FILE_BYTES: u64 = 2 << 20;
const MAX_DEPTH: usize = 16;

/// Two scans are equal if no file changed between them.
#[derive(Debug, PartialEq)]
pub(super) struct Scan {
    root: PathBuf,
    files: Vec<(String, Result<Stamp, String>)>,
}

#[derive(Debug, PartialEq)]
struct Stamp {
    bytes: u64,
    modified: Option<SystemTime>,
}

impl Scan {
    pub(super) fn of(folder: &Path) -> Self {
        let root = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        let is_visible = |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
        let mut walk = WalkDir::new(&root).follow_links(true).max_depth(MAX_DEPTH).into_iter().filter_entry(is_visible);
        let mut files = Vec::new();
        while let Some(entry) = walk.next() {
            let (path, is_folder, state) = match &entry {
                Ok(entry)
                    if entry.path_is_symlink()
                        && !entry.path().canonicalize().is_ok_and(|real| real.starts_with(&root)) =>
                {
                    if entry.file_type().is_dir() {
                        walk.skip_current_dir();
                    }
                    let reason = "a symbolic link that leads out of the corpus is not followed; copy its target in";
                    (entry.path(), entry.file_type().is_dir(), Err(reason.to_owned()))
                }
                Ok(entry) if entry.file_type().is_file() => (entry.path(), false, stamp(entry)),
                Ok(_) => continue,
                Err(error) => {
                    let path = error.path().unwrap_or(&root);
                    (path, path.is_dir(), Err(format!("cannot be read: {error}")))
                }
            };
            let path = path.strip_prefix(&root).unwrap_or(path).to_string_lossy().replace('\\', "/");
            if is_definition(&path) {
                files.push((path, state));
            } else if let (true, Err(reason)) = (is_folder && !path.is_empty(), &state) {
                // A closed folder at the top stands where a workflow would, so it must not pass for an absent one.
                tracing::warn!(folder = path, reason, "a folder of the corpus was left out");
                files.extend((!path.contains('/')).then(|| (format!("{path}/workflow.yaml"), state)));
            }
        }
        files.sort_by(|a, b| a.0.cmp(&b.0));
        Self { root, files }
    }

    pub(super) fn read(&self) -> Sources {
        let mut sources = Sources::default();
        for (path, state) in &self.files {
            let read = |_| {
                let bytes = std::fs::read(self.root.join(path)).map_err(|error| format!("cannot be read: {error}"))?;
                String::from_utf8(bytes).map_err(|error| {
                    let line =
                        error.as_bytes()[..error.utf8_error().valid_up_to()].split(|byte| *byte == b'\n').count();
                    format!("cannot be read as UTF-8 text from line {line} on; save it as UTF-8")
                })
            };
            match state.as_ref().map_err(String::clone).and_then(read) {
                Ok(text) => sources.insert(Arc::new(SourceFile::new(path, &text))),
                Err(reason) => sources.insert_unreadable(path, reason),
            }
        }
        sources
    }
}

pub fn is_definition(path: &str) -> bool {
    let is_scenario = has_scenario_extension(path) && path.split('/').take(2).any(|folder| folder == TESTS_FOLDER);
    is_scenario || [".md", ".yaml", ".yml"].iter().any(|extension| path.ends_with(extension))
}

fn stamp(entry: &DirEntry) -> Result<Stamp, String> {
    let metadata = entry.metadata().map_err(|error| format!("cannot be read: {error}"))?;
    if metadata.len() > MAX_FILE_BYTES {
        return Err(format!("is over the limit of {} MiB for one definition; split it", MAX_FILE_BYTES >> 20));
    }
    Ok(Stamp { bytes: metadata.len(), modified: metadata.modified().ok() })
}
