use workflow_corpus::fault;

use super::prelude::*;

pub(super) const RULE: Rule = Rule {
    id: "ignored-key",
    summary: "Every key in a workflow or an activity means something.",
    explanation: "Loading passes over most keys that it does not know. A transition with a misspelt `condition` would then always\n\
        be taken, and an option with `transitionTo` outside its `effect` would lead nowhere. So a guided run does not start\n\
        on a misplaced key, even if the finding is suppressed. The classic tools go on.",
    checks: &[MISPLACED, IGNORED],
    run,
};

const MISPLACED: Check = Check::error(
    fault::MISPLACED_KEY,
    "an option, an effect, a transition, a decision branch or an exit's condition has an unknown key",
    "correct it, move it, or make it a comment; a guided run does not start until then",
);
const IGNORED: Check = Check::warning(
    "ignored-key",
    "any other key is not part of the format where it stands",
    "correct it, or make it a comment",
);

fn run(context: &Context<'_>, report: &mut Report) {
    let in_workflows = context.workflows().flat_map(|workflow| workflow.misplaced_keys());
    let in_activities = context.activities.iter().flat_map(|activity| &activity.misplaced_keys);
    for misplaced in in_workflows.chain(in_activities) {
        let Some(file) = context.file(&misplaced.file) else { continue };
        let key = file.text.get(misplaced.span.range()).unwrap_or_default();
        report.add(&MISPLACED, (file, misplaced.span), key, &misplaced.message);
    }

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
