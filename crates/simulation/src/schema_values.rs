//! Makes up a value for a JSON Schema. It knows only the common keywords, so its result is always checked.

use serde_json::{Map, Value, json};
use workflow_corpus::Variable;

use crate::values::{MAX_ITEMS, placeholder};

/// A schema may refer to itself, so what is optional is left out below this depth.
const OPTIONAL_DEPTH: usize = 4;
const MAX_DEPTH: usize = 16;
const MAX_VALUES: usize = 2000;
const MAX_TEXT_CHARS: u64 = 1000;

/// A value that fits the variable's schema, if it has one and such a value can be found.
pub(crate) fn sample(variable: &Variable) -> Option<Value> {
    let schema = variable.schema.as_ref()?;
    let root = schema.json();
    let mut candidates = root["examples"].as_array().cloned().unwrap_or_default();
    for optional_depth in [OPTIONAL_DEPTH, 0] {
        let mut maker = Maker { root, optional_depth, values_left: MAX_VALUES };
        candidates.push(maker.make(root, &variable.name, variable.value_type.name(), 0));
    }
    candidates.extend(variable.default.clone());
    candidates.into_iter().find(|value| variable.accepts(value) && schema.check(&variable.name, value).is_ok())
}

/// The values that the variable's schema lists for a dotted path, which starts with the variable's name.
pub(crate) fn listed_at(variable: &Variable, path: &str) -> Vec<Value> {
    let Some(root) = variable.schema.as_ref().map(|schema| schema.json()) else { return Vec::new() };
    let mut schema = resolved(root, root);
    for segment in path.split('.').skip(1) {
        let inner = if segment.parse::<usize>().is_ok() { &schema["items"] } else { &schema["properties"][segment] };
        schema = resolved(root, inner);
    }
    let mut listed = Vec::new();
    for key in ["enum", "examples"] {
        listed.extend(schema[key].as_array().cloned().unwrap_or_default());
    }
    for key in ["minimum", "maximum"] {
        listed.extend(schema.get(key).cloned());
    }
    listed
}

/// What a schema refers to, or its first form, if it says nothing of its own.
fn resolved<'s>(root: &'s Value, mut schema: &'s Value) -> &'s Value {
    for _ in 0..MAX_DEPTH {
        if ["properties", "items", "enum", "examples"].iter().any(|key| schema.get(key).is_some()) {
            break;
        }
        let target = schema["$ref"].as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?));
        let form = ["anyOf", "oneOf", "allOf"].iter().find_map(|key| schema[key].get(0));
        match target.or(form) {
            Some(next) => schema = next,
            None => break,
        }
    }
    schema
}

struct Maker<'s> {
    root: &'s Value,
    optional_depth: usize,
    values_left: usize,
}

impl Maker<'_> {
    /// `usual_type` is for a schema that does not give one away.
    fn make(&mut self, schema: &Value, path: &str, usual_type: &str, depth: usize) -> Value {
        if depth > MAX_DEPTH || self.values_left == 0 {
            return Value::Null;
        }
        self.values_left -= 1;
        let schema = resolved(self.root, schema);
        if let Some(listed) = schema.get("const").or(schema["examples"].get(0)).or(schema["enum"].get(0)) {
            return listed.clone();
        }
        match (type_of(schema).unwrap_or(usual_type), schema.get("default")) {
            ("object", _) => self.object(schema, path, depth),
            ("array", _) => self.array(schema, path, depth),
            (_, Some(default)) => default.clone(),
            ("integer" | "number", _) => number(schema),
            ("boolean", _) => json!(true),
            ("null", _) => Value::Null,
            _ => text(schema, path),
        }
    }

    fn object(&mut self, schema: &Value, path: &str, depth: usize) -> Value {
        let mut keys: Vec<_> = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        if depth < self.optional_depth {
            keys.extend(schema["properties"].as_object().into_iter().flat_map(Map::keys).map(String::as_str));
        }
        let mut members = Map::new();
        for key in keys {
            if !members.contains_key(key) {
                let member = self.make(&schema["properties"][key], &format!("{path}.{key}"), "string", depth + 1);
                members.insert(key.to_owned(), member);
            }
        }
        members.into()
    }

    fn array(&mut self, schema: &Value, path: &str, depth: usize) -> Value {
        let usual = u64::from(depth < self.optional_depth || depth == 0);
        let length = usual.max(count(schema, "minItems", 0)).min(count(schema, "maxItems", MAX_ITEMS as u64));
        let mut items = Vec::new();
        for index in 0..length.min(MAX_ITEMS as u64) {
            items.push(self.make(&schema["items"], &format!("{path}[{index}]"), "string", depth + 1));
        }
        items.into()
    }
}

fn type_of(schema: &Value) -> Option<&str> {
    let has = |keys: [&str; 2]| keys.iter().any(|key| schema.get(key).is_some());
    match &schema["type"] {
        Value::String(name) => Some(name),
        Value::Array(names) => names.iter().filter_map(Value::as_str).find(|name| *name != "null"),
        _ if has(["properties", "required"]) => Some("object"),
        _ if has(["items", "minItems"]) => Some("array"),
        _ if has(["minimum", "maximum"]) => Some("number"),
        _ => None,
    }
}

fn count(schema: &Value, key: &str, otherwise: u64) -> u64 {
    schema[key].as_u64().unwrap_or(otherwise)
}

/// 1, or the number nearest to it that is in range.
fn number(schema: &Value) -> Value {
    let bound = |key: &str| schema[key].as_f64();
    let lowest = bound("minimum").or(bound("exclusiveMinimum").map(|limit| limit + 1.0)).unwrap_or(f64::MIN);
    let highest = bound("maximum").or(bound("exclusiveMaximum").map(|limit| limit - 1.0)).unwrap_or(f64::MAX);
    let number = 1_f64.max(lowest).min(highest);
    if number.fract() == 0.0 { json!(number as i64) } else { json!(number) }
}

fn text(schema: &Value, path: &str) -> Value {
    let usual = placeholder(path);
    let usual = usual.as_str().unwrap_or_default();
    let length = (usual.chars().count() as u64).max(count(schema, "minLength", 0));
    let length = length.min(count(schema, "maxLength", MAX_TEXT_CHARS)).min(MAX_TEXT_CHARS);
    usual.chars().chain(std::iter::repeat('.')).take(length as usize).collect::<String>().into()
}
