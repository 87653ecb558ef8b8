//! A bounded folder of small files, from which those unused for longest go first.
//!
//! A failure to write is no error: a mark is right without it, and `changed` then says that it cannot tell.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use tempfile::NamedTempFile;

use crate::disk;

const MAX_BYTES: u64 = 128 * 1024 * 1024;
/// What a file is counted as at least, which also bounds how many there are.
const MIN_FILE_BYTES: u64 = 16 * 1024;
/// Trimming looks at every file, so it waits for this many new marks.
const MARKS_BETWEEN_TRIMS: u64 = 16;
const MARKS_SINCE_TRIM: &str = "marks-since-trim";

#[derive(Debug, Clone)]
pub(super) struct Cache {
    dir: PathBuf,
}

impl Cache {
    pub(super) fn new(dir: PathBuf) -> Self {
        // A folder of its own, since it deletes from it. The number is the format's version.
        Self { dir: dir.join("manifests-1") }
    }

    pub(super) fn read(&self, name: &str) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open_as_used(name).ok()?.read_to_end(&mut bytes).ok()?;
        Some(bytes)
    }

    /// Says whether it was new.
    pub(super) fn keep(&self, name: &str, bytes: &[u8]) -> bool {
        !self.has(name, bytes.len() as u64) && self.write(name, bytes).is_ok()
    }

    /// Nothing is synced, so a power cut can leave a file short.
    pub(super) fn has(&self, name: &str, length: u64) -> bool {
        self.open_as_used(name).and_then(|file| file.metadata()).is_ok_and(|file| file.len() == length)
    }

    /// Now and then, this trims the cache.
    pub(super) fn count_new_mark(&self) {
        let _ = self.trim_if_due();
    }

    fn open_as_used(&self, name: &str) -> io::Result<File> {
        let file = File::open(self.dir.join(name))?;
        let _ = file.set_modified(SystemTime::now());
        Ok(file)
    }

    fn write(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        disk::create_private_dir(&self.dir)?;
        let mut file = NamedTempFile::new_in(&self.dir)?;
        file.write_all(bytes)?;
        file.persist(self.dir.join(name))?;
        Ok(())
    }

    fn trim_if_due(&self) -> io::Result<()> {
        // Its length is the count, which every process shares.
        let mut tally = File::options().create(true).append(true).open(self.dir.join(MARKS_SINCE_TRIM))?;
        tally.write_all(b".")?;
        if tally.metadata()?.len() < MARKS_BETWEEN_TRIMS {
            return Ok(());
        }
        tally.set_len(0)?;

        let mut files = Vec::new();
        for entry in fs::read_dir(&self.dir)?.flatten() {
            if let Ok(metadata) = entry.metadata() {
                files.push((metadata.modified()?, metadata.len(), entry.path()));
            }
        }
        files.sort_by_key(|(used, ..)| Reverse(*used));
        let mut total = 0;
        for (_, length, path) in files {
            total += length.max(MIN_FILE_BYTES);
            if total > MAX_BYTES {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}
