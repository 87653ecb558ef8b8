use std::collections::BTreeSet;

use workflow_corpus::{Activity, Step, StepKind, Verb, Workflow};
use workflow_syntax::expr::{Expr, Operator, Test};
use workflow_syntax::variables::root;

use super::prelude::*;
use crate::query::{gates, place};

pub(super) const RULE: Rule = Rule {
    id: "decision-order",
    summary: "A question is asked before the step that depends on its answer.",
    explanation: "A step gated on a variable that only a later checkpoint sets is skipped before the user has had a say.\n\n\
        Exempt: a variable with a default; one set by an option that also leaves the activity; a test by `exists`; an\n\
        earlier step that only asks, logs or shows a message; and two steps whose gates cannot both hold.",
    checks: &[AFTER_USE],
    run,
};

const AFTER_USE: Check = Check::error(
    "decides-after-use",
    "a checkpoint sets a variable that the gate of an earlier top-level step reads",
    "move the checkpoint before that step",
);

fn run(context: &Context<'_>, report: &mut Report) {
    for workflow in context.workflows() {
        for activity in context.judged_in(workflow) {
            check(workflow, activity, report);
        }
    }
}

fn check(workflow: &Workflow, activity: &Activity, report: &mut Report) {
    for (index, step) in activity.steps.iter().enumerate() {
        let Some(checkpoint) = step.checkpoint() else { continue };
        let set_by = |leaving: bool| -> BTreeSet<_> {
            let options = checkpoint.options.iter().filter(|choice| choice.transition_to.is_some() == leaving);
            options.flat_map(|choice| choice.set_variables.keys()).map(|name| root(name)).collect()
        };
        for name in &set_by(false) - &set_by(true) {
            if workflow.variable(name).is_some_and(|variable| variable.default.is_some()) {
                continue;
            }
            let depends =
                |earlier: &&Step| has_effect(earlier) && is_gated_on(earlier, name) && !exclude(earlier, step);
            if let Some(earlier) = activity.steps[..index].iter().find(depends) {
                let message = format!("`{}` decides `{name}` after `{}` has been gated on it", step.id, earlier.id);
                report.add(&AFTER_USE, place(activity, step.span, "id"), format!("{}::{name}", step.id), message);
            }
        }
    }
}

fn has_effect(step: &Step) -> bool {
    match &step.kind {
        StepKind::Checkpoint(_) | StepKind::Say(_) => false,
        StepKind::Action(actions) => actions.iter().any(|action| !matches!(action.verb, Verb::Message | Verb::Log)),
        _ => true,
    }
}

fn is_gated_on(step: &Step, name: &str) -> bool {
    gates(step).flat_map(|(_, gate)| gate.tests()).any(|test| root(&test.path) == name && !test.operator.is_presence())
}

/// Whether no run can pass both gates.
fn exclude(a: &Step, b: &Step) -> bool {
    let [a, b] = [a, b].map(|step| gates(step).flat_map(|(_, gate)| required(gate)).collect::<Vec<_>>());
    let contradict = |a: &Test, b: &Test| match (a.operator, b.operator) {
        (Operator::Equal, Operator::Equal) => a.value != b.value,
        (Operator::Equal, Operator::NotEqual) | (Operator::NotEqual, Operator::Equal) => a.value == b.value,
        _ => false,
    };
    a.iter().any(|a| b.iter().any(|b| a.path == b.path && contradict(a, b)))
}

/// The tests that must all hold for the gate to.
fn required(gate: &Expr) -> Vec<&Test> {
    match gate {
        Expr::Test(test) => vec![test],
        Expr::Group(inner) => required(inner),
        Expr::All(members) => members.iter().flat_map(required).collect(),
        Expr::Literal(_) | Expr::Not(_) | Expr::Any(_) => Vec::new(),
    }
}
