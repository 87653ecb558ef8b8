//! Edits JSON files in place, with their comments and layout.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstObject, CstRootNode};
use serde_json::{Value, json};

use super::{Launch, NAME, already_remote};

/// Claude Code's events, each with the matcher that narrows it.
const HOOKS: [(&str, Option<&str>); 3] =
    [("PreCompact", None), ("SessionStart", Some("compact")), ("SubagentStop", None)];

/// Comments and trailing commas, which clients read. Nothing looser.
const JSONC: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub(super) fn with_server(text: &str, key: &str, typed: bool, launch: &Launch) -> Result<String> {
    edit(text, |root| {
        let entry = object(&object(root, key)?, NAME)?;
        if entry.get("url").or_else(|| entry.get("httpUrl")).is_some() {
            return Err(already_remote());
        }
        if typed {
            set(&entry, "type", &json!("stdio"))?;
        }
        set(&entry, "command", &json!(launch.program))?;
        set(&entry, "args", &json!(launch.server_arguments()))
    })
}

pub(super) fn with_hooks(text: &str, launch: &Launch) -> Result<String> {
    let command = json!(launch.hook_command()?);
    edit(text, |root| {
        let events = object(root, "hooks")?;
        for (event, matcher) in HOOKS {
            check_unique(&events, event)?;
            let groups =
                events.array_value_or_create(event).with_context(|| format!("`{event}` should be an array"))?;
            let handlers =
                objects(&groups).filter_map(|group| group.array_value("hooks")).flat_map(|list| objects(&list));
            let ours: Vec<_> = handlers.filter(|handler| is_ours(handler, launch)).collect();
            for handler in &ours {
                set(handler, "command", &command)?;
            }
            if ours.is_empty() {
                let hooks = json!([{ "type": "command", "command": command }]);
                let group =
                    matcher.map_or(json!({ "hooks": hooks }), |only| json!({ "matcher": only, "hooks": hooks }));
                groups.append(input(&group));
            }
        }
        Ok(())
    })
}

/// Whether a handler runs `hook` with this program, wherever it was installed then.
fn is_ours(handler: &CstObject, launch: &Launch) -> bool {
    let words = get(handler, "command").and_then(|command| shlex::split(command.as_str()?)).unwrap_or_default();
    matches!(&words[..], [program, verb, ..]
        if verb == "hook" && (*program == launch.program || Path::new(program).ends_with(NAME)))
}

fn edit(text: &str, change: impl FnOnce(&CstObject) -> Result<()>) -> Result<String> {
    let root = CstRootNode::parse(text, &JSONC).context("it is not valid JSON")?;
    change(&root.object_value_or_create().context("it should hold a JSON object")?)?;
    Ok(root.to_string())
}

fn object(parent: &CstObject, key: &str) -> Result<CstObject> {
    check_unique(parent, key)?;
    parent.object_value_or_create(key).with_context(|| format!("`{key}` should be an object"))
}

fn objects(array: &CstArray) -> impl Iterator<Item = CstObject> + use<> {
    array.elements().into_iter().filter_map(|element| element.as_object())
}

/// The editor finds the first of two equal keys, and clients the last.
fn check_unique(object: &CstObject, key: &str) -> Result<()> {
    let count = object.properties().iter().filter(|member| member.decoded_name().as_deref() == Some(key)).count();
    ensure!(count < 2, "`{key}` is there {count} times. Keep one");
    Ok(())
}

fn get(object: &CstObject, key: &str) -> Option<Value> {
    object.get(key)?.value()?.to_serde_value()
}

fn set(object: &CstObject, key: &str, value: &Value) -> Result<()> {
    check_unique(object, key)?;
    match object.get(key) {
        Some(_) if get(object, key).as_ref() == Some(value) => {}
        Some(member) => member.set_value(input(value)),
        None => drop(object.append(key, input(value))),
    }
    Ok(())
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(members) => {
            CstInputValue::Object(members.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}
