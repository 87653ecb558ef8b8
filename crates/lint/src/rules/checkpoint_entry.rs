use super::prelude::*;

pub(super) const RULE: Rule = Rule {
    id: "checkpoint-entry",
    summary: "No activity opens with a checkpoint.",
    explanation: "With the classic tools a worker is dispatched, at full cost, only to stop and ask a question, and must then\n\
        be resumed. A gate on the checkpoint does not help, since the worker has to start before it can test the gate.",
    checks: &[AT_ENTRY],
    run,
};

const AT_ENTRY: Check = Check::error(
    "checkpoint-at-entry",
    "an activity's first step is a checkpoint",
    "ask it at the end of each activity that leads here, so that no run gets past it; or suppress this finding",
);

fn run(context: &Context<'_>, report: &mut Report) {
    for activity in &context.activities {
        if let Some(first) = activity.steps.first().filter(|first| first.checkpoint().is_some()) {
            let message = format!("`{}` opens with the checkpoint `{}`", activity.id, first.id);
            report.add(&AT_ENTRY, (&activity.file, first.span), &first.id, message);
        }
    }
}
