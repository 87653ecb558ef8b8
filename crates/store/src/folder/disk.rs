use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::files::{FileStamp, Files, FolderError, FolderLock, failed};
use super::locks;
use super::names::SEAL_FILE;
use crate::files;

// The names are fixed so that the next write clears what a killed one left.
const STATE_DRAFT: &str = ".session.json.tmp";
const SEAL_DRAFT: &str = ".session-token.tmp";

/// The real file system.
pub struct Disk;

impl Files for Disk {
    fn stamp(&self, path: &Path) -> FileStamp {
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

    fn lock(&self, folder: &Path) -> io::Result<FolderLock> {
        locks::lock(folder).map(FolderLock::new)
    }

    fn read(&self, file: &Path, limit_mib: u64) -> io::Result<Option<Vec<u8>>> {
        files::read_regular(file, limit_mib)
    }

    /// All are on disk before any is in place, so a full disk changes none.
    fn replace(&self, folder: &Path, files: &[(&str, &[u8])]) -> Result<(), FolderError> {
        let mut drafts = Vec::new();
        for (name, bytes) in files {
            let path = folder.join(name);
            let draft = folder.join(if *name == SEAL_FILE { SEAL_DRAFT } else { STATE_DRAFT });
            drafts.push((Draft::write(draft, bytes).map_err(failed("write", &path))?, path));
        }
        // The directory is not flushed: a rename lost to a power cut leaves an earlier file, which the journal mends.
        for (draft, path) in &drafts {
            fs::rename(&draft.0, path).map_err(failed("write", path))?;
        }
        Ok(())
    }

    fn remove(&self, file: &Path) -> io::Result<()> {
        files::remove_if_present(file)
    }

    fn names(&self, folder: &Path) -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if name != STATE_DRAFT && name != SEAL_DRAFT && entry.file_type()?.is_file() {
                names.push(name);
            }
        }
        names.sort_unstable();
        Ok(names)
    }

    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        path.canonicalize().ok()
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
