//! A service on a temporary folder, called by tool name.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tempfile::TempDir;
use workflow_corpus::Sources;
use workflow_engine::{Reply, Settings};
use workflow_service::definitions::{Definitions, Version};
use workflow_service::{Caller, Config, Database, Failure, Identity, Service};
use workflow_store::clock::SystemClock;
use workflow_store::ids::RandomIds;
use workflow_store::layout::{Layout, LayoutOptions};
use workflow_store::runs::World;

pub(crate) struct Workshop {
    _folder: TempDir,
    pub(crate) root: PathBuf,
    definitions: Arc<Edited>,
}

struct Edited(Mutex<Arc<Version>>);

impl Definitions for Edited {
    fn current(&self) -> Arc<Version> {
        self.0.lock().unwrap().clone()
    }

    fn is_available(&self) -> bool {
        true
    }
}

/// The workflow `stool`: saw, then sand, with these words in the first step.
pub(crate) fn stool(words: &str) -> Arc<Version> {
    let technique = |words: &str| format!("---\nmetadata:\n  version: 1.0.0\n---\n## Capability\n{words}\n");
    let activity = |id: &str, rest: &str| {
        format!("id: {id}\nversion: 1.0.0\nname: {id}\nsteps: [{{kind: technique, technique: {id}}}]\n{rest}")
    };
    Version::of(Sources::from_iter([
        ("stool/workflow.yaml", "id: stool\nversion: 1.0.0\ntitle: Stool".to_owned()),
        ("stool/activities/1-saw.yaml", activity("saw", "transitions: [{to: sand}]")),
        ("stool/activities/2-sand.yaml", activity("sand", "")),
        ("stool/techniques/saw.md", technique(words)),
        ("stool/techniques/sand.md", technique("Sand the seat.")),
    ]))
}

impl Workshop {
    pub(crate) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        Self { _folder: folder, root, definitions: Arc::new(Edited(Mutex::new(stool("Saw three legs.")))) }
    }

    pub(crate) fn edit(&self, version: Arc<Version>) {
        *self.definitions.0.lock().unwrap() = version;
    }

    pub(crate) fn config(&self) -> Config {
        let layout = LayoutOptions { workspace: Some(self.root.clone()), ..LayoutOptions::default() };
        let folders = Arc::new(Layout::new(layout).unwrap());
        let location = self.root.join("journal/journal.sqlite").to_string_lossy().into_owned();
        Config {
            identity: Identity { name: "workshop".to_owned(), version: "1".to_owned() },
            settings: Settings::default(),
            definitions: self.definitions.clone(),
            corpora: Arc::default(),
            world: World { clock: Arc::new(SystemClock), ids: Arc::new(RandomIds), folders },
            host: Arc::new(workflow_service::Checkout::new(
                &self.root,
                &self.root.join("key"),
                &[],
                workflow_engine::CommandPolicy::Allowed,
            )),
            storage: Box::new(Database { key_dir: self.root.join("key"), location, environment: Default::default() }),
            observer: |_, _, _| {},
        }
    }

    /// A new process.
    pub(crate) fn service(&self) -> Service {
        Service::new(self.config())
    }

    /// Leaves the key and the planning folders, as a fresh clone has.
    pub(crate) fn lose_journal(&self) {
        std::fs::remove_dir_all(self.root.join("journal")).unwrap();
    }
}

pub(crate) fn call(service: &Service, tool: &str, arguments: Value) -> Result<Reply, Failure> {
    service.call_tool(tool, arguments.as_object().unwrap().clone(), Caller::default())
}

/// Starts a guided run, and returns its index.
pub(crate) fn start(service: &Service) -> String {
    let reply = call(service, "start_run", json!({ "workflow": "stool" })).unwrap();
    reply.meta["turn"]["run"].as_str().unwrap().to_owned()
}
