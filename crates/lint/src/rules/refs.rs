use workflow_corpus::Spanned;
use workflow_syntax::SourceFile;

use super::prelude::*;
use super::{is_reported_elsewhere, workflow_yaml};

pub(super) const RULE: Rule = Rule {
    id: "refs",
    summary: "Every entry of a `techniques` list resolves.",
    explanation: "An agent goes without a technique or rule that its workflow or activity promised it. The entries of a\n\
        borrowed activity are resolved in each workflow that runs it, as the server does.",
    checks: &[UNRESOLVED, WORKFLOW_LOAD],
    run,
};

const UNRESOLVED: Check = Check::error(
    "unresolved-technique-ref",
    "an entry names no technique and no rule",
    "correct the reference, or prefix it with the workflow that holds it: `workflow::name`",
);
const WORKFLOW_LOAD: Check = Check::error(
    "workflow-load",
    "a workflow does not load, so its lists cannot be read; left to `workflow-yaml` when that runs",
    "correct the workflow file",
);

fn run(context: &Context<'_>, report: &mut Report) {
    if !context.runs(&workflow_yaml::RULE, &workflow_yaml::INVALID) {
        for fault in context.workflow_faults().filter(|fault| !is_reported_elsewhere(context, fault)) {
            report.add_fault(&WORKFLOW_LOAD, fault);
        }
    }
    for workflow in context.workflows() {
        let mut resolve = |file: &SourceFile, references: &[Spanned<String>]| {
            for reference in references {
                for (_, why) in context.corpus.library.bundle(&workflow.name, &[&reference.value], &[]).unresolved {
                    report.add(&UNRESOLVED, (file, reference.span), &reference.value, why);
                }
            }
        };
        resolve(&workflow.file, &workflow.orchestrator_techniques);
        resolve(&workflow.file, &workflow.worker_techniques);
        for activity in &workflow.activities {
            resolve(&activity.file, &activity.techniques);
        }
    }
}
