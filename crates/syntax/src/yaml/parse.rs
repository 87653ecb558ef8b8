use std::collections::{HashMap, HashSet};

use granit_parser::{Event, Parser, ScalarStyle};
use serde_json::Value;

use super::{Kind, Member, Node, tags};
use crate::variables::display;
use crate::{Diagnostic, SourceFile, Span, clip};

const MAX_DEPTH: usize = 64;
/// Counted with aliases expanded, so that a few lines cannot ask for gigabytes.
const MAX_NODES: usize = 100_000;
const MAX_TEXT_BYTES: usize = 8 << 20;

/// Parses a file of one document. An empty file is null.
pub fn parse(file: &SourceFile) -> Result<Node, Diagnostic> {
    Ok(parse_with_comments(file)?.0)
}

/// The same, with where each comment stands.
pub fn parse_with_comments(file: &SourceFile) -> Result<(Node, Vec<Span>), Diagnostic> {
    let mut builder = Builder::default();
    for event in Parser::new_from_str(&file.text) {
        let (event, span) = event.map_err(|error| {
            let at = error.marker().byte_offset().unwrap_or(0).min(file.text.len().saturating_sub(1));
            let cause = || (at, format!("{}{}", clip(&error.info()), quoting_hint(&file.text, at)));
            let (at, cause) = pasting_fault(&file.text).unwrap_or_else(cause);
            file.diagnostic(Span::new(at, at), format!("not valid YAML: {cause}"))
        })?;
        let tag_start = span.tag_start().and_then(|marker| marker.byte_offset());
        let span = span.byte_range().map_or(Span::default(), |range| Span::new(range.start, range.end));
        let tag = tag_start.map_or((span, ""), |start| word_at(&file.text, start));
        builder.take(event, span, tag).map_err(|(span, message)| file.diagnostic(span, message))?;
    }
    Ok((builder.root.unwrap_or(Node { span: Span::default(), kind: Kind::Scalar(Value::Null) }), builder.comments))
}

fn word_at(text: &str, start: usize) -> (Span, &str) {
    let word = text.get(start..).and_then(|rest| rest.split(char::is_whitespace).next()).unwrap_or_default();
    (Span::new(start, start + word.len()), word)
}

/// For a fault on a line whose value would be plain text, if only it had quotes.
fn quoting_hint(text: &str, at: usize) -> &'static str {
    let start = text[..text.floor_char_boundary(at)].rfind('\n').map_or(0, |end| end + 1);
    let value =
        text[start..].lines().next().and_then(|line| line.split_once(": ")).map_or("", |(_, value)| value.trim());
    let starts_oddly = value.starts_with(['{', '[', '`', '@', '*', '%']) && !value.ends_with(['}', ']']);
    let has_colon = !value.starts_with(['"', '\'', '{', '[']) && (value.contains(": ") || value.ends_with(':'));
    if starts_oddly || has_colon { "; if this line's value is a text, put it in quotes" } else { "" }
}

/// What pasting from a page or a chat leaves behind. The parser trips over it lines later, and names something else.
fn pasting_fault(text: &str) -> Option<(usize, String)> {
    if text.starts_with("```") {
        return Some((0, "the file starts with a Markdown code fence; remove the ``` lines".to_owned()));
    }
    let mut start = 0;
    text.split_inclusive('\n').find_map(|line| {
        let offset = start;
        start += line.len();
        let before = line.split_once('\u{a0}')?.0;
        let lead = before.trim_start_matches([' ', '-']);
        let is_syntax = lead.is_empty() || lead.strip_suffix(':').is_some_and(|key| !key.contains(' '));
        is_syntax.then(|| (offset + before.len(), "this is a no-break space (U+00A0); type a plain space".to_owned()))
    })
}

type Fault = (Span, String);

#[derive(Default)]
struct Builder {
    open: Vec<Collection>,
    anchors: HashMap<usize, Node>,
    root: Option<Node>,
    comments: Vec<Span>,
    nodes: usize,
    text_bytes: usize,
}

struct Collection {
    start: u32,
    anchor: usize,
    is_map: bool,
    children: Vec<Node>,
}

impl Builder {
    fn take(&mut self, event: Event<'_>, span: Span, (tag_span, written_tag): (Span, &str)) -> Result<(), Fault> {
        if let (Event::SequenceStart { .. } | Event::MappingStart { .. }, Some(tag)) = (&event, event.tag()) {
            let is_map = matches!(event, Event::MappingStart { .. });
            tags::check_collection(tag, written_tag, is_map).map_err(|why| (tag_span, why))?;
        }
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let value = match (tag, style) {
                    (Some(tag), _) => tags::scalar(&tag, written_tag, &value).map_err(|why| (tag_span, why))?,
                    (None, ScalarStyle::Plain { .. }) => plain_value(&value).unwrap_or_else(|| value.into()),
                    (None, _) => value.into(),
                };
                let node = Node { span, kind: Kind::Scalar(value) };
                self.charge(&node, self.open.len(), span)?;
                self.finish(node, anchor_id)
            }
            Event::Alias { anchor_id, .. } => {
                let node = self.anchors.get(&anchor_id).cloned();
                let node = node.ok_or_else(|| (span, "this alias is inside the node it names".to_owned()))?;
                self.charge(&node, self.open.len(), span)?;
                self.finish(Node { span, ..node }, 0)
            }
            Event::SequenceStart { anchor_id, .. } => self.start(span, anchor_id, false),
            Event::MappingStart { anchor_id, .. } => self.start(span, anchor_id, true),
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.end(span),
            Event::Comment { .. } => {
                self.comments.push(span);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn start(&mut self, span: Span, anchor: usize, is_map: bool) -> Result<(), Fault> {
        self.charge(&Node { span, kind: Kind::List(Vec::new()) }, self.open.len(), span)?;
        self.open.push(Collection { start: span.start, anchor, is_map, children: Vec::new() });
        Ok(())
    }

    fn end(&mut self, span: Span) -> Result<(), Fault> {
        let Some(Collection { start, anchor, is_map, children }) = self.open.pop() else { return Ok(()) };
        // A block collection's end mark stands at whatever follows it; a bracket has a width.
        let end = if span.end > span.start { span.end } else { children.last().map_or(start, |last| last.span.end) };
        let kind = if is_map { Kind::Map(pair_up(children)?) } else { Kind::List(children) };
        self.finish(Node { span: Span { start, end: end.max(start) }, kind }, anchor)
    }

    fn finish(&mut self, node: Node, anchor: usize) -> Result<(), Fault> {
        if anchor != 0 {
            self.charge(&node, self.open.len(), node.span)?;
            self.anchors.insert(anchor, node.clone());
        }
        match (self.open.last_mut(), &self.root) {
            (Some(collection), _) => collection.children.push(node),
            (None, None) => self.root = Some(node),
            (None, Some(_)) if node.scalar() == Some(&Value::Null) => {}
            (None, Some(_)) => return Err((node.span, "a second YAML document starts here; keep one per file".into())),
        }
        Ok(())
    }

    fn charge(&mut self, node: &Node, depth: usize, at: Span) -> Result<(), Fault> {
        self.nodes += 1;
        self.text_bytes += node.as_str().map_or(0, str::len);
        if depth > MAX_DEPTH {
            return Err((at, format!("nested more than {MAX_DEPTH} levels deep; flatten it")));
        }
        if self.nodes > MAX_NODES || self.text_bytes > MAX_TEXT_BYTES {
            let limit = format!("{MAX_NODES} values or {} MiB", MAX_TEXT_BYTES >> 20);
            return Err((at, format!("over the limit of {limit} with aliases expanded; split the file")));
        }
        self.text_bytes += node.members().iter().map(|member| member.key.len()).sum::<usize>();
        let mut children = node.children();
        children.try_for_each(|child| self.charge(child, depth + 1, at))
    }
}

fn pair_up(children: Vec<Node>) -> Result<Vec<Member>, Fault> {
    let mut members = Vec::with_capacity(children.len() / 2);
    let mut children = children.into_iter();
    while let (Some(key), Some(value)) = (children.next(), children.next()) {
        let text =
            key.scalar().ok_or_else(|| (key.span, "a key must be text; quote it if it has braces".to_owned()))?;
        members.push(Member { key: display(text).into_owned(), key_span: key.span, value });
    }
    let mut seen = HashSet::new();
    match members.iter().find(|member| !seen.insert(&member.key)) {
        Some(repeat) => Err((repeat.key_span, format!("the key `{}` appears twice; keep one", clip(&repeat.key)))),
        None => Ok(members),
    }
}

/// What the core schema makes of an unquoted scalar, unless that is a string.
pub(super) fn plain_value(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "true" | "True" | "TRUE" => Some(true.into()),
        "false" | "False" | "FALSE" => Some(false.into()),
        _ => plain_number(text),
    }
}

fn plain_number(text: &str) -> Option<Value> {
    for (prefix, radix) in [("0x", 16), ("0o", 8)] {
        if let Some(digits) = text.strip_prefix(prefix).filter(|digits| !digits.starts_with('+')) {
            return u64::from_str_radix(digits, radix).ok().map(Value::from);
        }
    }
    if !text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte)) {
        return None;
    }
    if let Ok(integer) = text.parse::<i64>() {
        return Some(integer.into());
    }
    let number = text.parse::<f64>().ok().filter(|number| number.is_finite())?;
    Some(if number.fract() == 0.0 && number.abs() < 1e15 { (number as i64).into() } else { number.into() })
}
