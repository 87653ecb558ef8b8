//! Whether this server could take a call now.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use workflow_store::journal::Filter;
use workflow_store::runs::StoreError;
use workflow_store::{deadline, folder};

use crate::service::Service;

/// A journal that stays locked for this long counts as away.
const LOCK_LIMIT: Duration = Duration::from_secs(2);

#[derive(Debug, Clone)]
pub struct Readiness {
    /// Under the reference server's names, where it has the check.
    pub checks: BTreeMap<&'static str, bool>,
    pub store_fault: Option<String>,
    /// Each holds up only its own run, on every replica alike, so the server is ready all the same.
    pub locked_folders: Vec<PathBuf>,
}

impl Readiness {
    pub fn is_ready(&self) -> bool {
        self.checks.values().all(|has_passed| *has_passed)
    }
}

impl Service {
    /// Creates no key.
    pub fn readiness(&self) -> Readiness {
        let folders = &self.world.folders;
        let fault = deadline::with_limit(LOCK_LIMIT, || self.check_store()).err();
        let mut checks = BTreeMap::from([
            ("workflowDir", self.definitions.is_available()),
            // They are part of the binary. Monitors written for the reference server read this.
            ("schemasDir", true),
            ("workspaceDir", folders.workspace().is_dir()),
            ("sessionKeyWritable", self.storage.is_key_available()),
            ("sessionKeyMatches", !matches!(fault, Some(StoreError::WrongKey { .. } | StoreError::NoKey))),
            ("database", !matches!(fault, Some(StoreError::Journal(_) | StoreError::Behind(_)))),
        ]);
        if folders.engineering_root() != folders.workspace() {
            checks.insert("engineeringDir", folders.engineering_root().is_dir());
        }
        Readiness { checks, store_fault: fault.map(|fault| fault.to_string()), locked_folders: folder::stuck_folders() }
    }

    fn check_store(&self) -> Result<(), StoreError> {
        if self.runs.get().is_some() || self.storage.has_key() {
            return self.runs()?.check();
        }
        // The key that the first call would create cannot be the one that signed the runs already there.
        let any_run = Filter { limit: Some(1), ..Filter::default() };
        let runs = self.storage.journal()?.list(self.world.folders.scope(), &any_run)?;
        if runs.is_empty() { Ok(()) } else { Err(StoreError::NoKey) }
    }
}
