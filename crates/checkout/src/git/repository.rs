//! Which repository a folder is in, and where its checkout stands.
//!
//! What every call needs comes from git's own files, since starting `git` would take longer than the call.

use std::fs;
use std::path::{Path, PathBuf};

use super::call::git;
use crate::disk;

/// One checkout of a repository: the main one, or a worktree.
#[derive(Debug, Clone)]
pub struct Worktree {
    pub top: PathBuf,
    git_dir: PathBuf,
}

impl Worktree {
    pub fn around(folder: &Path) -> Option<Self> {
        let top = disk::real_path(folder).ancestors().find(|top| top.join(".git").exists())?.to_owned();
        let dot_git = top.join(".git");
        let git_dir = if dot_git.is_dir() { dot_git } else { top.join(first_line(&dot_git, "gitdir: ")?) };
        Some(Self { top, git_dir })
    }

    /// `None` if no branch is checked out, or if the repository does not keep its references in files.
    pub fn branch(&self) -> Option<String> {
        first_line(&self.git_dir.join("HEAD"), "ref: refs/heads/").filter(|name| name != ".invalid")
    }

    /// Abbreviated. `None` before the first one.
    pub fn commit(&self) -> Option<String> {
        let id = git(&self.top, &["rev-parse", "--verify", "--short=10", "HEAD"])?;
        Some(String::from_utf8_lossy(id.trim_ascii()).into_owned())
    }

    pub fn has_commit(&self, id: &str) -> bool {
        git(&self.top, &["rev-parse", "--verify", "--end-of-options", &format!("{id}^{{commit}}")]).is_some()
    }

    /// The main checkout's top, or the repository itself if it is bare.
    fn main_top(&self) -> Option<PathBuf> {
        let common = self.git_dir.join(first_line(&self.git_dir.join("commondir"), "")?).canonicalize().ok()?;
        if common.ends_with(".git") {
            return common.parent().map(Path::to_owned);
        }
        // A submodule's repository lies apart from its checkout, and says where that is.
        let named = git(&common, &["config", "--file", "config", "core.worktree"]).unwrap_or_default();
        common.join(&*String::from_utf8_lossy(named.trim_ascii())).canonicalize().ok()
    }
}

/// The real path that a folder has in the main checkout. All worktrees of a repository agree on it.
pub fn home_of(folder: &Path) -> PathBuf {
    let folder = disk::real_path(folder);
    let in_main = |worktree: Worktree| {
        let below = folder.strip_prefix(&worktree.top).ok()?;
        Some(worktree.main_top()?.iter().chain(below).collect())
    };
    Worktree::around(&folder).and_then(in_main).unwrap_or(folder)
}

/// Whether git tracks a file of this name anywhere below the folder.
pub fn tracks_any(folder: &Path, name: &str) -> bool {
    let arguments = ["ls-files", "--", &format!("*/{name}")];
    Worktree::around(folder).is_some() && git(folder, &arguments).is_some_and(|paths| !paths.is_empty())
}

/// Whether any branch has had a commit in the last two days that touches a folder of this name.
pub fn has_recent_folder(workspace: &Path, name: &str) -> bool {
    let arguments = ["rev-list", "--all", "--since=2.days", "--max-count=1", "--", &format!("*/{name}/*")];
    Worktree::around(workspace).is_some() && git(workspace, &arguments).is_some_and(|commit| !commit.is_empty())
}

fn first_line(file: &Path, prefix: &str) -> Option<String> {
    Some(fs::read_to_string(file).ok()?.lines().next()?.strip_prefix(prefix)?.to_owned())
}
