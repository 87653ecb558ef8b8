use std::io;
use std::path::{Path, PathBuf};

/// The longest file name on common file systems.
pub(super) const MAX_NAME_BYTES: usize = 255;

/// A bad name is never quoted back: it may be huge, or an address with a password in it.
#[derive(Debug, thiserror::Error)]
pub enum LayoutError {
    #[error(
        "a repo is `owner/name`, `https://host/owner/name` or `git@host:owner/name`, \
         where the owner and the name hold only letters, digits, `.`, `_` and `-`"
    )]
    BadRepo,
    #[error(
        "a planning slug is one folder name, such as `fix-login`: 1 to {MAX_NAME_BYTES} bytes, \
         without `/` or `\\`, and not `.` or `..`"
    )]
    BadSlug,
    #[error("PLANNING_SLUG must be a relative path without `..`, such as `docs/planning`")]
    BadPlanningPath,
    #[error(
        "this server keeps plans for several repos. Pass `repo` as `owner/name`, to start_session or dispatch_child"
    )]
    RepoRequired,
    #[error(
        "{} leads out of {} through a symbolic link. Replace the link with a directory, \
         or set WORKFLOW_SERVER_ENGINEERING_DIR to where the plans are kept",
        path.display(),
        root.display()
    )]
    Escapes { path: PathBuf, root: PathBuf },
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("cannot create {}: {cause}", path.display())]
    Uncreatable { path: PathBuf, cause: io::Error },
}

pub(super) fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> LayoutError {
    move |cause| LayoutError::Unreadable { path: path.to_owned(), cause }
}
