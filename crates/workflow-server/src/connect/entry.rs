//! Our entry among a client's servers.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Client, Launch, NAME, Scope, already_remote, json, text_of, toml};
use crate::environment::VARIABLES;

/// An entry as a client would read it.
#[derive(Debug, Default)]
pub(crate) struct Entry {
    /// The program and its arguments. Empty if the entry has a URL instead.
    pub(crate) words: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
    /// The variables that Codex passes on.
    pub(crate) passed_on: Vec<String>,
    pub(crate) is_switched_off: bool,
}

pub(super) fn servers_key(client: Client) -> &'static str {
    match client {
        Client::ClaudeCode | Client::Cursor | Client::Gemini => "mcpServers",
        Client::Codex => "mcp_servers",
        Client::Vscode => "servers",
        Client::Opencode => "mcp",
    }
}

/// The entry as JSON, or null.
pub(super) fn value(client: Client, scope: Scope<'_>) -> Result<Value> {
    let path = client.servers_file(scope);
    let read = if client == Client::Codex { toml::value } else { json::value };
    let file = read(&text_of(&path)).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(file[servers_key(client)][NAME].clone())
}

impl Entry {
    pub(crate) fn read(client: Client, scope: Scope<'_>) -> Result<Option<Self>> {
        let entry = value(client, scope)?;
        let env = [&entry["env"], &entry["environment"]].into_iter().filter_map(Value::as_object).flatten();
        Ok(entry.is_object().then(|| Self {
            words: [json::texts(&entry["command"]), json::texts(&entry["args"])].concat(),
            env: env.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned()))).collect(),
            passed_on: json::texts(&entry["env_vars"]),
            is_switched_off: entry["enabled"] == false || entry["disabled"] == true,
        }))
    }
}

pub(super) fn add(text: &str, client: Client, scope: Scope<'_>, launch: &Launch) -> Result<String> {
    if client == Client::Codex {
        return toml::with_server(text, launch);
    }
    json::edit(text, |root| {
        let entry = json::object(&json::object(root, servers_key(client))?, NAME)?;
        if entry.get("url").or_else(|| entry.get("httpUrl")).is_some() {
            return Err(already_remote());
        }
        if client == Client::Opencode {
            json::set(&entry, "type", &json!("local"))?;
            json::set(&entry, "command", &json!([vec![launch.program.clone()], launch.server_arguments()].concat()))?;
            return json::add_to_list(root, "instructions", &instructions_of_opencode(scope));
        }
        if client != Client::Gemini {
            json::set(&entry, "type", &json!("stdio"))?;
        }
        json::set(&entry, "command", &json!(launch.program))?;
        json::set(&entry, "args", &json!(launch.server_arguments()))?;
        // Gemini CLI takes these for secrets, and passes them on only when told to.
        for name in
            VARIABLES.iter().filter(|name| client == Client::Gemini && (name.contains("KEY") || name.contains("TOKEN")))
        {
            let env = json::object(&entry, "env")?;
            if env.get(name).is_none() {
                json::set(&env, name, &json!(format!("${name}")))?;
            }
        }
        Ok(())
    })
}

pub(super) fn remove(text: &str, client: Client, scope: Scope<'_>) -> Result<String> {
    if client == Client::Codex {
        return toml::without_server(text);
    }
    json::edit(text, |root| {
        let servers = root.object_value(servers_key(client));
        if let Some(entry) = servers.and_then(|servers| servers.get(NAME)) {
            entry.remove();
            json::remove_if_empty(root, servers_key(client));
        }
        if client == Client::Opencode {
            json::remove_from_list(root, "instructions", &instructions_of_opencode(scope));
        }
        Ok(())
    })
}

/// The rule's file, as opencode's settings name it.
fn instructions_of_opencode(scope: Scope<'_>) -> String {
    let file = Client::Opencode.rule_file(scope).unwrap_or_default();
    let within = if let Scope::Project(root) = scope { file.strip_prefix(root).ok() } else { None };
    within.unwrap_or(&file).to_string_lossy().into_owned()
}
