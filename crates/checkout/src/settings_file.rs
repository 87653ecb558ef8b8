//! `[commands]`, `[models]` and `commit-state` in a project's `workflow-server.toml`.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io;
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use toml_edit::{Document, DocumentMut, Item, Key, Table};

use crate::disk;

pub const FILE: &str = "workflow-server.toml";
const TABLE: &str = "commands";
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Each command's text, by name.
pub fn commands(workspace: &Path) -> Result<BTreeMap<String, String>, String> {
    let path = workspace.join(FILE);
    parse(&path, &read(&path)?)
}

/// Whether runs' `session.json` files are to be committed, if the project says.
pub fn commit_state(workspace: &Path) -> Result<Option<bool>, String> {
    let path = workspace.join(FILE);
    let source = read(&path)?;
    let document = document(&path, &source)?;
    let flag = |item: &Item| {
        let fault = "`commit-state` should be `true` or `false`, with no quotes.";
        item.as_bool().ok_or_else(|| located(&path, &source, item.span(), fault))
    };
    document.get("commit-state").map(flag).transpose()
}

/// The model's name for each size that `[models.CLIENT]` lists. Every client's table is checked, against those known.
pub fn models(
    workspace: &Path,
    client: &str,
    clients: &[String],
    sizes: &[&str],
) -> Result<BTreeMap<String, String>, String> {
    let path = workspace.join(FILE);
    let source = read(&path)?;
    let document = document(&path, &source)?;
    let fault = |key: Option<&Key>, fault: String| {
        let advice = format!("Write `[models.{client}]`, and beneath it lines such as `small = \"NAME\"`.");
        located(&path, &source, key.and_then(Key::span), &format!("{fault}. {advice}"))
    };
    let mut models = BTreeMap::new();
    let Some((key, item)) = document.get_key_value("models") else { return Ok(models) };
    let tables = item.as_table_like().ok_or_else(|| fault(Some(key), "`models` should be a table".to_owned()))?;
    for (name, item) in tables.iter() {
        let table = item.as_table_like().filter(|_| clients.iter().any(|known| known == name));
        let unknown = || fault(tables.key(name), format!("`{name}` is not the table of one of {}", clients.join(", ")));
        let table = table.ok_or_else(unknown)?;
        for (size, model) in table.iter() {
            let model = model.as_str().map(str::trim).filter(|model| !model.is_empty() && sizes.contains(&size));
            let wrong =
                || fault(table.key(size), format!("`{size}` should be one of {}, with a name", sizes.join(", ")));
            let model = model.ok_or_else(wrong)?;
            if name == client {
                models.insert(size.to_owned(), model.to_owned());
            }
        }
    }
    Ok(models)
}

/// Adds an entry. If `name` already has another text, that stays, and this is an error.
pub fn save_command(workspace: &Path, name: &str, text: &str) -> Result<(), String> {
    let path = workspace.join(FILE);
    let unwritable = |error| format!("Cannot write {}: {error}.", path.display());
    if text.trim().is_empty() {
        return Err(format!("The command `{name}` is empty, so it was not saved."));
    }
    let _lock = disk::lock_dir(workspace).map_err(unwritable)?;
    let source = read(&path)?;
    match parse(&path, &source)?.get(name) {
        Some(saved) if saved == text => return Ok(()),
        Some(_) => return Err(format!("{} already has a command `{name}`. Edit it there.", path.display())),
        None => {}
    }
    let permissions = fs::metadata(&path).map_or(Permissions::from_mode(0o644), |file| file.permissions());
    let edited = with_command(&source, name, text).map_err(|error| format!("{}: {error}", path.display()))?;
    // The real path, so that a link to a shared file stays a link.
    disk::replace(&disk::real_path(&path), edited.as_bytes(), permissions).map_err(unwritable)
}

fn read(path: &Path) -> Result<String, String> {
    let text = match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        // Reading a named pipe would never end.
        Ok(found) if !found.is_file() => Err(io::Error::other("it is not a file")),
        _ => fs::read_to_string(path),
    };
    text.map_err(|error| format!("Cannot read {}: {error}.", path.display()))
}

fn document<'s>(path: &Path, source: &'s str) -> Result<Document<&'s str>, String> {
    Document::parse(source.trim_start_matches(BYTE_ORDER_MARK)).map_err(|error| {
        located(path, source, error.span(), &format!("{}. Correct the TOML there.", error.message().trim_end()))
    })
}

fn located(path: &Path, source: &str, span: Option<Range<usize>>, message: &str) -> String {
    let before = source.trim_start_matches(BYTE_ORDER_MARK).bytes().take(span.unwrap_or_default().start);
    format!("{}:{}: {message}", path.display(), before.filter(|&byte| byte == b'\n').count() + 1)
}

fn parse(path: &Path, source: &str) -> Result<BTreeMap<String, String>, String> {
    let located = |span, message: String| located(path, source, span, &message);
    let document = document(path, source)?;
    let mut commands = BTreeMap::new();
    let Some((key, item)) = document.get_key_value(TABLE) else { return Ok(commands) };
    let Some(table) = item.as_table_like() else {
        let advice = "Write `[commands]`, and beneath it lines such as `checks = \"make test\"`.";
        return Err(located(key.span(), format!("`commands` should be a table. {advice}")));
    };
    for (name, value) in table.iter() {
        let Some(text) = value.as_str().filter(|text| !text.trim().is_empty()) else {
            let advice = format!("Write it like `{name} = \"make test\"`, or remove it.");
            let span = table.key(name).and_then(|key| key.span());
            return Err(located(span, format!("the command `{name}` should be text that is not empty. {advice}")));
        };
        // The line ends of a file saved on Windows would reach the shell as part of each line.
        commands.insert(name.to_owned(), text.replace("\r\n", "\n"));
    }
    Ok(commands)
}

fn with_command(source: &str, name: &str, text: &str) -> Result<String, toml_edit::TomlError> {
    let body = source.trim_start_matches(BYTE_ORDER_MARK);
    let mut document: DocumentMut = body.parse()?;
    if !document.contains_key(TABLE) {
        // Comments that end the file belong to its last table, so ours goes after them.
        let mut before = document.trailing().as_str().unwrap_or_default().trim_end().to_owned();
        if !before.is_empty() {
            before.push('\n');
        }
        if !body.trim().is_empty() {
            before.push('\n');
        }
        let mut table = Table::new();
        table.decor_mut().set_prefix(before);
        table.set_position(Some(isize::MAX));
        document.set_trailing("");
        document.insert(TABLE, Item::Table(table));
    }
    document[TABLE][name] = Item::Value(on_one_line(text)?);

    // The printer ends lines with a line feed, whatever it read.
    let mut edited = document.to_string();
    if body.contains("\r\n") {
        edited = edited.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    if source.starts_with(BYTE_ORDER_MARK) {
        edited.insert_str(0, BYTE_ORDER_MARK);
    }
    Ok(edited)
}

/// With line breaks escaped, the text that was allowed survives any change of the file's line endings.
fn on_one_line(text: &str) -> Result<toml_edit::Value, toml_edit::TomlError> {
    if !text.contains('\n') {
        return Ok(text.into());
    }
    // TOML reads JSON's escapes, and needs one more.
    serde_json::Value::from(text).to_string().replace('\u{7f}', "\\u007f").parse()
}
