//! Renders Markdown that nobody has vouched for. HTML in it is shown as text, and it can make the page load nothing.

use std::collections::HashMap;

use maud::{Markup, PreEscaped};
use percent_encoding::percent_decode_str;
use pulldown_cmark::{Alignment, CodeBlockKind, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd};

use super::lines::Commenting;

const SAFE_SCHEMES: [&str; 3] = ["http://", "https://", "mailto:"];
const OPTIONS: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_STRIKETHROUGH)
    .union(Options::ENABLE_TASKLISTS)
    .union(Options::ENABLE_YAML_STYLE_METADATA_BLOCKS);

pub(super) fn is_web_address(target: &str) -> bool {
    SAFE_SCHEMES.iter().any(|scheme| target.to_ascii_lowercase().starts_with(scheme))
}

/// `local` gives the address for a link that has none of the safe schemes. Without one, only its text is shown.
pub(super) fn render(text: &str, commenting: &Commenting<'_>, local: impl Fn(&str) -> Option<String>) -> Markup {
    let mut headings = heading_ids(text).into_iter();
    let mut markers = Markers::of(text, commenting);
    // For each link or image that is open, whether it became a link.
    let mut open = Vec::new();
    let mut events = Vec::new();
    for (event, range) in Parser::new_ext(text, OPTIONS).into_offset_iter() {
        let marker = if let Event::Start(tag) = &event { markers.before(tag, range.start) } else { None };
        match event {
            Event::Start(
                Tag::Link { link_type, dest_url, title, id } | Tag::Image { link_type, dest_url, title, id },
            ) => {
                let is_safe = is_web_address(&dest_url) || link_type == LinkType::Email;
                let address = if is_safe { Some(dest_url) } else { local_address(&dest_url, &local).map(Into::into) };
                let address = address.filter(|_| !open.contains(&true));
                open.push(address.is_some());
                events.extend(address.map(|dest_url| Event::Start(Tag::Link { link_type, dest_url, title, id })));
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                events.extend((open.pop() == Some(true)).then_some(Event::End(TagEnd::Link)));
            }
            Event::Start(Tag::Heading { level, .. }) => {
                let id = headings.next().map(Into::into);
                let heading = Tag::Heading { level: lower(level), id, classes: Vec::new(), attrs: Vec::new() };
                events.extend(marker.into_iter().chain([Event::Start(heading)]));
            }
            // Alignment is written as an inline style, which the page's policy forbids.
            Event::Start(Tag::Table(columns)) => {
                let table = Event::Start(Tag::Table(vec![Alignment::None; columns.len()]));
                events.extend(marker.into_iter().chain([Event::Html("<div class=\"scrolls\">".into()), table]));
            }
            Event::End(TagEnd::Table) => events.extend([event, Event::Html("</div>".into())]),
            Event::Start(Tag::Item) => events.extend([event].into_iter().chain(marker)),
            event => events.extend(marker.into_iter().chain([defused(event)])),
        }
    }
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events.into_iter());
    PreEscaped(html)
}

fn defused(event: Event<'_>) -> Event<'_> {
    match event {
        Event::Html(html) | Event::InlineHtml(html) => Event::Text(html),
        Event::Start(Tag::HtmlBlock | Tag::CodeBlock(_) | Tag::MetadataBlock(_)) => {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Indented))
        }
        Event::End(TagEnd::HtmlBlock | TagEnd::MetadataBlock(_)) => Event::End(TagEnd::CodeBlock),
        Event::End(TagEnd::Heading(level)) => Event::End(TagEnd::Heading(lower(level))),
        event => event,
    }
}

/// The page has the first two levels.
fn lower(level: HeadingLevel) -> HeadingLevel {
    HeadingLevel::try_from(level as usize + 2).unwrap_or(HeadingLevel::H6)
}

fn local_address(target: &str, local: impl Fn(&str) -> Option<String>) -> Option<String> {
    let Some((file, section)) = target.split_once('#') else { return Some(local(target)? + "#artifacts") };
    let page = if file.is_empty() { String::new() } else { local(file)? };
    Some(format!("{page}#{}", section_id(&percent_decode_str(section).decode_utf8_lossy())))
}

/// As GitHub makes it, with a prefix so that no heading can take the id of a part of the page.
fn section_id(heading: &str) -> String {
    let kept = heading.trim().chars().filter(|c| c.is_alphanumeric() || matches!(c, ' ' | '-' | '_'));
    format!("section-{}", kept.collect::<String>().to_lowercase().replace(' ', "-"))
}

/// In order. A repeated one is numbered.
fn heading_ids(text: &str) -> Vec<String> {
    let (mut ids, mut times_used, mut heading) = (Vec::new(), HashMap::<_, usize>::new(), String::new());
    for event in Parser::new_ext(text, OPTIONS) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(words) | Event::Code(words) => heading += &words,
            Event::End(TagEnd::Heading(_)) => {
                let id = section_id(&heading);
                let earlier = times_used.entry(id.clone()).or_default();
                ids.push(if *earlier == 0 { id } else { format!("{id}-{earlier}") });
                *earlier += 1;
            }
            _ => {}
        }
    }
    ids
}

/// Gives each block a button for a comment on the line that it starts at.
struct Markers<'a> {
    text: &'a str,
    commenting: &'a Commenting<'a>,
    line_starts: Vec<usize>,
    last_marked: usize,
}

impl<'a> Markers<'a> {
    fn of(text: &'a str, commenting: &'a Commenting<'a>) -> Self {
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Self { text, commenting, line_starts, last_marked: 0 }
    }

    fn before(&mut self, tag: &Tag<'_>, offset: usize) -> Option<Event<'static>> {
        let is_block =
            matches!(tag, Tag::Paragraph | Tag::Heading { .. } | Tag::Item | Tag::CodeBlock(_) | Tag::Table(_));
        let number = self.line_starts.partition_point(|start| *start <= offset);
        if !is_block || number <= self.last_marked {
            return None;
        }
        self.last_marked = number;
        let line = self.text[self.line_starts[number - 1]..].lines().next().unwrap_or_default();
        Some(Event::InlineHtml(self.commenting.marker(number, line)?.into_string().into()))
    }
}
