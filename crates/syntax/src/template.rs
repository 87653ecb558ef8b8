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
    replace(text, |path, _| {
        lookup(variables, path).filter(|value| !value.is_null()).map(|value| display(&value).into_owned())
    })
}

/// Replaces each placeholder for which `text_for` has a text. It is given the path, and whether that has a line to itself.
pub fn replace(text: &str, mut text_for: impl FnMut(&str, bool) -> Option<String>) -> String {
    let mut filled = String::with_capacity(text.len());
    let mut copied = 0;
    for (range, path) in placeholders(text) {
        let (before, after) = (&text[..range.start], &text[range.end..]);
        let is_alone = (before.is_empty() || before.ends_with('\n')) && (after.is_empty() || after.starts_with('\n'));
        if let Some(replacement) = text_for(path, is_alone) {
            filled.push_str(&text[copied..range.start]);
            filled.push_str(&replacement);
            copied = range.end;
        }
    }
    filled + &text[copied..]
}

/// A value for a reader. A list that stands alone takes a line for each item.
pub fn prose(value: Option<&Value>, is_alone: bool) -> String {
    match value {
        None | Some(Value::Null) => String::new(),
        Some(Value::Array(items)) if is_alone && !items.is_empty() => {
            items.iter().map(|item| format!("- {}", display(item).replace('\n', "\n  "))).collect::<Vec<_>>().join("\n")
        }
        Some(value) => display(value).into_owned(),
    }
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

/// One element of a list that is written as text.
#[derive(Debug, Clone, PartialEq)]
pub struct ListElement {
    /// Its placeholders are not filled in yet.
    pub value: Value,
    /// Written after `...`.
    pub is_spread: bool,
}

/// The elements of a text such as `[...{done_items}, {item}, "a, b", 3]`.
/// `None` unless it is one list in square brackets, with every quote and inner bracket closed.
pub fn list_elements(text: &str) -> Option<Vec<ListElement>> {
    let inner = text.trim().strip_prefix('[')?.strip_suffix(']')?;
    let mut elements = Vec::new();
    for written in split_at_commas(inner)? {
        let written = written.trim();
        match written.strip_prefix("...").map(str::trim_start) {
            Some(spread) if !spread.is_empty() => {
                elements.push(ListElement { value: element_value(spread), is_spread: true });
            }
            _ if written.is_empty() => {}
            _ => elements.push(ListElement { value: element_value(written), is_spread: false }),
        }
    }
    Some(elements)
}

/// Splits at the commas outside quotes and brackets. `None` if those do not pair up.
fn split_at_commas(text: &str) -> Option<Vec<&str>> {
    let mut parts = Vec::new();
    let mut part_start = 0;
    let mut depth = 0_usize;
    // Anywhere else a quote is part of a word, as in `it's`.
    let mut is_at_value_start = true;
    let mut chars = text.char_indices();
    while let Some((at, c)) = chars.next() {
        match c {
            '"' | '\'' if is_at_value_start => loop {
                match chars.next()?.1 {
                    '\\' => _ = chars.next(),
                    closing if closing == c => break,
                    _ => {}
                }
            },
            '[' | '{' => depth += 1,
            ']' | '}' => depth = depth.checked_sub(1)?,
            ',' if depth == 0 => {
                parts.push(&text[part_start..at]);
                part_start = at + 1;
            }
            _ => {}
        }
        if !c.is_whitespace() {
            is_at_value_start = matches!(c, '[' | '{' | ',' | ':');
        }
    }
    parts.push(&text[part_start..]);
    (depth == 0).then_some(parts)
}

fn element_value(written: &str) -> Value {
    if let Ok(literal) = serde_json::from_str(written) {
        return literal;
    }
    unquoted(written).unwrap_or_else(|| written.to_owned()).into()
}

/// As in a condition, a backslash makes the next character literal. `None` unless the quotes enclose all of it.
fn unquoted(written: &str) -> Option<String> {
    let mut chars = written.chars();
    let quote = chars.next().filter(|c| matches!(c, '"' | '\''))?;
    let mut text = String::new();
    loop {
        match chars.next()? {
            '\\' => text.push(chars.next()?),
            c if c == quote => return chars.as_str().is_empty().then_some(text),
            c => text.push(c),
        }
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
