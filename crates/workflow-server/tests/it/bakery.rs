//! A classic session of the `bakery` fixture, in a project of its own.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::client::{Reply, Server};
use crate::project::Project;

pub(crate) const PLANS: &str = ".engineering/artifacts/planning";
pub(crate) const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
pub(crate) const STATE: &str = "session.json";
pub(crate) const SEAL: &str = ".session-token";

pub(crate) struct Bakery {
    pub(crate) server: Server,
    pub(crate) index: String,
    /// The session's planning folder, named `monday`.
    pub(crate) folder: PathBuf,
    pub(crate) project: Project,
}

impl Project {
    /// Has the fixture's workflows.
    pub(crate) fn bakery() -> Self {
        let project = Self::new();
        copy_tree(&Path::new(FIXTURES).join("workflows"), &project.root.join("workflows"));
        project
    }

    pub(crate) fn plan(&self, slug: &str) -> PathBuf {
        self.root.join(PLANS).join(slug)
    }

    /// Where the key and the journal are.
    pub(crate) fn state_dir(&self) -> PathBuf {
        self.home.join(".workflow-server")
    }

    pub(crate) fn edit(&self, path: impl AsRef<Path>, from: &str, to: &str) {
        let text = self.read(&path);
        assert!(text.contains(from), "no `{from}` in:\n{text}");
        self.write(path, &text.replace(from, to));
    }
}

impl Server {
    /// Starts or resumes a `bakery` session in a folder, and returns its index.
    #[track_caller]
    pub(crate) fn open(&mut self, folder: &Path) -> String {
        self.call("start_session", json!({ "workflow_id": "bakery", "planning_folder": folder })).index()
    }
}

impl Reply {
    pub(crate) fn index(&self) -> String {
        self.meta["session_index"].as_str().unwrap().to_owned()
    }

    pub(crate) fn warnings(&self) -> Vec<String> {
        serde_json::from_value(self.meta["validation"]["warnings"].clone()).unwrap()
    }
}

impl Bakery {
    pub(crate) fn new() -> Self {
        Self::with(Project::bakery(), &[])
    }

    /// Has entered the activity.
    pub(crate) fn at(activity: &str) -> Self {
        let mut bakery = Self::new();
        bakery.enter(activity);
        bakery
    }

    pub(crate) fn with(project: Project, variables: &[(&str, &str)]) -> Self {
        let mut server = serve(&project, variables);
        let folder = project.plan("monday");
        Self { index: server.open(&folder), server, folder, project }
    }

    pub(crate) fn restart(&mut self) {
        self.server = serve(&self.project, &[]);
    }

    pub(crate) fn addressed(&self, mut arguments: Value) -> Value {
        arguments["session_index"] = self.index.as_str().into();
        arguments
    }

    #[track_caller]
    pub(crate) fn call(&mut self, tool: &str, arguments: Value) -> Reply {
        self.server.call(tool, self.addressed(arguments))
    }

    /// The message of a call that must be refused, and must change neither the session nor any file.
    #[track_caller]
    pub(crate) fn refusal(&mut self, tool: &str, arguments: Value) -> String {
        let summary = self.addressed(json!({}));
        let before = (self.server.try_call("inspect_session", summary.clone()).text, self.project.files());
        let message = self.server.refusal(tool, self.addressed(arguments));
        assert_eq!((self.server.try_call("inspect_session", summary).text, self.project.files()), before);
        message
    }

    #[track_caller]
    pub(crate) fn enter(&mut self, activity: &str) -> Reply {
        self.call("next_activity", json!({ "activity_id": activity }))
    }

    /// The current activity, for a worker with room to spare.
    #[track_caller]
    pub(crate) fn take(&mut self, agent_id: &str) -> Reply {
        self.call("get_activity", json!({ "agent_id": agent_id, "context_tokens": 200_000 }))
    }

    /// Returns the yield's status.
    #[track_caller]
    pub(crate) fn reach(&mut self, checkpoint: &str) -> Value {
        self.call("yield_checkpoint", json!({ "checkpoint_id": checkpoint })).json()["status"].take()
    }

    #[track_caller]
    pub(crate) fn answer(&mut self, checkpoint: &str, option: &str) -> Value {
        assert_eq!(self.reach(checkpoint), "yielded");
        self.call("respond_checkpoint", json!({ "option_id": option })).json()
    }

    #[track_caller]
    pub(crate) fn view(&mut self, view: &str) -> Value {
        self.call("inspect_session", json!({ "view": view })).json()
    }

    #[track_caller]
    pub(crate) fn current(&mut self) -> Value {
        self.view("activities")["current"].take()
    }

    pub(crate) fn saved(&self) -> Value {
        serde_json::from_slice(&fs::read(self.folder.join(STATE)).unwrap()).unwrap()
    }

    /// The `data` of each event of a type. Resuming the session brings `session.json` up to date.
    pub(crate) fn events(&mut self, kind: &str) -> Vec<Value> {
        self.server.open(&self.folder);
        let saved = self.saved();
        let events = saved["history"].as_array().unwrap().iter().filter(|event| event["type"] == kind);
        events.map(|event| event["data"].clone()).collect()
    }
}

/// Without the built-in workflows, which would only slow each start.
fn serve(project: &Project, variables: &[(&str, &str)]) -> Server {
    Server::start(project.server_command().env("WORKFLOW_DIR", "workflows").envs(variables.iter().copied()), json!({}))
}

pub(crate) fn copy_tree(from: &Path, to: &Path) {
    for entry in walkdir::WalkDir::new(from).into_iter().map(Result::unwrap).filter(|entry| entry.path().is_file()) {
        let target = to.join(entry.path().strip_prefix(from).unwrap());
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        fs::write(target, fs::read(entry.path()).unwrap()).unwrap();
    }
}

pub(crate) fn keys(object: &Value) -> Vec<&str> {
    object.as_object().unwrap().keys().map(String::as_str).collect()
}

/// One member of each object in a list.
pub(crate) fn column(rows: &Value, key: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

pub(crate) fn shared_dir() -> PathBuf {
    std::env::var_os("SHARED_DIR").expect("SHARED_DIR is set").into()
}

#[track_caller]
pub(crate) fn assert_lacks(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(!text.contains(part), "`{part}` is in:\n{text}");
    }
}
