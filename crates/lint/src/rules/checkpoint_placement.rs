use workflow_corpus::{Step, Workflow, flatten};
use workflow_syntax::template;
use workflow_syntax::variables::root;

use super::prelude::*;
use crate::query::{is_work, place};

pub(super) const RULE: Rule = Rule {
    id: "checkpoint-placement",
    summary: "A checkpoint interrupts an activity only if the rest of it needs the answer.",
    explanation: "A question in the middle of an activity stops the worker, which has to be resumed, often with a cold prompt\n\
        cache. One at the end is asked between workers and costs neither.\n\n\
        Only a checkpoint whose every option does nothing but set variables, one of which the workflow reads, is\n\
        reported. Any other may be there to hold back the steps after it.",
    checks: &[MOVABLE],
    run,
};

const MOVABLE: Check = Check::warning(
    "checkpoint-mid-activity",
    "a checkpoint has work before and after it, and no later step of the activity reads what it sets",
    "end the activity here, and make a new one of the later steps, which then still wait for the answer",
);

fn run(context: &Context<'_>, report: &mut Report) {
    for workflow in context.workflows() {
        for activity in context.judged_in(workflow) {
            for (index, step) in activity.steps.iter().enumerate().filter(|(_, step)| only_decides(workflow, step)) {
                let (before, after) = (&activity.steps[..index], &activity.steps[index + 1..]);
                let interrupts = before.iter().any(is_work) && after.iter().any(is_work);
                if interrupts && flatten(after).into_iter().all(|later| can_swap(step, later)) {
                    let message = format!("`{}` stops the worker, yet no later step here reads the answer", step.id);
                    report.add(&MOVABLE, place(activity, step.span, "id"), &step.id, message);
                }
            }
        }
    }
}

/// Whether it is a checkpoint that exists to set what the workflow reads elsewhere, and not to hold the agent back.
fn only_decides(workflow: &Workflow, step: &Step) -> bool {
    let Some(checkpoint) = step.checkpoint() else { return false };
    let is_own_gate = |name| step.reads().into_iter().any(|path| root(path) == name);
    checkpoint.options.iter().all(|choice| !choice.set_variables.is_empty() && choice.transition_to.is_none())
        && step.produces().into_iter().any(|(name, _)| workflow.data_flow.is_read(name) && !is_own_gate(name))
}

/// Whether neither step writes what the other reads or writes.
fn can_swap(checkpoint: &Step, later: &Step) -> bool {
    let writes = |step: &Step, name: &str| step.produces().iter().any(|(written, _)| *written == name);
    let mut touched = names_used(later).into_iter().chain(later.produces().into_iter().map(|(name, _)| name));
    !touched.any(|name| writes(checkpoint, name)) && !names_used(checkpoint).iter().any(|name| writes(later, name))
}

/// What the engine reads for a step, and what the agent is told to.
fn names_used(step: &Step) -> Vec<&str> {
    let mut paths = step.reads();
    let mut texts: Vec<&str> = Vec::new();
    for action in step.actions() {
        paths.extend(action.target.iter().flat_map(|target| target.split(|c: char| !c.is_alphanumeric() && c != '_')));
        texts.extend([&action.message, &action.description].into_iter().flatten().map(String::as_str));
    }
    if let Some(composed) = step.binding().and_then(|binding| binding.resolved.as_ref().ok()) {
        paths.extend(composed.inputs().into_iter().map(|(_, input)| input.id.as_str()));
        texts.push(&composed.technique.file.text);
    }
    paths.extend(texts.into_iter().flat_map(template::placeholders).map(|(_, path)| path));
    paths.into_iter().map(root).collect()
}
