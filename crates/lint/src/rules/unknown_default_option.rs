use super::prelude::*;
use crate::query::place;

pub(super) const RULE: Rule = Rule {
    id: "unknown-default-option",
    summary: "A checkpoint's default is one of its options.",
    explanation: "A default that names no option cannot be taken, so an unattended run waits at the checkpoint for good.",
    checks: &[UNKNOWN],
    run,
};

const UNKNOWN: Check =
    Check::error("unknown-default-option", "`defaultOption` is not the id of an option", "use the `id` of an option");

fn run(context: &Context<'_>, report: &mut Report) {
    for (activity, step) in context.steps() {
        let Some(checkpoint) = step.checkpoint() else { continue };
        if let Some(default) = checkpoint.default_option.as_ref().filter(|id| checkpoint.option(id).is_none()) {
            let message = format!("`{}` has no option `{default}`", step.id);
            let finding = report.add(&UNKNOWN, place(activity, step.span, "defaultOption"), &step.id, message);
            finding.suggest(default, checkpoint.options.iter().map(|choice| &choice.id));
        }
    }
}
