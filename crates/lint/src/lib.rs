//! The rules behind `check`.
//!
//! Invariants: nothing here reads a file; rules query the compiled [`Corpus`]. The same input gives the same findings
//! in the same order. A file that does not load is reported once, and rules that need the whole of its workflow keep
//! quiet until it does.
//!
//! To add a rule, write a file under `rules/`, list it in `rules/mod.rs`, and give each of its checks a fixture.

mod config;
mod context;
mod file_set;
mod finding;
mod manual;
mod query;
mod rule;
mod rules;
mod selection;
mod suppress;

use workflow_corpus::Corpus;

pub use config::{CONFIG_FILE, Config, TRIAGE_FILE};
pub use finding::{Acceptance, Finding, Findings, Severity, Verdict};
pub use manual::{rules_named, rules_page};
pub use rule::{Check, Rule};
pub use rules::RULES;
pub use selection::Selection;

use context::Context;
use rule::Report;

/// Runs the selected rules. The error says why a rule that was asked for by name had nothing to check.
pub fn check(corpus: &Corpus, config: &Config, selection: &Selection) -> Result<Findings, String> {
    let context = Context::new(corpus, config, selection);
    let mut all = Vec::new();
    for rule in RULES.iter().filter(|rule| rule.checks.iter().any(|check| selection.runs(rule, check))) {
        let mut report = Report::new(rule);
        (rule.run)(&context, &mut report);
        if let Some(why) = report.nothing_to_check.filter(|_| selection.insists_on(rule)) {
            return Err(format!("`{}` has nothing to check: {why}", rule.id));
        }
        all.extend(report.findings.into_iter().filter_map(|finding| selection.admit(rule, finding)));
    }
    let stale = suppress::apply(&context, &mut all);
    all.extend(stale);
    Ok(Findings::new(all, context.load_faults().map(|fault| fault.file.clone()).collect()))
}
