//! What steps promise about files: the documents that they write, and that they leave the project alone.

use workflow_corpus::Step;
use workflow_syntax::template;

use super::script::Script;
use crate::change::Change;
use crate::evidence::{self, Documents};
use crate::machine::{DocumentFinding, Finding, Plan};
use crate::refusal::Refusal;
use crate::state::Session;

fn steps_of<'a>(script: &Script<'a>, plan: &Plan) -> Vec<&'a Step> {
    let mut steps: Vec<_> =
        plan.items.iter().filter(|item| item.is_for_agent()).filter_map(|item| script.step(item)).collect();
    steps.dedup_by(|one, other| std::ptr::eq(*one, *other));
    steps
}

/// Notes whether the work must leave the project's files alone, and if so the mark to compare with after it.
pub(super) fn watch(change: &Change<'_>, script: &Script<'_>, plan: &mut Plan) {
    plan.forbids_edits = steps_of(script, plan).iter().any(|step| !step.may_edit);
    // Beside a branch that may edit, nobody can tell whose change it was.
    let is_watched = plan.forbids_edits && !script.has_editing_sibling();
    plan.files = is_watched.then(|| change.env.site.files()).flatten();
}

pub(crate) fn note_stray_edits(change: &mut Change<'_>, script: &Script<'_>, plan: &Plan) -> Result<(), Refusal> {
    let Some(changed) = plan.files.as_ref().and_then(|before| evidence::changed_since(change.env.site, before)) else {
        return Ok(());
    };
    if changed.is_empty() {
        return Ok(());
    }
    let steps = steps_of(script, plan);
    let ids = evidence::some_of(steps.iter().filter(|step| !step.may_edit).map(|step| format!("`{}`", step.id)));
    let remark = format!("Changed during {ids}, which must not edit the project: {}.", evidence::some_paths(&changed));
    evidence::remark(change, plan.first_step().unwrap_or_default(), remark)
}

/// A sentence for each step whose `writes` are not all there. Call it once the turn's outputs are stored.
pub(crate) fn unwritten(change: &Change<'_>, script: &Script<'_>, plan: &Plan) -> Vec<String> {
    let session = change.session();
    let documents = Documents::of(change);
    let folder = session.variables.get("planning_folder_path").and_then(|path| path.as_str()).unwrap_or_default();
    let mut faults = Vec::new();
    for step in steps_of(script, plan) {
        let missing: Vec<_> =
            written_by(script, step, &session).filter(|name| documents.content(name).is_none()).collect();
        if !missing.is_empty() {
            let names = evidence::some_paths(&missing);
            faults.push(format!(
                "Step `{}` must write these, but in {folder} they are missing or empty: {names}.",
                step.id
            ));
        }
    }
    faults
}

fn written_by(script: &Script<'_>, step: &Step, session: &Session) -> impl Iterator<Item = String> {
    step.writes.iter().map(|name| script.workflow.fill(name, &session.variables))
}

/// The artifacts of the step's technique. A name with a part that only the agent knows cannot be looked for.
fn artifacts_of(step: &Step, session: &Session) -> impl Iterator<Item = String> {
    let composed = step.binding().and_then(|binding| binding.resolved.as_ref().ok());
    let names =
        composed.into_iter().flat_map(|composed| &composed.technique.outputs).flat_map(|output| &output.artifact);
    names.map(|name| template::fill(name, &session.variables)).filter(|name| !name.contains('{'))
}

/// Notes the documents that the finished work should have left, to be looked for at each question.
pub(crate) fn note_documents(change: &mut Change<'_>, script: &Script<'_>, plan: &Plan) -> Result<(), Refusal> {
    for step in steps_of(script, plan) {
        let mut owed: Vec<_> = written_by(script, step, &change.session()).map(|name| (name, false)).collect();
        owed.extend(artifacts_of(step, &change.session()).map(|name| (name, true)));
        for (name, is_artifact) in owed {
            note_document(change, step, name, is_artifact)?;
        }
    }
    Ok(())
}

fn note_document(change: &mut Change<'_>, step: &Step, name: String, is_artifact: bool) -> Result<(), Refusal> {
    if change.machine()?.findings.documents.iter().all(|known| known.name != name) {
        let document = DocumentFinding { name, step: step.id.clone(), is_artifact, was_written: false, approval: None };
        let was_written = Documents::of(change).find(&document).is_some();
        change.emit(Finding::Document(DocumentFinding { was_written, ..document }));
    }
    Ok(())
}

/// The document that a question is about.
pub(super) fn shown_by(change: &Change<'_>, step: &Step) -> Result<Option<String>, Refusal> {
    let (workflow, name) = (change.workflow()?, step.checkpoint().and_then(|question| question.document.as_ref()));
    Ok(name.map(|name| workflow.fill(name, &change.session().variables)))
}

/// The user must hear that it is missing, even if no step was held to writing it.
pub(super) fn note_shown(change: &mut Change<'_>, step: &Step) -> Result<(), Refusal> {
    shown_by(change, step)?.map_or(Ok(()), |name| note_document(change, step, name, false))
}
