//! `fetch_material`: resources, sections and linked techniques.

use indexmap::IndexSet;
use serde::Deserialize;
use workflow_corpus::{Material, ResourcePart};
use workflow_delivery::{Composer, Presence, chars};

use crate::change::Change;
use crate::decide::agent_named;
use crate::fetch::{Reader, resource_heading};
use crate::machine::AgentId;
use crate::refusal::Refusal;
use crate::reply::Reply;
use crate::state::{Delivery, History};
use crate::view::stand_ins::Authored;
use crate::view::standing::without_stepping_contract;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct FetchMaterial {
    pub agent: Option<String>,
    pub ids: Vec<String>,
    pub whole: bool,
    pub full: bool,
    pub cursor: Option<String>,
}

pub fn fetch_material(change: &mut Change<'_>, request: &FetchMaterial) -> Result<Reply, Refusal> {
    let agent = agent_named(change, request.agent.as_deref())?;
    // A worker that forgot to name itself would look just like the coordinator.
    let machine = change.machine()?;
    let has_workers = machine.setup.delegate || machine.active_workers().next().is_some();
    let is_in_doubt = has_workers && agent == AgentId::Coordinator;
    let (corpus, workflow) = (change.corpus(), change.workflow()?);
    let trusts_ledger = !request.full && !is_in_doubt;
    let reader = Reader::new(change.session(), &agent.to_string(), trusts_ledger, request.cursor.as_deref())?;

    let mut composer = Composer::new(corpus, &workflow.name, reader.held());
    let (mut events, mut outlined) = (Vec::new(), Vec::new());
    for id in request.ids.iter().map(|id| id.trim()).collect::<IndexSet<_>>() {
        let material = match corpus.material(&workflow.name, id)? {
            Material::Technique(composed) => Material::Technique(without_stepping_contract(&corpus.profile, &composed)),
            resource => resource,
        };
        match &material {
            Material::Resource(part) if !request.whole && needs_outline(&composer, part, change.env.page_bytes) => {
                let (section_ids, event) = write_outline(&mut composer, &reader, id, part);
                outlined.extend(section_ids);
                events.push(event);
            }
            _ => events.push(reader.deliver_material(&mut composer, id, &material)),
        }
    }
    let mut authored = Authored::default();
    authored.add(composer.text());
    composer.gap();
    authored.write_stand_ins(&mut composer, &corpus.profile, change.index);
    if composer.relies_on_ledger() {
        composer.name_held_contracts();
        composer.line("If you lack anything marked unchanged, call again with \"full\":true.");
    }
    reader.emit_on_first_page(change, events);
    Ok(reader.send(change, "", &composer.finish())?.with_any("material", outlined))
}

/// Whether it is a whole resource with sections that the reader lacks, and longer than a page.
fn needs_outline(composer: &Composer<'_>, part: &ResourcePart<'_>, page_bytes: usize) -> bool {
    part.section.is_none()
        && part.resource.sections.len() > 1
        && (1..part.text().len()).contains(&page_bytes)
        && composer.resource_presence(part) == Presence::New
}

/// Returns the ids of the sections, and the event that records the fetch.
fn write_outline(
    composer: &mut Composer<'_>,
    reader: &Reader,
    id: &str,
    part: &ResourcePart<'_>,
) -> (Vec<String>, History) {
    composer.heading(resource_heading(id), id);
    composer.line(format!(
        "It has {} characters. Fetch the sections that you need, or all of it with \"whole\":true.",
        chars(part.text())
    ));
    let (section_ids, chars) = composer.measure(|composer| composer.outline(part));
    let agent_id = reader.agent_id.clone();
    let outline = Delivery { resource_id: Some(id.to_owned()), agent_id, chars, ..Delivery::default() };
    (section_ids, History::ResourceFetched(outline))
}
