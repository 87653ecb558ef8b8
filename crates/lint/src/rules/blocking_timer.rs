use super::prelude::*;
use crate::query::place;

pub(super) const RULE: Rule = Rule {
    id: "blocking-timer",
    summary: "A checkpoint's timer can fire.",
    explanation: "A checkpoint answers itself only if it has a `defaultOption` and `autoAdvanceMs` and is not `blocking`.\n\
        With any other timer it waits for a person, though its author expected an unattended run to pass it.",
    checks: &[BLOCKING, NO_DEFAULT],
    run,
};

const BLOCKING: Check = Check::warning(
    "blocking-timer",
    "a checkpoint has both `blocking: true` and `autoAdvanceMs`",
    "remove the timer if a person must answer, or else remove `blocking`",
);
const NO_DEFAULT: Check = Check::warning(
    "timer-without-default",
    "a checkpoint has `autoAdvanceMs` but no `defaultOption`",
    "name the option to take, or remove the timer",
);

fn run(context: &Context<'_>, report: &mut Report) {
    for (activity, step) in context.steps() {
        let (check, why) = match step.checkpoint().filter(|checkpoint| checkpoint.auto_advance_ms.is_some()) {
            Some(checkpoint) if checkpoint.blocking == Some(true) => (&BLOCKING, "is blocking"),
            Some(checkpoint) if checkpoint.default_option.is_none() => (&NO_DEFAULT, "has no default"),
            _ => continue,
        };
        let message = format!("`{}` {why}, so its timer never fires", step.id);
        report.add(check, place(activity, step.span, "autoAdvanceMs"), &step.id, message);
    }
}
