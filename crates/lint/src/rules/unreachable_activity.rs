use workflow_corpus::{TERMINAL, Workflow};

use super::prelude::*;
use crate::query::{place, reached};

pub(super) const RULE: Rule = Rule {
    id: "unreachable-activity",
    summary: "Some path leads to every activity.",
    explanation: "An activity that no exit leads to never runs, which often means that a transition was forgotten. If it\n\
        is meant to be entered directly, as a sub-activity is, suppress the finding.",
    checks: &[UNREACHABLE],
    run,
};

const UNREACHABLE: Check = Check::warning(
    "unreachable-activity",
    "no chain of exits leads from the first activity to this one, whatever their conditions",
    "add a transition to it; if it is entered directly, suppress this finding",
);

fn run(context: &Context<'_>, report: &mut Report) {
    for workflow in context.workflows().filter(|workflow| workflow.activity_errors.is_empty()) {
        let reachable = reached(workflow.first_activity(), |id| successors(workflow, id));
        // A misspelt target is the likelier fault, and has its own finding.
        if reachable.iter().any(|id| *id != TERMINAL && workflow.find_activity(id).is_none())
            && context.judged_in(workflow).count() == workflow.activities.len()
        {
            continue;
        }
        for activity in workflow.activities.iter().filter(|activity| !reachable.contains(&activity.id.as_str())) {
            let message = format!("no run of `{}` reaches `{}`", workflow.name, activity.id);
            let subject = format!("{}::{}", workflow.name, activity.id);
            report.add(&UNREACHABLE, place(activity, activity.tree.span, "id"), subject, message);
        }
    }
}

pub(super) fn successors<'a>(workflow: &'a Workflow, id: &str) -> Vec<&'a str> {
    let exits = workflow.find_activity(id).into_iter().flat_map(|activity| activity.exits());
    exits.map(|exit| exit.to.value.as_str()).collect()
}
