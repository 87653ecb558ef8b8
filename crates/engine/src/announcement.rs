//! What to tell the user before a worker goes quiet for a while.

use workflow_corpus::{Activity, Step, Workflow, base_id};
use workflow_syntax::variables::root;

use crate::change::Change;
use crate::time::duration_text;

/// What runs, the first checkpoint among `ahead` that may need the user, and how long it took last time.
pub(crate) fn announcement(change: &Change<'_>, workflow: &Workflow, activity: &Activity, ahead: &[&Step]) -> String {
    let session = change.session();
    let produced: Vec<_> = ahead.iter().flat_map(|step| step.produces()).map(|(name, _)| name).collect();
    // The stored variables may lag an agent's own, so a gate rules a checkpoint out only on values it has.
    let may_run = |step: &Step| {
        let is_settled = |path| !produced.contains(&root(path)) && session.variables.contains_key(root(path));
        let gate = if step.as_loop().is_some() { step.inline_gate() } else { step.gate() };
        let settled: Vec<_> = gate.tests().into_iter().filter(|test| is_settled(&test.path)).cloned().collect();
        gate.decide(&|test| settled.contains(test).then(|| test.holds(&session.variables))) != Ok(false)
    };
    let mut live = Vec::new();
    let mut steps = ahead.iter();
    while let Some(step) = steps.next() {
        if may_run(step) {
            live.push(step);
        } else {
            steps = steps.as_slice()[workflow_corpus::flatten(step.body()).len()..].iter();
        }
    }
    let question = match live.iter().position(|step| step.checkpoint().is_some()) {
        None if live.iter().any(|step| step.command().is_some()) => {
            "No checkpoint will need you, but a command may.".to_owned()
        }
        None => "No checkpoint will need you.".to_owned(),
        Some(0) => format!("It opens with checkpoint `{}`.", base_id(&live[0].id)),
        Some(first) => format!("The first checkpoint that may need you is `{}`.", base_id(&live[first].id)),
    };
    let took = (change.env.last_duration)(&workflow.name, &activity.id);
    let took = took.map(|millis| format!(" Last time it took {}.", duration_text(millis))).unwrap_or_default();
    format!("Next: {}. {question}{took}", activity.name)
}
