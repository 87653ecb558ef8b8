use super::prelude::*;
use crate::query::place;

pub(super) const RULE: Rule = Rule {
    id: "do-while-tested-first",
    summary: "A `doWhile` runs at least once.",
    explanation: "Authors often write `doWhile` for \"only if\": review, then fix and review again while there are findings.\n\
        So a guided run tests a `doWhile` before its first pass too if its body has no checkpoint and a step outside the\n\
        body writes what its condition reads. An agent that steps the workflow itself may not do the same.",
    checks: &[TESTED_FIRST],
    run,
};

const TESTED_FIRST: Check = Check::warning(
    "do-while-tested-first",
    "a guided run will test this `doWhile` before its first pass",
    "write `loopType: while`; if the body must always run once, test a variable that only the body writes",
);

fn run(context: &Context<'_>, report: &mut Report) {
    for workflow in context.workflows() {
        for activity in context.judged_in(workflow) {
            for step in activity.all_steps().into_iter().filter(|step| workflow.is_tested_first(activity, step)) {
                let message = format!("`{}` may run no pass, because a step outside it decides its condition", step.id);
                report.add(&TESTED_FIRST, place(activity, step.span, "loopType"), &step.id, message);
            }
        }
    }
}
