//! Settings that every command shares. Each comes from its flag, else its variables, else a default.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use workflow_checkout::git;
use workflow_engine::{CommandPolicy, Settings, ToolSet};
use workflow_service::definitions::{BOOTSTRAP_PATH, Location, OnDisk};
use workflow_service::{Checkout, Config, Database, Identity, Service};
use workflow_store::clock::SystemClock;
use workflow_store::ids::RandomIds;
use workflow_store::layout::{Folders, Layout, LayoutOptions, Repo};
use workflow_store::runs::World;

use crate::environment::{engine_settings, for_postgres, home, path_setting, setting, variable};
use crate::{built_in, project};

const DATABASE_VARIABLE: &str = "WORKFLOW_SERVER_DATABASE_URL";

/// A flag may be repeated, and the first value that is not blank counts, as it does for the reference server.
#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Where things are")]
pub(crate) struct Options {
    /// The project that runs belong to [env: WORKFLOW_WORKSPACE] [default: the one around the current directory]
    #[arg(long, global = true, value_name = "DIR")]
    workspace: Vec<String>,
    /// The workflows to use [env: WORKFLOW_DIR] [default: ./workflows, your own and the built-in ones]
    #[arg(long, global = true, value_name = "DIR")]
    workflow_dir: Vec<String>,
    /// A postgres:// URL or a SQLite file for the journal [env: WORKFLOW_SERVER_DATABASE_URL] [default: in ~/.workflow-server]
    #[arg(long, global = true, value_name = "URL")]
    database: Vec<String>,
    /// Keep plans under the install directory, by this repository [env: WORKFLOW_SERVER_REPO]
    #[arg(long, global = true, value_name = "OWNER/NAME", hide_short_help = true)]
    repo: Vec<String>,
    /// Where --repo keeps its projects [env: WORKFLOW_SERVER_INSTALL_DIR] [default: ~/.local/share/workflow-server]
    #[arg(long, global = true, value_name = "DIR", hide_short_help = true)]
    install_dir: Vec<String>,
    /// Where the project is looked for, if not in the current directory.
    #[arg(skip)]
    start: Option<PathBuf>,
}

impl Options {
    pub(crate) fn service(&self) -> Result<Service> {
        Ok(Service::new(self.service_config(CommandPolicy::Allowed)?))
    }

    pub(crate) fn service_config(&self, commands: CommandPolicy) -> Result<Config> {
        let layout = self.layout()?;
        let definitions = self.definitions();
        Ok(Config {
            identity: Identity {
                name: variable("SERVER_NAME").unwrap_or_else(|| env!("CARGO_PKG_NAME").to_owned()),
                version: variable("SERVER_VERSION").unwrap_or_else(|| env!("CARGO_PKG_VERSION").to_owned()),
            },
            settings: Settings { tools: self.usual_tools(), ..engine_settings() },
            definitions: Arc::new(OnDisk::new(definitions)),
            corpora: Arc::default(),
            host: Arc::new(Checkout::new(layout.workspace(), &self.state_dir(), &self.own_paths(&layout), commands)),
            world: World { clock: Arc::new(SystemClock), ids: Arc::new(RandomIds), folders: Arc::new(layout) },
            storage: Box::new(self.storage_at(self.database())),
            observer: workflow_telemetry::committed,
        })
    }

    pub(crate) fn storage_at(&self, location: String) -> Database {
        Database { key_dir: self.key_dir(), location, environment: for_postgres() }
    }

    /// Refuses paths that would have us make folders where the user never meant any.
    pub(crate) fn check_paths(&self) -> Result<()> {
        let journal = Some(self.database()).filter(|database| !database.contains("://")).map(PathBuf::from);
        let named = [self.workspace(), self.named_definitions(), self.named_install_dir(), engineering_dir(), journal];
        for path in named.into_iter().flatten().chain([self.state_dir(), self.key_dir()]) {
            let path = path.to_string_lossy();
            ensure!(
                !path.contains("${"),
                "the path {path} has a variable that nothing has expanded. Write the path itself"
            );
        }
        Ok(())
    }

    pub(crate) fn check_workspace(&self) -> Result<()> {
        if let Some(workspace) = self.workspace() {
            ensure!(workspace.is_dir(), "the workspace {} is not a folder. Check --workspace", workspace.display());
        }
        Ok(())
    }

    /// The one that was named.
    pub(crate) fn workspace(&self) -> Option<PathBuf> {
        path_setting(&self.workspace, &["WORKFLOW_WORKSPACE", "WORKTREE_ROOT"])
    }

    /// The workspace that was named, else the project around the current directory.
    pub(crate) fn project(&self) -> PathBuf {
        self.workspace().unwrap_or_else(|| project::around(self.start.as_deref().unwrap_or(Path::new("."))))
    }

    /// The options as they hold for a client that was started in this folder.
    pub(crate) fn for_client_in(&self, start: PathBuf) -> Self {
        let meant = self.workspace().and_then(|named| project::worktree_meant(&named, &start));
        let workspace = meant.map_or(self.workspace.clone(), |folder| vec![folder.to_string_lossy().into_owned()]);
        Self { workspace, start: Some(start), ..self.clone() }
    }

    /// The same settings, for the project in another checkout.
    pub(crate) fn in_checkout(&self, workspace: &Path) -> Self {
        Self { workspace: vec![workspace.to_string_lossy().into_owned()], ..self.clone() }
    }

    /// The folder of the user's own workflows. `WORKFLOWS_DIR` is what the reference server's checks read.
    pub(crate) fn authored_definitions(&self) -> PathBuf {
        let for_checks = path_setting(&[], &["WORKFLOWS_DIR"]).filter(|_| self.named_definitions().is_none());
        for_checks.unwrap_or_else(|| self.definitions().folder)
    }

    pub(crate) fn definitions(&self) -> Location {
        let project = self.project();
        let is_here = Path::new(".").canonicalize().is_ok_and(|here| here == project);
        let in_project = |folder: &Path| if is_here { folder.to_owned() } else { project.join(folder) };
        if let Some(named) = self.named_definitions() {
            // A committed entry names it from the project's top, wherever below that the client is started.
            let folder = Some(in_project(&named)).filter(|folder| !named.exists() && folder.exists());
            return Location { built_in: Some(&built_in::SOURCES), ..Location::only(folder.unwrap_or(named)) };
        }
        // Some clients start a server far from the project that they name as its workspace.
        let own = Path::new("workflows");
        let is_only_here = self.workspace().is_some() && own.is_dir() && !project.join(own).is_dir();
        let folder = if is_only_here { own.to_owned() } else { in_project(own) };
        let personal = self.personal_definitions();
        Location { folder, personal: Some(personal.folder.clone()), ..personal }
    }

    /// The workflows that the user has in every project.
    pub(crate) fn personal_definitions(&self) -> Location {
        let settings = path_setting(&[], &["XDG_CONFIG_HOME"]).filter(|folder| folder.is_absolute());
        let folder = settings.unwrap_or_else(|| home().join(".config")).join("workflow-server/workflows");
        Location { folder, personal: None, built_in: Some(&built_in::SOURCES), serves_built_in: true }
    }

    /// The tools that a server offers unless it is told otherwise.
    pub(crate) fn usual_tools(&self) -> ToolSet {
        if self.definitions().folder.join(BOOTSTRAP_PATH).is_file() { ToolSet::Classic } else { ToolSet::Guided }
    }

    fn named_definitions(&self) -> Option<PathBuf> {
        path_setting(&self.workflow_dir, &["WORKFLOW_DIR"])
    }

    fn named_install_dir(&self) -> Option<PathBuf> {
        path_setting(&self.install_dir, &["WORKFLOW_SERVER_INSTALL_DIR"])
    }

    pub(crate) fn layout(&self) -> Result<Layout> {
        let data_home = || path_setting(&[], &["XDG_DATA_HOME"]).unwrap_or_else(|| home().join(".local/share"));
        let repo = setting(&self.repo, &["WORKFLOW_SERVER_REPO"]).map(|repo| Repo::parse(&repo)).transpose()?;
        let layout = Layout::new(LayoutOptions {
            workspace: if repo.is_some() { self.workspace() } else { Some(self.project()) },
            repo,
            install_dir: self.named_install_dir().unwrap_or_else(|| data_home().join("workflow-server")),
            engineering_dir: engineering_dir(),
            planning_slug: variable("PLANNING_SLUG"),
            host_projects_root: setting(&[], &["HOST_PROJECTS_ROOT", "HOST_PROJECTS_DIR"]),
            host_worktree_root: setting(&[], &["HOST_WORKTREE_ROOT", "HOST_WORKTREE_DIR"]),
        })?;
        let scope = git::home_of(layout.engineering_root());
        Ok(layout.filed_under(&scope))
    }

    pub(crate) fn key_dir(&self) -> PathBuf {
        own_dir(&["WORKFLOW_SERVER_KEY_DIR", "WORKFLOW_SERVER_STATE_DIR"])
    }

    pub(crate) fn state_dir(&self) -> PathBuf {
        own_dir(&["WORKFLOW_SERVER_STATE_DIR", "WORKFLOW_SERVER_KEY_DIR"])
    }

    /// What the server itself writes, in case any of it lies in the project.
    fn own_paths(&self, layout: &Layout) -> Vec<PathBuf> {
        let journal = ["", "-wal", "-shm"].map(|suffix| PathBuf::from(self.database() + suffix));
        let paths = [self.state_dir(), self.key_dir()].into_iter().chain(journal).chain(layout.planning_root(None));
        paths.filter_map(|path| std::path::absolute(path).ok()).collect()
    }

    /// It may hold a password, so it is never logged.
    pub(crate) fn database(&self) -> String {
        let named = setting(&self.database, &[DATABASE_VARIABLE]);
        let file = || {
            let file = path_setting(&self.database, &[DATABASE_VARIABLE]);
            file.unwrap_or_else(|| self.state_dir().join("journal.sqlite")).to_string_lossy().into_owned()
        };
        named.filter(|named| named.contains("://")).unwrap_or_else(file)
    }

    /// The settings that were given, as flags that mean the same in any directory and environment.
    pub(crate) fn to_arguments(&self) -> Result<Vec<String>> {
        let definitions = self.named_definitions().map(|_| self.definitions().folder);
        let settings = [
            ("--workspace", self.workspace().map(absolute).transpose()?),
            ("--workflow-dir", definitions.map(absolute).transpose()?),
            ("--database", self.database_argument()?),
            ("--repo", setting(&self.repo, &["WORKFLOW_SERVER_REPO"])),
            ("--install-dir", self.named_install_dir().map(absolute).transpose()?),
        ];
        Ok(settings.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?])).flatten().collect())
    }

    /// The flags as they were typed, for a command that the user is to type in the same place. A password is left out.
    pub(crate) fn flags_given(&self) -> Vec<String> {
        let database = setting(&self.database, &[]).and_then(|_| self.database_argument().ok().flatten());
        let flags = [
            ("--workspace", setting(&self.workspace, &[])),
            ("--workflow-dir", setting(&self.workflow_dir, &[])),
            ("--database", database),
            ("--repo", setting(&self.repo, &[])),
            ("--install-dir", setting(&self.install_dir, &[])),
        ];
        flags.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?])).flatten().collect()
    }

    /// Arguments end up in files that get committed, so a password stays in the environment.
    fn database_argument(&self) -> Result<Option<String>> {
        let Some(database) = setting(&self.database, &[DATABASE_VARIABLE]).map(|_| self.database()) else {
            return Ok(None);
        };
        let Some((_, address)) = database.split_once("://") else { return absolute(database.into()).map(Some) };
        let query = address.split_once('?').map_or("", |(_, query)| query);
        let has_password = address.rsplit_once('@').is_some_and(|(credentials, _)| credentials.contains(':'))
            || query.split('&').any(|parameter| parameter.starts_with("password="));
        if !has_password {
            return Ok(Some(database));
        }
        let advice =
            format!("the database's URL has a password, so it is not written to any file. Set {DATABASE_VARIABLE}");
        ensure!(setting(&self.database, &[]).is_none(), "{advice} for the client, and leave out --database");
        eprintln!("warning: {advice} for the client too");
        Ok(None)
    }
}

pub(crate) fn absolute(path: PathBuf) -> Result<String> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(&path))?;
    Ok(path.to_str().with_context(|| format!("{} is not UTF-8. Rename it", path.display()))?.to_owned())
}

fn engineering_dir() -> Option<PathBuf> {
    path_setting(&[], &["WORKFLOW_SERVER_ENGINEERING_DIR"])
}

fn own_dir(variables: &[&str]) -> PathBuf {
    path_setting(&[], variables).unwrap_or_else(|| home().join(".workflow-server"))
}
