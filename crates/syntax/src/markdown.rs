//! The line-based Markdown of techniques and resources: front matter, fences, headings and links.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

/// The lines between an opening `---` and the next, and the offset at which the body starts.
pub fn front_matter(text: &str) -> Option<(&str, usize)> {
    let start = text.len() - text.trim_start_matches('\n').strip_prefix("---\n")?.len();
    let length = text[start - 1..].find("\n---\n")?;
    Some((&text[start..start + length], start + length + "---\n".len()))
}

/// The unquoted value, if the line is `key: value` at any indentation.
pub fn field<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    let value = line.trim_start().strip_prefix(key)?.strip_prefix(':')?.trim();
    let unquoted = ['"', '\''].iter().find_map(|quote| value.strip_prefix(*quote)?.strip_suffix(*quote));
    Some(unquoted.unwrap_or(value))
}

#[derive(Debug, Clone, Copy)]
pub struct Line<'a> {
    pub start: usize,
    /// Without its newline.
    pub text: &'a str,
    /// Inside a code fence, or one of its two marker lines.
    pub fenced: bool,
}

/// The lines of a text, each knowing whether it is code. Fences follow CommonMark.
pub struct Lines<'a> {
    text: &'a str,
    next: usize,
    fence: Option<Fence>,
}

#[derive(Clone, Copy)]
struct Fence {
    start: usize,
    marker: char,
    length: usize,
    indent: usize,
}

pub fn lines(text: &str) -> Lines<'_> {
    Lines { text, next: 0, fence: None }
}

impl Lines<'_> {
    /// The offset of the line that opened the fence now open.
    pub fn open_fence(&self) -> Option<usize> {
        self.fence.map(|fence| fence.start)
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = Line<'a>;

    fn next(&mut self) -> Option<Line<'a>> {
        let start = self.next;
        let rest = self.text.get(start..).filter(|rest| !rest.is_empty())?;
        let text = &rest[..memchr::memchr(b'\n', rest.as_bytes()).unwrap_or(rest.len())];
        self.next += text.len() + 1;

        let content = text.trim_start();
        let indent = text.len() - content.len();
        // A fence indented under a list item ends with that item.
        if self.fence.is_some_and(|fence| fence.indent > 3 && indent == 0 && !content.is_empty()) {
            self.fence = None;
        }
        let run = |marker: char| content.len() - content.trim_start_matches(marker).len();
        let was_fenced = self.fence.is_some();
        self.fence = match self.fence {
            Some(fence) => {
                let bare_marker = run(fence.marker) == content.len() && content.len() >= fence.length;
                let deepest = if fence.indent > 1 { fence.indent + 3 } else { 3 };
                (!(bare_marker && indent <= deepest)).then_some(fence)
            }
            None => ['`', '~']
                .into_iter()
                .map(|marker| Fence { start, marker, length: run(marker), indent })
                .find(|fence| fence.length >= 3 && (fence.marker == '~' || !content[fence.length..].contains('`'))),
        };
        Some(Line { start, text, fenced: was_fenced || self.fence.is_some() })
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Heading<'a> {
    pub level: usize,
    pub title: &'a str,
    /// Where its line starts.
    pub start: usize,
    /// Where the next line starts.
    pub body: usize,
}

/// The headings that stand in column 0, outside fences.
pub fn headings(text: &str) -> impl Iterator<Item = Heading<'_>> {
    lines(text).filter(|line| !line.fenced).filter_map(|line| {
        let rest = line.text.trim_start_matches('#');
        let level = line.text.len() - rest.len();
        let body = text.len().min(line.start + line.text.len() + 1);
        let is_heading = (1..=6).contains(&level) && rest.starts_with(char::is_whitespace) && !rest.trim().is_empty();
        // `## Title ##` is closed by marks of its own, unlike `## C#`.
        let unclosed = Some(rest.trim().trim_end_matches('#')).filter(|title| title.ends_with(char::is_whitespace));
        is_heading.then(|| Heading { level, title: unclosed.unwrap_or(rest).trim(), start: line.start, body })
    })
}

/// An anchor with each run of whitespace as one hyphen: `Cost / Risk` gives `cost-risk`.
pub fn slug(title: &str) -> String {
    let mut slug = String::new();
    let mut in_space = false;
    for c in title.chars().filter(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-') || c.is_whitespace()) {
        if !c.is_whitespace() {
            slug.push(c.to_ascii_lowercase());
        } else if !in_space {
            slug.push('-');
        }
        in_space = c.is_whitespace();
    }
    slug
}

/// Gives a document's headings, in order, the anchors that GitHub does: `cost--risk`, and `notes-1` for a repeat.
#[derive(Default)]
pub struct GithubSlugs(HashMap<String, usize>);

impl GithubSlugs {
    pub fn next(&mut self, title: &str) -> String {
        let kept = title.chars().filter(|c| c.is_alphanumeric() || matches!(c, '_' | '-' | ' '));
        let slug: String = kept.flat_map(char::to_lowercase).map(|c| if c == ' ' { '-' } else { c }).collect();
        let uses = self.0.entry(slug.clone()).or_default();
        *uses += 1;
        if *uses == 1 { slug } else { format!("{slug}-{}", *uses - 1) }
    }
}

/// A link's path or anchor as it reads: editors write `Größe` as `Gr%C3%B6%C3%9Fe`.
pub fn decoded(target: &str) -> Cow<'_, str> {
    percent_encoding::percent_decode_str(target).decode_utf8_lossy()
}

/// An inline link, `[label](target)`.
#[derive(Debug, Clone)]
pub struct Link<'a> {
    pub range: Range<usize>,
    pub label: &'a str,
    pub target: &'a str,
    /// Inside a fence or a code span, where it is an example and not a link.
    pub in_code: bool,
}

/// The links of a text, in order and never overlapping.
pub fn links(text: &str) -> Vec<Link<'_>> {
    let may_link = |text: &str| memchr::memchr(b']', text.as_bytes()).is_some();
    let mut found = Vec::new();
    for line in lines(if may_link(text) { text } else { "" }).filter(|line| may_link(line.text)) {
        let mut brackets = Vec::new();
        let mut in_span = false;
        let mut resume = 0;
        for (at, byte) in line.text.bytes().enumerate() {
            match byte {
                _ if at < resume => {}
                b'`' => in_span = !in_span,
                b'[' => brackets.push((at, in_span)),
                b']' => {
                    let Some((open, in_span)) = brackets.pop() else { continue };
                    let Some(target) = link_target(&line.text[at + 1..]) else { continue };
                    resume = at + target.len() + 3;
                    brackets.clear();
                    let range = line.start + open..line.start + resume;
                    found.push(Link {
                        range,
                        label: &line.text[open + 1..at],
                        target,
                        in_code: line.fenced || in_span,
                    });
                }
                _ => {}
            }
        }
    }
    found
}

fn link_target(after_label: &str) -> Option<&str> {
    let rest = after_label.strip_prefix('(')?;
    let length = rest.find(|c: char| matches!(c, '(' | ')') || c.is_whitespace())?;
    (length > 0 && rest[length..].starts_with(')')).then(|| &rest[..length])
}

/// The text, trimmed, with no more than one blank line in a row outside fences.
pub fn tidy(text: &str) -> String {
    let mut tidy = String::with_capacity(text.len());
    for line in lines(text.trim()) {
        if line.fenced || !line.text.is_empty() || !tidy.ends_with("\n\n") {
            tidy.push_str(line.text);
            tidy.push('\n');
        }
    }
    tidy.pop();
    tidy
}
