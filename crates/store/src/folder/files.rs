//! All that is done to the files in a planning folder.

use std::io;
use std::path::{Path, PathBuf};

pub trait Files: Send + Sync {
    /// Changes when the file does, and does not read it.
    fn stamp(&self, file: &Path) -> FileStamp;

    /// Waits for every other holder, in this process or another, up to the deadline. Not re-entrant.
    fn lock(&self, folder: &Path) -> io::Result<FolderLock>;

    /// A regular file of at most `limit_mib`. `None` means that nothing has that name.
    fn read(&self, file: &Path, limit_mib: u64) -> io::Result<Option<Vec<u8>>>;

    /// Puts each file in place whole, in order. A crash may come between two of them.
    fn replace(&self, folder: &Path, files: &[(&str, &[u8])]) -> Result<(), FolderError>;

    /// Succeeds if there is no such file.
    fn remove(&self, file: &Path) -> io::Result<()>;

    /// The regular files directly in the folder, sorted.
    fn names(&self, folder: &Path) -> io::Result<Vec<String>>;

    /// The path without links, if it leads anywhere.
    fn real_path(&self, path: &Path) -> Option<PathBuf>;
}

/// Released when dropped, or when the process dies.
#[must_use = "the folder is unlocked as soon as this is dropped"]
pub struct FolderLock {
    _guard: Box<dyn Send>,
}

impl FolderLock {
    /// `guard` lets go of the lock when it is dropped.
    pub fn new(guard: impl Send + 'static) -> Self {
        Self { _guard: Box::new(guard) }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum FileStamp {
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

#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {}: {cause}", path.display())]
pub struct FolderError {
    action: &'static str,
    path: PathBuf,
    cause: io::Error,
}

impl FolderError {
    /// Whether a wait for its lock was given up.
    pub fn is_timed_out(&self) -> bool {
        self.cause.kind() == io::ErrorKind::TimedOut
    }

    /// Whether the folder itself is gone.
    pub fn is_not_found(&self) -> bool {
        self.cause.kind() == io::ErrorKind::NotFound
    }
}

pub fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> FolderError {
    move |cause| FolderError { action, path: path.to_owned(), cause }
}
