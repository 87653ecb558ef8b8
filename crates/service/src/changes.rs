//! The project's files that have changed since a run began.

use workflow_checkout::git::{ChangedFile, Files, Version};
use workflow_engine::Run;

use crate::service::Service;

pub struct Changes {
    pub files: Vec<ChangedFile>,
    /// The commit that they are compared with, where this machine does not know how the run found them.
    pub since_commit: Option<String>,
    checkout: Files,
}

impl Service {
    /// `None` for a classic session, outside a git checkout, and if there is nothing left to compare with.
    pub fn changes(&self, run: &Run, index: &str) -> Option<Changes> {
        let machine = run.session(index)?.guided.as_ref()?;
        let checkout = self.host_of(run, index).files()?.clone();
        if let Some(files) = checkout.since_mark(machine.files_at_start()?) {
            return Some(Changes { files, since_commit: None, checkout });
        }
        let commit = machine.footing.as_ref()?.began.commit.clone()?;
        Some(Changes { files: checkout.since_commit(&commit)?, since_commit: Some(commit), checkout })
    }
}

impl Changes {
    /// Each of some of the files, as it was and as it is.
    pub fn versions(&self, files: &[ChangedFile]) -> Vec<[Version; 2]> {
        self.checkout.versions(files)
    }
}
