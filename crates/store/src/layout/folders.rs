use std::path::{Path, PathBuf};

use super::error::LayoutError;
use super::names::{Repo, Slug};
use crate::folder::Folder;

/// The planning folders of one workspace: where they are, and how they come and go.
pub trait Folders: Send + Sync {
    /// A handle on a folder's files. It touches nothing yet.
    fn open(&self, path: &Path) -> Folder<'_>;

    fn workspace(&self) -> &Path;

    fn engineering_root(&self) -> &Path;

    /// What the journal files these runs under: the real engineering root, as the repository's main checkout has it.
    fn scope(&self) -> &str;

    /// Whether each repo has a planning root of its own.
    fn is_multi_root(&self) -> bool;

    /// The repo that a multi-root path `<engineering root>/<owner>/<name>/…` names.
    fn repo_of_folder(&self, path: &Path) -> Option<Repo>;

    /// The path as the host of a container knows it.
    fn present(&self, path: &Path) -> String;

    /// Whether anything stands where a new folder of that name would go.
    fn is_taken(&self, repo: Option<&Repo>, name: &str) -> Result<bool, LayoutError>;

    /// Creates the folder unless it exists, and returns its real path.
    fn create_folder(&self, repo: Option<&Repo>, slug: &Slug) -> Result<PathBuf, LayoutError>;

    /// The same, but `None` if it exists. Of two processes that want one name, only one gets it.
    fn create_new_folder(&self, repo: Option<&Repo>, slug: &Slug) -> Result<Option<PathBuf>, LayoutError>;

    /// Makes a run's folder again if it was deleted, unless a link now leads elsewhere from its path.
    fn restore_folder(&self, folder: &Path) -> Result<(), LayoutError>;

    /// A temporary folder for the documents of a run that has none. It is made if it can be.
    fn scratch_folder(&self, run: &str) -> PathBuf;

    fn remove_if_empty(&self, folder: &Path);

    /// Every planning root that lookups walk.
    fn search_roots(&self) -> Result<Vec<PathBuf>, LayoutError>;

    /// The real paths of the folders of that name, at any depth, that hold a session in either format.
    fn find_slug(&self, slug: &Slug) -> Result<Vec<PathBuf>, LayoutError>;

    /// The real paths of all folders that hold a session in either format.
    fn session_folders(&self) -> Result<Vec<PathBuf>, LayoutError>;
}
