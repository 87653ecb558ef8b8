use workflow_corpus::{Activity, Command, ProducerKind, Step, VariableType, Workflow};
use workflow_syntax::expr::{Operator, Test};
use workflow_syntax::variables::root;

use super::binding_fidelity::Scope;
use super::prelude::*;
use crate::query::{commands, key_span, place, tests};

pub(super) const RULE: Rule = Rule {
    id: "command-results",
    summary: "Only a command writes its result, and conditions read what a result holds.",
    explanation: "A result says what the server saw, so nothing else may give it a value. It is an object with `ok`,\n\
        `exit_code`, `output`, `log`, `json` and `observed`. Several commands may share one result.",
    checks: &[WRITTEN, DECLARED, MEMBER, WHOLE],
    run,
};

const WRITTEN: Check = Check::error(
    "result-written-elsewhere",
    "a step that is no command, or the start of a run, also writes a command's result",
    "rename one of them; `as` names a command's result",
);
const DECLARED: Check = Check::error(
    "result-declared",
    "a command's result is declared with a default, as `required`, or with a type other than `object`",
    "remove the declaration, which a result does not need, or name the result otherwise with `as`",
);
const MEMBER: Check = Check::error(
    "unknown-result-member",
    "a condition reads a member that a command's result does not have",
    "read `ok`, `exit_code`, `output`, `log`, `json` or `observed`",
);
const WHOLE: Check = Check::warning(
    "result-tested-whole",
    "a condition tests a result itself, which is the same whether the command passed or failed",
    "test its member `ok`; to ask whether the command has run, use `exists`",
);

fn run(context: &Context<'_>, report: &mut Report) {
    for workflow in context.workflows() {
        for activity in &workflow.activities {
            for (step, command) in commands(activity) {
                check_writers(workflow, activity, step, command, report);
            }
        }
        check_declarations(workflow, report);
        for activity in context.judged_in(workflow) {
            check_conditions(workflow, activity, report);
        }
    }
}

fn check_writers(workflow: &Workflow, activity: &Activity, step: &Step, command: &Command, report: &mut Report) {
    let name = &command.result;
    let other = workflow.data_flow.producers(name).iter().find(|producer| producer.kind != ProducerKind::Command);
    let writer = match other {
        Some(producer) => format!("the step `{}` of `{}`", producer.step, producer.activity),
        None if Scope::is_set_at_start(name) => "the start of a run".to_owned(),
        None => return,
    };
    let message = format!("`{name}` is the result of this command, but {writer} writes it too");
    report.add(&WRITTEN, place(activity, step.span, "id"), &step.id, message);
}

fn check_declarations(workflow: &Workflow, report: &mut Report) {
    for variable in &workflow.variables {
        let name = &variable.name;
        if !workflow.data_flow.is_command_result(name) {
            continue;
        }
        let (key, demand) = if variable.default.is_some() {
            ("defaultValue", "cannot have a default")
        } else if variable.required {
            ("required", "cannot be required")
        } else if variable.value_type != VariableType::Object {
            ("type", "is an object")
        } else {
            continue;
        };
        let at = (&*workflow.file, key_span(&workflow.tree, variable.span, key));
        report.add(&DECLARED, at, name, format!("`{name}` is the result of a command, so it {demand}"));
    }
}

fn check_conditions(workflow: &Workflow, activity: &Activity, report: &mut Report) {
    for (span, test) in tests(activity) {
        let name = root(&test.path);
        if !workflow.data_flow.is_command_result(name) {
            continue;
        }
        let at = (&*activity.file, span);
        match test.path.split('.').nth(1) {
            Some(member) if !Command::RESULT_MEMBERS.contains(&member) => {
                report.add(&MEMBER, at, &test.path, format!("the result `{name}` has no member `{member}`"));
            }
            None if !asks_for_presence(test) => {
                report.add(&WHOLE, at, name, format!("`{name}` is a whole result; `{name}.ok` says if it passed"));
            }
            _ => {}
        }
    }
}

fn asks_for_presence(test: &Test) -> bool {
    let compares_with_nothing = test.value.as_ref().is_none_or(|value| value.is_null());
    test.operator != Operator::Truthy && compares_with_nothing
}
