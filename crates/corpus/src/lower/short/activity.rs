//! Makes an activity of each top-level step, with the text that the classic tools hand to an agent.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use workflow_syntax::{ContentHash, yaml};

use super::VERSION;
use super::keys::PLACING;
use super::outline::Written;
use crate::{Activity, ExitGate, Spanned, Step, StepKind, TERMINAL, Transition};

pub(super) fn activities(workflow: &str, written: &[Written<'_>], steps: Vec<Step>) -> Vec<Arc<Activity>> {
    let following = written.iter().skip(1).map(|next| next.id.as_str()).chain([TERMINAL]);
    let activities = written.iter().zip(steps).zip(following).map(|((written, step), next)| {
        let text = yaml::emit_compact(&json!({
            "id": step.id,
            "steps": [expanded(written, &step)],
            "transitions": [{ "to": next, "isDefault": true }],
        }));
        let to = Spanned { value: next.to_owned(), span: step.span };
        Arc::new(Activity {
            file: step.file.clone(),
            tree: written.field.node.clone(),
            ignored_keys: Vec::new(),
            misplaced_keys: Vec::new(),
            source_workflow: workflow.to_owned(),
            id: step.id.clone(),
            version: VERSION.to_owned(),
            name: step.id.clone(),
            description: None,
            techniques: Vec::new(),
            max_inline_chars: None,
            steps: vec![step],
            transitions: vec![Transition { to, gate: ExitGate::new(None, None), is_default: true }],
            decisions: Vec::new(),
            triggers: Vec::new(),
            outcome: Vec::new(),
            rules: Vec::new(),
            required: true,
            artifact_prefix: None,
            text_hash: ContentHash::of(["activity", &text]),
            text: text.trim_end().to_owned(),
        })
    });
    activities.collect()
}

/// The step as it is written, with its id, the text of its prompt file, and the steps that it has after `extends`.
fn expanded(written: &Written<'_>, step: &Step) -> Value {
    let mut members = Map::from_iter([("id".to_owned(), step.id.as_str().into())]);
    for member in written.field.node.members().iter().filter(|member| !PLACING.contains(&member.key.as_str())) {
        let (key, value) = match (member.key.as_str(), &step.kind) {
            ("file", StepKind::Prompt(prompt)) => ("do", prompt.text.as_str().into()),
            (key, _) if Some(key) == written.verb.body_key() => {
                (key, written.body.iter().zip(step.body()).map(|(written, inner)| expanded(written, inner)).collect())
            }
            (key, _) => (key, member.value.to_json()),
        };
        members.insert(key.to_owned(), value);
    }
    if step.is_task() && !step.may_edit {
        members.insert("edits".to_owned(), false.into());
    }
    members.into()
}
