//! A workflow of one activity, for what the commands around a run show of command steps.

use serde_json::{Value, json};

use crate::client::Server;
use crate::project::Project;

impl Project {
    /// Has the workflow `kiln`, with these YAML lists, and a technique `shape` whose output is `pots`.
    pub(crate) fn kiln(variables: &str, steps: &str) -> Self {
        let project = Self::new();
        let workflow = format!("id: kiln\nversion: 1.0.0\ntitle: Kiln\nvariables: {variables}\n");
        project.write("workflows/kiln/workflow.yaml", &workflow);
        let activity = format!("id: fire\nversion: 1.0.0\nname: Fire\nsteps:\n{steps}\n");
        project.write("workflows/kiln/activities/01-fire.yaml", &activity);
        project.write("workflows/kiln/techniques/shape.md", &crate::simulate::technique("Shape the pots.", "pots"));
        project
    }

    pub(crate) fn serve_allowing_commands(&self) -> Server {
        Server::start(self.server_command().arg("--allow-commands"), json!({}))
    }
}

impl Server {
    /// Returns the first turn.
    pub(crate) fn start_kiln(&mut self) -> Value {
        self.call("start_run", json!({ "workflow": "kiln" })).turn().clone()
    }
}
