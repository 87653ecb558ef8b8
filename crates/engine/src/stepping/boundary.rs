//! What happens between activities: the way out, new definitions, skips, and the way in.

use workflow_corpus::{Activity, Step, TERMINAL, When, Workflow};

use super::walk::{Halt, choose_exit};
use super::{approvals, asking};
use crate::change::Change;
use crate::machine::{Finding, MachineEvent, Next, Place, Wait};
use crate::refusal::Refusal;
use crate::state::{History, Private};
use crate::{sessions, variables};

/// The user is asked at every entry to one activity that is a multiple of this.
const ENTRIES_PER_QUESTION: u64 = 20;

pub(crate) fn go(change: &mut Change<'_>, next: Next) {
    change.emit(MachineEvent::Waiting(Wait::Ready(next)));
}

pub(super) fn enter(change: &mut Change<'_>, target: &str) -> Result<(), Refusal> {
    adopt_if_due(change)?;
    if target == TERMINAL {
        sessions::complete(change);
        change.emit(MachineEvent::Waiting(Wait::Ended));
        return Ok(());
    }
    let workflow = change.workflow()?;
    let activity = match workflow.activity(target) {
        Ok(activity) => activity,
        Err(fault) => return asking::ask_unloadable(change, target, &fault),
    };
    change.emit(MachineEvent::Arrived(target.to_owned()));
    let arrivals = change.branch()?.arrivals[target];
    // The count goes up again on `retry`, so the entry that was asked about stands for two.
    if arrivals % (ENTRIES_PER_QUESTION + 1) == ENTRIES_PER_QUESTION {
        return asking::ask_recurring(change, target, ENTRIES_PER_QUESTION);
    }
    if change.session().header.skipped_activities.iter().any(|id| id == target) {
        return pass_through(change, target);
    }
    let lapsing = approvals::lapsing_on_visit(&change.session(), workflow, activity);
    begin_visit(change, activity);
    if arrivals > 1 {
        lift_skips(change, &activity.all_steps());
    }
    for name in lapsing {
        variables::lapse(change, workflow, &name);
    }
    Ok(())
}

pub(super) fn begin_visit(change: &mut Change<'_>, activity: &Activity) {
    change.emit_about(&activity.id, History::ActivityEntered);
    change.emit(MachineEvent::Entered(activity.text_hash));
    if change.machine().is_ok_and(|machine| machine.findings.passed_over.contains(&activity.id)) {
        change.emit(Finding::Revisited(activity.id.clone()));
    }
    go(change, Next::Walk);
}

/// Takes an activity's exit without doing its steps. One that does not load has no exit, so the run ends.
pub(super) fn pass_through(change: &mut Change<'_>, id: &str) -> Result<(), Refusal> {
    let workflow = change.workflow()?;
    let Some(activity) = workflow.find_activity(id) else {
        go(change, Next::Enter(TERMINAL.to_owned()));
        return Ok(());
    };
    // Nobody is asked this time, so an earlier answer must not open the exit.
    let lapsing = approvals::lapsing_on_start(&change.session(), activity, approvals::Scope::Activity(activity));
    for name in lapsing {
        variables::lapse(change, workflow, &name);
    }
    match exit_of(change, activity)? {
        Ok(next) => {
            clear_rulings(change)?;
            go(change, Next::Enter(next));
            Ok(())
        }
        Err(when) => asking::ask_unreadable(change, when, Next::PassThrough(id.to_owned())),
    }
}

/// Definitions that are adopted here choose the way out afresh, unless that hangs on steps which never ran.
pub(super) fn leave(change: &mut Change<'_>, mut next: Option<String>) -> Result<(), Refusal> {
    change.emit(History::ActivityExited);
    let current = change.session().header.current_activity.clone();
    let known = exit_reads(change.workflow()?, &current);
    if adopt_if_due(change)? && exit_reads(change.workflow()?, &current).iter().all(|path| known.contains(path)) {
        next = way_out(change)?.or(next);
    }
    clear_rulings(change)?;
    go(change, Next::Enter(next.unwrap_or_else(|| TERMINAL.to_owned())));
    Ok(())
}

/// What was mended may be the exit that named the target, and not the target.
pub(super) fn retry_entry(change: &mut Change<'_>, target: &str) -> Result<(), Refusal> {
    adopt_if_due(change)?;
    let header = &change.session().header;
    let is_astray = change.workflow()?.find_activity(target).is_none()
        && header.completed_activities.contains(&header.current_activity);
    let mended = if is_astray { way_out(change)? } else { None };
    go(change, Next::Enter(mended.unwrap_or_else(|| target.to_owned())));
    Ok(())
}

fn exit_reads<'w>(workflow: &'w Workflow, activity: &str) -> Vec<&'w str> {
    workflow.find_activity(activity).map(|activity| activity.exit_reads()).unwrap_or_default()
}

/// Where the activity just finished leads, if the definitions still have it and any option that led out of it.
fn way_out(change: &Change<'_>) -> Result<Option<String>, Refusal> {
    let session = change.session();
    let Some(activity) = change.workflow()?.find_activity(&session.header.current_activity) else { return Ok(None) };
    if change.branch()?.place.leaving.is_none() {
        return Ok(exit_of(change, activity)?.ok());
    }
    let chosen = session.visit.answered.last().and_then(|id| {
        let (_, checkpoint) = activity.checkpoint(id)?;
        checkpoint.option(&session.answer_in_visit(id)?.option_id)?.transition_to.as_ref()
    });
    Ok(chosen.map(|target| target.value.clone()))
}

/// The next activity by the variables as they stand, or the `when` that the user has to rule on first.
fn exit_of<'a>(change: &Change<'_>, activity: &'a Activity) -> Result<Result<String, &'a When>, Refusal> {
    let (session, branch) = (change.session(), change.branch()?);
    Ok(match choose_exit(activity, &branch.place, |condition| Ok(condition.holds(&session.variables))) {
        Err(Halt::Unreadable(when)) => Err(when),
        chosen => Ok(chosen.ok().flatten().unwrap_or_else(|| TERMINAL.to_owned())),
    })
}

fn clear_rulings(change: &mut Change<'_>) -> Result<(), Refusal> {
    let place = &change.branch()?.place;
    if !place.rulings.is_empty() {
        change.emit(MachineEvent::Moved(Place { rulings: Default::default(), ..place.clone() }));
    }
    Ok(())
}

fn adopt_if_due(change: &mut Change<'_>) -> Result<bool, Refusal> {
    let due = change.machine()?.next_definitions;
    let Some(corpus) = change.env.next_corpus.filter(|corpus| Some(corpus.hash) == due) else { return Ok(false) };
    let Ok(workflow) = corpus.workflow(&change.session().header.workflow_id) else { return Ok(false) };
    change.emit(MachineEvent::Adopted(corpus.hash));
    sessions::move_to_version(change, workflow);
    Ok(true)
}

/// The checkpoints among these steps are about to be asked afresh, so what they skipped is no longer settled.
pub(super) fn lift_skips(change: &mut Change<'_>, steps: &[&Step]) {
    let options = steps.iter().filter_map(|step| step.checkpoint()).flat_map(|checkpoint| &checkpoint.options);
    for id in options.flat_map(|choice| &choice.skip_activities) {
        if change.session().header.skipped_activities.contains(&id.value) {
            change.emit_about(&id.value, Private::Unskipped);
        }
    }
}
