//! A question's words. They quote agents, whose `*` and `_` are as likely to be code as Markdown, so they stay as written.

use std::ops::Range;

use maud::{Markup, html};
use pulldown_cmark::{Event, LinkType, Parser, Tag};

use super::address::Address;
use super::documents::{Documents, mentions};
use super::markdown::is_web_address;

struct Link<'t> {
    /// What it stands in place of.
    range: Range<usize>,
    text: &'t str,
    url: String,
}

/// Only two things become links: `[text](target)` where the target is a document or a web page, and a document's name.
pub(super) fn in_plain_text(text: &str, documents: &Documents, address: &Address) -> Markup {
    let text = text.trim();
    let to_document = |target: &str| Some(documents.link(target.split('#').next()?, "", address)? + "#artifacts");
    let written = Parser::new(text).into_offset_iter().filter_map(|(event, range)| {
        let Event::Start(Tag::Link { link_type: LinkType::Inline, dest_url, .. }) = event else { return None };
        let url = if is_web_address(&dest_url) { dest_url.to_string() } else { to_document(&dest_url)? };
        Some(Link { text: text[range.clone()].strip_prefix('[')?.rsplit_once("](")?.0, range, url })
    });
    let mut links: Vec<_> = written.collect();
    for name in documents.names() {
        // After a slash, it is a file of that name somewhere else.
        for at in mentions(text, name).filter(|at| !text[..*at].ends_with('/')) {
            links.push(Link {
                range: at..at + name.len(),
                text: name,
                url: address.with_file(name).url() + "#artifacts",
            });
        }
    }
    links.sort_by_key(|link| (link.range.start, std::cmp::Reverse(link.range.end)));
    links.dedup_by(|later, earlier| later.range.start < earlier.range.end);
    let ends = [0].into_iter().chain(links.iter().map(|link| link.range.end));
    html! {
        @for (from, link) in ends.zip(&links) { (text[from..link.range.start]) a href=(link.url) { (link.text) } }
        (text[links.last().map_or(0, |link| link.range.end)..])
    }
}
