//! JSON Schemas of the definition and session formats, for editors and as MCP resources.

pub(crate) const SHORT: &str = include_str!("../schemas/short.schema.json");

pub(crate) const SCHEMAS: [(&str, &str); 6] = [
    ("workflow", include_str!("../schemas/workflow.schema.json")),
    ("activity", include_str!("../schemas/activity.schema.json")),
    ("condition", include_str!("../schemas/condition.schema.json")),
    ("technique", include_str!("../schemas/technique.schema.json")),
    ("state", include_str!("../schemas/state.schema.json")),
    ("short", SHORT),
];
