//! Small tools for JSON replies and limits.

use serde::Serialize;
use serde_json::{Map, Value};

/// A member for a JSON object, unless its value is null or an empty list or map.
pub(crate) fn present(key: &str, value: impl Serialize) -> Option<(String, Value)> {
    let value = serde_json::json!(value);
    let is_empty =
        value.is_null() || value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(Map::is_empty);
    (!is_empty).then(|| (key.to_owned(), value))
}

/// The object without those of the `optional` members that are null or empty.
pub(crate) fn pruned(mut object: Value, optional: &[&str]) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|key, value| !optional.contains(&key.as_str()) || present(key, &*value).is_some());
    }
    object
}

/// Its length as JSON.
pub(crate) fn byte_size(value: &(impl Serialize + ?Sized)) -> usize {
    serde_json::to_vec(value).map_or(0, |bytes| bytes.len())
}

/// How many lists and objects its innermost value stands in.
pub(crate) fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
