//! The project's files, the user's consent and the lock files of running jobs, in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use workflow_engine::jobs::{Order, Outcome};
use workflow_engine::machine::Request;
use workflow_engine::{CommandPolicy, Site};
use workflow_service::Host;
use workflow_syntax::ContentHash;

#[derive(Default)]
pub(crate) struct MemoryHost(Mutex<HostState>);

#[derive(Default)]
pub(crate) struct HostState {
    /// Rises with each edit.
    pub(crate) files: u32,
    /// Whether each process has a machine of its own, and so cannot tell whether another is alive.
    pub(crate) is_spread: bool,
    pub(crate) allowed: BTreeSet<String>,
    holders: BTreeMap<String, Weak<()>>,
}

impl MemoryHost {
    pub(crate) fn state(&self) -> MutexGuard<'_, HostState> {
        self.0.lock().unwrap()
    }
}

impl Host for MemoryHost {
    fn site(&self) -> Box<dyn Site + '_> {
        Box::new(self)
    }

    fn hold(&self, holder: &str) -> Box<dyn Send + Sync> {
        let alive = Arc::new(());
        self.state().holders.insert(holder.to_owned(), Arc::downgrade(&alive));
        Box::new(alive)
    }

    fn forget(&self, holder: &str) {
        self.state().holders.retain(|known, alive| known != holder || alive.strong_count() > 0);
    }

    fn run(&self, _: &Order, _: &Path, _: &mut dyn FnMut() -> bool) -> Option<Outcome> {
        unreachable!("a schedule decides itself when and how each command ends")
    }

    fn save(&self, request: &Request) -> Result<(), String> {
        self.state().allowed.extend(request.text.clone());
        Ok(())
    }
}

impl Site for &MemoryHost {
    fn files(&self) -> Option<String> {
        Some(self.state().files.to_string())
    }

    fn changed_files(&self, _: &str, _: &str) -> Option<Vec<String>> {
        Some(vec!["edited.txt".to_owned()])
    }

    fn document(&self, _: &str, _: &str) -> Option<ContentHash> {
        None
    }

    fn document_names(&self, _: &str) -> Vec<String> {
        Vec::new()
    }

    fn project_command(&self, _: &str) -> Result<Option<String>, String> {
        Ok(None)
    }

    fn command_policy(&self) -> CommandPolicy {
        CommandPolicy::Allowed
    }

    fn is_allowed(&self, text: &str, _: &BTreeMap<String, String>) -> bool {
        self.state().allowed.contains(text)
    }

    fn is_alive(&self, holder: &str) -> Option<bool> {
        let state = self.state();
        state.holders.get(holder).filter(|_| !state.is_spread).map(|alive| alive.strong_count() > 0)
    }
}
