//! Tells whether a process on this machine still works on something, by a lock that ends when the process does.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tempfile::NamedTempFile;

use crate::disk;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

#[derive(Debug)]
pub struct Held {
    path: PathBuf,
    _lock: File,
}

impl Held {
    /// Fails with `AlreadyExists` while another holder of `id` is alive.
    pub fn take(dir: &Path, id: &str) -> io::Result<Held> {
        disk::create_private_dir(dir)?;
        let _other_takers = disk::lock_dir(dir)?;
        if is_alive(dir, id) == Some(true) {
            return Err(io::Error::new(io::ErrorKind::AlreadyExists, format!("`{id}` is already held")));
        }
        // It is locked before it has its name, so that nobody takes a new holder for a dead one.
        let file = NamedTempFile::new_in(dir)?;
        file.as_file().lock()?;
        let path = path(dir, id);
        Ok(Held { _lock: file.persist(&path)?, path })
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// `None` if nothing here says: the holder is on another machine, or has let go.
pub fn is_alive(dir: &Path, id: &str) -> Option<bool> {
    let file = File::open(path(dir, id)).ok()?;
    // Shared, so that two who ask at once do not take each other for the holder.
    match file.try_lock_shared() {
        Err(TryLockError::WouldBlock) => Some(true),
        Err(TryLockError::Error(_)) => None,
        // The holder let go after we had opened the file.
        Ok(()) if file.metadata().ok()?.nlink() == 0 => None,
        Ok(()) => Some(false),
    }
}

/// Removes what a dead holder left.
pub fn forget(dir: &Path, id: &str) {
    let _takers = disk::lock_dir(dir);
    if is_alive(dir, id) == Some(false) {
        let _ = fs::remove_file(path(dir, id));
    }
}

fn path(dir: &Path, id: &str) -> PathBuf {
    dir.join(format!("{}.lock", utf8_percent_encode(id, ESCAPED)))
}
