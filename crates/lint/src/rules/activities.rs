use super::is_reported_elsewhere;
use super::prelude::*;
use crate::query::place;

pub(super) const RULE: Rule = Rule {
    id: "activities",
    summary: "Every activity file loads.",
    explanation: "An activity that does not load is left out of its workflow, and a run stops when it gets there.\n\
        Files in subfolders of `activities/` are checked too, since any workflow may borrow them.",
    checks: &[INVALID, DUPLICATE_OPTION],
    run,
};

const INVALID: Check = Check::error(
    "invalid-activity",
    "the file is not YAML, breaks the activity schema, or uses a step id twice in one list",
    "correct it; `workflow-server schema activity` prints the format",
);
const DUPLICATE_OPTION: Check = Check::error(
    "duplicate-option",
    "two options of a checkpoint have the same id, so the second is never taken",
    "give each its own id",
);

fn run(context: &Context<'_>, report: &mut Report) {
    for fault in context.activity_faults().filter(|fault| !is_reported_elsewhere(context, fault)) {
        report.add_fault(&INVALID, fault);
    }
    for (activity, step) in context.steps() {
        let options = step.checkpoint().map_or(&[][..], |checkpoint| &checkpoint.options);
        for (position, choice) in options.iter().enumerate() {
            if options[..position].iter().any(|earlier| earlier.id == choice.id) {
                let message = format!("`{}` has two options named `{}`", step.id, choice.id);
                report.add(&DUPLICATE_OPTION, place(activity, choice.span, "id"), &step.id, message);
            }
        }
    }
}
