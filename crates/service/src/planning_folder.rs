//! Reads a run's documents and logs for a person.
//!
//! Invariant: nothing outside the folder is read, nor anything hidden in it, which is where the seal is.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use walkdir::WalkDir;
use workflow_engine::Run;
use workflow_store::folder::STATE_FILE;

pub(crate) const LOGS: &str = "logs";
const MAX_BYTES: u64 = 512 * 1024;
const MAX_LISTED: usize = 200;
const MAX_DEPTH: usize = 4;

pub struct PlanningFolder {
    /// The real path.
    pub path: PathBuf,
}

pub struct Document {
    /// Its path within the folder.
    pub name: String,
    pub changed_at: Option<SystemTime>,
}

impl PlanningFolder {
    pub fn of(run: &Run) -> Option<Self> {
        Some(Self { path: Path::new(run.planning_folder()?).canonicalize().ok()? })
    }

    /// By name, without the logs of commands.
    pub fn documents(&self) -> Vec<Document> {
        let entries = WalkDir::new(&self.path).min_depth(1).max_depth(MAX_DEPTH).sort_by_file_name().into_iter();
        let files = entries.filter_entry(|entry| self.name_of(entry.path()).is_some()).flatten();
        let documents = files.filter(|entry| entry.file_type().is_file()).filter_map(|file| {
            let name = self.name_of(file.path()).filter(|name| !is_log(name))?;
            Some(Document { name, changed_at: file.metadata().ok()?.modified().ok() })
        });
        documents.take(MAX_LISTED).collect()
    }

    /// The logs of one command step: one, or one for each pass of a loop whose passes run at once.
    pub fn logs(&self, index: &str, step: &str) -> Vec<String> {
        let start = format!("{LOGS}/{}.", log_stem(index, step));
        let files = WalkDir::new(self.path.join(LOGS)).min_depth(1).max_depth(1).into_iter().flatten();
        let mut names: Vec<_> = files.filter_map(|file| self.name_of(file.path())).collect();
        names.retain(|name| name.starts_with(&start) && is_log(name));
        names.sort_by_key(|name| (name.len(), name.clone()));
        names
    }

    /// The error follows the file's name in a sentence.
    pub fn read(&self, name: &str) -> Result<String, String> {
        let mut bytes = Vec::new();
        self.open(name)?.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable)?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(format!("is over {} KB. Open it from the planning folder.", MAX_BYTES / 1024));
        }
        let text = String::from_utf8(bytes).map_err(|_| "is not UTF-8 text. Open it from the planning folder.")?;
        Ok(text.trim_start_matches('\u{feff}').to_owned())
    }

    /// At most the last `max_bytes` of a log, and whether that is all of it.
    pub fn read_log(&self, name: &str, max_bytes: u64) -> Result<(String, bool), String> {
        let mut file = self.open(name).ok().filter(|_| is_log(name)).ok_or("is not among this run's logs.")?;
        let start = file.metadata().map_err(unreadable)?.len().saturating_sub(max_bytes);
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(start))
            .and_then(|_| file.take(max_bytes).read_to_end(&mut bytes))
            .map_err(unreadable)?;
        Ok((String::from_utf8_lossy(&bytes).into_owned(), start == 0))
    }

    fn open(&self, name: &str) -> Result<File, String> {
        let path = is_public(name.as_ref()).then(|| self.path.join(name).canonicalize().ok()).flatten();
        let path = path.filter(|path| self.name_of(path).is_some() && path.is_file());
        File::open(path.ok_or("is not among this run's documents.")?).map_err(unreadable)
    }

    fn name_of(&self, path: &Path) -> Option<String> {
        path.strip_prefix(&self.path).ok().filter(|name| is_public(name))?.to_str().map(str::to_owned)
    }
}

pub fn is_markdown(name: &str) -> bool {
    Path::new(name).extension().is_some_and(|kind| kind.eq_ignore_ascii_case("md"))
}

/// What the names of a step's logs have before their first dot.
pub(crate) fn log_stem(index: &str, step: &str) -> String {
    format!("{index}-{}", step.replace(|c: char| !c.is_alphanumeric() && c != '_', "-"))
}

fn is_log(name: &str) -> bool {
    Path::new(name).starts_with(LOGS) && name.ends_with(".log")
}

/// Whether a path is relative, and names only what may be shown.
fn is_public(path: &Path) -> bool {
    path.components().all(|part| match part {
        Component::Normal(name) => !name.as_encoded_bytes().starts_with(b".") && !name.eq_ignore_ascii_case(STATE_FILE),
        _ => false,
    })
}

fn unreadable(error: std::io::Error) -> String {
    format!("cannot be read: {error}.")
}
