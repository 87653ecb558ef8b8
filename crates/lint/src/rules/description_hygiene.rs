use workflow_corpus::Verb;

use super::prelude::*;
use crate::query::{pattern, place};

pub(super) const RULE: Rule = Rule {
    id: "description-hygiene",
    summary: "Descriptions say what, and leave how to techniques.",
    explanation: "A procedure in a description competes with the technique's protocol. Text is taken for one if it has a list,\n\
        is over 80 characters with a phrase such as \"wait until\" or \"after that\", or is over 160 characters and three\n\
        sentences with a verb such as \"run\" or \"gather\".",
    checks: &[STEP_PROSE, IN_ACTIVITY, IN_SET],
    run,
};

const STEP_PROSE: Check = Check::error(
    "bound-step-prose",
    "a technique step has a `description` or a `name`, which also stops its activity from loading",
    "move the text into the technique",
)
.house_style();
const IN_ACTIVITY: Check = Check::warning(
    "procedure-in-description",
    "an activity's description reads as a procedure",
    "move the procedure into a technique",
)
.house_style();
const IN_SET: Check = Check::warning(
    "procedure-in-set-description",
    "the description of a `set` reads as a procedure",
    "move the procedure into a technique that has the value as an output",
)
.house_style();

fn run(context: &Context<'_>, report: &mut Report) {
    for activity in context.activities.iter().filter(|activity| is_procedure(activity.description.as_deref())) {
        let message = format!("the description of `{}` is a procedure", activity.id);
        report.add(&IN_ACTIVITY, place(activity, activity.tree.span, "description"), &activity.id, message);
    }
    for (activity, step) in context.steps() {
        for action in step.actions().iter().filter(|action| action.verb == Verb::Set) {
            if is_procedure(action.description.as_deref()) {
                let subject = format!("{}::{}", step.id, action.sets().unwrap_or_default());
                let message = format!("a `set` in `{}` is described by a procedure", step.id);
                report.add(&IN_SET, place(activity, action.span, "description"), subject, message);
            }
        }
    }
    // These keys are not in the schema, so only a file that failed to load can have them.
    let unloaded = context.corpus.activity_files.iter().filter(|(_, loaded)| loaded.is_err());
    for file in unloaded.filter_map(|(path, _)| context.file(path)) {
        let Ok(tree) = workflow_syntax::yaml::parse(file) else { continue };
        for step in crate::query::nodes(&tree).into_iter().filter(|node| node.get("technique").is_some()) {
            for member in ["description", "name"].iter().filter_map(|key| step.member(key)) {
                let message = format!("a technique step takes no `{}`", member.key);
                report.add(&STEP_PROSE, (file, member.key_span), &member.key, message);
            }
        }
    }
}

fn is_procedure(description: Option<&str>) -> bool {
    let text = description.unwrap_or_default().trim();
    let length = text.chars().count();
    let phrase = pattern!(
        r"(?i-u)\b(run every|wait-all|wait until|for each unit|seed the|ordered gather|under that bound|concurrency bound|append the|then wait|first seed|after that)\b"
    );
    let verb = pattern!(r"(?i-u)\b(run|wait|append|seed|gather|combine|execute each|for each)\b");
    let sentences = pattern!(r"(?-u)[.!?]\s+").split(text).count();
    pattern!(r"(?m)^ *([-*]|[0-9]+[.)]) +[^ ]").is_match(text)
        || (length > 80 && phrase.is_match(text))
        || (length > 160 && sentences >= 3 && verb.is_match(text))
}
