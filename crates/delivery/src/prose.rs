//! An author's text as an agent reads it: the same words, with links it can use.

use workflow_corpus::{Composed, Link};
use workflow_syntax::{SourceFile, markdown};

use crate::Composer;

impl Composer<'_> {
    /// Technique text. A link's target becomes the id that fetches it, or goes if the reader cannot use it.
    pub(crate) fn prose(&self, file: &SourceFile, text: &str, within: Option<&Composed>) -> String {
        // The reader is sent these files along with the link.
        let enclosing = within.into_iter().flat_map(|composed| composed.ancestors.iter().chain([&composed.technique]));
        let is_at_hand =
            |path: &str| path == file.path || enclosing.clone().any(|technique| technique.file.path == path);
        rewrite_links(text, |link| match self.corpus.link(file, link.target) {
            Link::Resource(part) => Target::Id(part.id(self.workflow)),
            _ if link.in_code => Target::AsWritten,
            Link::Technique(technique) if is_at_hand(&technique.file.path) => Target::Dropped,
            Link::Technique(technique) => Target::Id(self.corpus.technique_id(self.workflow, technique)),
            Link::Dead(_) | Link::Unreachable => Target::Dropped,
            Link::Foreign => Target::AsWritten,
        })
    }

    /// Resource text. Much of it is templates, whose links are for the document to be written, so only links
    /// that plainly point into the corpus are touched.
    pub(crate) fn resource_prose(&self, file: &SourceFile, text: &str) -> String {
        rewrite_links(text, |link| match self.corpus.link(file, link.target) {
            _ if link.in_code || !link.target.starts_with('.') => Target::AsWritten,
            Link::Resource(part) => Target::Id(part.id(self.workflow)),
            Link::Technique(technique) => Target::Id(self.corpus.technique_id(self.workflow, technique)),
            Link::Dead(_) | Link::Unreachable | Link::Foreign => Target::AsWritten,
        })
    }
}

enum Target {
    AsWritten,
    Id(String),
    Dropped,
}

fn rewrite_links(text: &str, target: impl Fn(&markdown::Link<'_>) -> Target) -> String {
    let mut rewritten = String::with_capacity(text.len());
    let mut copied = 0;
    for link in markdown::links(text) {
        rewritten.push_str(&text[copied..link.range.start]);
        match target(&link) {
            Target::AsWritten => rewritten.push_str(&text[link.range.clone()]),
            Target::Id(id) => rewritten.extend(["[", link.label, "](", &id, ")"]),
            Target::Dropped => rewritten.push_str(link.label),
        }
        copied = link.range.end;
    }
    rewritten.push_str(&text[copied..]);
    // A line of three hyphens parts a classic reply in two. Four mean the same in Markdown.
    if rewritten.contains("\n\n---\n\n") { rewritten.replace("\n\n---\n\n", "\n\n----\n\n") } else { rewritten }
}

/// A list item, `- name: text`, with further lines indented under it.
pub(crate) fn item(name: &str, text: &str) -> String {
    let opens_a_block = ["- ", "* ", "1. ", "|", "```", "#", ">"].iter().any(|opening| text.starts_with(opening));
    let mut item = format!("- {name}");
    for (index, line) in text.lines().enumerate() {
        item.push_str(match index {
            0 if opens_a_block => ":\n  ",
            0 => ": ",
            _ if line.is_empty() => "\n",
            _ => "\n  ",
        });
        item.push_str(line);
    }
    item
}
