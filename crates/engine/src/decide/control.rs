//! Steering a run from outside its turns: going back, and changing its definitions.

use workflow_corpus::Corpus;

use super::start::check_definitions;
use crate::change::Change;
use crate::machine::{MachineEvent, Next, Reason, Wait, WorkerState};
use crate::refusal::Refusal;
use crate::stepping::going_back::{self, Target};
use crate::stepping::{self, boundary};
use crate::{questions, sessions};

pub(super) fn redo(change: &mut Change<'_>, activity: &str) -> Result<(), Refusal> {
    send_back(change, &Target::Activity(activity.to_owned()))?;
    stepping::settle_up_to_commands(change).map(drop)
}

pub(super) fn go_back(change: &mut Change<'_>, name: &str) -> Result<(), Refusal> {
    let target = going_back::find(change, name)?;
    send_back(change, &target)?;
    stepping::settle_up_to_commands(change).map(drop)
}

/// The earlier attempt stays in the history. No worker that took part in it gets more work.
pub(super) fn send_back(change: &mut Change<'_>, target: &Target<'_>) -> Result<(), Refusal> {
    going_back::go_back(change, target)?;
    if let Some(worker) = &change.branch()?.worker {
        change.emit(MachineEvent::WorkerChanged { state: WorkerState::Dismissed, visit: worker.visit });
    }
    change.emit(MachineEvent::BriefingsCleared);
    change.emit(MachineEvent::notice(format!(
        "The user sent the run back to {}. Any later turn that you were on is void.",
        target.description()
    )));
    change.count();
    Ok(())
}

pub(super) fn adopt(change: &mut Change<'_>, corpus: &Corpus) -> Result<(), Refusal> {
    let workflow = corpus.workflow(&change.session().header.workflow_id)?;
    let next = Some(corpus.hash).filter(|hash| *hash != change.corpus().hash);
    if next.is_some() {
        check_definitions(workflow)?;
    }
    change.machine()?;
    change.emit(MachineEvent::AdoptionScheduled(next));
    change.count();
    Ok(())
}

/// A place is a count of steps, so in an activity that has changed it could lie past a checkpoint that was never asked.
pub(super) fn replace_lost_definitions(change: &mut Change<'_>) -> Result<(), Refusal> {
    let (machine, current) = (change.machine()?, change.session().header.current_activity.clone());
    change.emit(MachineEvent::Adopted(change.env.corpus.hash));
    let workflow = change.workflow()?;
    sessions::move_to_version(change, workflow);
    let is_between_activities = match &machine.trunk().wait {
        Wait::Ready(next) | Wait::Answer { reason: Reason::UnreadableGate { then: next, .. }, .. } => {
            matches!(next, Next::Enter(_) | Next::PassThrough(_))
        }
        Wait::Answer { reason, .. } => matches!(reason, Reason::Entry(_) | Reason::SideDoor(_)),
        Wait::Report(_) | Wait::Queued { .. } | Wait::Job(_) | Wait::Join | Wait::Ended => false,
    };
    let text_hash = workflow.find_activity(&current).map(|activity| activity.text_hash);
    if is_between_activities || (text_hash.is_some() && text_hash == machine.trunk().activity_text) {
        return Ok(());
    }
    questions::withdraw(change);
    going_back::lapse_from(change, workflow, &current, 0);
    change.emit(MachineEvent::notice(format!(
        "Activity `{current}` was edited while this run was in it, and this server lacks the earlier version, so it \
         starts again. Keep what is done already, and report it again."
    )));
    change.count();
    boundary::go(change, Next::Enter(current));
    stepping::settle_up_to_commands(change).map(drop)
}
