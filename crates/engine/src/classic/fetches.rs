//! `get_technique` and `get_resource`.

use indexmap::IndexMap;
use serde::Deserialize;
use workflow_corpus::{Activity, Composed, Material, Step, Workflow};
use workflow_delivery::{Composer, Linked, Presence, Rules};
use workflow_syntax::{ContentHash, clip, did_you_mean};

use super::audience::{self, Audience, note_first_sight};
use super::guards::{check_steppable, current_activity, version_warning};
use super::replies::{stamped, write_warnings, write_way_back};
use crate::change::Change;
use crate::fetch::{Reader, step_heading};
use crate::refusal::Refusal;
use crate::reply::Reply;
use crate::state::{Amendment, Delivery, Extent, History, StepMark};

const PROVENANCE_NOTE: &str = "provenance_note: Report outputs in the step manifest's `output`: one as a short string, \
    several as a JSON object by id. Each is stored under its id, or its destination.";

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct GetTechnique {
    pub step_id: Option<String>,
    pub step_ids: Vec<String>,
    pub activity_id: Option<String>,
    #[serde(flatten)]
    pub audience: Audience,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct GetResource {
    pub resource_id: Option<String>,
    pub resource_ids: Vec<String>,
    #[serde(flatten)]
    pub audience: Audience,
}

/// A step's technique, with where its inputs come from at that step.
pub(super) struct StepTechnique<'a> {
    pub(super) step: &'a Step,
    pub(super) composed: &'a Composed,
    pub(super) warnings: Vec<String>,
    /// Stands for the pairing of this step with this technique.
    pub(super) piece: ContentHash,
    activity: &'a Activity,
    provenance: Vec<String>,
}

impl<'a> StepTechnique<'a> {
    pub(super) fn of(workflow: &Workflow, activity: &'a Activity, step: &'a Step) -> Result<Self, Refusal> {
        let binding = step
            .binding()
            .ok_or_else(|| format!("Step `{}` binds no technique; its definition is in the activity.", step.id))?;
        let composed = binding.resolved.as_ref()?;
        let found = workflow.provenance(activity, step);
        let line = |label: &str, arrow: &str, pairs: &[(String, String)]| {
            let mut grouped = IndexMap::<_, Vec<_>>::new();
            for (id, other) in pairs {
                grouped.entry(other).or_default().push(id.as_str());
            }
            let groups: Vec<_> =
                grouped.iter().map(|(other, ids)| format!("{} {arrow} {other}", ids.join(", "))).collect();
            (!groups.is_empty()).then(|| format!("{label}: {}", groups.join("; ")))
        };
        let provenance: Vec<_> = line("source", "←", &found.sources)
            .into_iter()
            .chain(line("destination", "→", &found.destinations))
            .collect();
        let faults = composed.faults.iter().map(|fault| format!("Left out an invalid technique: {fault}"));
        let identity = ["step", &activity.id, &step.id, &composed.technique.file.path];
        let piece = ContentHash::of(identity.into_iter().chain(provenance.iter().map(String::as_str)));
        Ok(Self {
            step,
            composed,
            warnings: found.warnings.into_iter().chain(faults).collect(),
            piece,
            activity,
            provenance,
        })
    }

    pub(super) fn size(&self, composer: &Composer<'_>) -> u64 {
        composer.full_size(|alone| alone.technique(self.composed, Rules::Included))
    }

    pub(super) fn write(&self, composer: &mut Composer<'_>, reader: &Reader) -> Delivery {
        composer.once(PROVENANCE_NOTE);
        composer.heading(step_heading(&self.step.id, &self.composed.id), format!("step {}", self.step.id));
        let delivery = reader.deliver(composer, |composer| composer.technique(self.composed, Rules::Included));
        if composer.is_new(self.piece) || delivery.delivery == Extent::Full {
            for line in &self.provenance {
                composer.line(line);
            }
            composer.claim(self.piece);
        }
        delivery
    }

    pub(super) fn label(&self, delivery: Delivery) -> Delivery {
        Delivery { technique_id: Some(self.composed.id.clone()), step_id: Some(self.step.id.clone()), ..delivery }
    }

    pub(super) fn started(&self, reader: &Reader) -> Option<History> {
        let is_first = !reader
            .session
            .context(&reader.agent_id)
            .started_steps
            .contains(&(self.activity.id.clone(), self.step.id.clone()));
        is_first.then(|| {
            History::StepStarted(StepMark { step_id: self.step.id.clone(), agent_id: Some(reader.agent_id.clone()) })
        })
    }
}

pub fn get_technique(change: &mut Change<'_>, request: &GetTechnique) -> Result<Reply, Refusal> {
    check_steppable(change)?;
    let (workflow, reader) = (change.workflow()?, audience::reader(change, &request.audience)?);
    let current = reader.session.current_activity();
    if let Some(claimed) = request.activity_id.as_deref().filter(|claimed| Some(*claimed) != current) {
        let (claimed, current) = (clip(claimed), current.unwrap_or("none"));
        return Err(format!(
            "You asked within activity `{claimed}`, but the current one is `{current}`. Report this; do not retry."
        )
        .into());
    }
    let mut warnings = version_warning(change, workflow);
    let mut composer = Composer::new(change.env.corpus, &workflow.name, reader.held());
    composer.line(format!("session_index: {}", change.index));
    let (mut events, mut linked, mut last_id) = (Vec::new(), Linked::default(), String::new());
    for id in each_once(&request.step_id, &request.step_ids) {
        let activity = current_activity(change, workflow)?;
        let technique = StepTechnique::of(workflow, activity, find_step(activity, id)?)?;
        let delivery = technique.write(&mut composer, &reader);
        if delivery.delivery == Extent::Full {
            linked.add(change.env.corpus, technique.composed);
        }
        warnings.extend(technique.warnings.iter().cloned());
        last_id.clone_from(&technique.composed.id);
        events.extend(
            [History::TechniqueFetched(technique.label(delivery))].into_iter().chain(technique.started(&reader)),
        );
    }
    if events.is_empty() {
        let composed = first_declared_technique(change, workflow)?;
        last_id.clone_from(&composed.id);
        events.push(reader.deliver_material(&mut composer, &last_id, &Material::Technique(composed)));
    }
    let unsent = linked.parts.iter().filter(|part| composer.resource_presence(part) == Presence::New);
    let offers: Vec<_> = unsent.map(|part| composer.offer(part)).collect();
    if !offers.is_empty() {
        composer.gap();
        composer.line(format!("resource_refs: {}", offers.join(", ")));
    }
    reader.emit_on_first_page(change, [Amendment { current_technique: Some(last_id), ..Amendment::default() }]);
    finish_fetch(change, &reader, composer, events, &warnings)
}

fn first_declared_technique<'a>(change: &Change<'a>, workflow: &'a Workflow) -> Result<Composed, Refusal> {
    let activity = change.session().current_activity().map(|_| current_activity(change, workflow)).transpose()?;
    let (scope, declared) = match activity {
        Some(activity) => (&activity.source_workflow, &activity.techniques),
        None => (&workflow.name, &workflow.orchestrator_techniques),
    };
    let first = declared.first().ok_or("No technique is declared here apart from steps. Pass a step_id.")?;
    Ok(change.env.corpus.library.step_technique(scope, activity.map(|activity| activity.id.as_str()), &first.value)?)
}

pub fn get_resource(change: &mut Change<'_>, request: &GetResource) -> Result<Reply, Refusal> {
    check_steppable(change)?;
    let reader = audience::reader(change, &request.audience)?;
    let workflow_id = &reader.session.header.workflow_id;
    let ids = each_once(&request.resource_id, &request.resource_ids);
    if ids.is_empty() {
        return Err(
            "`resource_id` is missing. Pass an id such as \"style-guide#tone\", or several in `resource_ids`.".into()
        );
    }
    let warnings = change.workflow().map(|workflow| version_warning(change, workflow)).unwrap_or_default();
    let mut composer = Composer::new(change.env.corpus, workflow_id, reader.held());
    composer.line(format!("session_index: {}", change.index));
    let mut events = Vec::new();
    for id in ids {
        events.push(reader.deliver_material(&mut composer, id, &change.env.corpus.material(workflow_id, id)?));
    }
    finish_fetch(change, &reader, composer, events, &warnings)
}

fn finish_fetch(
    change: &mut Change<'_>,
    reader: &Reader,
    mut composer: Composer<'_>,
    events: Vec<History>,
    warnings: &[String],
) -> Result<Reply, Refusal> {
    write_warnings(&mut composer, warnings);
    write_way_back(&mut composer, "full: true");
    let has_content = events.iter().any(|event| {
        matches!(event, History::TechniqueFetched(sent) | History::ResourceFetched(sent) if sent.delivery == Extent::Full)
    });
    note_first_sight(change, reader);
    reader.emit_on_first_page(change, events);
    let reply = reader.send(change, "", &composer.finish())?;
    Ok(stamped(change, reply, warnings).with_any("delivery", (!has_content).then_some(Extent::Unchanged)))
}

fn each_once<'r>(one: &'r Option<String>, several: &'r [String]) -> Vec<&'r str> {
    let ids: indexmap::IndexSet<_> = one.iter().chain(several).map(|id| id.trim()).collect();
    ids.into_iter().collect()
}

fn find_step<'w>(activity: &'w Activity, id: &str) -> Result<&'w Step, Refusal> {
    let steps = activity.all_steps();
    let mut named = steps.iter().filter(|step| step.id == id);
    named.clone().find(|step| step.binding().is_some()).or(named.next()).copied().ok_or_else(|| {
        let ids: Vec<_> = steps.iter().filter(|step| step.binding().is_some()).map(|step| step.id.as_str()).collect();
        let hint = did_you_mean(id, &ids);
        format!(
            "Step `{}` not found in activity `{}`.{hint} Its technique steps: {}.",
            clip(id),
            activity.id,
            ids.join(", ")
        )
        .into()
    })
}
