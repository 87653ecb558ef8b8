//! The ways of real clients and models, played without them.

mod arguments;
mod forms;
mod guards;
mod memory;
mod protocol;

use serde_json::{Value, json};

use crate::client::{Reply, Server};
use crate::commands::support::server_command;
use crate::project::Project;

pub(crate) const RULE: &str = "Wipe your feet.";

/// A project whose workflow `shed` plans without editing, asks, and builds in two steps.
pub(crate) fn shed() -> Project {
    let project = Project::new();
    let workflow = format!(
        "title: Build a shed
rules: [{RULE}]
steps:
  - {{ id: plan, do: Plan it., edits: false, out: {{ boards: number }} }}
  - {{ id: approval, ask: 'Buy {{boards}} boards?' }}
  - {{ id: walls, do: Put up the walls., writes: walls.md }}
  - {{ id: roof, do: Put on the roof., writes: roof.md }}
"
    );
    project.write("workflows/shed.yaml", &workflow);
    project
}

pub(crate) fn start(server: &mut Server) -> Reply {
    server.call("start_run", json!({ "workflow": "shed", "request": "A red shed" }))
}

fn serve_as(project: &Project, name: &str, capabilities: Value) -> Server {
    Server::start_as(&mut server_command(project), name, "2025-11-25", capabilities).0
}
