//! Edits Codex's `config.toml`.

use anyhow::{Context, Result};
use toml_edit::{Array, DocumentMut, Item, Table, TableLike, Value};
use workflow_store::journal::Environment;

use super::{Launch, NAME, already_remote, json};
use crate::environment::VARIABLES;

const SERVERS: &str = "mcp_servers";
/// Codex's own minute is too short for a call that waits while the user answers a checkpoint.
const TOOL_TIMEOUT_SECONDS: i64 = 3600;

pub(super) fn value(text: &str) -> Result<serde_json::Value> {
    toml::from_str(text).context("it is not valid TOML")
}

/// The files that Codex reads in a project that has no `AGENTS.md`.
pub(super) fn fallback_names(text: &str) -> Option<Vec<String>> {
    value(text).ok()?.get("project_doc_fallback_filenames").map(json::texts)
}

pub(super) fn with_server(text: &str, launch: &Launch) -> Result<String> {
    edit(text, |document| {
        let entry = entry(document)?;
        if entry.contains_key("url") {
            return Err(already_remote());
        }
        if entry.get("command").and_then(Item::as_str) != Some(&launch.program) {
            set(entry, "command", launch.program.as_str().into());
        }
        let arguments = launch.server_arguments();
        let is_current = |old: &Array| old.iter().map(Value::as_str).eq(arguments.iter().map(|new| Some(new.as_str())));
        if !entry.get("args").and_then(Item::as_array).is_some_and(is_current) {
            set(entry, "args", arguments.iter().collect());
        }
        entry.entry("tool_timeout_sec").or_insert(toml_edit::value(TOOL_TIMEOUT_SECONDS));
        let passed_on = entry.entry("env_vars").or_insert(toml_edit::value(Array::new()));
        let passed_on = passed_on.as_array_mut().context("`env_vars` should be an array")?;
        for name in VARIABLES.iter().copied().chain(Environment::names()) {
            if passed_on.iter().all(|known| known.as_str() != Some(name)) {
                passed_on.push(name);
            }
        }
        Ok(())
    })
}

/// Gives our entry a key, unless it has it.
pub(super) fn with_default(text: &str, key: &str, value: &str) -> Result<String> {
    edit(text, |document| {
        entry(document)?.entry(key).or_insert(toml_edit::value(value));
        Ok(())
    })
}

pub(super) fn without_server(text: &str) -> Result<String> {
    edit(text, |document| {
        let removed =
            document.get_mut(SERVERS).and_then(Item::as_table_like_mut).and_then(|servers| servers.remove(NAME));
        // Comments above it may have ended the table before.
        let above = removed.as_ref().and_then(|entry| entry.as_table()?.decor().prefix()?.as_str()).unwrap_or_default();
        if !above.trim().is_empty() {
            let trailing = format!("{}\n{}", above.trim_end(), document.trailing().as_str().unwrap_or_default());
            document.set_trailing(trailing);
        }
        Ok(())
    })
}

fn edit(text: &str, change: impl FnOnce(&mut DocumentMut) -> Result<()>) -> Result<String> {
    let mut document: DocumentMut = text.parse().context("it is not valid TOML")?;
    let before = document.to_string();
    change(&mut document)?;
    // The printer ends lines with a line feed, whatever it read.
    Ok(match document.to_string() {
        after if after == before => text.to_owned(),
        after if text.contains("\r\n") => after.replace("\r\n", "\n").replace('\n', "\r\n"),
        after => after,
    })
}

/// Our entry, which is made if need be.
fn entry(document: &mut DocumentMut) -> Result<&mut dyn TableLike> {
    let trailing = document.trailing().as_str().unwrap_or_default().trim_end().to_owned();
    let servers = table(document.as_table_mut(), SERVERS)?;
    // Comments that end the file belong to its last table, so ours goes after them.
    if !servers.contains_key(NAME) && !trailing.is_empty() {
        let mut ours = Table::new();
        ours.decor_mut().set_prefix(format!("{trailing}\n\n"));
        ours.set_position(Some(isize::MAX));
        servers.insert(NAME, Item::Table(ours));
        if servers.get(NAME).is_some_and(Item::is_table) {
            document.set_trailing("");
        }
    }
    table(table(document.as_table_mut(), SERVERS)?, NAME)
}

fn table<'a>(parent: &'a mut dyn TableLike, key: &str) -> Result<&'a mut dyn TableLike> {
    if !parent.contains_key(key) {
        let mut new = Table::new();
        new.set_implicit(true);
        parent.insert(key, Item::Table(new));
    }
    parent.get_mut(key).and_then(Item::as_table_like_mut).with_context(|| format!("`{key}` should be a table"))
}

/// Keeps the comments around the old value.
fn set(table: &mut dyn TableLike, key: &str, mut value: Value) {
    let item = table.entry(key).or_insert(Item::None);
    if let Some(old) = item.as_value() {
        *value.decor_mut() = old.decor().clone();
    }
    *item = Item::Value(value);
}
