use super::prelude::*;

pub(super) const RULE: Rule = Rule {
    id: "activity-technique-overlap",
    summary: "An activity does not list a technique that one of its steps binds.",
    explanation: "The `techniques` list is for what applies throughout an activity. A step brings its own technique.",
    checks: &[OVERLAP],
    run,
};

const OVERLAP: Check = Check::error(
    "activity-technique-overlap",
    "an entry of `techniques` is also the technique of a step",
    "remove it from the list",
)
.house_style();

fn run(context: &Context<'_>, report: &mut Report) {
    for (activity, step) in context.steps() {
        let Some(binding) = step.binding() else { continue };
        if let Some(listed) = activity.techniques.iter().find(|listed| listed.value == binding.reference.value) {
            let message = format!("the step `{}` binds `{}` already", step.id, listed.value);
            report.add(&OVERLAP, (&activity.file, listed.span), &listed.value, message);
        }
    }
}
