//! JSON Schemas of the definition and session formats, for editors and as MCP resources.

use serde_json::Value;

pub(crate) const SCHEMAS: [(&str, &str); 5] = [
    ("workflow", include_str!("../schemas/workflow.schema.json")),
    ("activity", include_str!("../schemas/activity.schema.json")),
    ("condition", include_str!("../schemas/condition.schema.json")),
    ("technique", include_str!("../schemas/technique.schema.json")),
    ("state", include_str!("../schemas/state.schema.json")),
];

/// One schema, or with no id an object of all five.
pub(crate) fn schema(id: Option<&str>) -> Option<Value> {
    let parse = |text| serde_json::from_str::<Value>(text).ok();
    match id {
        Some(id) => parse(SCHEMAS.iter().find(|(name, _)| *name == id)?.1),
        None => SCHEMAS.iter().map(|(name, text)| Some((*name, parse(text)?))).collect(),
    }
}
