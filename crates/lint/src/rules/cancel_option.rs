use workflow_corpus::Checkpoint;

use super::prelude::*;
use crate::query::conditions;

pub(super) const RULE: Rule = Rule {
    id: "cancel-option",
    summary: "In a short workflow, an option that is named for stopping does stop the run.",
    explanation: "An option's id and label are only words. Once you list `options`, `cancel: Cancel the run` goes on to the next\n\
        step like any other. This is not reported if a condition tests the question's answer.",
    checks: &[GOES_ON],
    run,
};

const GOES_ON: Check = Check::warning(
    "cancel-goes-on",
    "an option with the id `cancel`, `abort` or `stop` has no effect",
    "write it as `{ label: Cancel the run, cancel: true }`",
);

fn run(context: &Context<'_>, report: &mut Report) {
    for workflow in context.short_workflows() {
        let all: Vec<_> = workflow.activities.iter().flat_map(|activity| conditions(activity)).collect();
        let is_tested =
            |path: String| all.iter().flat_map(|condition| condition.expr.tests()).any(|it| it.path == path);
        for step in context.judged_in(workflow).flat_map(|activity| activity.all_steps()) {
            let Some(question) = step.checkpoint() else { continue };
            let named = question.options.iter().filter(|choice| Checkpoint::CANCELLING_IDS.contains(&&*choice.id));
            for choice in named.filter(|choice| !choice.aborts && choice.back_to.is_none()) {
                if !question.answer.as_ref().is_some_and(|answer| is_tested(format!("{answer}.choice"))) {
                    let message = format!("the run goes on after `{}`, as after any other answer", choice.id);
                    report.add(&GOES_ON, (&step.file, choice.span), format!("{}::{}", step.id, choice.id), message);
                }
            }
        }
    }
}
