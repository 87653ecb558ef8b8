//! `{name}` and `{name.path}` placeholders in messages and values.

use std::ops::Range;

use serde_json::Value;

use crate::variables::{Variables, display, lookup};

/// Each placeholder's range, braces included, and its path.
pub fn placeholders(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    text.match_indices('{').filter_map(|(open, _)| {
        let rest = &text[open + 1..];
        let length = rest.find(|c: char| !(c.is_ascii_alphanumeric() || c == '_' || c == '.'))?;
        let named = rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
        (named && rest[length..].starts_with('}')).then(|| (open..open + length + 2, &rest[..length]))
    })
}

/// The path, if the text is one placeholder and nothing else.
pub fn lone(text: &str) -> Option<&str> {
    placeholders(text).next().filter(|(range, _)| range.len() == text.len()).map(|(_, path)| path)
}

/// Fills in the placeholders that have a value and leaves the others as written.
pub fn fill(text: &str, variables: &Variables) -> String {
    let mut filled = String::with_capacity(text.len());
    let mut copied = 0;
    for (range, path) in placeholders(text) {
        if let Some(value) = lookup(variables, path).filter(|value| !value.is_null()) {
            filled.push_str(&text[copied..range.start]);
            filled.push_str(&display(&value));
            copied = range.end;
        }
    }
    filled + &text[copied..]
}

/// Fills in every string of a value. A lone placeholder keeps its type. `None` if any placeholder has no value.
pub fn resolve(value: &Value, variables: &Variables) -> Option<Value> {
    let known = |path| lookup(variables, path).filter(|value| !value.is_null());
    match value {
        Value::String(text) => match lone(text) {
            Some(path) => known(path).map(|value| value.into_owned()),
            None => placeholders(text).all(|(_, path)| known(path).is_some()).then(|| fill(text, variables).into()),
        },
        Value::Array(items) => items.iter().map(|item| resolve(item, variables)).collect(),
        Value::Object(members) => {
            members.iter().map(|(key, member)| Some((key.clone(), resolve(member, variables)?))).collect()
        }
        scalar => Some(scalar.clone()),
    }
}

/// The paths that the strings of a value read.
pub fn reads(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => placeholders(text).map(|(_, path)| path).collect(),
        Value::Array(items) => items.iter().flat_map(reads).collect(),
        Value::Object(members) => members.values().flat_map(reads).collect(),
        _ => Vec::new(),
    }
}
