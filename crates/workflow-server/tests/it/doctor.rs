use std::fs;

use serde_json::json;

use crate::connect::{CLIENTS, on_path};
use crate::project::{Project, assert_has};

/// Every client is connected, and trusts the project.
fn connected() -> Project {
    let project = Project::new();
    for (client, ..) in CLIENTS {
        assert!(on_path(&project, &["connect", client]).output().unwrap().status.success());
    }
    let root = json!(project.root);
    project.write(project.home.join(".codex/config.toml"), &format!("[projects.{root}]\ntrust_level = 'trusted'"));
    project.write(project.home.join(".gemini/trustedFolders.json"), &format!("{{ {root}: \"TRUST_FOLDER\" }}"));
    project
}

fn doctor(project: &Project, arguments: &[&str], code: i32) -> String {
    let output = on_path(project, &["doctor"]).args(arguments).env("WORKFLOW_ASK", "relay").output().unwrap();
    assert_eq!(output.status.code(), Some(code), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn it_starts_the_server_from_each_entry_and_changes_nothing_in_the_project() {
    assert_has(&doctor(&Project::new(), &[], 1), &["Nothing is connected", "workflow-server connect"]);
    let project = connected();
    let before = project.files();
    assert_eq!(doctor(&project, &[], 0).matches("The server starts").count(), CLIENTS.len());
    assert_eq!(project.files(), before);
}

#[test]
fn it_says_what_is_wrong_with_an_entry_and_how_to_mend_it() {
    let again = "workflow-server connect";
    for (client, file, old, new, parts) in [
        (
            "claude-code",
            ".mcp.json",
            "\"command\": \"",
            "\"command\": \"/gone/",
            ["no program `/gone/workflow-server`", again],
        ),
        (
            "claude-code",
            ".mcp.json",
            "[]",
            "[\"--tools\", \"some\"]",
            ["stopped before it answered", "--tools must be"],
        ),
        ("claude-code", ".mcp.json", "[]", "[\"--database\", \"/\"]", ["refuses its first call", "journal"]),
        ("claude-code", ".mcp.json", "[]", "[\"--help\"]", ["not MCP", again]),
        ("claude-code", ".mcp.json", "[]", "[\"--workspace\", \"/\"]", ["another project", again]),
        ("claude-code", ".mcp.json", "[]", "[,", ["not valid JSON", "Correct the file"]),
        ("claude-code", ".claude/settings.json", "mcp__workflow-server", "Read", ["permissions.allow", again]),
        ("claude-code", ".claude/settings.json", "\"Stop\"", "\"Other\"", ["no hook for Stop", again]),
        (
            "codex",
            ".codex/config.toml",
            "\"WORKFLOW_ASK\"",
            "\"OTHER\"",
            ["would not reach the server: WORKFLOW_ASK", again],
        ),
        ("codex", "../my home/.codex/config.toml", "'trusted'", "'untrusted'", ["does not trust", "Start it here"]),
        ("claude-code", ".claude/settings.json", "\"allow\"", "\"deny\"", ["`permissions.deny`", "Take that out"]),
        ("gemini", "GEMINI.md", "workflow-server:", "", ["lacks the rule", again]),
        ("opencode", "opencode.json", "\"type\"", "\"enabled\": false, \"type\"", ["switched off", "Switch it on"]),
    ] {
        let project = connected();
        project.edit(project.root.join(file), old, new);
        assert_has(&doctor(&project, &[client], 1), &parts);
    }
}

#[test]
fn it_names_a_workflow_that_does_not_load() {
    let project = connected();
    project.write("workflows/tidy.yaml", "steps: [");
    assert_has(&doctor(&project, &["cursor", "--json"], 1), &["do not load: tidy", "workflow-server check"]);
    fs::remove_file(project.root.join("workflows/tidy.yaml")).unwrap();
    assert_has(&doctor(&project, &["cursor", "--json"], 0), &["\"ok\": true"]);
}
