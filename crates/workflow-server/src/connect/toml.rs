//! Edits Codex's `config.toml`.

use anyhow::{Context, Result};
use toml_edit::{Array, DocumentMut, Item, Table, TableLike, Value};

use super::{Launch, NAME, already_remote};

/// Codex's own minute is too short for a call that waits while the user answers a checkpoint.
const TOOL_TIMEOUT_SECONDS: i64 = 3600;

pub(super) fn with_server(text: &str, launch: &Launch) -> Result<String> {
    let mut document: DocumentMut = text.parse().context("it is not valid TOML")?;
    let before = document.to_string();
    let trailing = document.trailing().as_str().unwrap_or_default().trim_end().to_owned();
    let servers = table(document.as_table_mut(), "mcp_servers")?;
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
    let entry = table(table(document.as_table_mut(), "mcp_servers")?, NAME)?;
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

    // The printer ends lines with a line feed, whatever it read.
    Ok(match document.to_string() {
        after if after == before => text.to_owned(),
        after if text.contains("\r\n") => after.replace("\r\n", "\n").replace('\n', "\r\n"),
        after => after,
    })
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
