//! An author's text as an agent reads it: the same words, with links it can use.

use std::sync::Arc;

use workflow_corpus::{Composed, Link, Technique};
use workflow_syntax::{SourceFile, markdown};

use crate::Composer;

/// Bounds the search for a label, which would otherwise be quadratic in a reply's links.
const LINKS_REMEMBERED: usize = 1000;

impl Composer<'_> {
    /// Technique text. A link's target becomes the id that fetches it, or goes if the reader has no use for it.
    pub(crate) fn prose(&mut self, file: &SourceFile, text: &str, within: Option<&Composed>) -> String {
        let enclosing = within.into_iter().flat_map(|composed| composed.ancestors.iter().chain([&composed.technique]));
        let is_enclosing =
            |path: &str| path == file.path || enclosing.clone().any(|technique| technique.file.path == path);
        rewrite_links(text, |link| match self.corpus.link(file, link.target) {
            Link::Resource(part) => self.spelt_once(link, part.id(self.workflow)),
            _ if link.in_code => Target::AsWritten,
            Link::Technique(technique) if is_enclosing(&technique.file.path) => Target::Dropped,
            Link::Technique(technique) => self.technique_target(link, technique),
            Link::Dead(_) | Link::Unreachable => Target::Dropped,
            Link::Foreign => Target::AsWritten,
        })
    }

    /// Resource text. Much of it is templates, whose links are for the document to be written, so only links
    /// that plainly point into the corpus are touched.
    pub(crate) fn resource_prose(&mut self, file: &SourceFile, text: &str) -> String {
        let rewritten = rewrite_links(text, |link| match self.corpus.link(file, link.target) {
            _ if link.in_code || !link.target.starts_with('.') => Target::AsWritten,
            Link::Resource(part) => self.spelt_once(link, part.id(self.workflow)),
            Link::Technique(technique) => self.technique_target(link, technique),
            Link::Dead(_) | Link::Unreachable | Link::Foreign => Target::AsWritten,
        });
        if rewritten.contains("----") { without_table_padding(&rewritten) } else { rewritten }
    }

    fn technique_target(&mut self, link: &markdown::Link<'_>, technique: &Arc<Technique>) -> Target {
        if !self.is_new(technique.capability_hash) || self.upcoming.contains(&technique.file.path) {
            return Target::Dropped;
        }
        self.spelt_once(link, self.corpus.technique_id(self.workflow, technique))
    }

    /// Within a reply, a label leads to the same place each time, so the first says where.
    fn spelt_once(&mut self, link: &markdown::Link<'_>, id: String) -> Target {
        let latest = self.links.iter().rev().take(LINKS_REMEMBERED).find(|(label, _)| label == link.label);
        if latest.is_some_and(|(_, known)| *known == id) {
            return Target::Known;
        }
        self.links.push((link.label.to_owned(), id.clone()));
        Target::Id(id)
    }
}

/// Tables are often padded to line up in an editor, which says nothing to a model.
fn without_table_padding(text: &str) -> String {
    let mut rows_above = 0;
    let trimmed = markdown::lines(text).map(|line| {
        let is_under_header = rows_above == 1;
        rows_above = if line.text.starts_with('|') { rows_above + 1 } else { 0 };
        let cells =
            line.text.strip_prefix('|').and_then(|row| row.strip_suffix('|')).map(|row| row.split('|').map(str::trim));
        let is_rule = |cell: &str| !cell.is_empty() && cell.trim_matches(':').bytes().all(|byte| byte == b'-');
        match cells {
            Some(cells) if is_under_header && cells.clone().all(is_rule) => {
                let side = |is_aligned| if is_aligned { ":" } else { "-" };
                let rules = cells.map(|cell| format!("{}-{}|", side(cell.starts_with(':')), side(cell.ends_with(':'))));
                format!("|{}", rules.collect::<String>())
            }
            Some(cells) if !line.fenced && !line.text.contains('`') && !line.text.contains("\\|") => {
                let padded = cells.map(|cell| if cell.is_empty() { " |".to_owned() } else { format!(" {cell} |") });
                let row = format!("|{}", padded.collect::<String>());
                if row.len() < line.text.len() { row } else { line.text.to_owned() }
            }
            _ => line.text.to_owned(),
        }
    });
    trimmed.collect::<Vec<_>>().join("\n")
}

enum Target {
    AsWritten,
    Id(String),
    /// Still marked as a link.
    Known,
    Dropped,
}

fn rewrite_links(text: &str, mut target: impl FnMut(&markdown::Link<'_>) -> Target) -> String {
    let mut rewritten = String::with_capacity(text.len());
    let mut copied = 0;
    for link in markdown::links(text) {
        rewritten.push_str(&text[copied..link.range.start]);
        match target(&link) {
            Target::AsWritten => rewritten.push_str(&text[link.range.clone()]),
            Target::Id(id) => rewritten.extend(["[", link.label, "](", &id, ")"]),
            Target::Known => rewritten.extend(["[", link.label, "]"]),
            Target::Dropped => rewritten.push_str(link.label),
        }
        copied = link.range.end;
    }
    rewritten.push_str(&text[copied..]);
    if rewritten.contains("\n\n---\n\n") { without_separators(&rewritten) } else { rewritten }
}

/// A line of three hyphens parts a classic reply in two. Four mean the same in Markdown, and in code a space is harmless.
fn without_separators(text: &str) -> String {
    let lines = text.split_inclusive('\n').zip(markdown::lines(text));
    let kept = lines.map(|(whole, line)| {
        match whole == "---\n" && text[..line.start].ends_with("\n\n") && text[line.start..].starts_with("---\n\n") {
            true if line.fenced => "--- \n",
            true => "----\n",
            false => whole,
        }
    });
    kept.collect()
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
