//! Edits JSON files in place, with their comments and layout.

use anyhow::{Context, Result, ensure};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstObject, CstRootNode};
use serde_json::Value;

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

/// Null for an empty text.
pub(crate) fn value(text: &str) -> Result<Value> {
    Ok(CstRootNode::parse(text, &JSONC).context("it is not valid JSON")?.to_serde_value().unwrap_or_default())
}

/// The texts of a list, or a lone text.
pub(super) fn texts(value: &Value) -> Vec<String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(|item| Some(item.as_str()?.to_owned())).collect()
}

pub(super) fn texts_at(text: &str, pointer: &str) -> Option<Vec<String>> {
    value(text).ok()?.pointer(pointer).map(texts)
}

pub(super) fn edit(text: &str, change: impl FnOnce(&CstObject) -> Result<()>) -> Result<String> {
    let root = CstRootNode::parse(text, &JSONC).context("it is not valid JSON")?;
    change(&root.object_value_or_create().context("it should hold a JSON object")?)?;
    Ok(root.to_string())
}

pub(super) fn add_to_list(parent: &CstObject, key: &str, text: &str) -> Result<()> {
    check_unique(parent, key)?;
    let list = parent.array_value_or_create(key).with_context(|| format!("`{key}` should be an array"))?;
    if list.elements().iter().all(|item| item.to_serde_value().is_none_or(|item| item != text)) {
        list.append(text.into());
    }
    Ok(())
}

/// Returns whether it was there. A list that it leaves empty goes too.
pub(super) fn remove_from_list(parent: &CstObject, key: &str, text: &str) -> bool {
    let mut items = parent.array_value(key).into_iter().flat_map(|list| list.elements());
    let Some(item) = items.find(|item| item.to_serde_value().is_some_and(|item| item == text)) else { return false };
    item.remove();
    remove_if_empty(parent, key);
    true
}

/// One with a comment in it is not empty.
pub(super) fn remove_if_empty(parent: &CstObject, key: &str) {
    let is_bare = |text: String| text.chars().all(|c| c.is_whitespace() || "[]{}".contains(c));
    if let Some(member) =
        parent.get(key).filter(|member| member.value().is_some_and(|value| is_bare(value.to_string())))
    {
        member.remove();
    }
}

pub(super) fn object(parent: &CstObject, key: &str) -> Result<CstObject> {
    check_unique(parent, key)?;
    parent.object_value_or_create(key).with_context(|| format!("`{key}` should be an object"))
}

pub(super) fn objects(array: &CstArray) -> impl Iterator<Item = CstObject> + use<> {
    array.elements().into_iter().filter_map(|element| element.as_object())
}

/// The editor finds the first of two equal keys, and clients the last.
pub(super) fn check_unique(object: &CstObject, key: &str) -> Result<()> {
    let count = object.properties().iter().filter(|member| member.decoded_name().as_deref() == Some(key)).count();
    ensure!(count < 2, "`{key}` is there {count} times. Keep one");
    Ok(())
}

pub(super) fn get(object: &CstObject, key: &str) -> Option<Value> {
    object.get(key)?.value()?.to_serde_value()
}

pub(super) fn set(object: &CstObject, key: &str, value: &Value) -> Result<()> {
    check_unique(object, key)?;
    match object.get(key) {
        Some(_) if get(object, key).as_ref() == Some(value) => {}
        Some(member) => member.set_value(input(value)),
        None => drop(object.append(key, input(value))),
    }
    Ok(())
}

pub(super) fn input(value: &Value) -> CstInputValue {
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
