//! `next_activity`: the orchestrator reports one activity and enters another.

use serde::Deserialize;
use serde_json::json;
use workflow_corpus::{TERMINAL, Workflow};
use workflow_syntax::variables::Variables;

use super::guards::{check_steppable, version_warning};
use super::replies::receipt;
use super::warnings;
use crate::announcement::announcement;
use crate::change::Change;
use crate::json::pruned;
use crate::refusal::Refusal;
use crate::reply::Reply;
use crate::state::{Amendment, Artifact, History, Outcome, Source, Status, StepMark};
use crate::{sessions, variables};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct NextActivity {
    pub activity_id: String,
    pub transition_condition: Option<String>,
    pub step_manifest: Option<Vec<StepReport>>,
    pub activity_manifest: Option<Vec<ActivityReport>>,
    pub variables_changed: Variables,
    pub artifacts_produced: Vec<Artifact>,
    pub agent_id: Option<String>,
    pub context_tokens: Option<u64>,
    pub progress_published: Option<bool>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct StepReport {
    pub step_id: String,
    pub output: String,
}

#[derive(Debug, Clone, Deserialize)]
pub struct ActivityReport {
    pub activity_id: String,
    pub outcome: String,
    #[serde(default)]
    pub transition_condition: Option<String>,
}

/// `folder_files` are the names of the files at the top of the planning folder, which the agent knows as `folder`.
pub fn next_activity(
    change: &mut Change<'_>,
    request: &NextActivity,
    folder: Option<&str>,
    folder_files: &[String],
) -> Result<Reply, Refusal> {
    check_steppable(change)?;
    let (before, workflow, target_id) = (change.session(), change.workflow()?, request.activity_id.as_str());
    if let Some(open) = before.open_checkpoint() {
        return Err(format!(
            "Checkpoint `{}` in activity `{}` is still unanswered. Call present_checkpoint, ask the user, then respond_checkpoint.",
            open.checkpoint_id, open.activity_id
        )
        .into());
    }
    let target = (target_id != TERMINAL).then(|| workflow.activity(target_id)).transpose()?;
    // A client that lost the reply sends the call again. That must not pass for having done the activity.
    let is_repeat = before.current_activity() == Some(target_id) && !before.visit.has_begun;

    let mut warnings = Vec::new();
    if !is_repeat {
        warnings.extend(warnings::route(workflow, &before, target_id));
    }
    warnings.extend(version_warning(change, workflow));
    if !is_repeat {
        warnings.extend(warnings::reports(workflow, &before, request));
    }
    warnings.extend(record_transition(change, workflow, request, is_repeat)?);
    warnings.extend(warnings::artifacts(&change.session().header.declared_artifacts, folder, folder_files));

    let batch =
        request.agent_id.as_ref().zip(request.context_tokens).filter(|_| target.is_some()).map(|(agent_id, tokens)| {
            let mut standing = before.standing(agent_id, tokens, change.env.settings);
            standing.may_continue |= before.context(agent_id).activities.contains(target_id);
            standing
        });
    let announcement = target.map(|activity| announcement(change, workflow, activity, &activity.all_steps()));
    let name = target.map_or("Workflow Complete", |activity| &activity.name);
    let body = json!({ "activity_id": target_id, "name": name, "session_index": change.index, "batch": batch, "announcement": announcement });
    Ok(receipt(change, pruned(body, &["batch", "announcement"]), &warnings)?
        .with_any("batch", batch)
        .with_any("announcement", announcement))
}

/// Returns a warning for each variable of the wrong type.
fn record_transition(
    change: &mut Change<'_>,
    workflow: &Workflow,
    request: &NextActivity,
    is_repeat: bool,
) -> Result<Vec<String>, Refusal> {
    let (before, target) = (change.session(), request.activity_id.as_str());
    let is_leaving = before.current_activity().is_some_and(|id| id != TERMINAL) && !is_repeat;
    if is_leaving {
        change.emit(History::ActivityExited);
    }
    for report in request.activity_manifest.iter().flatten() {
        if !change.session().tally.outcomes.contains_key(&report.activity_id) {
            let outcome =
                Outcome { outcome: report.outcome.clone(), transition_condition: report.transition_condition.clone() };
            change.emit_about(&report.activity_id, History::ActivityOutcome(outcome));
        }
    }
    let changed = request
        .variables_changed
        .iter()
        .filter(|(name, value)| !is_repeat || before.variables.get(*name) != Some(value));
    let warnings = changed
        .filter_map(|(name, value)| variables::assign(change, workflow, name, value.clone(), Source::VariablesChanged))
        .collect();
    variables::check_limits(change)?;
    for report in request.step_manifest.iter().flatten().filter(|report| is_leaving && !report.output.is_empty()) {
        change.emit(History::StepCompleted(StepMark {
            step_id: report.step_id.clone(),
            agent_id: request.agent_id.clone(),
        }));
    }
    let condition = Some(request.transition_condition.clone().unwrap_or_default());
    change.emit(Amendment { condition, artifacts: request.artifacts_produced.clone(), ..Amendment::default() });
    if !is_repeat {
        change.emit_about(target, History::ActivityEntered);
    }
    if let Some(published) = request.progress_published.filter(|_| target != TERMINAL) {
        change.emit(History::ProgressPublished { published });
    }
    let is_last = target == TERMINAL || change.corpus().profile.final_activity == Some(target);
    if is_last && before.header.status != Status::Completed {
        sessions::complete(change);
    }
    change.count();
    Ok(warnings)
}
