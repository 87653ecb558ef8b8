use workflow_syntax::template;

use super::prelude::*;
use crate::query::{pattern, place};

pub(super) const RULE: Rule = Rule {
    id: "self-composed-set",
    summary: "A `set` does not build its value from its own target.",
    explanation: "`target: out_path` with `value: \"{out_path}/docs\"` grows on every pass and every return to the activity.\n\
        Appending to a list or an object, as in `\"[{done_items}, {item}]\"`, is meant to grow and is exempt.",
    checks: &[SELF_COMPOSED],
    run,
};

const SELF_COMPOSED: Check = Check::error(
    "self-composed-set",
    "the text of a `set` has its own target among other text",
    "store the result under another name",
);

fn run(context: &Context<'_>, report: &mut Report) {
    for (activity, step) in context.steps() {
        for action in step.actions().iter().filter(|action| action.sets().is_some()) {
            let (Some(target), Some(text)) = (&action.target, action.value.as_ref().and_then(|value| value.as_str()))
            else {
                continue;
            };
            let is_target =
                |path: &str| path.strip_prefix(target).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
            if template::placeholders(text).any(|(_, path)| is_target(path)) && !is_append(text.trim()) {
                let message = format!("`{target}` is built from itself, so it grows each time this runs");
                report.add(
                    &SELF_COMPOSED,
                    place(activity, action.span, "value"),
                    format!("{}::{target}", step.id),
                    message,
                );
            }
        }
    }
}

fn is_append(text: &str) -> bool {
    let rest = pattern!(r"\{[A-Za-z_][A-Za-z0-9_.]*\}").replace_all(text, "");
    let is_wrapped = rest.starts_with(['[', '{']) && rest.ends_with([']', '}']);
    rest.chars().all(|c| "[]{}, ".contains(c)) || (is_wrapped && (rest.contains(':') || rest.contains("...")))
}
