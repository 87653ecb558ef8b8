//! Moves a branch on until it needs an agent, the user or a process, or ends.
//!
//! [`walk`] finds the next stretch of work in an activity, [`work`] turns it into a plan and takes its outputs,
//! [`commands`] has a command run, [`forks`] starts and joins branches, [`boundary`] leads from one activity to the
//! next, and [`answers`] goes on from a question.
//!
//! Invariant: nothing here knows of turns, or of which agent does the work.

pub(crate) mod answers;
mod approvals;
mod asking;
pub(crate) mod boundary;
pub(crate) mod commands;
pub(crate) mod consent;
pub(crate) mod files;
pub(crate) mod forks;
pub(crate) mod going_back;
mod limits;
pub(crate) mod results;
mod revising;
pub(crate) mod scratch;
pub(crate) mod script;
mod side_door;
mod walk;
pub(crate) mod work;

use std::sync::Arc;

use workflow_corpus::Step;
use workflow_syntax::variables::Variables;

pub(crate) use approvals::lapsing_on_visit;
pub(crate) use asking::{ask_blocked, ask_side_door};
pub(crate) use side_door::is_behind_checkpoint;

use crate::change::Change;
use crate::evidence;
use crate::json::byte_size;
use crate::machine::{Attempt, Branch, Finding, Item, MachineEvent, Next, Place, Query, Reason, StepIndex, Wait};
use crate::refusal::Refusal;
use crate::sessions;
use scratch::MAX_WRITTEN_BYTES;
use script::Script;
use walk::{Halt, Walk};

/// The most checkpoints and activities that one call passes with nobody involved.
const MAX_UNATTENDED_MOVES: usize = 2000;
const GOES_ROUND: &str = "goes round without reaching any work";

/// Activities, each with the steps that the branch went into there.
pub type Trail = Vec<(String, Vec<StepIndex>)>;

/// Makes the server's own moves in the change's branch and those under it, and returns the steps that they went into.
pub(crate) fn settle(change: &mut Change<'_>) -> Result<Trail, Refusal> {
    settle_while(change, |_| true)
}

/// The same from the command line, which cannot know what the server that the agent talks to may run.
pub(crate) fn settle_up_to_commands(change: &mut Change<'_>) -> Result<Trail, Refusal> {
    settle_while(change, |next| !matches!(next, Next::Command(_) | Next::Survey))
}

fn settle_while(change: &mut Change<'_>, may_do: fn(&Next) -> bool) -> Result<Trail, Refusal> {
    let mut settling =
        Settling { may_do, trail: Trail::new(), counted: change.draft.records().len(), written_bytes: 0 };
    settling.settle(change)?;
    Ok(settling.trail)
}

struct Settling {
    may_do: fn(&Next) -> bool,
    trail: Trail,
    /// How many of the draft's records `written_bytes` covers.
    counted: usize,
    written_bytes: usize,
}

impl Settling {
    fn settle(&mut self, change: &mut Change<'_>) -> Result<(), Refusal> {
        let mut moves = 0;
        while let Ok(branch) = change.branch() {
            let next = match &branch.wait {
                Wait::Ready(next) if (self.may_do)(next) => Some(next.clone()),
                Wait::Join => None,
                _ => break,
            };
            self.written_bytes += byte_size(&change.draft.records()[self.counted..]);
            self.counted = change.draft.records().len();
            if moves == MAX_UNATTENDED_MOVES || self.written_bytes > MAX_WRITTEN_BYTES {
                return asking::ask_runaway(change, GOES_ROUND);
            }
            moves += usize::from(next.is_some());
            match next {
                Some(Next::Enter(target)) => boundary::enter(change, &target)?,
                Some(Next::PassThrough(activity)) => boundary::pass_through(change, &activity)?,
                Some(Next::Walk) => find_work(change, &mut self.trail)?,
                Some(Next::Command(attempt)) => commands::reach(change, attempt)?,
                Some(Next::Failed { attempt, may_fix }) => commands::follow_failure(change, attempt, may_fix)?,
                Some(Next::Survey) => consent::decide(change, command_ahead(change)?, Next::Walk)?,
                None if self.settle_fork(change)? => {}
                None => break,
            }
        }
        Ok(())
    }

    /// Returns whether the branch that forked has anything new to go on from.
    fn settle_fork(&mut self, change: &mut Change<'_>) -> Result<bool, Refusal> {
        let children: Vec<_> = change.machine()?.children(change.branch).map(|child| child.id).collect();
        for child in children {
            self.settle(&mut change.in_branch(child))?;
        }
        // A branch may have ended the run, or sent it back.
        if change.branch().is_ok_and(|branch| branch.wait == Wait::Join) { forks::tend(change) } else { Ok(true) }
    }
}

fn find_work(change: &mut Change<'_>, trail: &mut Trail) -> Result<(), Refusal> {
    let script = Script::current(change)?;
    let walk = walk::walk(&script, &change.session(), &*change.branch()?);
    let is_at_start = change.branch()?.place.frames == Place::default().frames;
    trail.push((script.activity.id.clone(), walk.entered.clone()));
    match &walk.halt {
        Halt::Spinning if walk.turn.is_empty() => return asking::ask_runaway(change, GOES_ROUND),
        Halt::OverLimit { target, limit } if walk.turn.is_empty() => {
            return asking::ask_runaway(
                change,
                &format!("has a `set` of `{target}` that would leave the variables {limit}"),
            );
        }
        _ => {}
    }
    for item in &walk.leading {
        work::do_servers_part(change, &script, item)?;
        if let Item::Notice(notice) = item {
            change.emit(MachineEvent::notice(notice));
        }
    }
    for step in &walk.skipped_checks {
        let remark = format!("Step `{}` was skipped at least once, since its condition did not hold.", step.id);
        evidence::remark(change, script.index_of(step), remark)?;
    }
    record_place(change, &walk)?;
    match walk.halt {
        halt if !walk.turn.is_empty() => give_work(change, &script, walk.turn, &halt),
        Halt::Checkpoint(step) => asking::put(change, Query::Checkpoint(script.index_of(step)), Reason::Checkpoint),
        Halt::Command(step) => {
            boundary::go(change, Next::Command(Attempt { step: script.index_of(step), fixes: 0 }));
            Ok(())
        }
        Halt::Fork(opening) => forks::open(change, &script, opening),
        Halt::Limit(step, passes) => limits::reach(change, script.index_of(step), passes),
        Halt::Fail(message) => {
            sessions::fail(change, script.workflow.fill_prose(message, &change.session().variables));
            Ok(())
        }
        Halt::Exit(next) => {
            if script.workflow.is_short() && is_at_start && walk.entered.is_empty() {
                change.emit(Finding::PassedOver(script.activity.id.clone()));
            }
            boundary::leave(change, next)
        }
        Halt::Ended => {
            change.emit(MachineEvent::Waiting(Wait::Ended));
            Ok(())
        }
        Halt::Unreadable(when) => asking::ask_unreadable(change, when, Next::Walk),
        halt => give_work(change, &script, Vec::new(), &halt),
    }
}

/// The command that comes straight after the work just done. Asking about it at once saves a second question.
fn command_ahead<'a>(change: &Change<'a>) -> Result<Option<&'a Step>, Refusal> {
    let (script, session) = (Script::current(change)?, change.session());
    let walk = walk::walk(&script, &session, &*change.branch()?);
    Ok(match walk.halt {
        _ if !walk.turn.is_empty() => None,
        Halt::Command(step) => Some(step),
        Halt::Exit(Some(next)) => {
            let first = script.workflow.find_activity(&next).and_then(|activity| activity.steps.first());
            first.filter(|step| step.command().is_some() && step.gate().holds(&session.variables))
        }
        _ => None,
    })
}

fn give_work(change: &mut Change<'_>, script: &Script<'_>, items: Vec<Item>, halt: &Halt<'_>) -> Result<(), Refusal> {
    let mut plan = work::plan(change, script, items, halt)?;
    let machine = change.machine()?;
    let has_worker = machine.active_workers().any(|(branch, _)| branch == change.branch);
    if machine.is_delegated(change.branch) && !has_worker && work::is_only_talk(script, &plan) {
        // The coordinator repeats messages anyway, so no worker is started just to say them.
        return work::finish(change, &plan, &Variables::new());
    }
    // A fresh worker does nothing but its own steps.
    if change.branch.is_trunk() && (consent::add_proposals(change, &mut plan)? || consent::is_survey_due(change)?) {
        plan.then = Next::Survey;
    }
    files::watch(change, script, &mut plan);
    change.emit(MachineEvent::Waiting(Wait::Report(plan)));
    Ok(())
}

/// A list is recorded when its loop is entered, and not again.
fn record_place(change: &mut Change<'_>, walk: &Walk<'_>) -> Result<(), Refusal> {
    let Branch { place, lists, .. } = &*change.branch()?;
    if walk.after.place != *place {
        change.emit(MachineEvent::Moved(walk.after.place.clone()));
    }
    for (depth, items) in walk.after.lists.iter().enumerate() {
        let is_recorded = lists.get(depth).map_or(items.is_empty(), |recorded| Arc::ptr_eq(recorded, items));
        if !is_recorded {
            change.emit(MachineEvent::ListTaken { depth, items: items.clone() });
        }
    }
    Ok(())
}
