use indexmap::IndexSet;
use workflow_corpus::{Spanned, TERMINAL};
use workflow_syntax::SourceFile;

use super::prelude::*;

pub(super) const RULE: Rule = Rule {
    id: "unknown-activity",
    summary: "Every activity that a definition names exists.",
    explanation: "A run that takes a misspelt exit has nowhere to go. This covers `initialActivity`, transitions, decision\n\
        branches, and an option's `transitionTo` and `skipActivities`. A borrowed activity is checked in each workflow\n\
        that runs it.",
    checks: &[UNKNOWN],
    run,
};

const UNKNOWN: Check = Check::error(
    "unknown-activity",
    "a target is not an activity of the workflow; a warning if only a borrower lacks it, since it may never take that exit",
    "add the activity to the workflow, or write `__terminal__` to end the run",
);

fn run(context: &Context<'_>, report: &mut Report) {
    for workflow in context.workflows() {
        let loaded = workflow.activities.iter().map(|activity| activity.id.as_str());
        let ids: IndexSet<_> =
            loaded.chain(workflow.activity_errors.iter().map(|error| error.activity_id.as_str())).collect();
        let mut check = |file: &SourceFile, target: &Spanned<String>, is_borrowed: bool| {
            if !ids.contains(&target.value.as_str()) {
                let message = format!("`{}` has no activity named `{}`", workflow.name, target.value);
                let subject = format!("{}::{}", workflow.name, target.value);
                let finding = report.add(&UNKNOWN, (file, target.span), subject, message);
                finding.suggest(&target.value, &ids).only_warn_if(is_borrowed);
            }
        };
        if let Some(initial) = &workflow.initial_activity {
            check(&workflow.file, initial, false);
        }
        let judged: IndexSet<_> = context.judged_in(workflow).map(|activity| &activity.id).collect();
        for activity in &workflow.activities {
            let options = activity.checkpoints().flat_map(|(_, checkpoint)| &checkpoint.options);
            let exits = activity.exits().into_iter().map(|exit| exit.to).filter(|to| to.value != TERMINAL);
            for target in exits.chain(options.flat_map(|choice| &choice.skip_activities)) {
                check(&activity.file, target, !judged.contains(&&activity.id));
            }
        }
    }
}
