//! One description of a tool's parameters gives both its JSON Schema and the refusal of a wrong argument.

use serde_json::{Map, Value, json};
use workflow_syntax::variables::type_name;

const MAX_NAME_BYTES: usize = 500;
const MAX_TEXT_BYTES: usize = 512 << 10;
const MAX_ITEMS: usize = 1000;
const MAX_NESTING: usize = 32;
const MAX_QUOTED_BYTES: usize = 60;

pub(super) struct Parameter {
    pub(super) name: &'static str,
    pub(super) shape: Shape,
    pub(super) is_required: bool,
    /// Empty where the name says it all.
    pub(super) help: &'static str,
}

#[derive(Clone, Copy)]
pub(super) enum Shape {
    /// A session's index, and the tool that gives one.
    Index {
        from: &'static str,
    },
    /// Short, and not empty.
    Name,
    Text,
    Flag,
    Integer {
        at_least: u64,
    },
    OneOf(&'static [&'static str]),
    Object,
    List {
        of: &'static Shape,
        at_least: usize,
    },
    Record(&'static [Parameter]),
}

impl Shape {
    pub(super) fn schema(self) -> Value {
        match self {
            Self::Index { .. } | Self::Name | Self::Text => json!({ "type": "string" }),
            Self::Flag => json!({ "type": "boolean" }),
            Self::Integer { .. } => json!({ "type": "integer" }),
            Self::OneOf(values) => json!({ "type": "string", "enum": values }),
            Self::Object => json!({ "type": "object" }),
            Self::List { of, .. } => json!({ "type": "array", "items": of.schema() }),
            Self::Record(fields) => {
                let properties = fields.iter().map(|field| {
                    let mut schema = field.shape.schema();
                    if !field.help.is_empty() {
                        schema["description"] = field.help.into();
                    }
                    (field.name, schema)
                });
                let mut schema = json!({ "type": "object", "properties": Value::from_iter(properties) });
                let required: Vec<_> =
                    fields.iter().filter(|field| field.is_required).map(|field| field.name).collect();
                if !required.is_empty() {
                    schema["required"] = required.into();
                }
                schema
            }
        }
    }

    fn form(self) -> String {
        match self {
            Self::Index { from } => format!("the six characters (A-Z, 2-7) that {from} returned"),
            Self::Name => format!("a non-empty string of at most {MAX_NAME_BYTES} bytes"),
            Self::Text => format!("a string of at most {} KiB", MAX_TEXT_BYTES >> 10),
            Self::Flag => "true or false".to_owned(),
            Self::Integer { at_least } => format!("an integer of {at_least} or more"),
            Self::OneOf(values) => format!("one of {}", values.join(", ")),
            Self::Object => {
                format!("an object nested at most {MAX_NESTING} deep, with keys of at most {MAX_NAME_BYTES} bytes")
            }
            Self::List { of, at_least } => format!("an array of {at_least} to {MAX_ITEMS} items, each {}", of.form()),
            Self::Record(fields) => {
                format!("an object with {}", fields.iter().map(|field| field.name).collect::<Vec<_>>().join(", "))
            }
        }
    }

    /// What a value can only have been meant as. Some clients send everything as text.
    fn meant(self, value: Value) -> Value {
        let Some(text) = value.as_str().map(str::trim) else { return value };
        let meant = match self {
            Self::Name | Self::Text => None,
            Self::Index { .. } => Some(text.to_ascii_uppercase().into()),
            Self::OneOf(values) => {
                values.iter().find(|known| known.eq_ignore_ascii_case(text)).map(|known| json!(known))
            }
            Self::Flag => text.to_ascii_lowercase().parse::<bool>().ok().map(Value::from),
            Self::List { of: Self::Name, .. } if !text.starts_with('[') => Some(json!([text])),
            Self::Integer { .. } | Self::Object | Self::List { .. } | Self::Record(_) => {
                serde_json::from_str(text).ok()
            }
        };
        meant.unwrap_or(value)
    }

    /// Whether a value only fills in an optional parameter, and has no meaning of its own there.
    fn is_filler(self, value: &Value) -> bool {
        match (self, self.meant(value.clone())) {
            (Self::Flag, Value::Bool(_)) | (Self::Integer { at_least: 0 }, Value::Number(_)) => false,
            (Self::List { at_least: 0, .. }, Value::Array(_)) | (Self::Object, Value::Object(_)) => false,
            (_, meant) => is_empty(value) || is_empty(&meant),
        }
    }

    pub(super) fn check(self, path: &str, value: Value) -> Result<Value, String> {
        let value = self.meant(value);
        let is_text = |fits: &dyn Fn(&str) -> bool| value.as_str().is_some_and(fits);
        let fits = match self {
            Self::Index { .. } => {
                is_text(&|text| text.len() == 6 && text.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'2'..=b'7')))
            }
            Self::Name => is_text(&|text| !text.trim().is_empty() && text.len() <= MAX_NAME_BYTES),
            Self::Text => is_text(&|text| text.len() <= MAX_TEXT_BYTES),
            Self::Flag => value.is_boolean(),
            Self::Integer { at_least } => {
                value.as_f64().is_some_and(|number| number.fract() == 0.0 && number >= at_least as f64)
            }
            Self::OneOf(values) => is_text(&|text| values.contains(&text)),
            Self::Object => {
                value.as_object().is_some_and(|members| members.keys().all(|key| key.len() <= MAX_NAME_BYTES))
                    && depth(&value) <= MAX_NESTING
            }
            Self::List { at_least, .. } => {
                value.as_array().is_some_and(|items| (at_least..=MAX_ITEMS).contains(&items.len()))
            }
            Self::Record(_) => value.is_object(),
        };
        match (self, value) {
            (_, value) if !fits => {
                let quoted = value.as_str().filter(|text| text.len() <= MAX_QUOTED_BYTES).map(|_| value.to_string());
                let given = quoted.unwrap_or_else(|| format!("this {}", type_name(&value)));
                Err(format!("`{path}` must be {}, and {given} is not.", self.form()))
            }
            (Self::Integer { .. }, value) => Ok((value.as_f64().unwrap_or_default().min(1e15) as u64).into()),
            (Self::List { of, .. }, Value::Array(items)) => {
                items.into_iter().enumerate().map(|(index, item)| of.check(&format!("{path}[{index}]"), item)).collect()
            }
            (Self::Record(fields), Value::Object(members)) => check_fields(fields, path, members),
            (_, value) => Ok(value),
        }
    }
}

fn check_fields(fields: &[Parameter], path: &str, mut members: Map<String, Value>) -> Result<Value, String> {
    let mut checked = Map::new();
    for field in fields {
        let path = if path.is_empty() { field.name.to_owned() } else { format!("{path}.{}", field.name) };
        let is_given = |value: &Value| !value.is_null() && (field.is_required || !field.shape.is_filler(value));
        match members.swap_remove(field.name).filter(is_given) {
            Some(value) => drop(checked.insert(field.name.to_owned(), field.shape.check(&path, value)?)),
            None if field.is_required => return Err(format!("`{path}` is required: {}.", field.shape.form())),
            None => {}
        }
    }
    Ok(checked.into())
}

/// What models write for a parameter that they have no value for.
pub(super) fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => matches!(text.trim(), "" | "null"),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
