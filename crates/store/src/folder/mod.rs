//! A planning folder's `session.json` and the seal beside it.
//!
//! Two files cannot change in one step. Hold [`Folder::lock`] to write them, and to be sure of reading a matching pair.

mod disk;
mod files;
mod locks;
mod names;

use std::path::{Path, PathBuf};

pub use disk::Disk;
pub use files::{FileStamp, Files, FolderError, FolderLock, failed};
pub use locks::stuck_folders;
use names::IGNORE_FILE;
pub use names::{SEAL_FILE, STATE_FILE};

use crate::files::check_size;

/// The largest `session.json` that is read or written.
pub const MAX_STATE_MIB: u64 = 256;
/// Far more than a seal needs, because the older format keeps a whole token in that file.
const MAX_SEAL_MIB: u64 = 1;

/// It names itself, so that it stays when another branch is checked out.
const IGNORED: &str = "\
# workflow-server rewrites these. To commit them in new runs, set `commit-state = true` in workflow-server.toml.
/.gitignore
/.session*
/session.json
/session.replaced-*.json
";

pub struct Folder<'a> {
    files: &'a dyn Files,
    path: PathBuf,
}

/// The two files as they are on disk, unverified.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pair {
    pub bytes: Vec<u8>,
    /// Without surrounding whitespace.
    pub seal: Option<String>,
}

impl Pair {
    pub(crate) fn has_conflict_markers(&self) -> bool {
        let is_marked = |text: &[u8]| text.split(|byte| *byte == b'\n').any(|line| line.starts_with(b"<<<<<<<"));
        is_marked(&self.bytes) || self.seal.as_ref().is_some_and(|seal| is_marked(seal.as_bytes()))
    }

    /// The run that the file says it holds, sealed or not.
    pub(crate) fn claimed_index(&self) -> Option<String> {
        let document: serde_json::Value = serde_json::from_slice(&self.bytes).ok()?;
        Some(document["sessionIndex"].as_str()?.to_owned())
    }
}

impl<'a> Folder<'a> {
    pub fn new(files: &'a dyn Files, path: impl Into<PathBuf>) -> Self {
        Self { files, path: path.into() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Changes when either file does. Reads neither.
    pub fn stamp(&self) -> Stamp {
        Stamp {
            state: self.files.stamp(&self.path.join(STATE_FILE)),
            seal: self.files.stamp(&self.path.join(SEAL_FILE)),
        }
    }

    /// Waits for every other holder, in this process or another, up to the deadline. Not re-entrant.
    pub fn lock(&self) -> Result<FolderLock, FolderError> {
        self.files.lock(&self.path).map_err(failed("lock", &self.path))
    }

    /// `None` only if there is no `session.json`; one that cannot be read is an error.
    pub fn read(&self) -> Result<Option<Pair>, FolderError> {
        let Some(bytes) = self.read_file(STATE_FILE, MAX_STATE_MIB)? else { return Ok(None) };
        Ok(Some(Pair { bytes, seal: self.read_seal()? }))
    }

    /// Replaces the state, then the seal. A full disk changes neither.
    pub fn write(&self, bytes: &[u8], seal: &str) -> Result<(), FolderError> {
        check_size(bytes.len() as u64, MAX_STATE_MIB).map_err(failed("write", &self.path.join(STATE_FILE)))?;
        self.files.replace(&self.path, &[(STATE_FILE, bytes), (SEAL_FILE, seal.as_bytes())])
    }

    pub fn write_seal(&self, seal: &str) -> Result<(), FolderError> {
        self.files.replace(&self.path, &[(SEAL_FILE, seal.as_bytes())])
    }

    /// Tells git to ignore the server's own files, unless the folder has such instructions already.
    pub(crate) fn hide_from_git(&self) -> Result<(), FolderError> {
        if self.files.stamp(&self.path.join(IGNORE_FILE)) != FileStamp::Absent {
            return Ok(());
        }
        self.files.replace(&self.path, &[(IGNORE_FILE, IGNORED.as_bytes())])
    }

    /// Keeps a `session.json` that is about to be replaced, and returns where.
    pub(crate) fn set_aside(&self, bytes: &[u8], seal: &str) -> Result<PathBuf, FolderError> {
        let name = format!("session.replaced-{seal:.8}.json");
        self.files.replace(&self.path, &[(&name, bytes)]).map(|()| self.path.join(name))
    }

    /// The regular files directly in the folder, sorted. The state and the seal are among them.
    pub fn file_names(&self) -> Result<Vec<String>, FolderError> {
        self.files.names(&self.path).map_err(failed("list", &self.path))
    }

    pub(crate) fn read_seal(&self) -> Result<Option<String>, FolderError> {
        let is_padding = |character: char| character.is_whitespace() || character == '\u{feff}';
        let bytes = self.read_file(SEAL_FILE, MAX_SEAL_MIB)?;
        Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).trim_matches(is_padding).to_owned()))
    }

    pub(crate) fn read_file(&self, name: &str, limit_mib: u64) -> Result<Option<Vec<u8>>, FolderError> {
        let path = self.path.join(name);
        self.files.read(&path, limit_mib).map_err(failed("read", &path))
    }

    pub(crate) fn remove_file(&self, name: &str) -> Result<(), FolderError> {
        let path = self.path.join(name);
        self.files.remove(&path).map_err(failed("remove", &path))
    }

    /// The folder's path without links, if it is there.
    pub(crate) fn real_path(&self) -> Option<PathBuf> {
        self.files.real_path(&self.path)
    }
}

/// A fingerprint of both files' metadata.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stamp {
    state: FileStamp,
    seal: FileStamp,
}

impl Stamp {
    /// Whether `session.json` is missing, whatever became of the seal. An unreadable file is not absent.
    pub fn is_absent(&self) -> bool {
        self.state == FileStamp::Absent
    }

    /// The size of `session.json` in bytes, or 0.
    pub fn length(&self) -> u64 {
        if let FileStamp::Present { length, .. } = self.state { length } else { 0 }
    }
}
