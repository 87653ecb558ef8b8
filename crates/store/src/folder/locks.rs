//! The lock on a planning folder, which is an advisory lock on the directory itself.

use std::collections::BTreeSet;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, thread};

use parking_lot::Mutex;

use crate::deadline::{self, GaveUp};

const PAUSE: Duration = Duration::from_millis(1);

static GIVEN_UP: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// It is held until the file is closed. A wait that is given up has the kind `TimedOut`.
pub(super) fn lock(folder: &Path) -> io::Result<File> {
    let directory = File::open(folder)?;
    let locked = deadline::retry(|| match directory.try_lock() {
        Ok(()) => Some(Ok(())),
        Err(TryLockError::Error(error)) => Some(Err(error)),
        Err(TryLockError::WouldBlock) => {
            thread::sleep(PAUSE);
            None
        }
    });
    if let Err(GaveUp::TimedOut(_)) = locked {
        GIVEN_UP.lock().insert(folder.to_owned());
    }
    locked.map_err(|gave_up| io::Error::new(io::ErrorKind::TimedOut, gave_up))??;
    Ok(directory)
}

/// The folders that this process has waited for in vain, and that are locked still.
pub fn stuck_folders() -> Vec<PathBuf> {
    let is_locked = |folder: &PathBuf| File::open(folder).is_ok_and(|directory| directory.try_lock().is_err());
    let mut folders = GIVEN_UP.lock();
    folders.retain(is_locked);
    folders.iter().cloned().collect()
}
