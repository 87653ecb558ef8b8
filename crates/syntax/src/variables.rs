//! A session's variables, and dotted paths into them.

use std::borrow::Cow;

use serde_json::Value;

pub type Variables = serde_json::Map<String, Value>;

/// The variable that a dotted path starts at.
pub fn root(path: &str) -> &str {
    path.split_once('.').map_or(path, |(root, _)| root)
}

/// Walks a dotted path through objects and arrays. An array takes an index or `length`.
pub fn lookup<'a>(variables: &'a Variables, path: &str) -> Option<Cow<'a, Value>> {
    let mut segments = path.split('.');
    let mut value = variables.get(segments.next()?)?;
    while let Some(segment) = segments.next() {
        value = match value {
            Value::Object(members) => members.get(segment)?,
            Value::Array(items) if segment == "length" => {
                return segments.next().is_none().then(|| Cow::Owned(items.len().into()));
            }
            Value::Array(items) => items.get(segment.parse::<usize>().ok()?)?,
            _ => return None,
        };
    }
    Some(Cow::Borrowed(value))
}

/// The name of a value's JSON type.
pub fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// A value as it reads inside a sentence: a string bare, anything else as JSON.
pub fn display(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    }
}
