//! Makes a worktree on a new branch, beside the main checkout. It is the one thing here that changes a repository.

use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::call::{command, git};
use super::{Worktree, home_of};
use crate::disk;

const BRANCHES: &str = "workflow-server/";

#[derive(Debug)]
pub struct NewWorktree {
    /// The project's folder in it.
    pub project: PathBuf,
    pub branch: String,
    /// Files of the old checkout that differ from its commit, and so are not the same in the new one.
    pub files_left_behind: usize,
    top: PathBuf,
    origin: PathBuf,
}

impl NewWorktree {
    /// It starts at the project's commit. `name` gets a number if it is taken, and `left_out` is not counted as left behind.
    pub fn add(project: &Path, name: &str, left_out: &Path) -> Result<Self, String> {
        let origin = Worktree::around(project).filter(|worktree| worktree.commit().is_some());
        let origin = origin.ok_or("a worktree needs a git repository with a commit")?.top;
        let mut folder = home_of(&origin).into_os_string();
        folder.push(".worktrees");
        let (top, branch) = claim(&origin, Path::new(&folder), name)
            .map_err(|error| format!("cannot make a folder in {}: {error}", folder.display()))?;
        let arguments = ["worktree", "add", "--quiet", "--no-track", "-b", &branch].map(OsStr::new);
        let added = command(&origin, &arguments).arg(&top).arg("HEAD").output();
        let added = added.map_err(|error| format!("cannot run git: {error}"))?;
        if !added.status.success() {
            let _ = fs::remove_dir(&top);
            return Err(format!("git could not make a worktree: {}", String::from_utf8_lossy(&added.stderr).trim()));
        }
        let project = same_place_in(&top, project, &origin);
        Ok(Self { project, branch, files_left_behind: count_changes(&origin, left_out), top, origin })
    }

    /// For one in which no run came to be.
    pub fn remove(self) {
        git(&self.origin, &[OsStr::new("worktree"), OsStr::new("remove"), OsStr::new("--force"), self.top.as_os_str()]);
        git(&self.origin, &["branch", "--delete", "--force", &self.branch]);
        let _ = self.top.parent().map(fs::remove_dir);
    }
}

/// Whether a worktree was made for it, to keep a run's edits apart from the user's.
pub fn is_a_runs_branch(branch: &str) -> bool {
    branch.starts_with(BRANCHES)
}

/// The project's folder in whichever checkout has the branch.
pub fn project_on(project: &Path, branch: &str) -> Option<PathBuf> {
    let origin = Worktree::around(project)?.top;
    let top = git(&origin, &["for-each-ref", "--format=%(worktreepath)", &format!("refs/heads/{branch}")])?;
    let top = PathBuf::from(String::from_utf8_lossy(&top).trim_end_matches('\n'));
    top.is_dir().then(|| same_place_in(&top, project, &origin))
}

fn same_place_in(top: &Path, project: &Path, origin: &Path) -> PathBuf {
    top.iter().chain(disk::real_path(project).strip_prefix(origin).unwrap_or(Path::new(""))).collect()
}

/// Making the folder settles who has the name, when two runs begin at once.
fn claim(origin: &Path, folder: &Path, wanted: &str) -> std::io::Result<(PathBuf, String)> {
    fs::create_dir_all(folder)?;
    let (mut name, mut number) = (wanted.to_owned(), 1);
    loop {
        let (top, branch) = (folder.join(&name), format!("{BRANCHES}{name}"));
        if git(origin, &["show-ref", "--verify", "--quiet", &format!("refs/heads/{branch}")]).is_none() {
            match fs::create_dir(&top) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                made => return made.map(|()| (top, branch)),
            }
        }
        number += 1;
        name = format!("{wanted}-{number}");
    }
}

fn count_changes(top: &Path, left_out: &Path) -> usize {
    let arguments = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"];
    let listing = git(top, &arguments).unwrap_or_default();
    let paths = listing.split(|byte| *byte == 0).filter_map(|entry| entry.get(3..));
    paths.filter(|path| !top.join(&*String::from_utf8_lossy(path)).starts_with(left_out)).count()
}
