//! Sends a branch back to an activity or a step that it has been through. Approvals from there on lapse.

use std::collections::BTreeSet;

use workflow_corpus::{ProducerKind, Step, StepKind, Workflow, base_id, flatten};
use workflow_syntax::expr::Test;
use workflow_syntax::variables::root;
use workflow_syntax::{clip, did_you_mean};

use super::script::Script;
use super::{approvals, boundary};
use crate::change::Change;
use crate::machine::{Branch, Frame, Job, MachineEvent, Next, Place, Reason, StepIndex, Wait};
use crate::refusal::Refusal;
use crate::state::{Event, Private, Session, Writer};
use crate::{questions, sessions, variables};

pub(crate) enum Target<'a> {
    Activity(String),
    Step {
        script: Script<'a>,
        step: &'a Step,
        /// The step's place. The loops that it stands in are under way, and keep their passes.
        frames: Vec<Frame>,
    },
}

impl Target<'_> {
    pub(crate) fn description(&self) -> String {
        match self {
            Self::Activity(id) => format!("activity `{id}`"),
            Self::Step { script, step, .. } => format!("step `{}` of activity `{}`", step.id, script.activity.id),
        }
    }
}

/// An activity on the way that the run came, or a step that it got as far as. Anything else could lie past a checkpoint.
pub(crate) fn find<'a>(change: &Change<'a>, name: &str) -> Result<Target<'a>, Refusal> {
    let (session, machine, workflow) = (change.session(), change.machine()?, change.workflow()?);
    let route = session.tally.route();
    refuse_if_ruled_out(workflow, &session, name)?;
    if route.contains(&name) {
        return Ok(Target::Activity(name.to_owned()));
    }
    let mut step_ids = Vec::new();
    for activity in route.iter().rev().filter_map(|id| workflow.find_activity(id)) {
        let script = Script::new(workflow, activity);
        let in_hand = step_in_hand(&script, &session, machine.trunk());
        let Some(furthest) = in_hand.or_else(|| furthest_step(&script, &session)) else { continue };
        let reached = &script.own_steps()[..=furthest.0];
        if let Some(step) = reached.iter().copied().find(|step| step.id == name || base_id(&step.id) == name) {
            let is_being_replaced = change.env.next_corpus.is_some_and(|next| {
                let edited = next.workflow(&workflow.name).ok().and_then(|next| next.find_activity(&activity.id));
                machine.next_definitions.is_some()
                    && edited.is_some_and(|edited| edited.text_hash != activity.text_hash)
            });
            if is_being_replaced {
                return Ok(Target::Activity(activity.id.clone()));
            }
            let step = first_unasked(&script, &session, step).unwrap_or(step);
            let under_way = if in_hand.is_some() { &machine.trunk().place.frames[..] } else { &[] };
            let (step, frames) = place_of(step, &activity.steps, under_way);
            return Ok(Target::Step { script, step, frames });
        }
        step_ids.extend(reached.iter().map(|step| base_id(&step.id)));
    }
    let hint = did_you_mean(name, route.iter().chain(&step_ids));
    let activities = if route.is_empty() { "none yet".to_owned() } else { route.join(", ") };
    Err(format!(
        "`{}` is not an activity or a step that run {} has come through, so nothing was changed.{hint} Its activities: {activities}. \
         Call amend_run again with one of those or of their steps, or without `back_to`.",
        clip(name),
        change.index
    )
    .into())
}

/// A step of a short workflow is done on return whatever its `when`, which must not undo an answer or a command's result.
fn refuse_if_ruled_out(workflow: &Workflow, session: &Session, name: &str) -> Result<(), Refusal> {
    let all: Vec<_> = workflow.activities.iter().flat_map(|activity| activity.all_steps()).collect();
    let Some(target) = all.iter().find(|step| step.id == name).filter(|_| workflow.is_short()) else { return Ok(()) };
    let flow = &workflow.data_flow;
    let is_settled = |test: &&Test| flow.is_protected(root(&test.path)) || flow.is_command_result(root(&test.path));
    for step in all.iter().filter(|step| step.holds(target) && !step.gate().holds(&session.variables)) {
        let gate = step.gate();
        let Some(test) = gate.tests().into_iter().find(is_settled) else { continue };
        let gives = |other: &&&Step| other.produces().iter().any(|(given, _)| *given == root(&test.path));
        let decider = all.iter().find(gives).map_or("", |other| &other.id);
        return Err(format!(
            "Step `{name}` is ruled out by what came of `{decider}`, so nothing was changed. To have that settled \
             again, call amend_run with `back_to` `{decider}` or an earlier step."
        )
        .into());
    }
    Ok(())
}

/// A checkpoint before the step that the run never came to, since definitions that it has adopted since added it.
fn first_unasked<'a>(script: &Script<'a>, session: &Session, target: &Step) -> Option<&'a Step> {
    let milestones = session.tally.milestones.iter();
    let in_activity = milestones.filter(|milestone| milestone.activity.as_ref() == Some(&script.activity.id));
    let asked = in_activity.flat_map(|milestone| &milestone.checkpoint);
    let was_reached = |step| asked.clone().any(|id| approvals::is_known_as(step, id));
    let mut earlier = script.activity.steps.iter().filter(|step| script.index_of(step) < script.index_of(target));
    earlier.find(|step| {
        step.checkpoint().is_some() && step.when.is_none() && step.condition.is_none() && !was_reached(step)
    })
}

/// The first step of the work, the command or the checkpoint that the branch waits on, if that is one of this activity's own.
fn step_in_hand(script: &Script<'_>, session: &Session, branch: &Branch) -> Option<StepIndex> {
    let index = match &branch.wait {
        _ if session.current_activity() != Some(&script.activity.id) => None,
        Wait::Report(plan) | Wait::Answer { reason: Reason::Blocked(plan), .. } => plan.first_step(),
        Wait::Job(Job { attempt, .. }) | Wait::Answer { reason: Reason::Command(attempt), .. } => Some(attempt.step),
        Wait::Ready(next) | Wait::Answer { reason: Reason::Consent { then: next, .. }, .. } => {
            next.attempt().map(|attempt| attempt.step)
        }
        Wait::Answer { reason: Reason::Checkpoint, .. } => session.open_checkpoint()?.step,
        Wait::Answer { reason: Reason::Loop(step), .. } => last_within(script, *step),
        Wait::Join => last_within(script, branch.fork.as_ref()?.step),
        Wait::Answer { .. } | Wait::Queued { .. } | Wait::Ended => None,
    };
    index.filter(|index| index.0 < script.own_steps().len())
}

fn last_within(script: &Script<'_>, index: StepIndex) -> Option<StepIndex> {
    Some(StepIndex(index.0 + flatten(script.steps.get(index.0)?.body()).len()))
}

/// The last step in the text that the latest visit is known to have reached.
fn furthest_step(script: &Script<'_>, session: &Session) -> Option<StepIndex> {
    let is_chore = |id: &String| script.workflow.after_activity.iter().any(|chore| chore.id == *id);
    let reached = session.tally.reached.get(&script.activity.id)?.iter().filter(|id| !is_chore(id));
    let position = |id: &String| script.own_steps().iter().position(|step| approvals::is_known_as(step, id));
    reached.filter_map(position).max().map(StepIndex)
}

/// The frames that lead to a step. A loop that is not under way has no pass to return to, and another branch is out of
/// reach, so either stands in for a step inside it.
pub(super) fn place_of<'a>(target: &'a Step, mut steps: &'a [Step], mut under_way: &[Frame]) -> (&'a Step, Vec<Frame>) {
    let mut frames = Vec::new();
    loop {
        let position = steps.iter().position(|step| step.holds(target)).unwrap_or_default();
        let step = &steps[position];
        let Frame { passes, extra_passes, .. } = under_way.first().copied().unwrap_or_default();
        frames.push(Frame { step: position, passes, extra_passes, ..Frame::default() });
        let is_under_way = matches!(under_way, [frame, _, ..] if frame.step == position);
        let is_plain_group = matches!(step.kind, StepKind::Group(_)) && !step.is_fresh;
        if std::ptr::eq(step, target) || !(is_under_way || is_plain_group) {
            return (step, frames);
        }
        steps = step.body();
        under_way = if is_under_way { &under_way[1..] } else { &[] };
    }
}

pub(crate) fn go_back(change: &mut Change<'_>, target: &Target<'_>) -> Result<(), Refusal> {
    rewind(change, target, |activity, step, later| MachineEvent::WentBack { activity, step, later }.into())
}

/// `undoing` makes the event that says what is undone, of the activity, its first step undone, and the later activities.
pub(super) fn rewind(
    change: &mut Change<'_>,
    target: &Target<'_>,
    undoing: fn(String, StepIndex, Vec<String>) -> Event,
) -> Result<(), Refusal> {
    let (activity, first_undone) = match target {
        Target::Activity(id) => (id.as_str(), 0),
        Target::Step { script, step, .. } => (script.activity.id.as_str(), script.index_of(step).0),
    };
    let (trunk, is_forced) = (change.branch()?, change.workflow()?.is_short());
    questions::withdraw(change);
    sessions::abort_children(change);
    lapse_from(change, change.workflow()?, activity, first_undone);
    let later = activities_since(&change.session(), activity).into_iter().map(str::to_owned).collect();
    change.emit(undoing(activity.to_owned(), StepIndex(first_undone), later));
    change.emit_about(activity, Private::Redone);
    change.emit_about(activity, Private::Unskipped);
    let Target::Step { script, frames, .. } = target else {
        boundary::go(change, Next::Enter(activity.to_owned()));
        if is_forced {
            boundary::enter(change, activity)?;
            change.emit(MachineEvent::Moved(Place { is_forced, ..Place::default() }));
        }
        return Ok(());
    };
    boundary::begin_visit(change, script.activity);
    change.emit(MachineEvent::Moved(Place { frames: frames.clone(), is_forced, ..Place::default() }));
    for (depth, items) in trunk.lists.iter().take(frames.len() - 1).enumerate() {
        change.emit(MachineEvent::ListTaken { depth, items: items.clone() });
    }
    Ok(())
}

/// Undoes what the user decided and what commands found in an activity from this step on, and in every activity since.
pub(crate) fn lapse_from(change: &mut Change<'_>, workflow: &Workflow, activity: &str, first_undone: usize) {
    let session = change.session();
    let later = activities_since(&session, activity);
    let mut lapsing: Vec<&str> = Vec::new();
    for (name, writer) in session.writers.iter() {
        if let Writer::User { activity: asked_in, .. } = writer
            && (later.contains(asked_in.as_str()) || (asked_in == activity && first_undone == 0))
        {
            lapsing.push(name);
        }
    }
    if let Some(activity) = workflow.find_activity(activity) {
        let undone = &activity.all_steps()[first_undone..];
        lapsing.extend(approvals::standing(&session, activity, undone).iter().map(|approval| approval.name));
        lapsing.extend(results_of(undone));
        boundary::lift_skips(change, undone);
    }
    for activity in later.iter().filter_map(|id| workflow.find_activity(id)) {
        lapsing.extend(results_of(&activity.all_steps()));
        boundary::lift_skips(change, &activity.all_steps());
    }
    if let Some(activity) = workflow.find_activity(activity).filter(|_| workflow.is_short()) {
        lapsing.extend(written_after(workflow, activity.all_steps()[first_undone]));
    }
    for name in lapsing {
        variables::lapse(change, workflow, name);
    }
}

/// What going back to a step of a short workflow undoes: all that no input, earlier step or output of its own accounts for.
pub(super) fn written_after<'w>(workflow: &'w Workflow, target: &Step) -> Vec<&'w str> {
    let all: Vec<_> = workflow.activities.iter().flat_map(|activity| activity.all_steps()).collect();
    let (earlier, later) = all.split_at(all.iter().position(|step| std::ptr::eq(*step, target)).unwrap_or_default());
    let own = target.produces().into_iter().filter(|(_, kind)| *kind == ProducerKind::Output);
    let kept: BTreeSet<_> = earlier.iter().flat_map(|step| step.produces()).chain(own).map(|(name, _)| name).collect();
    let written = later.iter().flat_map(|step| step.produces()).map(|(name, _)| name);
    written.filter(|name| !kept.contains(name) && !workflow.is_input(name)).collect()
}

fn results_of<'s>(steps: &[&'s Step]) -> Vec<&'s str> {
    steps.iter().filter_map(|step| Some(step.command()?.result.as_str())).collect()
}

/// The other activities that the run has entered since it last entered this one.
fn activities_since<'s>(session: &'s Session, activity: &str) -> BTreeSet<&'s str> {
    session.tally.entries().rev().take_while(|id| *id != activity).collect()
}
