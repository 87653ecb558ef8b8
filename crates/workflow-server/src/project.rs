//! Finds the project that a folder is in.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use workflow_checkout::git::{self, Worktree};
use workflow_checkout::settings_file;

use crate::connect;
use crate::environment::{home, variable};

/// The nearest folder, up to the top of the git checkout, that has runs, workflows or settings. Else `start`.
pub(crate) fn around(start: &Path) -> PathBuf {
    let start = start.canonicalize().unwrap_or_else(|_| start.to_owned());
    let (top, home) = (Worktree::around(&start).map(|worktree| worktree.top), home().canonicalize().ok());
    // What lies in the home folder or in a shared one is not about any one project.
    let is_within_reach = |folder: &&Path| {
        let is_shared = folder.metadata().is_ok_and(|found| found.permissions().mode() & 0o002 != 0);
        match &top {
            _ if Some(*folder) == home.as_deref() || folder.parent().is_none() => false,
            Some(top) => folder.starts_with(top),
            None => !is_shared,
        }
    };
    start.ancestors().take_while(is_within_reach).find(|folder| is_project(folder)).unwrap_or(&start).to_owned()
}

fn is_project(folder: &Path) -> bool {
    let planning_root = variable("PLANNING_SLUG").unwrap_or_else(|| ".engineering/artifacts/planning".to_owned());
    // `check` has a file of the same name among the workflows, and `.github/workflows` holds something else.
    let has_settings = folder.join(settings_file::FILE).is_file() && !folder.ends_with("workflows");
    let has_workflows = !folder.ends_with(".github") && holds_workflows(&folder.join("workflows"));
    let has_runs = [folder, &git::home_of(folder)].iter().any(|folder| folder.join(&planning_root).is_dir());
    has_runs || has_settings || has_workflows || connect::has_entry_with(folder, "")
}

fn holds_workflows(folder: &Path) -> bool {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).any(|path| {
        let is_short = path.extension().is_some_and(|ending| ending == "yaml" || ending == "yml");
        is_short || ["workflow.yaml", "workflow.yml"].iter().any(|name| path.join(name).is_file())
    })
}

/// A committed client entry that names its project by path is copied into every worktree, where it means that one.
pub(crate) fn worktree_meant(named: &Path, start: &Path) -> Option<PathBuf> {
    let here = around(start);
    let is_sibling = here != named && git::home_of(&here) == git::home_of(named);
    (is_sibling && connect::has_entry_with(&here, named.to_str()?)).then_some(here)
}
