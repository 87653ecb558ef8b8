//! The questions that the server asks of its own accord, where it would otherwise decide in silence.

use workflow_corpus::When;
use workflow_syntax::clip;

use crate::change::Change;
use crate::machine::{MachineEvent, Next, Plan, Reason, Wait};
use crate::refusal::Refusal;
use crate::state::{Adhoc, Offer, OpenCheckpoint};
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
    let options = options.map(|(id, label)| Offer { id: id.to_string(), label: label.to_string(), description: None });
    let open = OpenCheckpoint::new(id.to_owned(), &change.session(), change.now());
    questions::ask(change, OpenCheckpoint { adhoc: Some(Adhoc { message, options: options.collect() }), ..open });
    wait_for_answer(change, reason)
}

pub(super) fn wait_for_answer(change: &mut Change<'_>, reason: Reason) -> Result<(), Refusal> {
    evidence::record(change);
    let turn = change.machine()?.last_turn.next();
    change.emit(MachineEvent::Waiting(Wait::Answer { turn, reason }));
    Ok(())
}
