//! A command's log: the start of its output as that arrives, and then the end.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use crate::disk;

const HEAD_BYTES: u64 = 512 * 1024;

pub(super) struct Log {
    file: File,
    bytes_seen: u64,
}

impl Log {
    pub(super) fn create(path: &Path) -> io::Result<Self> {
        let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
        if folder.is_symlink() {
            return Err(io::Error::other("the log's folder is a symbolic link"));
        }
        disk::create_private_dir(folder)?;
        // Output may hold secrets, which must not be committed.
        match create_new(&folder.join(".gitignore")) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            created => created?.write_all(b"*\n")?,
        }
        // An earlier attempt's log, or a link. If it stays, the next line fails.
        let _ = fs::remove_file(path);
        Ok(Self { file: create_new(path)?, bytes_seen: 0 })
    }

    pub(super) fn add(&mut self, bytes: &[u8]) -> io::Result<()> {
        let room = HEAD_BYTES.saturating_sub(self.bytes_seen) as usize;
        self.bytes_seen += bytes.len() as u64;
        self.file.write_all(&bytes[..bytes.len().min(room)])
    }

    /// `tail` is the end of all that was added.
    pub(super) fn finish(mut self, tail: &[u8]) -> io::Result<()> {
        let unwritten = self.bytes_seen.saturating_sub(HEAD_BYTES);
        let kept = unwritten.min(tail.len() as u64);
        if kept < unwritten {
            writeln!(self.file, "\n[{} bytes left out]", unwritten - kept)?;
        }
        self.file.write_all(&tail[tail.len() - kept as usize..])
    }
}

/// Fails if anything has that name, so it never writes through a link.
fn create_new(path: &Path) -> io::Result<File> {
    OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)
}
