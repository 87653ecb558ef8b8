//! Walks planning roots for the folders that hold sessions.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, DirEntry};
use std::io;
use std::path::{Path, PathBuf};

use rustix::io::Errno;

use super::crowds::{Contents, Crowds, Way};
use super::error::{LayoutError, unreadable};
use super::names::Slug;
use crate::folder::{SEAL_FILE, STATE_FILE};
use crate::legacy::ENVELOPE_FILE;

/// A planning root, and the real directory that links under it may not leave.
pub(super) struct Root {
    pub(super) path: PathBuf,
    pub(super) boundary: PathBuf,
}

/// The real paths, sorted, of the session folders called `slug`, or of them all.
pub(super) fn session_folders(
    roots: &[Root],
    slug: Option<&Slug>,
    crowds: &mut Crowds,
) -> Result<Vec<PathBuf>, LayoutError> {
    let is_wanted = |path: &Path| slug.is_none_or(|slug| path.ends_with(slug.as_str()));
    let mut visited = HashSet::new();
    let mut holding_sessions = BTreeSet::new();
    let mut wanted_links = HashSet::new();
    for root in roots {
        let mut pending = Vec::from_iter(directory_within(&root.path, &root.boundary)?);
        while let Some(directory) = pending.pop() {
            if !visited.insert(directory.clone()) {
                continue;
            }
            let contents = crowds.contents(&directory, slug, read)?;
            if contents.holds_session {
                if contents.onward.is_empty() {
                    crowds.settle(&directory);
                }
                holding_sessions.insert(directory.clone());
            }
            for (name, way) in contents.onward {
                let path = directory.join(name);
                if way == Way::Directory {
                    pending.push(path);
                } else if let Some(target) = directory_within(&path, &root.boundary)? {
                    if is_wanted(&path) {
                        wanted_links.insert(target.clone());
                    }
                    pending.push(target);
                }
            }
        }
    }
    Ok(holding_sessions.into_iter().filter(|folder| is_wanted(folder) || wanted_links.contains(folder)).collect())
}

fn read(directory: &Path) -> Result<Contents, LayoutError> {
    let mut contents = Contents::default();
    for entry in entries(directory)? {
        let name = entry.file_name();
        if [STATE_FILE, ENVELOPE_FILE, SEAL_FILE].iter().any(|file| name == *file) {
            contents.holds_session = true;
        } else if let Some(kind) =
            present(entry.file_type(), directory)?.filter(|kind| kind.is_dir() || kind.is_symlink())
        {
            contents.onward.insert(name, if kind.is_dir() { Way::Directory } else { Way::Link });
        }
    }
    Ok(contents)
}

/// What `directory` holds, sorted, but for names that start with a dot.
pub(super) fn visible_children(directory: &Path) -> Result<Vec<PathBuf>, LayoutError> {
    let visible = entries(directory)?.into_iter().filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    let mut children: Vec<_> = visible.map(|entry| entry.path()).collect();
    children.sort_unstable();
    Ok(children)
}

/// The real path of `path`, if it is a directory inside `boundary`.
pub(super) fn directory_within(path: &Path, boundary: &Path) -> Result<Option<PathBuf>, LayoutError> {
    Ok(present(fs::canonicalize(path), path)?.filter(|real| real.starts_with(boundary) && real.is_dir()))
}

fn entries(directory: &Path) -> Result<Vec<DirEntry>, LayoutError> {
    Ok(present(fs::read_dir(directory).and_then(Iterator::collect), directory)?.unwrap_or_default())
}

/// Tells a path that leads nowhere, which hides no session, from one that cannot be read, which may.
fn present<T>(result: io::Result<T>, path: &Path) -> Result<Option<T>, LayoutError> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if matches!(Errno::from_io_error(&error), Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP)) => {
            Ok(None)
        }
        Err(error) => Err(unreadable(path)(error)),
    }
}
