//! Starts the server as each client would, from the entry that `connect` wrote.

use serde_json::json;

use crate::client::Server;
use crate::connect::{CLIENTS, entry};
use crate::project::{Project, assert_has};

#[test]
fn each_entry_serves_its_project_from_another_directory() {
    for (client, servers, _) in CLIENTS {
        let (project, elsewhere) = (Project::new(), Project::new());
        project.run(&["init", "ours"]);
        elsewhere.run(&["init", "theirs"]);
        project.run(&["connect", client]);
        let words = entry(client, &project.read(servers));
        let mut server = Server::start(elsewhere.command(&words[0]).args(&words[1..]), json!({}));
        let turn = server.call("start_run", json!({ "workflow": "ours", "request": "Make tea" }));
        assert_has(&turn.text, &["write-plan"]);
        assert!(project.root.join(".engineering").is_dir() && !elsewhere.root.join(".engineering").exists());
    }
}
