use workflow_corpus::When;
use workflow_syntax::SourceFile;
use workflow_syntax::expr::Expr;

use super::prelude::*;
use crate::query::exit_gates;

pub(super) const RULE: Rule = Rule {
    id: "when-expression",
    summary: "Every `when` parses, and reads one way only.",
    explanation: "A guided run stops to ask the user about a `when` that does not parse, on a step, a transition or a decision\n\
        branch. `a && b || c` parses, as `(a && b) || c`, but an agent that steps the workflow itself has to guess that.",
    checks: &[SYNTAX, MIXED],
    run,
};

const SYNTAX: Check = Check::error(
    "when-syntax",
    "a `when` does not parse",
    "compare a variable with a word, a number or quoted text, as in `review_state == 'needs-work'`",
);
const MIXED: Check = Check::error(
    "when-mixed-operators",
    "`&&` and `||` meet with no brackets between them, at any depth",
    "add brackets",
);

fn run(context: &Context<'_>, report: &mut Report) {
    let short = context.short_workflows().flat_map(|workflow| &workflow.activities);
    for step in context.steps().map(|(_, step)| step).chain(short.flat_map(|activity| activity.all_steps())) {
        if let Some(when) = &step.when {
            check(&step.file, when, &step.id, &format!("the gate of `{}`", step.id), report);
        }
    }
    for activity in &context.activities {
        for (name, gate) in exit_gates(activity) {
            if let Some(when) = &gate.when {
                check(
                    &activity.file,
                    when,
                    &format!("exit::{name}"),
                    &format!("the gate of the exit `{name}`"),
                    report,
                );
            }
        }
    }
}

fn check(file: &SourceFile, when: &When, subject: &str, gate: &str, report: &mut Report) {
    let at = (file, when.span);
    match &when.parsed {
        Err(why) => {
            let message = format!("{gate} does not parse, so a guided run asks the user: {why}");
            let finding = report.add(&SYNTAX, at, subject, message);
            if when.text.trim().is_empty() {
                finding.help = "remove the empty `when`".to_owned();
            }
        }
        Ok(expr) if is_mixed(expr) => {
            let message = format!("{gate} mixes `&&` and `||` without brackets");
            report.add(&MIXED, at, subject, message).help = format!("the server reads it as `{expr}`; say so");
        }
        Ok(_) => {}
    }
}

fn is_mixed(expr: &Expr) -> bool {
    match expr {
        Expr::Literal(_) | Expr::Test(_) => false,
        Expr::Not(inner) | Expr::Group(inner) => is_mixed(inner),
        Expr::All(members) | Expr::Any(members) => {
            members.iter().any(|member| matches!(member, Expr::All(_)) || is_mixed(member))
        }
    }
}
