//! Renders Markdown that nobody has vouched for. HTML in it is shown as text, and it can make the page load nothing.

use maud::{Markup, PreEscaped};
use pulldown_cmark::{Alignment, CodeBlockKind, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd};

const SAFE_SCHEMES: [&str; 3] = ["http://", "https://", "mailto:"];

/// `local` gives the address for a link that has none of the safe schemes. Without one, only its text is shown.
pub(super) fn render(text: &str, local: impl Fn(&str) -> Option<String>) -> Markup {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    // For each link or image that is open, whether it became a link.
    let mut open = Vec::new();
    let events = Parser::new_ext(text, options).filter_map(|event| match event {
        Event::Start(Tag::Link { link_type, dest_url, title, id } | Tag::Image { link_type, dest_url, title, id }) => {
            let is_safe = SAFE_SCHEMES.iter().any(|scheme| dest_url.to_ascii_lowercase().starts_with(scheme));
            let address =
                if is_safe || link_type == LinkType::Email { Some(dest_url) } else { local(&dest_url).map(Into::into) };
            let address = address.filter(|_| !open.contains(&true));
            open.push(address.is_some());
            Some(Event::Start(Tag::Link { link_type, dest_url: address?, title, id }))
        }
        Event::End(TagEnd::Link | TagEnd::Image) => open.pop()?.then_some(Event::End(TagEnd::Link)),
        event => Some(defused(event)),
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    PreEscaped(html)
}

fn defused(event: Event<'_>) -> Event<'_> {
    // The page has the first two levels.
    let lower = |level: HeadingLevel| HeadingLevel::try_from(level as usize + 2).unwrap_or(HeadingLevel::H6);
    match event {
        Event::Html(html) | Event::InlineHtml(html) => Event::Text(html),
        Event::Start(Tag::HtmlBlock | Tag::CodeBlock(_)) => Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)),
        Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),
        // Alignment is written as an inline style, which the page's policy forbids.
        Event::Start(Tag::Table(columns)) => Event::Start(Tag::Table(vec![Alignment::None; columns.len()])),
        Event::Start(Tag::Heading { level, .. }) => {
            Event::Start(Tag::Heading { level: lower(level), id: None, classes: Vec::new(), attrs: Vec::new() })
        }
        Event::End(TagEnd::Heading(level)) => Event::End(TagEnd::Heading(lower(level))),
        event => event,
    }
}
