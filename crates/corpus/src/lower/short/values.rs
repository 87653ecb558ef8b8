//! `inputs` and `out`: names, each with a type.

use std::sync::Arc;

use serde_json::{Value, json};
use workflow_syntax::variables::type_name;
use workflow_syntax::yaml::Kind;
use workflow_syntax::{Span, clip};

use super::keys;
use super::text::text;
use crate::lower::Field;
use crate::lower::command::is_readable;
use crate::{REQUEST, Schema, Variable, VariableType};

const TYPES: [(&str, VariableType); 5] = [
    ("text", VariableType::String),
    ("bool", VariableType::Boolean),
    ("number", VariableType::Number),
    ("list", VariableType::Array),
    ("object", VariableType::Object),
];

pub(super) fn inputs(map: &Field<'_>) -> Option<Vec<Variable>> {
    declarations(map, &["type", "description", "optional", "schema", "default"])
}

pub(super) fn outputs(map: &Field<'_>) -> Option<Vec<Variable>> {
    declarations(map, &["type", "description", "optional", "schema"])
}

fn declarations(map: &Field<'_>, known_keys: &[&str]) -> Option<Vec<Variable>> {
    let Kind::Map(members) = &map.node.kind else {
        return map.expected("names with their types, such as `{ summary: text }`");
    };
    let declared = members.iter().filter_map(|member| {
        let field = map.child(clip(&member.key), &member.value);
        if !is_readable(&member.key) {
            return field.fault_at(member.key_span, None, "a name takes letters, digits and `_`, such as `risk_level`");
        }
        declaration(&field, &member.key, member.key_span, known_keys)
    });
    Some(declared.collect())
}

fn declaration(field: &Field<'_>, name: &str, span: Span, known_keys: &[&str]) -> Option<Variable> {
    let is_map = matches!(field.node.kind, Kind::Map(_));
    keys::check(field, known_keys);
    let mut schema = field.optional("schema", |schema| schema.members().map(|_| schema.node.to_json()));
    let default = field.get("default").filter(|_| known_keys.contains(&"default"));
    let value_type = match if is_map { field.get("type") } else { Some(field.clone()) } {
        Some(written) if matches!(written.node.kind, Kind::List(_)) => {
            let (value_type, allowed) = allowed_values(&written)?;
            schema.get_or_insert_with(|| json!({}))["enum"] = allowed;
            value_type
        }
        Some(written) => named_type(&written)?,
        None => {
            let implied = schema.as_ref().and_then(|schema| schema["type"].as_str());
            let implied = implied.or(default.as_ref().map(|default| type_name(&default.node.to_json())));
            let implied = implied.map(|name| if name == "integer" { "number" } else { name });
            implied.and_then(json_type).unwrap_or(VariableType::String)
        }
    };
    if name == REQUEST && value_type != VariableType::String {
        return field.fault("the request is always text");
    }
    let compile =
        |json| Schema::compile(json).map_err(|why| field.get("schema").unwrap_or(field.clone()).fault::<()>(why));
    let is_optional = field.optional("optional", Field::boolean).unwrap_or(false);
    let variable = Variable {
        span,
        name: name.to_owned(),
        value_type,
        description: field.optional("description", text),
        default: default.as_ref().map(|default| default.node.to_json()),
        required: !is_optional && default.is_none(),
        schema: schema.map(compile).transpose().ok()?.map(Arc::new),
    };
    if let (Some(written), Some(value)) = (&default, &variable.default) {
        if !variable.accepts(value) {
            return written.expected(&format!("a value of the type `{}`", value_type.short_name()));
        }
        if let Some(Err(why)) = variable.schema.as_ref().map(|schema| schema.check(name, value)) {
            return written.fault(format!("{why} Change the default or the type"));
        }
    }
    Some(variable)
}

fn json_type(name: &str) -> Option<VariableType> {
    VariableType::ALL.into_iter().find(|value_type| value_type.name() == name)
}

fn named_type(field: &Field<'_>) -> Option<VariableType> {
    let written = field.node.as_str().unwrap_or_default();
    if let Some((_, value_type)) = TYPES.iter().find(|(name, _)| *name == written) {
        return Some(*value_type);
    }
    match json_type(written) {
        Some(meant) => field.fault(format!("write `{}` for `{written}`", meant.short_name())),
        None => field.expected(
            "`text`, `bool`, `number`, `list`, a list of allowed values, or a map such as `{ type: text, description: … }`",
        ),
    }
}

fn allowed_values(list: &Field<'_>) -> Option<(VariableType, Value)> {
    let values = list.list(1, |item| item.node.scalar().cloned().or_else(|| item.expected("one allowed value")))?;
    let first = type_name(values.first()?);
    match json_type(first).filter(|_| values.iter().all(|value| type_name(value) == first)) {
        Some(value_type) => Some((value_type, values.into())),
        None => list.fault("the allowed values must be of one type; put each in quotes to make it text"),
    }
}

impl VariableType {
    /// As the short format writes it.
    pub fn short_name(self) -> &'static str {
        TYPES.iter().find(|(_, value_type)| *value_type == self).map_or("", |(name, _)| name)
    }
}
