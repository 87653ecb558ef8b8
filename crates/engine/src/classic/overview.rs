//! `get_workflow`: what an orchestrator needs.

use serde::Deserialize;
use serde_json::{Value, json};
use workflow_corpus::{Bundle, Workflow};
use workflow_delivery::Composer;
use workflow_syntax::yaml;

use super::guards::{check_steppable, version_warning};
use super::replies::{stamped, write_separator, write_warnings, write_way_back};
use crate::change::Change;
use crate::fetch::{Reader, size};
use crate::json::pruned;
use crate::refusal::Refusal;
use crate::reply::Reply;
use crate::state::{ContextMode, Private, TurnSent};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct GetWorkflow {
    pub full: bool,
    pub cursor: Option<String>,
}

/// `planning_folder` is the path as the agent should see it.
pub fn get_workflow(change: &mut Change<'_>, request: &GetWorkflow, planning_folder: &str) -> Result<Reply, Refusal> {
    check_steppable(change)?;
    let (session, workflow) = (change.session(), change.workflow()?);
    let trusts_ledger = session.header.context_mode == Some(ContextMode::Persistent) && !request.full;
    let reader = Reader::new(session.clone(), &session.header.agent_id, trusts_ledger, request.cursor.as_deref())?;
    let mut warnings = version_warning(change, workflow);

    let mut composer = Composer::new(change.env.corpus, &workflow.name, reader.held());
    composer.line(format!("workflow: {}", workflow.name));
    write_bundle(&mut composer, &change.env.corpus.orchestrator_bundle(workflow), &mut warnings);
    write_warnings(&mut composer, &warnings);
    write_way_back(&mut composer, "full: true");
    write_separator(&mut composer);
    composer.line(yaml::emit_compact(&summary(workflow, change.index, planning_folder)));

    let document = composer.finish();
    let (chars, saved_chars) = (size(&document), document.saved_chars);
    let sent = TurnSent { agent_id: reader.agent_id.clone(), turn: 0, is_work: false, chars, saved_chars };
    reader.emit_on_first_page(change, [Private::TurnSent(sent)]);
    let reply = reader.send(change, "", &document)?;
    Ok(stamped(change, reply, &warnings))
}

/// Writes a role's bundle, naming what the reader holds and what does not resolve.
pub(super) fn write_bundle(composer: &mut Composer<'_>, bundle: &Bundle<'_>, warnings: &mut Vec<String>) {
    let omitted = composer.bundle(bundle);
    if !omitted.is_empty() {
        composer.gap();
        composer.line(format!("unchanged: {}", omitted.join(", ")));
    }
    if !bundle.unresolved.is_empty() {
        composer.heading("unresolved:", "");
        for (reference, reason) in &bundle.unresolved {
            composer.line(format!("- {reference}: {reason}"));
        }
    }
    for fault in &bundle.faults {
        let warning = format!("Left out an invalid technique: {fault}");
        warnings.extend((!warnings.contains(&warning)).then_some(warning));
    }
}

fn summary(workflow: &Workflow, index: &str, planning_folder: &str) -> Value {
    let variables = workflow.variables.iter().map(|variable| {
        let mut declared = pruned(
            json!({ "name": variable.name, "type": variable.value_type, "description": variable.description }),
            &["description"],
        );
        if let Some(default) = &variable.default {
            declared["defaultValue"] = default.clone();
        }
        if variable.required {
            declared["required"] = true.into();
        }
        declared
    });
    let activities = workflow.activities.iter().map(|activity| {
        let listed = json!({ "id": activity.id, "name": activity.name, "required": activity.required, "artifactPrefix": activity.artifact_prefix });
        pruned(listed, &["artifactPrefix"])
    });
    let errors = workflow
        .activity_errors
        .iter()
        .map(|error| json!({ "file": error.file, "activity_id": error.activity_id, "error": error.message() }));
    let summary = json!({
        "id": workflow.summary.id,
        "version": workflow.summary.version,
        "title": workflow.summary.title,
        "description": workflow.description,
        "rules": workflow.orchestrator_rules,
        "variables": variables.collect::<Value>(),
        "initialActivity": workflow.initial_activity.as_ref().map(|id| &id.value),
        "activities": activities.collect::<Value>(),
        "activity_load_errors": errors.collect::<Value>(),
        "session_index": index,
        "planning_folder_path": planning_folder,
    });
    pruned(summary, &["description", "rules", "variables", "initialActivity", "activity_load_errors"])
}
