use std::collections::HashSet;

use workflow_corpus::ONE_WORD_NAMES;

use super::prelude::*;

pub(super) const RULE: Rule = Rule {
    id: "identifier-qualification",
    summary: "Inputs and outputs have names of two words or more.",
    explanation: "All techniques of a run share one set of variables, so two that both say `report` overwrite each other.\n\
        The single words that are allowed as variable names are allowed here too. Each id is reported once.",
    checks: &[BARE],
    run,
};

const BARE: Check = Check::error(
    "bare-data-id",
    "an input or output id is one lower-case word",
    "say whose or which it is, as in `audit_report`",
)
.house_style();

fn run(context: &Context<'_>, report: &mut Report) {
    let mut passed: HashSet<_> = ONE_WORD_NAMES.split(' ').collect();
    for technique in context.techniques() {
        for entry in technique.inputs.iter().chain(&technique.outputs) {
            if entry.id.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit()) && passed.insert(&entry.id) {
                report.add(&BARE, (&technique.file, entry.span), &entry.id, format!("`{}` is a single word", entry.id));
            }
        }
    }
}
