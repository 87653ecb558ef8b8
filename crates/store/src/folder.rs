//! A planning folder's `session.json` and the seal beside it.
//!
//! Two files cannot change in one step. Hold [`Folder::lock`] to write them, and to be sure of reading a matching pair.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::files;

pub const STATE_FILE: &str = "session.json";
pub const SEAL_FILE: &str = ".session-token";
/// The largest `session.json` that is read or written.
pub const MAX_STATE_MIB: u64 = 256;
/// Far more than a seal needs, because the older format keeps a whole token in that file.
const MAX_SEAL_MIB: u64 = 1;

// The names are fixed so that the next write clears what a killed one left.
const STATE_DRAFT: &str = ".session.json.tmp";
const SEAL_DRAFT: &str = ".session-token.tmp";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Folder {
    path: PathBuf,
}

/// The two files as they are on disk, unverified.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pair {
    pub bytes: Vec<u8>,
    /// Without surrounding whitespace.
    pub seal: Option<String>,
}

/// Released when dropped, or when the process dies.
#[derive(Debug)]
#[must_use = "the folder is unlocked as soon as this is dropped"]
pub struct FolderLock {
    _directory: File,
}

impl Folder {
    pub fn new(path: impl Into<PathBuf>) -> Folder {
        Folder { path: path.into() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Changes when either file does. Reads neither.
    pub fn stamp(&self) -> Stamp {
        Stamp { state: FileStamp::of(&self.path.join(STATE_FILE)), seal: FileStamp::of(&self.path.join(SEAL_FILE)) }
    }

    /// Waits for every other holder, in this process or another. Not re-entrant.
    pub fn lock(&self) -> Result<FolderLock, FolderError> {
        let directory = File::open(&self.path).and_then(|directory| directory.lock().map(|()| directory));
        Ok(FolderLock { _directory: directory.map_err(failed("lock", &self.path))? })
    }

    /// `None` only if there is no `session.json`; one that cannot be read is an error.
    pub fn read(&self) -> Result<Option<Pair>, FolderError> {
        let Some(bytes) = self.read_file(STATE_FILE, MAX_STATE_MIB)? else { return Ok(None) };
        Ok(Some(Pair { bytes, seal: self.read_seal()? }))
    }

    /// Replaces the state, then the seal. Both are on disk before either is in place, so a full disk changes neither.
    pub fn write(&self, bytes: &[u8], seal: &str) -> Result<(), FolderError> {
        files::check_size(bytes.len() as u64, MAX_STATE_MIB).map_err(failed("write", &self.path.join(STATE_FILE)))?;
        self.replace(&[(STATE_FILE, STATE_DRAFT, bytes), (SEAL_FILE, SEAL_DRAFT, seal.as_bytes())])
    }

    pub fn write_seal(&self, seal: &str) -> Result<(), FolderError> {
        self.replace(&[(SEAL_FILE, SEAL_DRAFT, seal.as_bytes())])
    }

    /// Keeps a `session.json` that is about to be replaced, and returns where.
    pub(crate) fn set_aside(&self, bytes: &[u8], seal: &str) -> Result<PathBuf, FolderError> {
        let name = format!("session.replaced-{seal:.8}.json");
        self.replace(&[(&name, STATE_DRAFT, bytes)]).map(|()| self.path.join(name))
    }

    /// The regular files directly in the folder, sorted. The state and the seal are among them.
    pub fn file_names(&self) -> Result<Vec<String>, FolderError> {
        let list = || {
            let mut names = Vec::new();
            for entry in fs::read_dir(&self.path)? {
                let entry = entry?;
                let name = entry.file_name().to_string_lossy().into_owned();
                if name != STATE_DRAFT && name != SEAL_DRAFT && entry.file_type()?.is_file() {
                    names.push(name);
                }
            }
            names.sort_unstable();
            Ok(names)
        };
        list().map_err(failed("list", &self.path))
    }

    pub(crate) fn read_seal(&self) -> Result<Option<String>, FolderError> {
        let is_padding = |character: char| character.is_whitespace() || character == '\u{feff}';
        let bytes = self.read_file(SEAL_FILE, MAX_SEAL_MIB)?;
        Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).trim_matches(is_padding).to_owned()))
    }

    pub(crate) fn read_file(&self, name: &str, limit_mib: u64) -> Result<Option<Vec<u8>>, FolderError> {
        let path = self.path.join(name);
        files::read_regular(&path, limit_mib).map_err(failed("read", &path))
    }

    /// Takes each file's name, its draft's name and its content.
    fn replace(&self, replacements: &[(&str, &str, &[u8])]) -> Result<(), FolderError> {
        let mut drafts = Vec::new();
        for (name, draft, bytes) in replacements {
            let path = self.path.join(name);
            drafts.push((Draft::write(self.path.join(draft), bytes).map_err(failed("write", &path))?, path));
        }
        // The directory is not flushed: a rename lost to a power cut leaves an earlier file, which the journal mends.
        drafts.iter().try_for_each(|(draft, path)| fs::rename(&draft.0, path).map_err(failed("write", path)))
    }
}

/// A temporary file, removed on drop unless it was renamed.
struct Draft(PathBuf);

impl Draft {
    fn write(path: PathBuf, bytes: &[u8]) -> io::Result<Draft> {
        files::remove_if_present(&path)?;
        let mut file = files::create_private_file(&path)?;
        let draft = Draft(path);
        file.write_all(bytes)?;
        file.sync_all()?;
        Ok(draft)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // If this fails, the next write removes it.
        let _ = fs::remove_file(&self.0);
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
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum FileStamp {
    Absent,
    Unreadable(io::ErrorKind),
    /// Unlike the modification time, the change time cannot be set back by a tool that restores files.
    Present {
        inode: u64,
        length: u64,
        modified: (i64, i64),
        changed: (i64, i64),
    },
}

impl FileStamp {
    fn of(path: &Path) -> FileStamp {
        match fs::symlink_metadata(path) {
            Ok(metadata) => FileStamp::Present {
                inode: metadata.ino(),
                length: metadata.len(),
                modified: (metadata.mtime(), metadata.mtime_nsec()),
                changed: (metadata.ctime(), metadata.ctime_nsec()),
            },
            Err(error) if error.kind() == io::ErrorKind::NotFound => FileStamp::Absent,
            Err(error) => FileStamp::Unreadable(error.kind()),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {}: {cause}", path.display())]
pub struct FolderError {
    action: &'static str,
    path: PathBuf,
    cause: io::Error,
}

impl FolderError {
    /// Whether the folder itself is gone.
    pub fn is_not_found(&self) -> bool {
        self.cause.kind() == io::ErrorKind::NotFound
    }
}

pub(crate) fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> FolderError {
    move |cause| FolderError { action, path: path.to_owned(), cause }
}
