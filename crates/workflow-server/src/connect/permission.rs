//! The setting that lets an agent call this server's tools, and no others, without the user being asked each time.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::{Client, NAME, Scope, entry, json, text_of, toml};

pub(super) const CLAUDE_CODE_RULE: &str = "mcp__workflow-server";
/// Without it, Claude Code asks before it starts a project's server.
const CLAUDE_CODE_SERVERS: &str = "enabledMcpjsonServers";
pub(super) const CODEX_MODE: &str = "default_tools_approval_mode";

/// The file, and the setting as it is reported. `None` if the client needs none, or has none in a file.
pub(super) fn place(client: Client, scope: Scope<'_>) -> Option<(PathBuf, String)> {
    match client {
        Client::ClaudeCode => Some((client.hooks_file(scope)?, format!("permissions.allow: {CLAUDE_CODE_RULE}"))),
        Client::Codex => Some((client.servers_file(scope), format!("{CODEX_MODE} = \"approve\""))),
        Client::Gemini => Some((client.servers_file(scope), "\"trust\": true".to_owned())),
        Client::Cursor | Client::Vscode | Client::Opencode => None,
    }
}

/// A setting that the user has made otherwise stays.
pub(super) fn add(text: &str, client: Client, scope: Scope<'_>) -> Result<String> {
    match client {
        Client::Codex => toml::with_default(text, CODEX_MODE, "approve"),
        Client::Gemini => json::edit(text, |root| {
            let entry = json::object(&json::object(root, "mcpServers")?, NAME)?;
            if entry.get("trust").is_none() { json::set(&entry, "trust", &json!(true)) } else { Ok(()) }
        }),
        _ => json::edit(text, |root| {
            json::add_to_list(&json::object(root, "permissions")?, "allow", CLAUDE_CODE_RULE)?;
            if let Scope::Project(_) = scope { json::add_to_list(root, CLAUDE_CODE_SERVERS, NAME) } else { Ok(()) }
        }),
    }
}

pub(super) fn remove_from_claude_code(text: &str) -> Result<String> {
    json::edit(text, |root| {
        if root
            .object_value("permissions")
            .is_some_and(|rules| json::remove_from_list(&rules, "allow", CLAUDE_CODE_RULE))
        {
            json::remove_if_empty(root, "permissions");
        }
        json::remove_from_list(root, CLAUDE_CODE_SERVERS, NAME);
        Ok(())
    })
}

/// The error is the setting that is wanted.
pub(crate) fn is_granted(client: Client, scope: Scope<'_>) -> Result<(), String> {
    let Some((path, setting)) = place(client, scope) else { return Ok(()) };
    let entry = entry::value(client, scope).unwrap_or_default();
    let is_granted = match client {
        Client::Codex => entry[CODEX_MODE] == "approve",
        Client::Gemini => entry["trust"] == true,
        _ => [path.clone(), path.with_file_name("settings.local.json")].iter().any(|file| {
            let rules = json::texts_at(&text_of(file), "/permissions/allow").unwrap_or_default();
            rules.iter().any(|rule| rule.trim_end_matches("__*") == CLAUDE_CODE_RULE)
        }),
    };
    if is_granted { Ok(()) } else { Err(format!("`{setting}` in {}", path.display())) }
}
