//! What looks wrong in an orchestrator's report. None of it blocks: the agent steps, and may know better.

use std::path::{Component, Path};

use workflow_corpus::{Activity, Exit, TERMINAL, Workflow};
use workflow_syntax::clip;

use super::{ActivityReport, NextActivity, StepReport};
use crate::state::{Artifact, Session};

pub(super) fn route(workflow: &Workflow, session: &Session, target: &str) -> Option<String> {
    let Some(current) = session.current_activity() else {
        let initial = &workflow.initial_activity.as_ref()?.value;
        return (initial != target).then(|| format!("The workflow starts at `{initial}`, not `{target}`."));
    };
    let exits: indexmap::IndexSet<_> =
        workflow.find_activity(current)?.exits().iter().map(|exit| exit.to.value.as_str()).collect();
    let is_fine = [current, TERMINAL].contains(&target) || exits.is_empty() || exits.contains(target);
    (!is_fine)
        .then(|| format!("`{target}` is not an exit of `{current}`. Its exits: {}.", Vec::from_iter(exits).join(", ")))
}

pub(super) fn reports(workflow: &Workflow, session: &Session, request: &NextActivity) -> Vec<String> {
    let mut warnings = Vec::new();
    match session.current_activity().filter(|id| *id != TERMINAL).map(|id| (id, workflow.find_activity(id))) {
        None => {}
        Some((id, None)) => warnings.push(format!("The activity being left, `{id}`, is not in the workflow.")),
        Some((id, Some(activity))) => {
            warnings.extend(claimed_condition(activity, request));
            match &request.step_manifest {
                None => warnings.push(format!("No step_manifest was given for `{id}`.")),
                Some(manifest) if !activity.steps.is_empty() => {
                    warnings.extend(step_manifest(activity, manifest));
                    warnings.extend(unfetched(activity, session, manifest, request.agent_id.as_deref()));
                }
                Some(_) => {}
            }
        }
    }
    match &request.activity_manifest {
        Some(manifest) if manifest.is_empty() => warnings.push("The activity_manifest is empty.".to_owned()),
        manifest => warnings.extend(manifest.iter().flatten().flat_map(|report| activity_report(workflow, report))),
    }
    warnings
}

fn condition_text(exit: &Exit<'_>) -> Option<String> {
    let chosen = exit.chosen.map(|(step, choice)| format!("checkpoint:{}:{}", step.id, choice.id));
    chosen.or_else(|| Some(exit.condition?.claim_text()))
}

fn claimed_condition(activity: &Activity, request: &NextActivity) -> Option<String> {
    let (claim, target) = (request.transition_condition.as_deref()?, &request.activity_id);
    let exit = activity.exits().into_iter().find(|exit| exit.to.value == *target && *target != activity.id)?;
    match (claim, condition_text(&exit)) {
        ("" | "default", Some(actual)) if !exit.is_default => {
            Some(format!("The exit to `{target}` needs `{actual}`, but no condition was claimed."))
        }
        ("" | "default", _) => None,
        (_, None) if exit.is_default => {
            Some(format!("The exit to `{target}` is the default, but condition `{}` was claimed.", clip(claim)))
        }
        (_, Some(actual)) if actual != claim => {
            Some(format!("The exit to `{target}` has condition `{actual}`, not `{}`.", clip(claim)))
        }
        _ => None,
    }
}

fn step_manifest(activity: &Activity, manifest: &[StepReport]) -> Vec<String> {
    let (id, all) = (&activity.id, activity.all_steps());
    let listed = |what: &str, ids: Vec<&str>| {
        (!ids.is_empty()).then(|| format!("{what} the step_manifest of `{id}`: {}.", ids.join(", ")))
    };
    let missing = activity
        .steps
        .iter()
        .filter(|step| !step.is_gated() && manifest.iter().all(|report| report.step_id != step.id));
    let unknown = manifest.iter().filter(|report| all.iter().all(|step| step.id != report.step_id));
    let mut warnings: Vec<_> =
        listed("Steps missing from", missing.map(|step| step.id.as_str()).collect()).into_iter().collect();
    warnings.extend(listed("Unknown steps in", unknown.map(|report| report.step_id.as_str()).collect()));

    let places: Vec<_> =
        manifest.iter().filter_map(|report| activity.steps.iter().position(|step| step.id == report.step_id)).collect();
    for pair in places.windows(2).filter(|pair| pair[1] < pair[0]) {
        let (earlier, later) = (&activity.steps[pair[1]].id, &activity.steps[pair[0]].id);
        warnings.push(format!("Steps out of order: `{earlier}` is reported after `{later}` but declared before it."));
    }
    let blank = manifest.iter().filter(|report| report.output.trim().is_empty());
    warnings.extend(blank.map(|report| format!("Step `{}` has an empty output.", clip(&report.step_id))));
    warnings
}

fn unfetched(
    activity: &Activity,
    session: &Session,
    manifest: &[StepReport],
    agent_id: Option<&str>,
) -> Option<String> {
    let sent = session.visit.fetched.iter().filter(|(agent, _)| agent_id.is_none_or(|id| id == agent));
    let sent: Vec<_> = sent.map(|(_, id)| id).collect();
    let reported =
        activity.all_steps().into_iter().filter(|step| manifest.iter().any(|report| report.step_id == step.id));
    let unsent = reported.filter(|step| {
        step.binding().is_some_and(|binding| {
            let reference = &binding.reference.value;
            ![&step.id, reference, &format!("{}::{reference}", activity.id)].iter().any(|id| sent.contains(id))
        })
    });
    let ids: Vec<_> = unsent.map(|step| step.id.as_str()).collect();
    (!ids.is_empty())
        .then(|| format!("Steps reported done whose technique was never fetched or bundled: {}.", ids.join(", ")))
}

fn activity_report(workflow: &Workflow, report: &ActivityReport) -> Vec<String> {
    let id = clip(&report.activity_id);
    let activity = workflow.find_activity(&report.activity_id);
    let exits = activity.map(|activity| activity.exits()).unwrap_or_default();
    let matches = |claim: &str| {
        exits
            .iter()
            .any(|exit| (claim == "default" && exit.is_default) || condition_text(exit).as_deref() == Some(claim))
    };
    let stray_claim = report
        .transition_condition
        .as_deref()
        .filter(|claim| !claim.is_empty() && !exits.is_empty() && !matches(claim));
    [
        activity.is_none().then(|| format!("The activity_manifest names unknown activity `{id}`.")),
        report.outcome.trim().is_empty().then(|| format!("Activity `{id}` has an empty outcome.")),
        stray_claim.map(|claim| format!("Condition `{}` matches no exit of `{id}`.", clip(claim))),
    ]
    .into_iter()
    .flatten()
    .collect()
}

pub(super) fn artifacts(declared: &[Artifact], folder: Option<&str>, files: &[String]) -> Vec<String> {
    let Some(folder) = folder else { return Vec::new() };
    let is_outside = |path: &&String| {
        let path = Path::new(folder).join(path);
        !path.starts_with(folder) || path.components().any(|part| part == Component::ParentDir)
    };
    let outside =
        declared.iter().filter_map(|artifact| Some((&artifact.id, artifact.path.as_ref().filter(is_outside)?)));
    let mut warnings: Vec<_> =
        outside.map(|(id, path)| format!("Artifact `{id}` lies outside the planning folder: {path}.")).collect();

    let is_covered = |file: &str| {
        let stem = |name: &str| name.strip_suffix(".md").unwrap_or(name).to_owned();
        declared.iter().any(|artifact| stem(&artifact.name) == stem(file) || file.contains(&artifact.id))
    };
    let is_ours =
        |file: &str| file.starts_with('.') || ["session.json", "session.json.seal", "README.md"].contains(&file);
    let stray: Vec<_> = files.iter().map(String::as_str).filter(|file| !is_ours(file) && !is_covered(file)).collect();
    warnings.extend(
        (!stray.is_empty()).then(|| {
            format!("Files in the planning folder that no artifacts_produced declares: {}.", stray.join(", "))
        }),
    );
    warnings
}
