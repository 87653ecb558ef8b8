use workflow_syntax::expr::Expr;

use super::prelude::*;

pub(super) const RULE: Rule = Rule {
    id: "when-expression",
    summary: "Every `when` parses, and reads one way only.",
    explanation: "A `when` that does not parse is false, so its step never runs. `a && b || c` parses, as `(a && b) || c`,\n\
        but an agent that steps the workflow itself has to guess that.",
    checks: &[SYNTAX, MIXED],
    run,
};

const SYNTAX: Check = Check::error(
    "when-syntax",
    "a `when` does not parse",
    "compare a variable with a word, a whole number or quoted text, as in `review_state == 'needs-work'`",
);
const MIXED: Check = Check::error(
    "when-mixed-operators",
    "`&&` and `||` meet with no brackets between them, at any depth",
    "add brackets",
);

fn run(context: &Context<'_>, report: &mut Report) {
    for (activity, step) in context.steps() {
        let Some(when) = &step.when else { continue };
        let at = (&*activity.file, when.span);
        match &when.parsed {
            Err(why) => {
                let finding = report.add(&SYNTAX, at, &step.id, format!("`{}` never runs: {why}", step.id));
                if when.text.trim().is_empty() {
                    finding.help = "remove the empty `when`".to_owned();
                }
            }
            Ok(expr) if is_mixed(expr) => {
                let message = format!("the gate of `{}` mixes `&&` and `||` without brackets", step.id);
                report.add(&MIXED, at, &step.id, message).help = format!("the server reads it as `{expr}`; say so");
            }
            Ok(_) => {}
        }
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
