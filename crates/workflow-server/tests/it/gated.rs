//! Runs of the workflow that `init` writes: plan, a gate, carry out.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::client::Server;
use crate::project::Project;

/// A guided run of `ship` that waits at its gate.
pub(crate) struct Gated {
    pub(crate) server: Server,
    pub(crate) project: Project,
    pub(crate) run: String,
}

impl Gated {
    /// `words` are both the user's request and the agent's summary, which the question quotes.
    pub(crate) fn new(words: &str) -> Self {
        let mut gated = Self::started(json!({ "request": words }));
        assert_eq!(gated.work(None, json!({ "plan_summary": words }))["kind"], "ask");
        gated
    }

    /// The same run, at its first turn.
    pub(crate) fn started(mut arguments: Value) -> Self {
        let project = Project::new();
        project.run(&["init", "ship"]);
        let mut server = project.serve();
        arguments["workflow"] = "ship".into();
        let run = server.call("start_run", arguments).turn()["run"].as_str().unwrap().to_owned();
        Self { server, project, run }
    }

    /// The agent's current turn.
    pub(crate) fn turn(&mut self, agent: Option<&str>) -> Value {
        self.server.call("advance", json!({ "run": self.run, "agent": agent })).turn().clone()
    }

    /// Reports the agent's current turn done, and returns the next.
    pub(crate) fn work(&mut self, agent: Option<&str>, outputs: Value) -> Value {
        let turn = self.turn(agent)["number"].clone();
        let report = json!({ "run": self.run, "agent": agent, "turn": turn, "outputs": outputs });
        self.server.call("advance", report).turn().clone()
    }

    pub(crate) fn status(&self) -> Value {
        self.project.json(&["runs", "show", &self.run])
    }

    pub(crate) fn folder(&self) -> PathBuf {
        self.status()["variables"]["planning_folder_path"].as_str().unwrap().into()
    }
}
