use workflow_corpus::{Step, flatten};
use workflow_syntax::template;
use workflow_syntax::variables::root;

use super::prelude::*;
use crate::query::{is_work, place};

pub(super) const RULE: Rule = Rule {
    id: "checkpoint-placement",
    summary: "A checkpoint interrupts an activity only if the rest of it needs the answer.",
    explanation: "A question in the middle of an activity stops the worker, which has to be resumed, often with a cold prompt\n\
        cache. One at the end is asked between workers and costs neither.\n\n\
        Only a checkpoint whose every option does nothing but set variables is reported. An option that leaves the\n\
        activity, or has no effect and is there for the agent to read, may be guarding the steps after it.",
    checks: &[MOVABLE],
    run,
};

const MOVABLE: Check = Check::warning(
    "checkpoint-mid-activity",
    "a checkpoint has work before and after it, and no later step of the activity reads what it sets",
    "move it to the end of the activity",
);

fn run(context: &Context<'_>, report: &mut Report) {
    for activity in &context.activities {
        for (index, step) in activity.steps.iter().enumerate() {
            let Some(checkpoint) = step.checkpoint() else { continue };
            let (before, after) = (&activity.steps[..index], &activity.steps[index + 1..]);
            let only_records = checkpoint
                .options
                .iter()
                .all(|choice| !choice.set_variables.is_empty() && choice.transition_to.is_none());
            if !only_records || !before.iter().any(is_work) || !after.iter().any(is_work) {
                continue;
            }
            let is_answer = |name: &&str| step.produces().iter().any(|(answer, _)| answer == name);
            let is_needed = flatten(after).into_iter().any(|later| {
                // Moving it past a step that writes what it reads or sets would change the question or the answer.
                let mut written = later.produces().into_iter().map(|(name, _)| name);
                names_used(later).iter().any(is_answer)
                    || written.any(|name| is_answer(&name) || step.reads().into_iter().any(|path| root(path) == name))
            });
            if !is_needed {
                let message = format!(
                    "`{}` stops the worker, yet nothing after it in `{}` reads the answer",
                    step.id, activity.id
                );
                report.add(&MOVABLE, place(activity, step.span, "id"), &step.id, message);
            }
        }
    }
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
