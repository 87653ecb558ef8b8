//! Tells whether a project's files have changed, and which. It only ever reads the repository.
//!
//! Git lists each file with the id that `git add` would give it. That list is the manifest, and its digest is the mark.

mod cache;
mod call;
mod diff;
mod listing;
mod manifest;
mod repository;
mod unstaged;
mod worktrees;

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::disk;
use cache::Cache;
use listing::Listing;

pub use diff::{ChangedFile, MAX_TEXT_BYTES, Version};
pub use repository::{Worktree, has_recent_folder, home_of, tracks_any};
pub use worktrees::{NewWorktree, is_a_runs_branch, project_on};

#[derive(Debug, Clone)]
pub struct Files {
    workspace: PathBuf,
    /// Relative to the workspace.
    left_out: Vec<Vec<u8>>,
    cache: Cache,
}

impl Files {
    /// A path in `left_out` is absolute, or relative to the workspace. One that is not below the workspace has no effect.
    pub fn new(workspace: &Path, left_out: &[PathBuf], cache_dir: &Path) -> Self {
        let workspace = disk::real_path(workspace);
        let cache_dir = disk::real_path(cache_dir);
        let mut below = Vec::new();
        for path in left_out.iter().chain([&cache_dir]) {
            if let Ok(relative) = disk::real_path(&workspace.join(path)).strip_prefix(&workspace)
                && !relative.as_os_str().is_empty()
            {
                below.push(relative.as_os_str().as_bytes().to_vec());
            }
        }
        Self { workspace, left_out: below, cache: Cache::new(cache_dir) }
    }

    /// The same files in another checkout of the repository.
    pub fn in_checkout(&self, workspace: &Path) -> Self {
        Self { workspace: workspace.to_owned(), ..self.clone() }
    }

    /// A short text that is equal exactly when the files are the same. `None` where git cannot see them.
    pub fn mark(&self) -> Option<String> {
        let entries = Listing::of(self)?;
        // In a folder that an outer repository ignores, nothing would ever seem to change.
        if entries.is_empty() && call::git(&self.workspace, &["check-ignore", "--quiet", "."]).is_some() {
            return None;
        }
        Some(manifest::save(&entries, &self.cache))
    }

    /// The paths that differ between two marks, in order. `None` if the cache no longer has one of them.
    pub fn changed(&self, from: &str, to: &str) -> Option<Vec<String>> {
        let paths = manifest::differences(from, to, &self.cache)?.into_keys();
        Some(paths.map(|path| String::from_utf8_lossy(&path).into_owned()).collect())
    }

    fn is_left_out(&self, path: &[u8]) -> bool {
        self.left_out.iter().any(|root| matches!(path.strip_prefix(root.as_slice()), Some([] | [b'/', ..])))
    }
}

struct Entry {
    /// Relative to the workspace.
    path: Vec<u8>,
    /// The mode and the object id, as git prints them.
    state: String,
}
