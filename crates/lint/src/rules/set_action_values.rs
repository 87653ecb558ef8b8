use serde_json::Value;
use workflow_corpus::{Checkpoint, Verb};
use workflow_syntax::{SourceFile, Span};

use super::prelude::*;
use crate::query::{narrow, pattern};

pub(super) const RULE: Rule = Rule {
    id: "set-action-values",
    summary: "A `set` has a target, and stores a value rather than a name.",
    explanation: "`value: draft_title` stores those eleven characters. `value: \"{draft_title}\"` stores the title. Text is\n\
        taken for a name if it is one identifier with a `_`, a `.` or a capital, and does not end like a file name.",
    checks: &[NO_TARGET, UNBRACED],
    run,
};

const NO_TARGET: Check = Check::error("set-without-target", "a `set` has no `target`", "name the variable to write");
const UNBRACED: Check = Check::error(
    "unbraced-reference",
    "a `set` or `setVariable` value looks like a variable's name; a warning if no such variable is known",
    "put it in quotes and braces to store that variable's value",
);

const FILE_ENDINGS: [&str; 13] =
    ["md", "json", "yaml", "yml", "htm", "html", "ts", "js", "txt", "csv", "svg", "png", "sh"];

fn run(context: &Context<'_>, report: &mut Report) {
    for (activity, step) in context.steps() {
        let home = &activity.source_workflow;
        for action in step.actions().iter().filter(|action| action.verb == Verb::Set) {
            let at = (&*activity.file, action.span);
            match (action.sets(), &action.value) {
                (None, _) => {
                    report.add(&NO_TARGET, at, &step.id, format!("a `set` in `{}` writes nowhere", step.id));
                }
                (Some(target), Some(value)) => {
                    unbraced(context, home, at, format!("{}::{target}", step.id), value, report)
                }
                (Some(_), None) => {}
            }
        }
        if let Some(checkpoint) = step.checkpoint().filter(|checkpoint| checkpoint.fragment.is_none()) {
            effects(context, home, &activity.file, &step.id, checkpoint, report);
        }
    }
    for workflow in context.workflows() {
        for (name, fragment) in &workflow.fragments.checkpoints {
            effects(context, &workflow.name, &workflow.file, name, &fragment.body, report);
        }
    }
}

fn effects(context: &Context<'_>, home: &str, file: &SourceFile, id: &str, gate: &Checkpoint, report: &mut Report) {
    for choice in &gate.options {
        for (name, value) in &choice.set_variables {
            unbraced(context, home, (file, choice.span), format!("{id}::{}::{name}", choice.id), value, report);
        }
    }
}

fn unbraced(
    context: &Context<'_>,
    home: &str,
    (file, span): (&SourceFile, Span),
    subject: String,
    value: &Value,
    report: &mut Report,
) {
    let Some(text) = value.as_str().filter(|text| looks_like_a_name(text)) else { return };
    let name = workflow_syntax::variables::root(text);
    let is_known = context
        .corpus
        .workflow(home)
        .is_ok_and(|workflow| workflow.variable(name).is_some() || !workflow.data_flow.producers(name).is_empty());
    let message = format!("this stores the text `{text}`, not the value of a variable");
    let finding = report.add(&UNBRACED, (file, narrow(file, span, text)), subject, message).only_warn_if(!is_known);
    if !is_known {
        // In braces it would store nothing at all.
        finding.help =
            format!("no variable is named `{name}`; if the text is meant, leave it and suppress this finding");
    }
}

fn looks_like_a_name(text: &str) -> bool {
    pattern!(r"^[A-Za-z_][A-Za-z0-9_]*(\.[A-Za-z0-9_]+)*$").is_match(text)
        && text.contains(|c: char| matches!(c, '_' | '.') || c.is_ascii_uppercase())
        && !text.rsplit_once('.').is_some_and(|(_, ending)| FILE_ENDINGS.contains(&ending))
}
