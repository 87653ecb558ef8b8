//! Finds the mode and id that `git add` would give a file, without storing it in the repository.
//!
//! Small files are copied to the cache, since a diff may later need them as they are now, and git will not have them.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use super::cache::Cache;
use super::{Entry, call};
use crate::disk;

const PLAIN: &str = "100644";
const EXECUTABLE: &str = "100755";
const LINK: &str = "120000";
const PATHS_IN_ONE_CALL: usize = 256;
/// From this size, a file is read once for as long as it stays untouched.
const LARGE_BYTES: u64 = 1024 * 1024;
/// A file that changed more recently could change again and keep its times.
const SETTLED_SECONDS: i64 = 2;
const FILES_COPIED: usize = 100;
const MAX_COPY_BYTES: u64 = 256 * 1024;

pub(super) struct Unstaged<'a> {
    directory: &'a Path,
    cache: &'a Cache,
    trusts_modes: OnceCell<bool>,
    entries: Vec<Entry>,
    unread: Vec<Unread<'a>>,
}

struct Unread<'a> {
    path: &'a [u8],
    mode: &'static str,
    bytes: u64,
    cache_name: Option<String>,
}

impl<'a> Unstaged<'a> {
    pub(super) fn new(directory: &'a Path, cache: &'a Cache) -> Self {
        Self { directory, cache, trusts_modes: OnceCell::new(), entries: Vec::new(), unread: Vec::new() }
    }

    pub(super) fn add(&mut self, path: &'a [u8], staged_mode: &str, metadata: &Metadata) -> Option<()> {
        let on_disk = self.directory.join(OsStr::from_bytes(path));
        if metadata.is_symlink() {
            let target = fs::read_link(&on_disk).ok()?;
            let id = call::git_with_input(self.directory, &["hash-object", "--stdin"], target.as_os_str().as_bytes())?;
            self.push(path, LINK, String::from_utf8_lossy(&id).trim_end());
            return Some(());
        }
        let mode = self.mode(staged_mode, metadata);
        if !metadata.is_file() || File::open(&on_disk).is_err() {
            self.push(path, mode, &fingerprint(&on_disk, metadata));
            return Some(());
        }
        let cache_name = is_large_and_settled(metadata).then(|| fingerprint(&on_disk, metadata));
        match cache_name.as_ref().and_then(|name| self.cache.read(name)) {
            Some(id) if !id.is_empty() => self.push(path, mode, &String::from_utf8_lossy(&id)),
            _ => self.unread.push(Unread { path, mode, bytes: metadata.len(), cache_name }),
        }
        Some(())
    }

    pub(super) fn into_entries(mut self) -> Option<Vec<Entry>> {
        let mut copies = 0;
        for batch in std::mem::take(&mut self.unread).chunks(PATHS_IN_ONE_CALL) {
            let mut arguments = vec![OsStr::new("hash-object"), OsStr::new("--")];
            arguments.extend(batch.iter().map(|file| OsStr::from_bytes(file.path)));
            let ids = String::from_utf8(call::git(self.directory, &arguments)?).ok()?;
            for (file, id) in batch.iter().zip(ids.lines()) {
                self.push(file.path, file.mode, id);
                if let Some(name) = &file.cache_name {
                    self.cache.keep(name, id.as_bytes());
                }
                if file.bytes <= MAX_COPY_BYTES && copies < FILES_COPIED {
                    copies += 1;
                    self.copy(file, id);
                }
            }
        }
        Some(self.entries)
    }

    fn copy(&self, file: &Unread<'_>, id: &str) {
        let name = copy_name(id);
        if !self.cache.has(&name, file.bytes)
            && let Ok(bytes) = fs::read(self.directory.join(OsStr::from_bytes(file.path)))
        {
            self.cache.keep(&name, &bytes);
        }
    }

    fn push(&mut self, path: &[u8], mode: &str, id: &str) {
        self.entries.push(Entry { path: path.to_vec(), state: format!("{mode} {id}") });
    }

    fn mode(&self, staged_mode: &str, metadata: &Metadata) -> &'static str {
        let on_disk = if metadata.mode() & 0o100 == 0 { PLAIN } else { EXECUTABLE };
        let staged = if staged_mode == EXECUTABLE { EXECUTABLE } else { PLAIN };
        let ask_git =
            || call::git(self.directory, &["config", "--bool", "core.fileMode"]).as_deref() != Some(b"false\n");
        if on_disk == staged || *self.trusts_modes.get_or_init(ask_git) { on_disk } else { staged }
    }
}

/// The cache's name for the content that has this id.
pub(super) fn copy_name(id: &str) -> String {
    format!("copy-{id}")
}

/// Changes whenever the file is written to.
fn fingerprint(path: &Path, file: &Metadata) -> String {
    let facts = (path, file.ino(), file.len(), file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec());
    disk::digest(format!("{facts:?}").as_bytes())
}

fn is_large_and_settled(file: &Metadata) -> bool {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as i64;
    file.len() >= LARGE_BYTES && now - file.ctime() > SETTLED_SECONDS
}
