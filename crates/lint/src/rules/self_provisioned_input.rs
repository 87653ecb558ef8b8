use workflow_syntax::template;
use workflow_syntax::variables::root;

use super::prelude::*;

pub(super) const RULE: Rule = Rule {
    id: "self-provisioned-input",
    summary: "A step does not set its own input.",
    explanation: "Nothing says whether a step's `set` comes before or after its technique reads its inputs, so the\n\
        technique may get the old value or none.",
    checks: &[OWN_INPUT],
    run,
};

const OWN_INPUT: Check = Check::error(
    "self-provisioned-input",
    "a technique's input reads `{name}`, and the same step sets `name`",
    "move the `set` to an action step before this one",
);

fn run(context: &Context<'_>, report: &mut Report) {
    for (activity, step) in context.steps() {
        for (id, bound) in step.binding().iter().flat_map(|binding| &binding.inputs) {
            let is_set_here = |name: &&str| step.actions().iter().any(|action| action.sets() == Some(name));
            if let Some(name) = template::reads(&bound.value).into_iter().map(root).find(is_set_here) {
                let message = format!("the input `{id}` reads `{name}`, which this same step sets");
                report.add(&OWN_INPUT, (&activity.file, bound.span), format!("{}::{id}", step.id), message);
            }
        }
    }
}
