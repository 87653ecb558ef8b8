//! Remembers crowded directories, so that looking for one name does not open thousands of session folders each time.
//!
//! A crowded directory is read again whenever it changes. Its plain session folders are not, so a session that is later
//! moved inside one of those goes unseen by name until the next full search.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::{AtFlags, statat};

use super::error::LayoutError;
use super::names::Slug;
use crate::folder::STATE_FILE;

/// A directory with fewer subdirectories is cheap to search afresh.
const CROWD: usize = 64;

#[derive(Debug, Default)]
pub(super) struct Crowds(HashMap<PathBuf, Crowd>);

#[derive(Debug)]
struct Crowd {
    stamp: Stamp,
    /// Without the settled folders.
    contents: Contents,
    /// Session folders that have no directory in them.
    settled: HashSet<OsString>,
}

/// What matters of a directory to a search.
#[derive(Debug, Clone, Default)]
pub(super) struct Contents {
    pub(super) holds_session: bool,
    pub(super) onward: BTreeMap<OsString, Way>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Way {
    Directory,
    Link,
}

/// Changes when a name in the directory does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Stamp {
    inode: u64,
    links: u64,
    changed: (i64, i64),
}

impl Crowds {
    /// A directory's contents, less the settled folders that are not called `slug`.
    pub(super) fn contents(
        &mut self,
        directory: &Path,
        slug: Option<&Slug>,
        read: fn(&Path) -> Result<Contents, LayoutError>,
    ) -> Result<Contents, LayoutError> {
        if self.unchanged(directory).is_none() {
            let mut settled = self.0.remove(directory).map(|crowd| crowd.settled).unwrap_or_default();
            let (stamp, mut contents) = (Stamp::of(directory), read(directory)?);
            let Some(stamp) = stamp.filter(|_| contents.onward.len() >= CROWD) else { return Ok(contents) };
            settled.retain(|name| contents.onward.get(name) == Some(&Way::Directory));
            if slug.is_some() {
                let unsettled =
                    contents.onward.iter().filter(|(name, way)| **way == Way::Directory && !settled.contains(*name));
                settled.extend(plain_session_folders(directory, unsettled.map(|(name, _)| name)));
            }
            contents.onward.retain(|name, _| !settled.contains(name));
            self.0.insert(directory.to_owned(), Crowd { stamp, contents, settled });
        }
        let crowd = &self.0[directory];
        let mut contents = crowd.contents.clone();
        let wanted = slug.and_then(|slug| crowd.settled.get(OsStr::new(slug.as_str())));
        contents.onward.extend(wanted.map(|name| (name.clone(), Way::Directory)));
        Ok(contents)
    }

    /// Notes a session folder that has no directory in it.
    pub(super) fn settle(&mut self, folder: &Path) {
        if let Some((parent, name)) = folder.parent().zip(folder.file_name())
            && let Some(crowd) = self.0.get_mut(parent)
        {
            crowd.contents.onward.remove(name);
            crowd.settled.insert(name.to_owned());
        }
    }

    /// Creates a folder, which is no reason to read its parent again.
    pub(super) fn add(&mut self, folder: &Path, create: fn(&Path) -> io::Result<()>) -> io::Result<()> {
        let Some((parent, name)) = folder.parent().zip(folder.file_name()) else { return create(folder) };
        let crowd = self.unchanged(parent);
        create(folder)?;
        if let Some((crowd, stamp)) = crowd.zip(Stamp::of(parent)) {
            crowd.stamp = stamp;
            crowd.contents.onward.insert(name.to_owned(), Way::Directory);
        }
        Ok(())
    }

    fn unchanged(&mut self, directory: &Path) -> Option<&mut Crowd> {
        self.0.get_mut(directory).filter(|crowd| Stamp::of(directory) == Some(crowd.stamp))
    }
}

/// Tells them without opening them. Where a file system counts subdirectories, one with none has two links.
fn plain_session_folders<'n>(directory: &Path, names: impl Iterator<Item = &'n OsString>) -> Vec<OsString> {
    let Ok(directory) = fs::File::open(directory) else { return Vec::new() };
    let stat = |path: &Path| statat(&directory, path, AtFlags::SYMLINK_NOFOLLOW);
    let is_plain =
        |name: &Path| stat(name).is_ok_and(|folder| folder.st_nlink == 2) && stat(&name.join(STATE_FILE)).is_ok();
    names.filter(|name| is_plain(name.as_ref())).cloned().collect()
}

impl Stamp {
    fn of(directory: &Path) -> Option<Self> {
        let metadata = fs::metadata(directory).ok()?;
        Some(Self {
            inode: metadata.ino(),
            links: metadata.nlink(),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        })
    }
}
