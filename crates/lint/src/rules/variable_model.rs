use workflow_corpus::{Activity, Workflow};
use workflow_syntax::template;
use workflow_syntax::variables::{root, type_name};

use super::prelude::*;
use crate::query::{key_span, narrow, tests};

pub(super) const RULE: Rule = Rule {
    id: "variable-model",
    summary: "Defaults and checkpoint effects agree with the declared variables.",
    explanation: "Defaults are in place from the start of a session, and comparisons never convert: the text `\"1\"` does\n\
        not equal `1`. A value that is one `{reference}` takes the type of what it names, and is not checked.",
    checks: &[EXISTS, DEFAULT_TYPE, UNDECLARED, SET_TYPE],
    run,
};

const EXISTS: Check = Check::error(
    "exists-on-defaulted",
    "`exists` or `notExists` tests a variable that has a default, and so always has a value",
    "compare it with a value, or remove its default",
);
const DEFAULT_TYPE: Check =
    Check::error("default-type-mismatch", "a default is not of the declared type", "change the default or the type");
const UNDECLARED: Check =
    Check::error("setvariable-undeclared", "an option sets an undeclared variable", "declare it under `variables`");
const SET_TYPE: Check = Check::error(
    "setvariable-type-mismatch",
    "an option sets a variable to a value of another type",
    "change the value or the type",
);

fn run(context: &Context<'_>, report: &mut Report) {
    for workflow in context.workflows() {
        for variable in &workflow.variables {
            let Some(default) = variable.default.as_ref().filter(|default| !variable.accepts(default)) else {
                continue;
            };
            let (name, declared, found) = (&variable.name, variable.value_type, type_name(default));
            let at = (&*workflow.file, key_span(&workflow.tree, variable.span, "defaultValue"));
            report.add(
                &DEFAULT_TYPE,
                at,
                name,
                format!("`{name}` is of type {declared}, but its default is of type {found}"),
            );
        }
        for activity in context.judged_in(workflow) {
            for (span, test) in tests(activity).into_iter().filter(|(_, test)| test.operator.is_presence()) {
                if workflow.variable(&test.path).is_some_and(|variable| variable.default.is_some()) {
                    let message = format!("`{}` has a default, so this test never changes", test.path);
                    report.add(&EXISTS, (&activity.file, span), &test.path, message);
                }
            }
            effects(workflow, activity, report);
        }
    }
}

fn effects(workflow: &Workflow, activity: &Activity, report: &mut Report) {
    for (step, checkpoint) in activity.checkpoints() {
        for choice in &checkpoint.options {
            for (name, value) in &choice.set_variables {
                let at = (&*activity.file, narrow(&activity.file, choice.span, name));
                let subject = format!("{}::{}::{name}", step.id, choice.id);
                let is_reference = value.as_str().and_then(template::lone).is_some();
                match workflow.variable(root(name)) {
                    // `fragments` reports this for a fragment.
                    None if checkpoint.fragment.is_none() => {
                        let message =
                            format!("`{}` sets `{name}`, which `{}` does not declare", choice.id, workflow.name);
                        let declared = workflow.variables.iter().map(|variable| &variable.name);
                        report.add(&UNDECLARED, at, subject, message).suggest(name, declared);
                    }
                    Some(variable) if variable.name == *name && !is_reference && !variable.accepts(value) => {
                        let message = format!("`{name}` is of type {}, but is set to {value}", variable.value_type);
                        report.add(&SET_TYPE, at, subject, message);
                    }
                    _ => {}
                }
            }
        }
    }
}
