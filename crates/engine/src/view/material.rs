//! What a turn's steps link to. A call costs more than a short text, so the turn carries those, and offers the rest.

use std::sync::Arc;

use workflow_corpus::{Composed, Corpus, Link, Material, ResourcePart, Section, Technique};
use workflow_delivery::{Composer, Linked, Presence, Rules, chars};

use super::stand_ins::Authored;
use super::standing::{paragraph, without_stepping_contract};
use crate::fetch::material_heading;

/// What the reader lacks of something is carried if it is shorter than this.
const SHORT_CHARS: u64 = 2000;

#[derive(Default)]
pub(super) struct TurnMaterial<'a> {
    pub(super) linked: Linked<'a>,
    /// Then linked templates are carried, whatever their size.
    is_for_a_document: bool,
    /// Those that a step's own protocol leads to. Any other is only a cross-reference.
    applied: Vec<&'a Arc<Technique>>,
}

impl<'a> TurnMaterial<'a> {
    pub(super) fn add(&mut self, corpus: &'a Corpus, composed: &Composed, is_for_a_document: bool) {
        self.linked.add(corpus, composed);
        let Technique { file, protocol, .. } = &*composed.technique;
        self.is_for_a_document |= is_for_a_document;
        for link in protocol.iter().flat_map(|block| corpus.links_in(file, &block.text)) {
            if let Link::Technique(technique) = link {
                self.applied.push(technique);
            }
        }
    }

    /// Returns the ids of what is on offer. `fetch_call` is how to fetch that.
    pub(super) fn write(
        &self,
        composer: &mut Composer<'_>,
        authored: &mut Authored,
        (corpus, workflow): (&Corpus, &str),
        fetch_call: &str,
    ) -> Vec<String> {
        let techniques = self.linked.techniques.iter().filter(|it| !corpus.profile.teaches_stepping(it));
        authored.record(composer, |composer| {
            self.carry_short_resources(composer, workflow);
            if self.is_for_a_document {
                for template in self.linked.parts.iter().copied().flat_map(templates_in) {
                    carry_resource(composer, workflow, &template);
                }
                // Little may be left of a resource without its template.
                self.carry_short_resources(composer, workflow);
            }
            for technique in techniques.clone().filter(|it| self.applied.iter().any(|applied| Arc::ptr_eq(it, applied)))
            {
                if let Some((id, _)) = composer.technique_offer(technique) {
                    carry_technique_if_short(composer, corpus, workflow, &id);
                }
            }
        });

        let parts = self.linked.parts.iter().filter(|part| composer.resource_presence(part) == Presence::New);
        let (ids, offers): (Vec<_>, Vec<_>) = parts
            .map(|part| (part.id(workflow), composer.offer(part)))
            .chain(techniques.filter_map(|technique| composer.technique_offer(technique)))
            .unzip();
        if !offers.is_empty() {
            let offers = offers.join(", ");
            paragraph(composer, &format!("material (characters), for {fetch_call} as a step needs it: {offers}"));
        }
        ids
    }

    fn carry_short_resources(&self, composer: &mut Composer<'_>, workflow: &str) {
        for part in &self.linked.parts {
            if lacking_chars(composer, part) < SHORT_CHARS {
                carry_resource(composer, workflow, part);
            }
        }
    }
}

/// The part itself if its name says that it is a template, or else those of its sections that do.
fn templates_in(part: ResourcePart<'_>) -> Vec<ResourcePart<'_>> {
    let (resource, says_so) = (part.resource, |name: &str| name.to_lowercase().contains("template"));
    if says_so(part.section.map_or(&resource.stem, |section| &section.title)) {
        return vec![part];
    }
    let is_inside = |inner: &Section| part.section.is_none_or(|outer| outer.segments.contains(&inner.segments.start));
    let sections = resource.sections.iter().filter(|section| says_so(&section.title) && is_inside(section));
    sections.map(|section| ResourcePart { resource, section: Some(section) }).collect()
}

fn lacking_chars(composer: &Composer<'_>, part: &ResourcePart<'_>) -> u64 {
    let lacking = part.segments().iter().filter(|segment| composer.is_new(segment.hash));
    lacking.map(|segment| chars(&part.resource.file.text[segment.range.clone()])).sum()
}

fn carry_resource(composer: &mut Composer<'_>, workflow: &str, part: &ResourcePart<'_>) {
    if composer.resource_presence(part) == Presence::New {
        let id = part.id(workflow);
        composer.heading(material_heading(&id, &Material::Resource(*part)), id);
        composer.resource(part);
    }
}

fn carry_technique_if_short(composer: &mut Composer<'_>, corpus: &Corpus, workflow: &str, id: &str) {
    let Ok(material) = corpus.material(workflow, id) else { return };
    let Material::Technique(composed) = &material else { return };
    composer.within(SHORT_CHARS, |composer| {
        composer.heading(material_heading(id, &material), id);
        composer.technique(&without_stepping_contract(&corpus.profile, composed), Rules::Included)
    });
}
