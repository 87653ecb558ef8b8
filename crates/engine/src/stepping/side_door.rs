//! Whether starting at an activity would get round a checkpoint.

use std::collections::BTreeSet;

use workflow_corpus::{Activity, LoopType, Step, Workflow, flatten};
use workflow_syntax::expr::{Expr, Test};
use workflow_syntax::variables::{Variables, root};

use super::approvals::is_known_as;
use crate::state::{History, Session, Status, answer_key};

/// Whether the workflow goes to the activity only through a checkpoint that `parent`, a run of it, has not passed.
/// An activity that no exit leads to is there to be started directly.
pub(crate) fn is_behind_checkpoint(workflow: &Workflow, target: &str, parent: Option<&Session>) -> bool {
    let first: Vec<_> = workflow.first_activity().into_iter().collect();
    let all_exits = |activity| Activity::exits(activity).iter().map(|exit| exit.to.value.as_str()).collect();
    if !reachable(workflow, &first, all_exits).contains(target) {
        return false;
    }
    if parent.is_some_and(|parent| parent.header.skipped_activities.iter().any(|id| id == target)) {
        return true;
    }
    let defaults = workflow.defaults();
    let unasked = Unasked { workflow, answers: parent.map_or(&defaults, |parent| &parent.variables), parent };
    let starts = [first, parent.map(|parent| parent.tally.route()).unwrap_or_default()].concat();
    !reachable(workflow, &starts, |activity| unasked.exits(activity)).contains(target)
}

fn reachable<'a>(
    workflow: &'a Workflow,
    starts: &[&'a str],
    exits: impl Fn(&'a Activity) -> Vec<&'a str>,
) -> BTreeSet<&'a str> {
    let (mut reached, mut next) = (BTreeSet::new(), starts.to_vec());
    while let Some(id) = next.pop() {
        if reached.insert(id)
            && let Some(activity) = workflow.find_activity(id)
        {
            next.extend(exits(activity));
        }
    }
    reached
}

/// Where an answer led out of the session's latest visit to the activity, if one did.
fn chosen_exit<'w>(session: &Session, activity: &'w Activity) -> Option<&'w str> {
    let milestones = session.tally.milestones.iter().rev();
    let in_activity = milestones.filter(|milestone| milestone.activity.as_ref() == Some(&activity.id));
    let mut in_visit = in_activity.take_while(|milestone| milestone.name != History::ActivityEntered.name());
    let last = in_visit
        .find(|milestone| milestone.checkpoint.is_some())
        .filter(|last| last.name != History::CheckpointReached.name())?;
    let id = last.checkpoint.as_ref()?;
    let answer = session.answers.get(&answer_key(&activity.id, id))?;
    Some(&activity.checkpoint(id)?.1.option(&answer.option_id)?.transition_to.as_ref()?.value)
}

/// Where a run could go with nobody asked anything more, whatever its agent reported.
struct Unasked<'a> {
    workflow: &'a Workflow,
    /// Only the variables that checkpoints alone write count.
    answers: &'a Variables,
    parent: Option<&'a Session>,
}

impl Unasked<'_> {
    fn exits<'w>(&self, activity: &'w Activity) -> Vec<&'w str> {
        let visiting = self.parent.filter(|parent| parent.current_activity() == Some(&activity.id));
        let answered = visiting.map_or(&[][..], |parent| &parent.visit.answered);
        if let Some(target) = self.parent.and_then(|parent| chosen_exit(parent, activity)) {
            return vec![target];
        }
        if visiting.is_some_and(|parent| parent.header.status != Status::Running || parent.open_checkpoint().is_some())
        {
            return Vec::new();
        }
        if self.must_ask(activity, &activity.steps, answered) {
            return Vec::new();
        }
        let exits = activity.exits();
        let (transitions, others) = exits.split_at(activity.transitions.len());
        let in_order = others.iter().filter(|exit| exit.chosen.is_none()).chain(transitions);
        let mut targets = Vec::new();
        for exit in in_order.clone().filter(|exit| exit.unreadable.is_none()) {
            match exit.condition.map_or(Some(!exit.is_default), |condition| self.decide(condition)) {
                Some(false) => {}
                None => targets.push(exit.to.value.as_str()),
                Some(true) => {
                    targets.push(&exit.to.value);
                    return targets;
                }
            }
        }
        targets.extend(in_order.filter(|exit| exit.is_default).take(1).map(|exit| exit.to.value.as_str()));
        targets
    }

    /// Whether there is no way through these steps but by a checkpoint that has yet to be answered.
    fn must_ask(&self, activity: &Activity, steps: &[Step], answered: &[String]) -> bool {
        if self.workflow.is_short() {
            // Its questions are often split by `when`, so that one of them is always asked. Any that might be counts.
            let is_open = |step: &Step| step.checkpoint().is_some() && !answered.iter().any(|id| is_known_as(step, id));
            return flatten(steps).into_iter().any(is_open);
        }
        steps.iter().any(|step| match step.as_loop() {
            Some(repeat) => {
                let is_tested_first =
                    repeat.loop_type != LoopType::DoWhile || self.workflow.is_tested_first(activity, step);
                let gate = if is_tested_first { step.gate() } else { step.inline_gate() };
                // A list may be empty.
                repeat.loop_type != LoopType::ForEach
                    && self.decide(&gate) == Some(true)
                    && self.must_ask(activity, &repeat.steps, answered)
            }
            None if !step.body().is_empty() => {
                self.decide(&step.gate()) == Some(true) && self.must_ask(activity, step.body(), answered)
            }
            None => {
                let is_unreadable = step.when.as_ref().is_some_and(|when| when.parsed.is_err());
                step.checkpoint().is_some()
                    && !answered.iter().any(|id| is_known_as(step, id))
                    && (is_unreadable || self.decide(&step.gate()) == Some(true))
            }
        })
    }

    /// `None` if it is up to the agent.
    fn decide(&self, gate: &Expr) -> Option<bool> {
        let is_the_users = |test: &Test| self.workflow.data_flow.is_protected(root(&test.path));
        gate.decide(&|test| is_the_users(test).then(|| test.holds(self.answers))).ok()
    }
}
