//! Starts the server as each client would, from the entry that `connect` wrote.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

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
        let mut command = elsewhere.command(&words[0]);
        let mut server = command.args(&words[1..]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut input = server.stdin.take().unwrap();
        let mut replies = BufReader::new(server.stdout.take().unwrap()).lines();
        let mut send = |mut message: Value| {
            message["jsonrpc"] = json!("2.0");
            writeln!(input, "{message}").unwrap();
            message.get("id").map(|_| replies.next().unwrap().unwrap()).unwrap_or_default()
        };

        let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": client, "version": "1" } });
        send(json!({ "id": 1, "method": "initialize", "params": hello }));
        send(json!({ "method": "notifications/initialized" }));
        assert_has(&send(json!({ "id": 2, "method": "tools/list" })), &["\"start_run\"", "\"advance\""]);
        let start = json!({ "name": "start_run", "arguments": { "workflow": "ours", "request": "Make tea" } });
        assert_has(&send(json!({ "id": 3, "method": "tools/call", "params": start })), &["write-plan"]);
        assert!(project.root.join(".engineering").is_dir() && !elsewhere.root.join(".engineering").exists());
        drop(input);
        assert!(server.wait().unwrap().success());
    }
}
