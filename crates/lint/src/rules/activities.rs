use super::is_reported_elsewhere;
use super::prelude::*;

pub(super) const RULE: Rule = Rule {
    id: "activities",
    summary: "Every activity file loads.",
    explanation: "An activity that does not load is left out of its workflow, and a run stops when it gets there.\n\
        Files in subfolders of `activities/` are checked too, since any workflow may borrow them.",
    checks: &[INVALID],
    run,
};

const INVALID: Check = Check::error(
    "invalid-activity",
    "the file is not YAML, breaks the activity schema, or uses a step id twice in one list",
    "correct it; `workflow-server schema activity` prints the format",
);

fn run(context: &Context<'_>, report: &mut Report) {
    for fault in context.activity_faults().filter(|fault| !is_reported_elsewhere(context, fault)) {
        report.add_fault(&INVALID, fault);
    }
}
