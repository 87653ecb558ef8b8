//! The exact text of `session.json`. The same document always gives the same bytes, so diffs show only real changes.

use std::cmp::Ordering;

use serde_json::{Map, Number, Value};

/// These lead the outermost object. All other keys, at any depth, are sorted.
const LEADING_KEYS: [&str; 21] = [
    "schemaVersion",
    "status",
    "workflowId",
    "workflowVersion",
    "agentId",
    "sessionIndex",
    "planningFolderPath",
    "currentActivity",
    "currentTechnique",
    "condition",
    "activeCheckpoint",
    "seq",
    "ts",
    "startedAt",
    "completedActivities",
    "skippedActivities",
    "variables",
    "checkpointResponses",
    "history",
    "triggeredWorkflows",
    "parentSession",
];

/// UTF-8 with two-space indents, numbers as JavaScript prints them (but integers exactly), and no final newline.
pub fn to_bytes(document: &Value) -> Vec<u8> {
    let mut out = Vec::new();
    write_value(&mut out, document, 0);
    out
}

fn write_value(out: &mut Vec<u8>, value: &Value, depth: usize) {
    match value {
        Value::Null => out.extend_from_slice(b"null"),
        Value::Bool(true) => out.extend_from_slice(b"true"),
        Value::Bool(false) => out.extend_from_slice(b"false"),
        Value::Number(number) => write_number(out, number),
        Value::String(text) => write_string(out, text),
        Value::Array(items) => write_block(out, *b"[]", items, depth, |out, item| write_value(out, item, depth + 1)),
        Value::Object(object) => write_block(out, *b"{}", &members(object, depth), depth, |out, (key, member)| {
            write_string(out, key);
            out.extend_from_slice(b": ");
            write_value(out, member, depth + 1);
        }),
    }
}

fn write_block<T>(out: &mut Vec<u8>, brackets: [u8; 2], items: &[T], depth: usize, write: impl Fn(&mut Vec<u8>, &T)) {
    out.push(brackets[0]);
    for (position, item) in items.iter().enumerate() {
        if position > 0 {
            out.push(b',');
        }
        start_line(out, depth + 1);
        write(out, item);
    }
    if !items.is_empty() {
        start_line(out, depth);
    }
    out.push(brackets[1]);
}

fn start_line(out: &mut Vec<u8>, depth: usize) {
    out.push(b'\n');
    out.resize(out.len() + 2 * depth, b' ');
}

fn write_string(out: &mut Vec<u8>, text: &str) {
    serde_json::to_writer(out, text).expect("writing a string to memory cannot fail");
}

/// JavaScript would round an integer past 2^53, and the file must give back what the run holds.
fn write_number(out: &mut Vec<u8>, number: &Number) {
    if !number.is_f64() {
        out.extend_from_slice(number.to_string().as_bytes());
        return;
    }
    let double = number.as_f64().expect("every JSON number has a nearest double");
    out.extend_from_slice(ryu_js::Buffer::new().format_finite(double).as_bytes());
}

fn members(object: &Map<String, Value>, depth: usize) -> Vec<(&String, &Value)> {
    let mut members: Vec<_> = object.iter().collect();
    members.sort_unstable_by(|(left, _), (right, _)| utf16_order(left, right));
    if depth == 0 {
        members.sort_by_key(|(key, _)| LEADING_KEYS.iter().position(|leading| leading == key).unwrap_or(usize::MAX));
    }
    members
}

fn utf16_order(left: &str, right: &str) -> Ordering {
    left.encode_utf16().cmp(right.encode_utf16())
}
