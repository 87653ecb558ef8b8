//! Resources: whole, by section, or as an outline.

use std::sync::Arc;

use workflow_corpus::{Composed, Corpus, Link, ResourcePart, Segment, Technique};
use workflow_syntax::SourceFile;

use crate::{Composer, Presence, chars};

/// The resources and techniques that some techniques link to, in order and each once.
#[derive(Debug, Default)]
pub struct Linked<'a> {
    pub parts: Vec<ResourcePart<'a>>,
    pub techniques: Vec<&'a Arc<Technique>>,
    /// The ids of links that lead nowhere.
    pub dead: Vec<String>,
}

impl<'a> Linked<'a> {
    pub fn add(&mut self, corpus: &'a Corpus, composed: &Composed) {
        let entries = composed.inputs().into_iter().chain(composed.outputs());
        let entries = entries.flat_map(|(owner, entry)| {
            [&entry.description]
                .into_iter()
                .chain(entry.components.iter().map(|(_, text)| text))
                .map(move |text| (owner, text))
        });
        let texts = [(&*composed.technique, &composed.technique.capability)]
            .into_iter()
            .chain(entries)
            .chain(composed.protocol().into_iter().map(|(owner, block)| (owner, &block.text)))
            .chain(composed.rules().into_iter().map(|(owner, rule)| (owner, &rule.text)));
        for link in texts.flat_map(|(owner, text)| corpus.links_in(&owner.file, text)) {
            let mut enclosing = composed.ancestors.iter().chain([&composed.technique]);
            if !matches!(link, Link::Technique(linked) if enclosing.any(|own| Arc::ptr_eq(own, linked))) {
                self.add_link(link);
            }
        }
    }

    pub fn add_link(&mut self, link: Link<'a>) {
        match link {
            Link::Resource(part) if !self.parts.iter().any(|known| is_same(known, &part)) => self.parts.push(part),
            Link::Technique(technique) if !self.techniques.iter().any(|known| Arc::ptr_eq(known, technique)) => {
                self.techniques.push(technique);
            }
            Link::Dead(id) if !self.dead.contains(&id) => self.dead.push(id),
            _ => {}
        }
    }
}

fn is_same(a: &ResourcePart<'_>, b: &ResourcePart<'_>) -> bool {
    std::ptr::eq(a.resource, b.resource) && a.section.map(std::ptr::from_ref) == b.section.map(std::ptr::from_ref)
}

impl Composer<'_> {
    pub fn resource_presence(&self, part: &ResourcePart<'_>) -> Presence {
        part.segments().iter().map(|segment| self.presence(segment.hash)).min().unwrap_or(Presence::New)
    }

    /// Accounts for a resource that the reader has in full. The caller names it in the text.
    pub fn leave_out_resource(&mut self, part: &ResourcePart<'_>) {
        for segment in part.segments().iter() {
            self.leave_out(segment.hash, segment.range.len());
        }
    }

    /// Writes what the reader lacks of a resource, under a heading that the caller wrote.
    pub fn resource(&mut self, part: &ResourcePart<'_>) -> Presence {
        let presence = self.resource_presence(part);
        if let (Some(first), true) = (part.segments().first(), presence != Presence::New) {
            self.leave_out_resource(part);
            self.line(format!("unchanged: {}", self.whereabouts(first.hash)));
            return presence;
        }
        let file = &part.resource.file;
        let mut follows_held = false;
        for (index, segment) in part.segments().iter().enumerate() {
            let text = &file.text[segment.range.clone()];
            let is_new = self.is_new(segment.hash);
            if index > 0 && (is_new || !follows_held) {
                self.gap();
            }
            if is_new {
                self.place_segment(file, segment);
            } else {
                self.leave_out(segment.hash, text.len());
                let heading = text.lines().next().filter(|line| line.starts_with('#')).unwrap_or("The opening");
                self.line(format!("{heading} (unchanged)"));
            }
            follows_held = !is_new;
        }
        Presence::New
    }

    fn place_segment(&mut self, file: &SourceFile, segment: &Segment) {
        let text = self.resource_prose(file, &file.text[segment.range.clone()]);
        self.place(segment.hash, text.trim_matches('\n'));
    }

    /// `id (size)`, as something is offered for fetching.
    pub fn offer(&self, part: &ResourcePart<'_>) -> String {
        format!("{} ({})", part.id(self.workflow), chars(part.text()))
    }

    /// The id of a technique that the reader lacks, and the same with its size, as [`Composer::offer`] has it.
    pub fn technique_offer(&self, technique: &Arc<Technique>) -> Option<(String, String)> {
        let id = self.is_new(technique.capability_hash).then(|| self.corpus.technique_id(self.workflow, technique))?;
        let offer = format!("{id} ({})", chars(&technique.file.text));
        Some((id, offer))
    }

    /// Lists a resource's sections, two levels deep, with the id and size of each. Returns the ids.
    pub fn outline(&mut self, part: &ResourcePart<'_>) -> Vec<String> {
        let resource = part.resource;
        let span = part.section.map_or(0..resource.segments.len(), |section| section.segments.clone());
        let inner = resource
            .sections
            .iter()
            .filter(|section| span.contains(&section.segments.start) && section.segments != span);
        let top = inner.clone().map(|section| section.level).min().unwrap_or_default();
        // No listed section holds the opening text, so it comes with the list.
        let opening = span.start..inner.clone().next().map_or(span.start, |first| first.segments.start);
        for segment in resource.segments[opening].iter() {
            self.place_segment(&resource.file, segment);
        }
        let listed = inner.filter(|section| section.level <= top + 1).map(|section| {
            let part = ResourcePart { resource, section: Some(section) };
            self.line(format!("{}- {}", "  ".repeat(section.level - top), self.offer(&part)));
            part.id(self.workflow)
        });
        listed.collect()
    }
}
