use std::collections::{BTreeSet, HashSet};

use serde_json::Value;
use workflow_corpus::{Activity, Checkpoint, LoopType, Purpose, Step, Verb, Workflow, flatten};
use workflow_syntax::template;
use workflow_syntax::variables::root;

use super::prelude::*;
use crate::query::{gates, place};

pub(super) const RULE: Rule = Rule {
    id: "loop-limit",
    summary: "A loop that runs out does not lead straight on to more work.",
    explanation: "In the long format, a `while` or `doWhile` that reaches `maxIterations` just ends. If it was to go on until\n\
        the tests pass, the next step is done with them failing. A checkpoint, a `check`, a `validate`, or a condition\n\
        on what the loop tests can each notice that. Nor is it reported if the next question shows what the loop tests,\n\
        with no command before it. A loop of the short format asks the user by itself.",
    checks: &[LEADS_ON],
    run,
};

const LEADS_ON: Check = Check::warning(
    "limit-leads-on",
    "after a loop with `maxIterations`, work begins before anything could notice that it ran out",
    "put a checkpoint after the loop, under the condition that keeps the loop going",
);

/// The variables that decide whether a loop goes on.
type Tested<'a> = BTreeSet<&'a str>;

fn run(context: &Context<'_>, report: &mut Report) {
    for workflow in context.workflows() {
        for activity in context.judged_in(workflow) {
            let steps = activity.all_steps();
            for (index, step) in steps.iter().enumerate() {
                let Some((limit, tested)) = bounded(step) else { continue };
                let rest = &steps[index + 1 + flatten(step.body()).len()..];
                let ahead = rest.iter().copied().chain(steps_after(workflow, activity, &tested));
                if let Some(work) = unnoticed_work(ahead, &tested) {
                    let message = format!(
                        "if `{}` stops unfinished after {limit} passes, the run goes on to `{}`",
                        step.id, work.id
                    );
                    report.add(&LEADS_ON, place(activity, step.span, "maxIterations"), &step.id, message);
                }
            }
        }
    }
}

/// The limit of a loop that its own steps are meant to end, and what it tests.
fn bounded(step: &Step) -> Option<(u64, Tested<'_>)> {
    let repeat = step.as_loop().filter(|repeat| repeat.loop_type != LoopType::ForEach)?;
    let tests = step.condition.iter().chain(&repeat.break_condition).flat_map(|condition| condition.value.tests());
    let tested: Tested<'_> = tests.map(|test| root(&test.path)).collect();
    // A `set` that gives every pass the same value ends the loop at once, or never.
    let is_fixed = |step: &Step| {
        let is_literal = |value: &Value| template::reads(value).is_empty();
        step.binding().is_none()
            && !step.is_gated()
            && !step.actions().is_empty()
            && step.actions().iter().all(|action| action.value.as_ref().is_some_and(is_literal))
    };
    let writers = flatten(&repeat.steps).into_iter().filter(|step| !is_fixed(step));
    let is_written = writers.flat_map(|step| step.produces()).any(|(name, _)| tested.contains(name));
    Some((repeat.max_iterations?, tested)).filter(|_| is_written)
}

/// The first work after these steps begin, unless something could notice before it, or the user is told after it.
fn unnoticed_work<'a>(mut ahead: impl Iterator<Item = &'a Step>, tested: &Tested<'_>) -> Option<&'a Step> {
    let is_tested = |path: &str| tested.contains(root(path));
    let is_gated_on_it = |step| gates(step).flat_map(|(_, gate)| gate.tests()).any(|test| is_tested(&test.path));
    let looks = |step: &'a Step| {
        is_gated_on_it(step)
            || step.checkpoint().is_some()
            || step.command().is_some_and(|command| command.purpose == Purpose::Check)
            || step.actions().iter().any(|action| action.verb == Verb::Validate)
    };
    let work = ahead.find(|step| looks(step) || step.is_task() || step.command().is_some()).filter(|it| !looks(it))?;
    // What a command has done is done, but an agent's report may be on its way to the user.
    let next = [work].into_iter().chain(ahead).find(|step| step.checkpoint().is_some() || step.command().is_some());
    let shows_it = |question: &Checkpoint| template::placeholders(&question.message).any(|(_, path)| is_tested(path));
    let is_told = next.and_then(Step::checkpoint).is_some_and(shows_it);
    (!is_told).then_some(work)
}

/// The steps of the activities that follow by sure exits, up to an exit that tests the loop's variables.
fn steps_after<'a>(
    workflow: &'a Workflow,
    activity: &'a Activity,
    tested: &Tested<'_>,
) -> impl Iterator<Item = &'a Step> {
    let mut entered = HashSet::new();
    let next = move |activity: &&'a Activity| {
        if activity.exit_reads().into_iter().any(|path| tested.contains(root(path))) {
            return None;
        }
        let exits = activity.exits();
        let exit = exits.iter().find(|exit| exit.chosen.is_none() && (exit.is_default || !exit.is_gated()))?;
        workflow.find_activity(&exit.to.value).filter(|next| entered.insert(&next.id)).map(|next| &**next)
    };
    std::iter::successors(Some(activity), next).skip(1).flat_map(Activity::all_steps)
}
