use serde::Deserialize;
use workflow_corpus::{Activity, Checkpoint, Choice, Workflow};
use workflow_syntax::variables::{Variables, root};

use super::prelude::*;
use crate::file_set::STALE_SETTING;
use crate::query::{gates, live_steps, place, reached, settled};

pub(crate) const RULE: Rule = Rule {
    id: "review-mode-gating",
    summary: "In a mode that you name, no checkpoint defaults to an effect unawares.",
    explanation: "An unattended review should not create or publish anything because a default said so. Given some variable\n\
        values, with all others unknown, this follows every exit that may be taken and looks at each checkpoint on the way.\n\
        It runs only if configured:\n\n\
        ```toml\n\
        [[review-mode-gating]]\n\
        variables = { is_review_mode = true }\n\
        workflows = [\"release\"]   # default: all that declare the variables\n\
        ```",
    checks: &[MUTATING, STALE_SETTING],
    run,
};

const MUTATING: Check = Check::error(
    "review-reachable-mutating-default",
    "a checkpoint is reached in the mode, its gate does not mention the mode, and its default option has an effect",
    "gate the checkpoint on the mode, or make its default an option with no effect",
);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Setting {
    variables: Variables,
    workflows: Option<Vec<String>>,
}

fn run(context: &Context<'_>, report: &mut Report) {
    for table in report.settings(&context.config.settings.review_mode_gating) {
        let Setting { variables, workflows } = table.get_ref();
        let declares_all = |workflow: &&Workflow| variables.keys().all(|name| workflow.variable(name).is_some());
        let declaring = || context.workflows().filter(declares_all).map(|workflow| workflow.name.clone()).collect();
        let names: Vec<_> = workflows.clone().unwrap_or_else(declaring);
        if names.is_empty() {
            report.add(&STALE_SETTING, context.config.place(table), "", "no workflow declares these variables");
        }
        for name in names {
            match context.corpus.workflow(&name) {
                Ok(workflow) => check(workflow, variables, report),
                Err(why) => {
                    report.add(&STALE_SETTING, context.config.place(table), name, why);
                }
            }
        }
    }
}

fn check(workflow: &Workflow, mode: &Variables, report: &mut Report) {
    let next = |id| workflow.find_activity(id).map(|activity| possible_exits(activity, mode)).unwrap_or_default();
    for activity in reached(workflow.first_activity(), next).into_iter().filter_map(|id| workflow.find_activity(id)) {
        for step in live_steps(&activity.steps, mode) {
            let Some(default) = step.checkpoint().and_then(default_choice) else { continue };
            let knows_mode =
                gates(step).flat_map(|(_, gate)| gate.tests()).any(|test| mode.contains_key(root(&test.path)));
            let has_effect = !default.set_variables.is_empty()
                || default.transition_to.is_some()
                || !default.skip_activities.is_empty();
            if has_effect && !knows_mode {
                let given = mode.iter().map(|(name, value)| format!("{name} = {value}")).collect::<Vec<_>>().join(", ");
                let message =
                    format!("with {given}, `{}` is reached and its default `{}` has an effect", step.id, default.id);
                report.add(&MUTATING, place(activity, step.span, "defaultOption"), &step.id, message);
            }
        }
    }
}

fn default_choice(checkpoint: &Checkpoint) -> Option<&Choice> {
    checkpoint.option(checkpoint.default_option.as_ref()?)
}

/// Where an unattended run may go next: by a default option, a decision, or a transition up to the first that must hold.
fn possible_exits<'a>(activity: &'a Activity, mode: &Variables) -> Vec<&'a str> {
    let defaults = live_steps(&activity.steps, mode).into_iter().filter_map(|step| default_choice(step.checkpoint()?));
    let mut targets: Vec<_> = defaults.flat_map(|choice| &choice.transition_to).collect();
    let outcome =
        |gate: &workflow_corpus::ExitGate| match gate.combined().map_or(Some(true), |expr| settled(expr, mode)) {
            Some(true) if gate.unreadable().is_some() => None,
            outcome => outcome,
        };
    let branches = activity.decisions.iter().flat_map(|decision| &decision.branches);
    let open = branches.filter(|branch| outcome(&branch.gate) != Some(false));
    targets.extend(open.flat_map(|branch| &branch.transition_to));
    let mut is_settled = false;
    for transition in
        activity.transitions.iter().filter(|transition| !transition.is_default || !transition.gate.is_empty())
    {
        if !is_settled && outcome(&transition.gate) != Some(false) {
            targets.push(&transition.to);
            is_settled = outcome(&transition.gate) == Some(true);
        }
    }
    let fallback = activity.transitions.iter().find(|transition| transition.is_default && !is_settled);
    targets.into_iter().chain(fallback.map(|transition| &transition.to)).map(|to| to.value.as_str()).collect()
}
