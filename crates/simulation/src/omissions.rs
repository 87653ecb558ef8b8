//! What one run says nothing about: the steps off its path, and what would block a run there.

use std::collections::HashSet;

use workflow_corpus::{Step, Workflow};

/// Steps by their activity and id.
pub(crate) type StepIds = HashSet<(String, String)>;

/// In the order of the text. An activity, a loop or a group stands for all that is in it.
pub(crate) fn left_out(workflow: &Workflow, path: &[String], ran: &StepIds) -> Vec<String> {
    let entered: HashSet<_> = path.iter().collect();
    let mut names = Vec::new();
    for activity in &workflow.activities {
        if !workflow.is_short() && !entered.contains(&activity.id) {
            names.push(activity.id.clone());
            continue;
        }
        let mut open: Vec<_> = activity.steps.iter().rev().collect();
        while let Some(step) = open.pop() {
            match ran.contains(&(activity.id.clone(), step.id.clone())) {
                true => open.extend(step.body().iter().rev()),
                false if workflow.is_short() => names.push(step.id.clone()),
                false => names.push(format!("{}/{}", activity.id, step.id)),
            }
        }
    }
    names
}

/// Why no agent could do the step, if its technique is missing.
pub(crate) fn obstacle(step: &Step) -> Option<String> {
    let fault = step.binding()?.resolved.as_ref().err()?;
    Some(format!("A real run would be blocked at step `{}`. {fault}", step.id))
}

/// Everything that would block a run which came to it.
pub fn obstacles(workflow: &Workflow) -> Vec<String> {
    let unloaded = workflow.activity_errors.iter().map(|error| {
        format!(
            "A real run would be blocked at activity `{}`, which does not load:\n{}",
            error.activity_id,
            error.message()
        )
    });
    let steps = workflow.activities.iter().flat_map(|activity| activity.all_steps()).chain(&workflow.after_activity);
    unloaded.chain(steps.filter_map(obstacle)).collect()
}
