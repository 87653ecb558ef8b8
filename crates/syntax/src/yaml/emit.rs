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
    match value {
        Value::Array(items) if !items.is_empty() => {
            for (position, item) in items.iter().enumerate() {
                margin(out, indent * position.min(1));
                out.push_str("- ");
                match one_line(item, style) {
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
                match one_line(member, style).filter(|_| !is_top_list) {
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

fn one_line(value: &Value, style: Style) -> Option<String> {
    let is_empty = match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        other => return Some(scalar(other, false)),
    };
    let mut line = String::new();
    ((is_empty || style == Style::Compact) && write_flow(&mut line, value)).then_some(line)
}

/// Gives up, and returns false, as soon as the line is too long.
fn write_flow(line: &mut String, value: &Value) -> bool {
    let (brackets, members): (_, Vec<_>) = match value {
        Value::Array(items) => (['[', ']'], items.iter().map(|item| (None, item)).collect()),
        Value::Object(members) => (['{', '}'], members.iter().map(|(key, member)| (Some(key), member)).collect()),
        other => {
            line.push_str(&scalar(other, true));
            return line.len() <= MAX_FLOW_BYTES;
        }
    };
    line.push(brackets[0]);
    for (position, (key, member)) in members.into_iter().enumerate() {
        line.extend((position > 0).then_some(", "));
        line.extend(key.map(|key| string(key, true) + ": "));
        if !write_flow(line, member) {
            return false;
        }
    }
    line.push(brackets[1]);
    line.len() <= MAX_FLOW_BYTES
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
