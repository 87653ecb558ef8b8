use std::collections::HashSet;

use super::prelude::*;
use crate::query::key_span;

/// The names that may be a single word.
const ONE_WORD_NAMES: &str = "adr agents assignee assumptions base body branch branches changes cql cursor depth \
    description diff dimensions direction effects exclusions failures features fields files filters findings gaps head \
    items jql kind labels limit mode name number options outcomes owner path paths query ref repo requirements results \
    sha state stats submodules substitutions subsystems summary target tasks title transitions type url";

pub(super) const RULE: Rule = Rule {
    id: "identifier-qualification",
    summary: "Variables, inputs and outputs have names of two words or more.",
    explanation: "All techniques of a run share one set of variables, so two that both say `report` overwrite each other.\n\
        Some common words, such as `branch`, `summary` and `tasks`, are allowed alone. Each input or output id is reported once.",
    checks: &[BARE, BARE_VARIABLE],
    run,
};

const BARE: Check = Check::error(
    "bare-data-id",
    "an input or output id is one lower-case word",
    "say whose or which it is, as in `audit_report`",
)
.house_style();
const BARE_VARIABLE: Check = Check::error(
    "bare-variable-name",
    "a declared variable's name is one word",
    "say whose or which it is, as in `review_passed`",
)
.house_style();

fn run(context: &Context<'_>, report: &mut Report) {
    let mut passed: HashSet<_> = ONE_WORD_NAMES.split(' ').collect();
    for workflow in context.workflows() {
        for variable in &workflow.variables {
            let name = variable.name.as_str();
            if !name.contains('_') && !passed.contains(name) {
                let at = (&*workflow.file, key_span(&workflow.tree, variable.span, "name"));
                report.add(&BARE_VARIABLE, at, name, format!("`{name}` is a single word"));
            }
        }
    }
    for technique in context.techniques() {
        for entry in technique.inputs.iter().chain(&technique.outputs) {
            if entry.id.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit()) && passed.insert(&entry.id) {
                report.add(&BARE, (&technique.file, entry.span), &entry.id, format!("`{}` is a single word", entry.id));
            }
        }
    }
}
