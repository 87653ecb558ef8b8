//! Settings that every command shares. Each comes from its flag, else its variables, else a default.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::definitions::Location;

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
}

impl Options {
    pub(crate) fn workspace(&self) -> Option<PathBuf> {
        setting(&self.workspace, &["WORKFLOW_WORKSPACE", "WORKTREE_ROOT"]).map(PathBuf::from)
    }

    /// The folder of the user's own workflows. `WORKFLOWS_DIR` is what the reference server's checks read.
    pub(crate) fn authored_definitions(&self) -> PathBuf {
        let named = setting(&self.workflow_dir, &["WORKFLOW_DIR", "WORKFLOWS_DIR"]);
        named.map_or_else(|| self.definitions().folder, PathBuf::from)
    }

    pub(crate) fn definitions(&self) -> Location {
        if let Some(folder) = setting(&self.workflow_dir, &["WORKFLOW_DIR"]) {
            return Location::only(folder);
        }
        // Some clients start a server far from the project that they name as its workspace.
        let here = Path::new("workflows");
        let folder =
            self.workspace().filter(|root| root.join(here).is_dir() || !here.is_dir()).unwrap_or_default().join(here);
        Location { folder, with_built_in: true }
    }

    /// The settings that were given, as flags that mean the same in any directory and environment.
    pub(crate) fn to_arguments(&self) -> Result<Vec<String>> {
        let workflow_dir = setting(&self.workflow_dir, &["WORKFLOW_DIR"]).map(PathBuf::from);
        let mut arguments = Vec::new();
        for (flag, folder) in [("--workspace", self.workspace()), ("--workflow-dir", workflow_dir)] {
            if let Some(folder) = folder {
                arguments.extend([flag.to_owned(), absolute(folder)?]);
            }
        }
        Ok(arguments)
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
