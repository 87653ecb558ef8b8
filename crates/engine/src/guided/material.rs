//! `fetch_material`: resources, sections and linked techniques.

use serde::Deserialize;
use workflow_corpus::Material;
use workflow_delivery::{Composer, Presence, chars};

use super::COORDINATOR;
use super::render::write_equivalents;
use super::work_text::without_engine_contract;
use crate::fetch::{Reader, resource_heading};
use crate::{Call, Delivery, History, Refusal, Reply};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct FetchMaterial {
    pub agent: Option<String>,
    pub ids: Vec<String>,
    pub whole: bool,
    pub full: bool,
    pub cursor: Option<String>,
}

impl Call<'_> {
    pub fn fetch_material(&mut self, request: &FetchMaterial) -> Result<Reply, Refusal> {
        let agent = request.agent.as_deref().unwrap_or(COORDINATOR);
        let mut stepper = self.stepper()?;
        stepper.seat(agent)?;
        // A worker that forgot to name itself would look just like the coordinator.
        let is_in_doubt = stepper.state.delegate && agent == COORDINATOR;
        let workflow = stepper.workflow;
        let reader = Reader::new(self.session(), agent, !request.full && !is_in_doubt, request.cursor.as_deref())?;

        let mut composer = Composer::new(self.env.corpus, &workflow.name, reader.held());
        let (mut events, mut outlined) = (Vec::new(), Vec::new());
        for id in request.ids.iter().map(|id| id.trim()).collect::<indexmap::IndexSet<_>>() {
            let material = match self.env.corpus.material(&workflow.name, id)? {
                Material::Technique(composed) => Material::Technique(without_engine_contract(&composed)),
                resource => resource,
            };
            match &material {
                Material::Resource(part)
                    if !request.whole
                        && part.section.is_none()
                        && part.resource.sections.len() > 1
                        && (1..part.text().len()).contains(&self.env.page_bytes)
                        && composer.resource_presence(part) == Presence::New =>
                {
                    composer.heading(resource_heading(id), id);
                    composer.line(format!(
                        "It has {} characters. Fetch the sections that you need, or all of it with \"whole\":true.",
                        chars(part.text())
                    ));
                    let (ids, chars) = composer.measure(|composer| composer.outline(part));
                    outlined.extend(ids);
                    let outline = Delivery {
                        resource_id: Some(id.to_owned()),
                        agent_id: agent.to_owned(),
                        chars,
                        ..Delivery::default()
                    };
                    events.push(History::ResourceFetched(outline));
                }
                _ => events.push(reader.deliver_material(&mut composer, id, &material)),
            }
        }
        composer.gap();
        write_equivalents(&mut composer, self.index);
        if composer.relies_on_ledger() {
            composer.name_held_contracts();
            composer.line("If you lack anything marked unchanged, call again with \"full\":true.");
        }
        self.emit_on_first_page(&reader, events);
        Ok(self.send(&reader, "", &composer.finish())?.with_any("material", outlined))
    }
}
