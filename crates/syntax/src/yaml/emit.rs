use serde_json::Value;

use super::parse::plain_value;

/// A longer list or map is easier to read with a line for each member.
const MAX_FLOW_BYTES: usize = 700;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    Block,
    Compact,
}

/// Writes block-style YAML that never folds a line and ends in a newline.
pub fn emit(value: &Value) -> String {
    let mut text = String::new();
    write_node(&mut text, value, 0, Style::Block);
    text
}

/// The same value in about two thirds of the characters: an item of a list takes one line, in braces, where it fits.
pub fn emit_compact(value: &Value) -> String {
    let mut text = String::new();
    write_node(&mut text, value, 0, Style::Compact);
    text
}

/// Writes from the current column, which the caller has brought to `indent`.
fn write_node(out: &mut String, value: &Value, indent: usize, style: Style) {
    let margin = |out: &mut String, width: usize| out.extend(std::iter::repeat_n(' ', width));
    let one_line = |value: &Value| {
        let is_collection = value.is_array() || value.is_object();
        let text = if is_collection { flow(value) } else { scalar(value, false) };
        let is_empty = is_collection && text.len() == 2;
        (!is_collection || is_empty || (style == Style::Compact && text.len() <= MAX_FLOW_BYTES)).then_some(text)
    };
    match value {
        Value::Array(items) if !items.is_empty() => {
            for (position, item) in items.iter().enumerate() {
                margin(out, indent * position.min(1));
                out.push_str("- ");
                match one_line(item) {
                    Some(line) => out.extend([&line, "\n"]),
                    None => write_node(out, item, indent + 2, style),
                }
            }
        }
        Value::Object(members) if !members.is_empty() => {
            for (position, (key, member)) in members.iter().enumerate() {
                margin(out, indent * position.min(1));
                out.push_str(&string(key, false));
                // A list at the top keeps a line for each item, since those are what a reader goes through.
                let is_top_list = indent == 0 && member.as_array().is_some_and(|items| !items.is_empty());
                match one_line(member).filter(|_| !is_top_list) {
                    Some(line) => out.extend([": ", &line, "\n"]),
                    None => {
                        let inner = if style == Style::Compact && member.is_array() { indent } else { indent + 2 };
                        out.push_str(":\n");
                        margin(out, inner);
                        write_node(out, member, inner, style);
                    }
                }
            }
        }
        other => out.extend([&scalar(other, false), "\n"]),
    }
}

fn flow(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::Object(members) => {
            let members = members.iter().map(|(key, member)| format!("{}: {}", string(key, true), flow(member)));
            format!("{{{}}}", members.collect::<Vec<_>>().join(", "))
        }
        other => scalar(other, true),
    }
}

fn scalar(value: &Value, in_flow: bool) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| string(text, in_flow))
}

fn string(text: &str, in_flow: bool) -> String {
    let is_printable = !text.contains(|c: char| c.is_control() || c == '\u{feff}');
    let is_plain = plain_value(text).is_none()
        && !text.starts_with(|c: char| c.is_whitespace() || "-?:,[]{}#&*!|>'\"%@`".contains(c))
        && !text.starts_with("...")
        && !text.ends_with(|c: char| c.is_whitespace() || c == ':')
        && !text.contains(": ")
        && !text.contains(" #")
        && !(in_flow && (text.contains([',', '?', '[', ']', '{', '}']) || text.ends_with(" -")))
        // Readers of YAML 1.1 take these for booleans.
        && !["yes", "no", "on", "off"].iter().any(|word| text.eq_ignore_ascii_case(word));
    match (is_printable, is_plain) {
        (true, true) => text.to_owned(),
        (true, false) if text.contains(['"', '\\']) && !text.contains('\'') => format!("'{text}'"),
        _ => Value::from(text).to_string(),
    }
}
