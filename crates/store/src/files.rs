//! File operations that keys, folders and the journal share.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

/// Creates `dir` and its missing parents, for their owner alone.
pub(crate) fn create_private_dir(dir: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)
}

/// Fails if it exists, though the folders above it may.
pub(crate) fn create_new_private_dir(dir: &Path) -> io::Result<()> {
    dir.parent().map_or(Ok(()), create_private_dir)?;
    DirBuilder::new().mode(0o700).create(dir)
}

/// Fails if anything has that name, so it never writes through a link.
pub(crate) fn create_private_file(path: &Path) -> io::Result<File> {
    OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)
}

/// Makes the names in `dir` survive a power cut.
pub(crate) fn sync_dir(dir: &Path) -> io::Result<()> {
    File::open(dir)?.sync_all()
}

pub(crate) fn remove_if_present(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

/// The absolute path without links that `path` has, or will have once it is created.
pub(crate) fn real_path(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    match fs::canonicalize(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => {
            let (parent, name) = path.parent().zip(path.file_name()).ok_or(error)?;
            Ok(real_path(parent)?.join(name))
        }
        real => real,
    }
}

/// Reads a regular file of at most `limit_mib`. `None` means that nothing has that name.
pub(crate) fn read_regular(path: &Path, limit_mib: u64) -> io::Result<Option<Vec<u8>>> {
    // Without NONBLOCK, opening a named pipe would wait for ever.
    let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
    let mut file = match rustix::fs::open(path, flags, Mode::empty()) {
        Ok(descriptor) => File::from(descriptor),
        Err(Errno::NOENT) => return Ok(None),
        Err(Errno::LOOP) => return Err(io::Error::other("it is a symbolic link. Put the file itself there")),
        Err(errno) => return Err(errno.into()),
    };
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file. Move it away"));
    }
    check_size(metadata.len(), limit_mib)?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}

pub(crate) fn check_size(bytes: u64, limit_mib: u64) -> io::Result<()> {
    if bytes > limit_mib << 20 {
        return Err(io::Error::other(format!("it is larger than the limit of {limit_mib} MiB")));
    }
    Ok(())
}
