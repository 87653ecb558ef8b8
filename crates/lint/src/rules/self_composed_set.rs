use workflow_corpus::{Activity, VariableType};
use workflow_syntax::template::{self, ListElement};

use super::prelude::*;
use crate::query::{pattern, place};

pub(super) const RULE: Rule = Rule {
    id: "self-composed-set",
    summary: "A `set` does not build its value from its own target.",
    explanation: "`target: out_path` with `value: \"{out_path}/docs\"` grows on every pass and every return to the activity.\n\
        Appending to an `array` variable, as in `\"[{done_items}, {item}]\"`, is meant to grow and is exempt. Any other text\n\
        round a list or an object turns it into text. To add to an object, set one member: `target: totals.failed`.",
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
            if template::lone(text).is_some() || !template::placeholders(text).any(|(_, path)| is_target(path)) {
                continue;
            }
            let declared = declared_type(context, activity, target);
            let Some((message, help)) = mistake(target, declared, text) else { continue };
            let at = place(activity, action.span, "value");
            report.add(&SELF_COMPOSED, at, format!("{}::{target}", step.id), message).help = help;
        }
    }
}

fn declared_type(context: &Context<'_>, activity: &Activity, name: &str) -> Option<VariableType> {
    let mut users =
        context.workflows().filter(|workflow| workflow.activities.iter().any(|used| std::ptr::eq(&**used, activity)));
    users.find_map(|workflow| Some(workflow.variable(name)?.value_type))
}

/// What is wrong with a text that reads its own target, and what to do about it.
fn mistake(target: &str, declared: Option<VariableType>, text: &str) -> Option<(String, String)> {
    let becomes_text = |help: String| Some((format!("this turns `{target}`, or a part of it, into text"), help));
    if let Some(elements) = template::list_elements(text) {
        if target.contains('.') || declared.is_some_and(|declared| declared != VariableType::Array) {
            return becomes_text("only a variable of type `array` can be appended to; keep the list in one".to_owned());
        }
        if elements.iter().any(|element| flattens_to_text(element, target)) {
            return becomes_text(format!(
                "write `{{{target}}}` alone between commas, and any other list or object as JSON or as a variable"
            ));
        }
        return None;
    }
    let literal = without_placeholders(text);
    let is_joined = literal.chars().all(|c| c == ',' || c == ' ');
    match declared {
        // Joining texts with commas or spaces is meant to grow too.
        Some(VariableType::String) if is_joined => None,
        _ if declared == Some(VariableType::Object) || is_wrapped(&literal, '{', '}') => becomes_text(format!(
            "a dotted target writes one member and keeps the others, as in `target: {target}.name`"
        )),
        _ if declared == Some(VariableType::Array) || is_joined => {
            becomes_text(format!("append to a list with `\"[{{{target}}}, {{item}}]\"`"))
        }
        _ => Some((
            format!("`{target}` is built from itself, so it grows each time this runs"),
            SELF_COMPOSED.help.to_owned(),
        )),
    }
}

/// Whether the element has the whole list among other text, or looks like a list or an object and is not JSON.
fn flattens_to_text(element: &ListElement, target: &str) -> bool {
    let Some(text) = element.value.as_str().filter(|text| template::lone(text).is_none()) else { return false };
    let literal = without_placeholders(text);
    template::placeholders(text).any(|(_, path)| path == target)
        || is_wrapped(&literal, '{', '}')
        || is_wrapped(&literal, '[', ']')
}

fn without_placeholders(text: &str) -> String {
    pattern!(r"\{[A-Za-z_][A-Za-z0-9_.]*\}").replace_all(text.trim(), "").into_owned()
}

fn is_wrapped(text: &str, open: char, close: char) -> bool {
    text.starts_with(open) && text.ends_with(close)
}
