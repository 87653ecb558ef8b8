//! What follows when a loop has used up its passes with more to do.

use workflow_corpus::{Loop, LoopType, OnFail, Step};

use super::asking::{self, CONTINUE, RETRY};
use super::script::Script;
use super::{boundary, forks};
use crate::change::Change;
use crate::machine::{MachineEvent, Next, Reason, StepIndex, Wait};
use crate::refusal::Refusal;
use crate::{evidence, questions, sessions};

/// For a loop of the long format, which just goes on.
pub(super) fn notice(step: &Step, passes: u64) -> String {
    format!("Loop `{}` stopped at its limit of {passes} passes (maxIterations), unfinished.", step.id)
}

fn loop_at<'a>(change: &Change<'a>, index: StepIndex) -> Result<(&'a Step, &'a Loop), Refusal> {
    let step = Script::current(change)?.steps.get(index.0).copied();
    step.and_then(|step| Some((step, step.as_loop()?))).ok_or_else(|| "The run's loop is no longer defined.".into())
}

/// Does what the loop's `on_fail` says.
pub(super) fn reach(change: &mut Change<'_>, index: StepIndex, passes: u64) -> Result<(), Refusal> {
    let (step, repeat) = loop_at(change, index)?;
    let left = match (repeat.loop_type, &repeat.break_condition) {
        (LoopType::ForEach, _) | (_, None) => "its list has more items".to_owned(),
        (_, Some(until)) => format!("`{}` does not hold", until.value),
    };
    let done = if passes == 1 { "1 pass".to_owned() } else { format!("{passes} passes") };
    let sentence = format!("Loop `{}` has reached its limit after {done}, and {left}.", step.id);
    match repeat.on_limit {
        Some(OnFail::Continue) | None => cut_short(change, index),
        Some(OnFail::Ask) if !questions::is_run_unattended(change) => {
            let more = format!("Allow up to {} more", repeat.max_passes());
            let options = [(RETRY, more.as_str()), (CONTINUE, "Go on with it unfinished")];
            asking::ask(change, &step.id, sentence, &options, Reason::Loop(index))
        }
        Some(OnFail::Ask | OnFail::Fail) => {
            sessions::fail(change, sentence);
            Ok(())
        }
    }
}

pub(super) fn allow_more(change: &mut Change<'_>, index: StepIndex) -> Result<(), Refusal> {
    let ((_, repeat), branch) = (loop_at(change, index)?, change.branch()?);
    if let Some(fork) = branch.fork.as_ref().filter(|_| repeat.at_once.is_some()) {
        let more = usize::try_from(repeat.max_passes()).unwrap_or(usize::MAX);
        change.emit(MachineEvent::ForkWidened(fork.allowed.saturating_add(more).min(fork.items.len())));
        change.emit(MachineEvent::Waiting(Wait::Join));
        return Ok(());
    }
    let mut place = branch.place.clone();
    place.frame().extra_passes += repeat.max_passes();
    change.emit(MachineEvent::Moved(place));
    boundary::go(change, Next::Walk);
    Ok(())
}

pub(super) fn cut_short(change: &mut Change<'_>, index: StepIndex) -> Result<(), Refusal> {
    let (step, repeat) = loop_at(change, index)?;
    evidence::remark(change, index, format!("Loop `{}` was cut short at its limit, unfinished.", step.id))?;
    if repeat.at_once.is_some() {
        return forks::join(change);
    }
    let mut place = change.branch()?.place.clone();
    place.frame().is_last_pass = true;
    change.emit(MachineEvent::Moved(place));
    boundary::go(change, Next::Walk);
    Ok(())
}
