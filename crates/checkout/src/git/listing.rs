//! Lists the files of a checkout, and of the repositories inside it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::unstaged::Unstaged;
use super::{Entry, Files, call};

/// One call, so that all of it comes from one state of the index.
const LIST: [&str; 7] = ["ls-files", "-z", "-v", "--stage", "--modified", "--others", "--exclude-standard"];
pub(super) const SUBMODULE_MODE: &str = "160000";
const MAX_NESTING: usize = 16;

pub(super) struct Listing<'a> {
    files: &'a Files,
    entries: Vec<Entry>,
}

impl<'a> Listing<'a> {
    pub(super) fn of(files: &'a Files) -> Option<Vec<Entry>> {
        let mut listing = Self { files, entries: Vec::new() };
        listing.add_repository(&files.workspace, b"", 0)?;
        Some(listing.entries)
    }

    /// `prefix` leads from the workspace to `directory`.
    fn add_repository(&mut self, directory: &Path, prefix: &[u8], nesting: usize) -> Option<()> {
        if nesting > MAX_NESTING {
            return None;
        }
        let output = call::git(directory, &LIST)?;
        let on_disk = |path: &[u8]| directory.join(OsStr::from_bytes(path));
        // The paths for which the index does not speak, each with the mode that it has there.
        let mut doubtful = BTreeMap::new();
        for record in output.split(|&byte| byte == 0).filter(|record| !record.is_empty()) {
            let Record { tag, state, path } = Record::parse(record)?;
            let full_path = [prefix, path].concat();
            if self.files.is_left_out(&full_path) {
                continue;
            }
            // A modified file is listed twice running: as it is in the index, and as modified.
            self.entries.pop_if(|last| last.path == full_path);
            let is_as_in_index = match tag {
                _ if state.starts_with(SUBMODULE_MODE) => {
                    on_disk(path).is_dir() && !on_disk(path).join(".git").exists()
                }
                b'H' => true,
                // Outside a sparse checkout.
                b'S' | b's' => on_disk(path).symlink_metadata().is_err(),
                // Modified, untracked, in conflict, or assumed unchanged.
                _ => false,
            };
            if is_as_in_index {
                self.entries.push(Entry { path: full_path, state: state.to_owned() });
            } else {
                doubtful.insert(path, state.split(' ').next().unwrap_or_default());
            }
        }

        let mut unstaged = Unstaged::new(directory, &self.files.cache);
        for (path, staged_mode) in doubtful {
            let Ok(metadata) = on_disk(path).symlink_metadata() else { continue };
            if !metadata.is_dir() {
                unstaged.add(path, staged_mode, &metadata)?;
            } else if on_disk(path).join(".git").exists() {
                self.add_repository(&on_disk(path), &[prefix, path, b"/"].concat(), nesting + 1)?;
            }
        }
        for Entry { path, state } in unstaged.into_entries()? {
            self.entries.push(Entry { path: [prefix, &path].concat(), state });
        }
        Some(())
    }
}

struct Record<'a> {
    tag: u8,
    /// Empty for an untracked file.
    state: &'a str,
    path: &'a [u8],
}

impl<'a> Record<'a> {
    /// `? PATH`, or `TAG MODE ID STAGE<tab>PATH`.
    fn parse(record: &'a [u8]) -> Option<Self> {
        let [tag, b' ', rest @ ..] = record else { return None };
        if *tag == b'?' {
            // A repository inside this one ends with a slash.
            return Some(Self { tag: *tag, state: "", path: rest.strip_suffix(b"/").unwrap_or(rest) });
        }
        let tab = rest.iter().position(|&byte| byte == b'\t')?;
        let (state, _stage) = str::from_utf8(&rest[..tab]).ok()?.rsplit_once(' ')?;
        Some(Self { tag: *tag, state, path: &rest[tab + 1..] })
    }
}
