use std::collections::HashSet;

use workflow_corpus::over_path;
use workflow_syntax::variables::root;

use super::binding_fidelity::{self, Scope};
use super::prelude::*;
use crate::query::{key_span, tests};

pub(super) const RULE: Rule = Rule {
    id: "unset-variable",
    summary: "Something sets every variable that decides the flow.",
    explanation: "A condition on a variable with no value always comes out the same way, and a `forEach` over one has no\n\
        passes. A guided run asks the agent for the value once, and the agent can only guess. Variables with a default,\n\
        `required` ones, and tests by `exists` or `notExists` are exempt.",
    checks: &[UNSET],
    run,
};

const UNSET: Check = Check::warning(
    "unset-variable",
    "a condition or an `over` reads a variable that no step of the workflow writes",
    "produce it in an earlier step, or declare it `required` if the user is to give it",
);

fn run(context: &Context<'_>, report: &mut Report) {
    let unknown_names_are_reported = context.runs(&binding_fidelity::RULE, &binding_fidelity::READ);
    for workflow in context.whole_workflows() {
        let scope = Scope::of(context, workflow);
        let is_given = |name| workflow.variable(name).is_some_and(|given| given.required || given.default.is_some());
        let mut seen = HashSet::new();
        for activity in context.judged_in(workflow) {
            let tested = tests(activity).into_iter().filter(|(_, test)| !test.operator.is_presence());
            let lists = activity.all_steps().into_iter().filter_map(|step| {
                let over = step.as_loop()?.over.as_deref()?;
                Some((key_span(&activity.tree, step.span, "over"), root(over_path(over))))
            });
            for (span, name) in tested.map(|(span, test)| (span, root(&test.path))).chain(lists) {
                let is_set =
                    is_given(name) || Scope::is_set_at_start(name) || !workflow.data_flow.producers(name).is_empty();
                let is_left = unknown_names_are_reported && !scope.resolves(&activity.file, name);
                if !is_set && !is_left && seen.insert(name) {
                    report.add(
                        &UNSET,
                        (&activity.file, span),
                        name,
                        format!("no step of `{}` sets `{name}`", workflow.name),
                    );
                }
            }
        }
    }
}
