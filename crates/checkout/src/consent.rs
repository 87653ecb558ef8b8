//! The commands that the user has allowed in a project. They hold in all of its worktrees.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{disk, git};

const VERSION: u64 = 1;

/// A command's exact text, and its `env` as the workflow writes it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Allowed {
    pub text: String,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
}

#[derive(Debug, Clone)]
pub struct Consents {
    dir: PathBuf,
    file: PathBuf,
    project: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u64,
    /// For whoever opens the file, whose name is only a digest.
    project: String,
    allowed: Vec<Allowed>,
}

#[derive(Deserialize)]
struct Versioned {
    version: u64,
}

impl Consents {
    pub fn new(state_dir: &Path, project: &Path) -> Self {
        let project = git::home_of(project);
        let dir = state_dir.join("allowed");
        let file = dir.join(format!("{}.json", disk::digest(project.as_os_str().as_bytes())));
        Self { dir, file, project }
    }

    /// Oldest first.
    pub fn list(&self) -> Result<Vec<Allowed>, String> {
        let file = self.file.display();
        let bytes = match fs::read(&self.file) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            Err(error) => return Err(format!("Cannot read {file}: {error}.")),
        };
        let damaged = |error| format!("{file} is damaged: {error}. Delete it, and allow the commands again.");
        let Versioned { version } = serde_json::from_slice(&bytes).map_err(damaged)?;
        if version > VERSION {
            return Err(format!(
                "{file} has version {version}, and this release reads up to {VERSION}. Upgrade workflow-server."
            ));
        }
        Ok(serde_json::from_slice::<Stored>(&bytes).map_err(damaged)?.allowed)
    }

    pub fn allow(&self, commands: &[Allowed]) -> Result<(), String> {
        let _lock = self.lock()?;
        let mut allowed = self.list()?;
        for command in commands {
            if !allowed.contains(command) {
                allowed.push(command.clone());
            }
        }
        self.save(allowed)
    }

    /// Returns how many were withdrawn.
    pub fn revoke(&self, is_withdrawn: impl Fn(&Allowed) -> bool) -> Result<usize, String> {
        let _lock = self.lock()?;
        let (withdrawn, kept): (Vec<_>, Vec<_>) = self.list()?.into_iter().partition(is_withdrawn);
        if !withdrawn.is_empty() {
            self.save(kept)?;
        }
        Ok(withdrawn.len())
    }

    fn lock(&self) -> Result<fs::File, String> {
        disk::create_private_dir(&self.dir).map_err(|error| self.unwritable(error))?;
        disk::lock_dir(&self.dir).map_err(|error| self.unwritable(error))
    }

    fn save(&self, allowed: Vec<Allowed>) -> Result<(), String> {
        let stored = Stored { version: VERSION, project: self.project.display().to_string(), allowed };
        let text = serde_json::to_string_pretty(&stored).map_err(|error| self.unwritable(error.into()))? + "\n";
        disk::replace(&self.file, text.as_bytes(), Permissions::from_mode(0o600))
            .map_err(|error| self.unwritable(error))
    }

    fn unwritable(&self, error: io::Error) -> String {
        format!("Cannot write {}: {error}.", self.file.display())
    }
}
