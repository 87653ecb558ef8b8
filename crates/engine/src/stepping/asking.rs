//! Asks one question at a time: a checkpoint, or one of the server's own where it would otherwise decide in silence.

use workflow_corpus::When;
use workflow_syntax::{clip, template};

use super::script::Script;
use super::{answers, boundary, files};
use crate::change::Change;
use crate::machine::{BranchId, MachineEvent, Next, Plan, Query, Reason, StepIndex, Wait};
use crate::questions::{Decision, Question};
use crate::refusal::Refusal;
use crate::state::{Adhoc, Decider, Offer, OpenCheckpoint};
use crate::{evidence, questions};

pub(super) const RETRY: &str = "retry";
pub(super) const SKIP: &str = "skip";
pub(super) const ABORT: &str = "abort";
pub(super) const RUN: &str = "run";
pub(super) const CONTINUE: &str = "continue";
const APPROVE: &str = "approve";

pub(crate) fn ask_blocked(change: &mut Change<'_>, message: String, plan: Plan) -> Result<(), Refusal> {
    ask_retry(change, message, "Skip these steps", Reason::Blocked(plan))
}

pub(super) fn ask_unloadable(change: &mut Change<'_>, activity: &str, fault: &str) -> Result<(), Refusal> {
    let message = format!("{fault}\nOnce it is mended, run `workflow-server runs adopt {}` and retry.", change.index);
    ask_retry(change, message, "End the run here", Reason::Entry(activity.to_owned()))
}

pub(super) fn ask_recurring(change: &mut Change<'_>, activity: &str, times: u64) -> Result<(), Refusal> {
    let message = format!("The run has come to activity `{activity}` {times} times without getting past it.");
    ask_retry(change, message, "Pass over the activity", Reason::Entry(activity.to_owned()))
}

/// `fault` completes "Activity X …".
pub(super) fn ask_runaway(change: &mut Change<'_>, fault: &str) -> Result<(), Refusal> {
    let change = &mut change.in_branch(BranchId::TRUNK);
    questions::withdraw(change);
    let activity = change.session().header.current_activity.clone();
    let message = format!(
        "Activity `{activity}` {fault}.\nOnce it is mended, run `workflow-server runs adopt {}` and retry, which starts the activity again.",
        change.index
    );
    ask_retry(change, message, "Pass over the rest of the activity", Reason::Entry(activity))
}

pub(super) fn ask_unreadable(change: &mut Change<'_>, when: &When, then: Next) -> Result<(), Refusal> {
    let why = when.parsed.as_ref().err().map_or("", String::as_str);
    let message = format!(
        "The workflow has a condition that the server cannot read: `{}` ({why}). `workflow-server check` shows where it is. Does it hold now?",
        clip(&when.text)
    );
    let options = [(RUN, "Yes: do what it guards"), (SKIP, "No: skip what it guards")];
    ask(change, "blocked", message, &options, Reason::UnreadableGate { when: when.text.clone(), then })
}

pub(crate) fn ask_side_door(change: &mut Change<'_>, activity: &str) -> Result<(), Refusal> {
    let workflow = change.workflow()?;
    let message = format!(
        "The agent wants to start workflow `{}` at activity `{activity}` ({}). The workflow goes there only after a checkpoint, which would not be asked. Start there anyway?",
        workflow.name,
        workflow.activity(activity)?.name
    );
    ask(change, "start-at", message, &[(APPROVE, "Start there")], Reason::SideDoor(activity.to_owned()))
}

fn ask_retry(change: &mut Change<'_>, message: String, skipping: &str, reason: Reason) -> Result<(), Refusal> {
    ask(change, "blocked", message, &[(RETRY, "Try again"), (SKIP, skipping)], reason)
}

/// Aborting is always on offer.
pub(super) fn ask(
    change: &mut Change<'_>,
    id: &str,
    message: String,
    options: &[(&str, &str)],
    reason: Reason,
) -> Result<(), Refusal> {
    let options = options.iter().chain(&[(ABORT, "Abort the run")]);
    let options = options.map(|(id, label)| Offer { id: id.to_string(), label: label.to_string(), ..Offer::default() });
    put(change, Query::Own(id.to_owned(), Adhoc { message, options: options.collect() }), reason)
}

/// Asks the question now, or once those of other branches have been answered.
pub(super) fn put(change: &mut Change<'_>, query: Query, reason: Reason) -> Result<(), Refusal> {
    if change.session().open_checkpoint().is_some() {
        let ticket = queue(change)?.last().map_or(0, |(ticket, _)| ticket + 1);
        change.emit(MachineEvent::Waiting(Wait::Queued { ticket, query, reason }));
        return Ok(());
    }
    match query {
        Query::Checkpoint(index) => open_checkpoint(change, index),
        Query::Own(id, adhoc) => {
            let open = OpenCheckpoint::new(id, &change.session(), change.now());
            questions::ask(change, OpenCheckpoint { adhoc: Some(adhoc), ..open });
            wait_for_answer(change, reason)
        }
    }
}

/// The tickets of the branches that wait to ask, oldest first.
fn queue(change: &Change<'_>) -> Result<Vec<(u64, BranchId)>, Refusal> {
    let machine = change.machine()?;
    let queued = machine.branches.iter().filter_map(|branch| match branch.wait {
        Wait::Queued { ticket, .. } => Some((ticket, branch.id)),
        _ => None,
    });
    let mut queue: Vec<_> = queued.collect();
    queue.sort_unstable();
    Ok(queue)
}

/// Opens the oldest question that is waiting, if none is open.
pub(super) fn put_next(change: &mut Change<'_>) -> Result<(), Refusal> {
    while change.session().open_checkpoint().is_none()
        && let Some(&(_, branch)) = queue(change)?.first()
    {
        let change = &mut change.in_branch(branch);
        match change.branch()?.wait.clone() {
            // The answers before it may have settled that.
            Wait::Queued { reason: Reason::Consent { then, .. }, .. } => boundary::go(change, then),
            Wait::Queued { query, reason, .. } => put(change, query, reason)?,
            _ => break,
        }
    }
    Ok(())
}

fn open_checkpoint(change: &mut Change<'_>, index: StepIndex) -> Result<(), Refusal> {
    let (script, session) = (Script::current(change)?, change.session());
    let step = script.steps.get(index.0).ok_or("The checkpoint that the run is at is no longer defined.")?;
    let open = OpenCheckpoint::new(template::fill(&step.id, &session.variables), &session, change.now());
    evidence::reopen(change, &open.checkpoint_id)?;
    files::note_shown(change, step)?;
    questions::ask(change, OpenCheckpoint { step: Some(index), ..open });
    let default = step.checkpoint().and_then(|checkpoint| checkpoint.soft_default());
    if let Some((choice, _)) = default
        && questions::is_unattended(change)
        && questions::effects_of(script.workflow, choice, &session.variables).is_ok()
        && let Some(question) = Question::of(&change.session(), script.workflow)?
    {
        return answers::answer(change, &question, &Reason::Checkpoint, &Decision::new(&choice.id, Decider::Preset));
    }
    wait_for_answer(change, Reason::Checkpoint)
}

fn wait_for_answer(change: &mut Change<'_>, reason: Reason) -> Result<(), Refusal> {
    evidence::record(change);
    questions::show_sayings(change);
    let turn = change.machine()?.last_turn.next();
    change.emit(MachineEvent::Waiting(Wait::Answer { turn, reason }));
    Ok(())
}
