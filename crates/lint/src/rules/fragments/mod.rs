mod duplicates;

use std::collections::HashSet;

use workflow_corpus::{Fragments, META, Workflow, fault};
use workflow_syntax::Diagnostic;
use workflow_syntax::variables::root;
use workflow_syntax::yaml::Node;

use super::prelude::*;
use crate::query::nodes;

pub(super) const RULE: Rule = Rule {
    id: "fragments",
    summary: "Fragment references resolve, and shared text is declared once.",
    explanation: "A bad checkpoint `ref` drops its activity, and a bad rule `ref` its whole workflow. A bare name is\n\
        sought in the declaring workflow, then in `meta`.\n\n\
        The house-style checks compare checkpoint bodies, and rules of 30 characters or more, ignoring case and spacing.",
    checks: &[
        MALFORMED,
        UNRESOLVED,
        CONFLICT,
        UNDECLARED,
        UNUSED,
        OPENS_STEP,
        duplicates::OF_FRAGMENT,
        duplicates::OF_RULE,
        duplicates::OF_CHECKPOINT,
    ],
    run,
};

const MALFORMED: Check =
    Check::error(fault::MALFORMED_REF, "a `ref` is neither `name` nor `workflow::name`", "correct the reference");
const UNRESOLVED: Check =
    Check::error(fault::UNRESOLVED_REF, "a `ref` names no fragment", "correct it, or declare it under `fragments`");
const CONFLICT: Check = Check::error(
    fault::REF_BODY_CONFLICT,
    "a checkpoint has a `ref` and a body, or both it and its fragment have a `condition`",
    "keep one of the two",
);
const UNDECLARED: Check = Check::error(
    "undeclared-effect-variable",
    "a fragment sets a variable that the workflow using it does not declare",
    "declare it under `variables`",
);
const UNUSED: Check = Check::warning("unused-fragment", "nothing refers to a fragment", "use it, or delete it");
const OPENS_STEP: Check = Check::warning(
    "ref-opens-step",
    "a step starts with `- ref:`, which this server expands but m2ux/workflow-server does not",
    "put `kind` or `id` first",
);

pub(super) fn check_for(fault: &Diagnostic) -> Option<&'static Check> {
    RULE.checks.iter().find(|check| Some(check.name) == fault.code)
}

fn run(context: &Context<'_>, report: &mut Report) {
    for (check, fault) in context.load_faults().filter_map(|fault| Some((check_for(fault)?, fault))) {
        report.add_fault(check, fault);
    }
    for workflow in context.workflows() {
        for activity in context.judged_in(workflow) {
            for (step, checkpoint) in activity.checkpoints() {
                let Some(fragment) = &checkpoint.fragment else { continue };
                let names = checkpoint.options.iter().flat_map(|choice| choice.set_variables.keys());
                for name in names.filter(|name| workflow.variable(root(name)).is_none()) {
                    let message =
                        format!("`{}` sets `{name}`, which `{}` does not declare", fragment.value, workflow.name);
                    report.add(&UNDECLARED, (&activity.file, fragment.span), format!("{}::{name}", step.id), message);
                }
            }
        }
    }
    for (activity, step) in context.steps() {
        let Some(fragment) = step.checkpoint().and_then(|checkpoint| checkpoint.fragment.as_ref()) else { continue };
        if activity.file.text[step.span.range()].starts_with("ref:") {
            report.add(
                &OPENS_STEP,
                (&activity.file, fragment.span),
                &step.id,
                format!("`{}` opens with `ref`", step.id),
            );
        }
    }
    // A file that does not load may hold the one reference.
    if context.activity_faults().chain(context.workflow_faults()).next().is_none() {
        unused(context, report);
    }
    duplicates::run(context, report);
}

fn unused(context: &Context<'_>, report: &mut Report) {
    let rule_refs = context.workflows().flat_map(|workflow| {
        let refs = rule_items(workflow).filter_map(|item| item.get("ref")?.as_str());
        refs.map(|reference| (workflow.name.as_str(), reference))
    });
    let checkpoint_refs = context.steps().filter_map(|(activity, step)| {
        Some((activity.source_workflow.as_str(), step.checkpoint()?.fragment.as_ref()?.value.as_str()))
    });
    let rules = targets(context, rule_refs, |fragments, name| fragments.rules.contains_key(name));
    let checkpoints = targets(context, checkpoint_refs, |fragments, name| fragments.checkpoints.contains_key(name));
    for workflow in context.workflows() {
        for (kind, used) in [("rules", &rules), ("checkpoints", &checkpoints)] {
            let declared = workflow.tree.get("fragments").and_then(|fragments| fragments.get(kind));
            for member in declared.map_or(&[][..], Node::members) {
                if !used.contains(&(workflow.name.as_str(), member.key.as_str())) {
                    let message = format!("nothing refers to the fragment `{}`", member.key);
                    report.add(&UNUSED, (&workflow.file, member.key_span), &member.key, message);
                }
            }
        }
    }
}

/// The workflow and the name that each reference, made from a workflow, arrives at.
fn targets<'a>(
    context: &Context<'_>,
    references: impl Iterator<Item = (&'a str, &'a str)>,
    declares: fn(&Fragments, &str) -> bool,
) -> HashSet<(&'a str, &'a str)> {
    let is_at = |home, name| context.corpus.workflow(home).is_ok_and(|workflow| declares(&workflow.fragments, name));
    let bare = |home, name| (if is_at(home, name) { home } else { META }, name);
    references.map(|(home, reference)| reference.split_once("::").unwrap_or_else(|| bare(home, reference))).collect()
}

/// The items of a workflow's rule lists, as written.
fn rule_items(workflow: &Workflow) -> impl Iterator<Item = &Node> {
    workflow.tree.get("rules").into_iter().flat_map(nodes).flat_map(Node::items)
}
