//! Tags. Those of the core schema say what type a value has. Any other would be dropped, so it is refused.

use granit_parser::Tag;
use serde_json::Value;

use super::parse::plain_value;
use crate::clip;

const CORE: [&str; 7] = ["str", "int", "float", "bool", "null", "seq", "map"];

/// The value of a scalar that has this tag, which is `written` so.
pub(super) fn scalar(tag: &Tag, written: &str, text: &str) -> Result<Value, String> {
    match (core_name(tag, written)?, plain_value(text)) {
        ("str", _) => Ok(text.into()),
        ("int", Some(value)) if value.is_i64() || value.is_u64() => Ok(value),
        ("float", Some(value @ Value::Number(_))) | ("bool", Some(value @ Value::Bool(_))) => Ok(value),
        ("null", Some(Value::Null)) => Ok(Value::Null),
        _ => Err(misfit(written)),
    }
}

pub(super) fn check_collection(tag: &Tag, written: &str, is_map: bool) -> Result<(), String> {
    if core_name(tag, written)? == if is_map { "map" } else { "seq" } { Ok(()) } else { Err(misfit(written)) }
}

fn core_name(tag: &Tag, written: &str) -> Result<&'static str, String> {
    CORE.into_iter().find(|name| tag.is_yaml_core_schema_tag(name)).ok_or_else(|| {
        format!(
            "YAML takes a first word that starts with `!` for a tag, and `{}` means nothing here; \
             put the whole value in quotes, or remove that word",
            clip(written)
        )
    })
}

fn misfit(written: &str) -> String {
    format!("this value is not a `{}`; change it, or remove the tag", clip(written))
}
