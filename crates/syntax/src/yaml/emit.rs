use serde_json::Value;

use super::parse::plain_value;

/// Writes block-style YAML that never folds a line and ends in a newline.
pub fn emit(value: &Value) -> String {
    let mut text = String::new();
    write_node(&mut text, value, 0);
    text
}

/// Writes from the current column, which the caller has brought to `indent`.
fn write_node(out: &mut String, value: &Value, indent: usize) {
    let margin = |out: &mut String, position: usize| out.extend(std::iter::repeat_n(' ', indent * position.min(1)));
    match value {
        Value::Array(items) if !items.is_empty() => {
            for (position, item) in items.iter().enumerate() {
                margin(out, position);
                out.push_str("- ");
                write_node(out, item, indent + 2);
            }
        }
        Value::Object(members) if !members.is_empty() => {
            for (position, (key, member)) in members.iter().enumerate() {
                margin(out, position);
                write_string(out, key);
                out.push(':');
                if is_block(member) {
                    out.push('\n');
                    out.extend(std::iter::repeat_n(' ', indent + 2));
                } else {
                    out.push(' ');
                }
                write_node(out, member, indent + 2);
            }
        }
        Value::String(text) => {
            write_string(out, text);
            out.push('\n');
        }
        other => *out += &format!("{other}\n"),
    }
}

fn is_block(value: &Value) -> bool {
    value.as_array().is_some_and(|items| !items.is_empty()) || value.as_object().is_some_and(|map| !map.is_empty())
}

fn write_string(out: &mut String, text: &str) {
    let is_plain = plain_value(text).is_none()
        && !text.starts_with(|c: char| c.is_whitespace() || "-?:,[]{}#&*!|>'\"%@`".contains(c))
        && !text.starts_with("...")
        && !text.ends_with(|c: char| c.is_whitespace() || c == ':')
        && !text.contains(": ")
        && !text.contains(" #")
        && !text.contains(|c: char| c.is_control() || c == '\u{feff}')
        // Readers of YAML 1.1 take these for booleans.
        && !["yes", "no", "on", "off"].iter().any(|word| text.eq_ignore_ascii_case(word));
    if is_plain { out.push_str(text) } else { out.push_str(&Value::from(text).to_string()) }
}
