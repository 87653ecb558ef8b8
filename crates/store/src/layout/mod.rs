//! Where planning folders are created and looked for.
//!
//! Invariant: nothing is created, and no link is followed, outside an engineering root.

mod crowds;
mod error;
mod folders;
mod names;
mod search;

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crowds::Crowds;
pub use error::LayoutError;
use error::unreadable;
pub use folders::Folders;
pub use names::{Repo, Slug};
use search::Root;

use crate::files;
use crate::folder::{Disk, Folder};

const PROJECTS: &str = "projects";
const WORKTREES: &str = "worktrees";
const ENGINEERING: &str = ".engineering";
const PLANNING: &str = "artifacts/planning";

/// Settings, already resolved from flags and the environment.
#[derive(Debug, Clone, Default)]
pub struct LayoutOptions {
    /// With neither this nor `repo`, the current directory.
    pub workspace: Option<PathBuf>,
    pub repo: Option<Repo>,
    pub install_dir: PathBuf,
    /// Not used when `repo` alone decides the workspace.
    pub engineering_dir: Option<PathBuf>,
    /// Replaces the path from the engineering root to the planning root, unless multi-root.
    pub planning_slug: Option<String>,
    pub host_projects_root: Option<String>,
    /// Defaults to `host_projects_root`.
    pub host_worktree_root: Option<String>,
}

/// Planning folders on the real file system.
#[derive(Debug, Clone)]
pub struct Layout {
    workspace: PathBuf,
    engineering_root: PathBuf,
    scope: String,
    planning: Planning,
    /// Server prefixes and what the host calls them, longest first.
    host_prefixes: Vec<(PathBuf, String)>,
    crowds: Arc<Mutex<Crowds>>,
}

#[derive(Debug, Clone)]
enum Planning {
    /// One root for every session. The reference server misfiles some under the projects in `strays`.
    Single { root: PathBuf, strays: Option<PathBuf> },
    /// A root in each project under the engineering root.
    PerRepo,
}

impl Layout {
    /// Creates nothing, and none of the directories need exist yet.
    pub fn new(options: LayoutOptions) -> Result<Layout, LayoutError> {
        let install = std::path::absolute(Path::new(".").join(&options.install_dir));
        let install = install.map_err(unreadable(&options.install_dir))?;
        let projects = install.join(PROJECTS);
        let (workspace, engineering_dir) = match (&options.workspace, &options.repo) {
            (Some(workspace), _) => (workspace.clone(), options.engineering_dir.as_ref()),
            (None, Some(repo)) => (projects.join(repo.name()).join(".worktrees"), None),
            (None, None) => (PathBuf::from("."), options.engineering_dir.as_ref()),
        };
        let real_workspace = real(&workspace)?;
        let workspace_is = |path: &Path| files::real_path(path).is_ok_and(|path| path == real_workspace);

        let serves_all_projects = workspace_is(&projects) || workspace_is(&install.join(WORKTREES));
        let repo = options.repo.as_ref().filter(|_| !serves_all_projects);
        let own_repo = repo.filter(|repo| worktree_roots(&install, repo).iter().any(|root| workspace_is(root)));
        let (engineering_root, default_planning) = match (engineering_dir, own_repo) {
            (Some(directory), _) => (directory.clone(), PathBuf::from(PLANNING)),
            (None, Some(repo)) => (projects.join(repo.name()).join(ENGINEERING), PathBuf::from(PLANNING)),
            (None, None) => (workspace, planning_root_of(Path::new(""))),
        };
        let real_root = real(&engineering_root)?;
        let planning = if repo.is_none() && (engineering_root.ends_with(PROJECTS) || real_root.ends_with(PROJECTS)) {
            Planning::PerRepo
        } else {
            let relative = options.planning_slug.as_deref().map_or(Ok(default_planning), relative_planning_path)?;
            Planning::Single { root: real_root.join(relative), strays: own_repo.is_none().then_some(projects) }
        };
        Ok(Layout {
            host_prefixes: host_prefixes(options, &real_root, &real_workspace),
            scope: real_root.to_string_lossy().into_owned(),
            workspace: real_workspace,
            engineering_root: real_root,
            planning,
            crowds: Arc::default(),
        })
    }

    /// Has its runs filed under another path, which all checkouts of its repository agree on.
    pub fn filed_under(self, scope: &Path) -> Layout {
        Layout { scope: scope.to_string_lossy().into_owned(), ..self }
    }

    /// Where a new session's folder goes. Only a multi-root layout looks at `repo`, and it needs one.
    pub fn planning_root(&self, repo: Option<&Repo>) -> Result<PathBuf, LayoutError> {
        match (&self.planning, repo) {
            (Planning::Single { root, .. }, _) => Ok(root.clone()),
            (Planning::PerRepo, Some(repo)) => Ok(planning_root_of(&self.engineering_root.join(repo.name()))),
            (Planning::PerRepo, None) => Err(LayoutError::RepoRequired),
        }
    }

    fn make_folder(
        &self,
        repo: Option<&Repo>,
        slug: &Slug,
        make: fn(&Path) -> io::Result<()>,
    ) -> Result<PathBuf, LayoutError> {
        let root = self.planning_root(repo)?;
        let path = root.join(slug.as_str());
        let uncreatable = |cause| LayoutError::Uncreatable { path: path.clone(), cause };
        let folder = files::real_path(&path).map_err(uncreatable)?;
        if !folder.starts_with(&self.engineering_root) {
            return Err(LayoutError::Escapes { path, root: self.engineering_root.clone() });
        }
        if self.is_multi_root()
            && let Some(repo) = repo
            && let Some(other) = repo_filed_in(&root).filter(|other| other != repo)
        {
            tracing::warn!(%repo, %other, root = %root.display(), "two repos with one name share a planning root");
        }
        self.crowds().add(&folder, make).map_err(uncreatable)?;
        folder.parent().map_or(Ok(()), files::sync_dir).map_err(uncreatable)?;
        Ok(folder)
    }

    fn crowds(&self) -> MutexGuard<'_, Crowds> {
        self.crowds.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn all_roots(&self) -> Result<Vec<Root>, LayoutError> {
        Ok(self.own_roots()?.into_iter().chain(self.stray_roots()?).collect())
    }

    fn own_roots(&self) -> Result<Vec<Root>, LayoutError> {
        let boundary = &self.engineering_root;
        if let Planning::Single { root, .. } = &self.planning {
            return Ok(vec![Root { path: root.clone(), boundary: boundary.clone() }]);
        }
        let mut projects = search::visible_children(boundary)?;
        for owner in projects.clone() {
            if search::directory_within(&owner, boundary)?.is_some() {
                projects.extend(search::visible_children(&owner)?);
            }
        }
        existing_roots(&projects, boundary)
    }

    fn stray_roots(&self) -> Result<Vec<Root>, LayoutError> {
        let Planning::Single { strays: Some(projects), .. } = &self.planning else { return Ok(Vec::new()) };
        let Some(projects) = search::directory_within(projects, Path::new("/"))? else { return Ok(Vec::new()) };
        existing_roots(&search::visible_children(&projects)?, &projects)
    }
}

impl Folders for Layout {
    fn open(&self, path: &Path) -> Folder<'_> {
        Folder::new(&Disk, path)
    }

    fn workspace(&self) -> &Path {
        &self.workspace
    }

    fn engineering_root(&self) -> &Path {
        &self.engineering_root
    }

    fn scope(&self) -> &str {
        &self.scope
    }

    fn is_multi_root(&self) -> bool {
        matches!(self.planning, Planning::PerRepo)
    }

    /// Projects come and go, so this reads the disk.
    fn search_roots(&self) -> Result<Vec<PathBuf>, LayoutError> {
        Ok(self.all_roots()?.into_iter().map(|root| root.path).collect())
    }

    fn repo_of_folder(&self, path: &Path) -> Option<Repo> {
        let path = files::real_path(path).ok().filter(|_| self.is_multi_root())?;
        let (owner, name) = owner_and_name(path.strip_prefix(&self.engineering_root).ok()?)?;
        Repo::parse(&format!("{owner}/{name}")).ok()
    }

    fn create_folder(&self, repo: Option<&Repo>, slug: &Slug) -> Result<PathBuf, LayoutError> {
        self.make_folder(repo, slug, files::create_private_dir)
    }

    fn create_new_folder(&self, repo: Option<&Repo>, slug: &Slug) -> Result<Option<PathBuf>, LayoutError> {
        match self.make_folder(repo, slug, files::create_new_private_dir) {
            Err(LayoutError::Uncreatable { path, cause })
                if cause.kind() == io::ErrorKind::AlreadyExists && path.exists() =>
            {
                Ok(None)
            }
            made => made.map(Some),
        }
    }

    fn restore_folder(&self, folder: &Path) -> Result<(), LayoutError> {
        let uncreatable = |cause| LayoutError::Uncreatable { path: folder.to_owned(), cause };
        let may_stand = folder.starts_with(&self.engineering_root) || folder.is_dir();
        if !may_stand || files::real_path(folder).map_err(uncreatable)? != folder {
            return Err(LayoutError::Escapes { path: folder.to_owned(), root: self.engineering_root.clone() });
        }
        files::create_private_dir(folder).map_err(uncreatable)
    }

    fn present(&self, path: &Path) -> String {
        for (prefix, host) in &self.host_prefixes {
            let Ok(rest) = path.strip_prefix(prefix) else { continue };
            let has_owner = self.is_multi_root()
                && owner_and_name(rest).is_some()
                && rest.iter().nth(2).is_some_and(|segment| segment == ENGINEERING);
            let segments = rest.iter().skip(usize::from(has_owner));
            return Path::new(host).iter().chain(segments).collect::<PathBuf>().to_string_lossy().into_owned();
        }
        path.to_string_lossy().into_owned()
    }

    /// Other workspaces share the install directory, so a stray counts only if this layout has no such folder itself.
    fn find_slug(&self, slug: &Slug) -> Result<Vec<PathBuf>, LayoutError> {
        let search = |roots: &[Root]| search::session_folders(roots, Some(slug), &mut self.crowds());
        let own = search(&self.own_roots()?)?;
        if own.is_empty() { search(&self.stray_roots()?) } else { Ok(own) }
    }

    fn session_folders(&self) -> Result<Vec<PathBuf>, LayoutError> {
        let mut crowds = Crowds::default();
        let folders = search::session_folders(&self.all_roots()?, None, &mut crowds)?;
        *self.crowds() = crowds;
        Ok(folders)
    }

    fn is_taken(&self, repo: Option<&Repo>, name: &str) -> Result<bool, LayoutError> {
        Ok(self.planning_root(repo)?.join(name).exists())
    }

    fn scratch_folder(&self, run: &str) -> PathBuf {
        let folder = std::env::temp_dir().join(format!("workflow-server-transient-{run}"));
        if let Err(error) = files::create_private_dir(&folder) {
            tracing::warn!(%error, "could not make a temporary planning folder");
        }
        folder
    }

    fn remove_if_empty(&self, folder: &Path) {
        // It fails if there is anything in the folder, which then stays.
        let _ = fs::remove_dir(folder);
    }
}

/// The workspaces that belong to `repo` by convention.
fn worktree_roots(install: &Path, repo: &Repo) -> [PathBuf; 3] {
    [
        install.join(PROJECTS).join(repo.name()).join(".worktrees"),
        install.join(WORKTREES).join(repo.name()),
        install.join(WORKTREES).join(repo.as_str()),
    ]
}

fn planning_root_of(project: &Path) -> PathBuf {
    project.join(ENGINEERING).join(PLANNING)
}

fn existing_roots(projects: &[PathBuf], boundary: &Path) -> Result<Vec<Root>, LayoutError> {
    let mut roots = Vec::new();
    for project in projects {
        let path = search::directory_within(&planning_root_of(project), boundary)?;
        roots.extend(path.map(|path| Root { path, boundary: boundary.to_owned() }));
    }
    Ok(roots)
}

fn relative_planning_path(text: &str) -> Result<PathBuf, LayoutError> {
    let path = PathBuf::from(text.trim());
    let stays_inside = path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    if stays_inside { Ok(path) } else { Err(LayoutError::BadPlanningPath) }
}

fn host_prefixes(options: LayoutOptions, engineering_root: &Path, workspace: &Path) -> Vec<(PathBuf, String)> {
    let Some(projects) = options.host_projects_root else { return Vec::new() };
    let worktrees = options.host_worktree_root.unwrap_or_else(|| projects.clone());
    let mut prefixes = vec![(engineering_root.to_owned(), projects), (workspace.to_owned(), worktrees)];
    // The sort is stable, so the engineering root wins when the two are the same.
    prefixes.sort_by_key(|(prefix, _)| std::cmp::Reverse(prefix.as_os_str().len()));
    prefixes
}

fn owner_and_name(relative: &Path) -> Option<(&str, &str)> {
    let mut segments = relative.iter().map_while(|segment| segment.to_str().filter(|text| !text.starts_with('.')));
    segments.next().zip(segments.next())
}

/// The repo of some session in `root`. One sample is enough for a warning, and keeps the cost flat.
fn repo_filed_in(root: &Path) -> Option<Repo> {
    let pair = fs::read_dir(root).ok()?.flatten().find_map(|entry| Folder::new(&Disk, entry.path()).read().ok()?)?;
    Repo::parse(serde_json::from_slice::<serde_json::Value>(&pair.bytes).ok()?["repo"].as_str()?).ok()
}

fn real(path: &Path) -> Result<PathBuf, LayoutError> {
    files::real_path(path).map_err(unreadable(path))
}
