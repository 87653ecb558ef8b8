use super::prelude::*;

pub(super) const RULE: Rule = Rule {
    id: "ignored-key",
    summary: "Every key in a workflow or an activity means something.",
    explanation: "In transitions, options, effects and most other places, loading passes over a key that it does not know.\n\
        A transition with a misspelt `condition` is then always taken.",
    checks: &[IGNORED],
    run,
};

const IGNORED: Check = Check::warning(
    "ignored-key",
    "a key is not part of the format where it stands",
    "correct it, or make it a comment",
);

fn run(context: &Context<'_>, report: &mut Report) {
    let workflows = context.workflows().map(|workflow| (&workflow.file, &workflow.ignored_keys));
    let activities = context.activities.iter().map(|activity| (&activity.file, &activity.ignored_keys));
    for (file, keys) in workflows.chain(activities) {
        for ignored in keys {
            let key = &ignored.key.value;
            let finding = report.add(&IGNORED, (file, ignored.key.span), key, format!("`{key}` has no effect here"));
            finding.suggest(key, &ignored.known);
        }
    }
}
