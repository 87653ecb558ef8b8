use std::collections::{BTreeSet, HashMap};

use workflow_corpus::{Activity, LoopType, Step, TERMINAL, Workflow, flatten};
use workflow_syntax::variables::root;

use super::prelude::*;
use super::unreachable_activity::successors;
use crate::query::{key_span, place, reached};

pub(super) const RULE: Rule = Rule {
    id: "endless-loop",
    summary: "Every loop has a way to end.",
    explanation: "If nothing in a loop's body writes what its conditions read, the loop runs not at all or until\n\
        `maxIterations` (100 unless set), and every pass is paid for. A step writes a variable through an output of its\n\
        technique, a `set`, a checkpoint option, or the result of its command.",
    checks: &[LOOP, CYCLE],
    run,
};

const LOOP: Check = Check::error(
    "endless-loop",
    "no step in a `while`, a `doWhile` or a `repeat` can end it; a warning if it has a limit",
    "have a step in the body write the variable, or end the loop on one that a step does write",
);
const CYCLE: Check = Check::error(
    "endless-cycle",
    "every exit of a group of activities leads back into the group",
    "add an exit to a later activity or to `__terminal__`",
);

fn run(context: &Context<'_>, report: &mut Report) {
    for (activity, step) in context.steps() {
        check_loop(activity, step, report);
    }
    for activity in context.short_workflows().flat_map(|workflow| &workflow.activities) {
        for step in activity.all_steps() {
            check_loop(activity, step, report);
        }
    }
    for workflow in context.workflows() {
        check_cycles(workflow, report);
    }
}

fn check_loop(activity: &Activity, step: &Step, report: &mut Report) {
    let Some(repeat) = step.as_loop().filter(|repeat| repeat.loop_type != LoopType::ForEach) else { return };
    let conditions = step.condition.iter().chain(&repeat.break_condition);
    let read: BTreeSet<_> =
        conditions.flat_map(|condition| condition.value.tests()).map(|test| root(&test.path)).collect();
    let may_end_it = |inner: &&Step| {
        inner.produces().iter().any(|(name, _)| read.contains(name))
            || inner.checkpoint().is_some_and(|gate| gate.options.iter().any(|choice| choice.transition_to.is_some()))
            || inner.binding().is_some_and(|binding| binding.resolved.is_err())
    };
    let is_bounded = repeat.max_iterations.is_some();
    if flatten(&repeat.steps).iter().any(may_end_it) || (read.is_empty() && is_bounded) {
        return;
    }
    let names = read.into_iter().collect::<Vec<_>>().join("` or `");
    let message = match names.as_str() {
        "" => format!("`{}` has no condition that could end it", step.id),
        _ => format!("`{}` cannot end early: no step in it writes `{names}`", step.id),
    };
    report
        .add(&LOOP, (&step.file, key_span(&activity.tree, step.span, "id")), &step.id, message)
        .only_warn_if(is_bounded);
}

fn check_cycles(workflow: &Workflow, report: &mut Report) {
    let onward = |id| reached(id, |id| successors(workflow, id));
    let reachable = onward(workflow.first_activity());
    let mut sources = HashMap::<_, Vec<_>>::new();
    for id in &reachable {
        // A run ends at a target that is no activity, and where no exit is sure to be taken.
        let may_end = workflow.find_activity(id).is_none_or(|activity| {
            !activity.exits().iter().any(|exit| exit.chosen.is_none() && (exit.is_default || !exit.is_gated()))
        });
        for target in successors(workflow, id).into_iter().chain(may_end.then_some(TERMINAL)) {
            sources.entry(target).or_default().push(*id);
        }
    }
    let leading_to = |id| reached(Some(id), |id| sources.get(id).cloned().unwrap_or_default());
    let can_end = leading_to(TERMINAL);
    let Some(mut trapped) = reachable.iter().copied().find(|id| !can_end.contains(id)) else { return };
    // The group is where such a run ends up: all that it leads to leads back.
    let group = loop {
        let (ahead, behind) = (onward(Some(trapped)), leading_to(trapped));
        match ahead.iter().rfind(|id| !behind.contains(*id)) {
            Some(further) => trapped = further,
            None => break Vec::from_iter(reachable.intersection(&ahead).copied()),
        }
    };
    let Some(first) = workflow.find_activity(group[0]) else { return };
    let message = format!("a run of `{}` can never leave `{}`", workflow.name, group.join("`, `"));
    report.add(&CYCLE, place(first, first.tree.span, "transitions"), &first.id, message);
}
