//! Settings that every command shares. Each comes from its flag, else its variables, else a default.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use workflow_engine::{CommandPolicy, PromptCache, Settings, ToolSet};
use workflow_service::definitions::{BOOTSTRAP_PATH, Location, OnDisk};
use workflow_service::{Checkout, Config, Database, Identity, Service};
use workflow_store::clock::SystemClock;
use workflow_store::ids::RandomIds;
use workflow_store::layout::{Folders, Layout, LayoutOptions, Repo};
use workflow_store::runs::World;

use crate::built_in;

/// A flag may be repeated, and the first value that is not blank counts, as it does for the reference server.
#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Where things are")]
pub(crate) struct Options {
    /// The project that runs belong to [env: WORKFLOW_WORKSPACE] [default: the current directory]
    #[arg(long, global = true, value_name = "DIR")]
    workspace: Vec<String>,
    /// The workflows to use [env: WORKFLOW_DIR] [default: the built-in ones and ./workflows]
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
}

impl Options {
    pub(crate) fn service(&self) -> Result<Service> {
        Ok(Service::new(self.service_config(CommandPolicy::Allowed)?))
    }

    pub(crate) fn service_config(&self, commands: CommandPolicy) -> Result<Config> {
        let layout = self.layout()?;
        let definitions = self.definitions();
        let has_bootstrap = definitions.folder.join(BOOTSTRAP_PATH).is_file();
        let tools = if has_bootstrap { ToolSet::Classic } else { ToolSet::Guided };
        Ok(Config {
            identity: Identity {
                name: variable("SERVER_NAME").unwrap_or_else(|| env!("CARGO_PKG_NAME").to_owned()),
                version: variable("SERVER_VERSION").unwrap_or_else(|| env!("CARGO_PKG_VERSION").to_owned()),
            },
            settings: Settings { tools, ..engine_settings() },
            definitions: Arc::new(OnDisk::new(definitions)),
            corpora: Arc::default(),
            host: Arc::new(Checkout::new(layout.workspace(), &self.state_dir(), &self.own_paths(&layout), commands)),
            world: World { clock: Arc::new(SystemClock), ids: Arc::new(RandomIds), folders: Arc::new(layout) },
            storage: Box::new(Database { key_dir: self.key_dir(), location: self.database() }),
            observer: workflow_telemetry::committed,
        })
    }

    pub(crate) fn workspace(&self) -> Option<PathBuf> {
        setting(&self.workspace, &["WORKFLOW_WORKSPACE", "WORKTREE_ROOT"]).map(PathBuf::from)
    }

    pub(crate) fn with_default_workspace(&self, default: Option<PathBuf>) -> Self {
        let workspace = self.workspace().or(default).map(|folder| folder.to_string_lossy().into_owned());
        Self { workspace: workspace.into_iter().collect(), ..self.clone() }
    }

    /// The folder of the user's own workflows. `WORKFLOWS_DIR` is what the reference server's checks read.
    pub(crate) fn authored_definitions(&self) -> PathBuf {
        let named = setting(&self.workflow_dir, &["WORKFLOW_DIR", "WORKFLOWS_DIR"]);
        named.map_or_else(|| self.definitions().folder, PathBuf::from)
    }

    pub(crate) fn definitions(&self) -> Location {
        if let Some(folder) = setting(&self.workflow_dir, &["WORKFLOW_DIR"]) {
            return Location { built_in: Some(&built_in::SOURCES), ..Location::only(folder) };
        }
        // Some clients start a server far from the project that they name as its workspace.
        let here = Path::new("workflows");
        let folder =
            self.workspace().filter(|root| root.join(here).is_dir() || !here.is_dir()).unwrap_or_default().join(here);
        Location { folder, built_in: Some(&built_in::SOURCES), serves_built_in: true }
    }

    pub(crate) fn layout(&self) -> Result<Layout> {
        let data_home = || variable("XDG_DATA_HOME").map_or_else(|| home().join(".local/share"), PathBuf::from);
        let install_dir = setting(&self.install_dir, &["WORKFLOW_SERVER_INSTALL_DIR"]);
        Ok(Layout::new(LayoutOptions {
            workspace: self.workspace(),
            repo: setting(&self.repo, &["WORKFLOW_SERVER_REPO"]).map(|repo| Repo::parse(&repo)).transpose()?,
            install_dir: install_dir.map_or_else(|| data_home().join("workflow-server"), PathBuf::from),
            engineering_dir: variable("WORKFLOW_SERVER_ENGINEERING_DIR").map(PathBuf::from),
            planning_slug: variable("PLANNING_SLUG"),
            host_projects_root: setting(&[], &["HOST_PROJECTS_ROOT", "HOST_PROJECTS_DIR"]),
            host_worktree_root: setting(&[], &["HOST_WORKTREE_ROOT", "HOST_WORKTREE_DIR"]),
        })?)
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
        let default = || self.state_dir().join("journal.sqlite");
        setting(&self.database, &["WORKFLOW_SERVER_DATABASE_URL"])
            .unwrap_or_else(|| default().to_string_lossy().into_owned())
    }

    /// The settings that were given, as flags that mean the same in any directory and environment.
    pub(crate) fn to_arguments(&self) -> Result<Vec<String>> {
        let folder = |flags, variable| setting(flags, &[variable]).map(|path| absolute(path.into())).transpose();
        let settings = [
            ("--workspace", self.workspace().map(absolute).transpose()?),
            ("--workflow-dir", folder(&self.workflow_dir, "WORKFLOW_DIR")?),
            ("--database", self.database_argument()?),
            ("--repo", setting(&self.repo, &["WORKFLOW_SERVER_REPO"])),
            ("--install-dir", folder(&self.install_dir, "WORKFLOW_SERVER_INSTALL_DIR")?),
        ];
        Ok(settings.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?])).flatten().collect())
    }

    /// Arguments end up in files that get committed, so a password stays in the environment.
    fn database_argument(&self) -> Result<Option<String>> {
        const VARIABLE: &str = "WORKFLOW_SERVER_DATABASE_URL";
        let Some(database) = setting(&self.database, &[VARIABLE]) else { return Ok(None) };
        let Some((_, address)) = database.split_once("://") else { return absolute(database.into()).map(Some) };
        let query = address.split_once('?').map_or("", |(_, query)| query);
        let has_password = address.rsplit_once('@').is_some_and(|(credentials, _)| credentials.contains(':'))
            || query.split('&').any(|parameter| parameter.starts_with("password="));
        if !has_password {
            return Ok(Some(database));
        }
        let advice = format!("the database's URL has a password, so it is not written to any file. Set {VARIABLE}");
        ensure!(setting(&self.database, &[]).is_none(), "{advice} for the client, and leave out --database");
        eprintln!("warning: {advice} for the client too");
        Ok(None)
    }
}

pub(crate) fn absolute(path: PathBuf) -> Result<String> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(&path))?;
    Ok(path.to_str().with_context(|| format!("{} is not UTF-8. Rename it", path.display()))?.to_owned())
}

pub(crate) fn setting(flags: &[String], variables: &[&str]) -> Option<String> {
    let from_environment = variables.iter().filter_map(|name| std::env::var(name).ok());
    flags.iter().cloned().chain(from_environment).map(|value| value.trim().to_owned()).find(|value| !value.is_empty())
}

pub(crate) fn variable(name: &str) -> Option<String> {
    setting(&[], &[name])
}

/// A variable's value, if it is a number of 0 or more. Anything else is ignored, as the reference server ignores it.
pub(crate) fn number(name: &str) -> Option<f64> {
    number_if(name, "a number of 0 or more", |number| number >= 0.0)
}

fn number_if(name: &str, wanted: &str, is_allowed: fn(f64) -> bool) -> Option<f64> {
    let number = variable(name)?.parse().ok().filter(|number: &f64| number.is_finite() && is_allowed(*number));
    number.or_else(|| {
        tracing::warn!(variable = name, "ignored, since it is not {wanted}");
        None
    })
}

pub(crate) fn engine_settings() -> Settings {
    let default = Settings::default();
    let positive = |name| number(name).filter(|number| *number > 0.0);
    let millis = |name| number(name).map(|seconds| (seconds * 1000.0) as u64);
    let clamped = |name, low, high| Some(number_if(name, "a number", |_| true)?.clamp(low, high));
    let cache = default.prompt_cache;
    Settings {
        bundle_headroom: positive("BUNDLE_HEADROOM_FRACTION").unwrap_or(default.bundle_headroom),
        chars_per_token: positive("BUNDLE_CHARS_PER_TOKEN").unwrap_or(default.chars_per_token),
        batch_headroom: clamped("BATCH_HEADROOM_FRACTION", 0.0, 1.0).unwrap_or(default.batch_headroom),
        batch_max_activities: clamped("BATCH_MAX_ACTIVITIES", 1.0, 100.0)
            .map_or(default.batch_max_activities, |count| count as usize),
        min_answer_millis: millis("MIN_CHECKPOINT_RESPONSE_SECONDS").unwrap_or(default.min_answer_millis),
        agents_may_answer: default.agents_may_answer,
        tools: default.tools,
        prompt_cache: PromptCache {
            life_millis: millis("PROMPT_CACHE_SECONDS").unwrap_or(cache.life_millis),
            write_price: positive("PROMPT_CACHE_WRITE_PRICE").unwrap_or(cache.write_price),
            worker_base_tokens: number("WORKER_BASE_TOKENS").unwrap_or(cache.worker_base_tokens),
            catch_up_tokens: number("WORKER_CATCH_UP_TOKENS").unwrap_or(cache.catch_up_tokens),
        },
    }
}

fn own_dir(variables: &[&str]) -> PathBuf {
    setting(&[], variables).map_or_else(|| home().join(".workflow-server"), PathBuf::from)
}

fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_default()
}
