//! Moves a branch on until it needs an agent, the user or a process, or ends.
//!
//! [`walk`] finds the next stretch of work in an activity, [`work`] turns it into a plan and takes its outputs,
//! [`commands`] has a command run, [`boundary`] leads from one activity to the next, and [`answers`] goes on from a
//! question.
//!
//! Invariant: nothing here knows of turns, or of which agent does the work.

pub(crate) mod answers;
mod approvals;
mod asking;
pub(crate) mod boundary;
pub(crate) mod commands;
pub(crate) mod consent;
pub(crate) mod files;
pub(crate) mod going_back;
pub(crate) mod results;
pub(crate) mod scratch;
pub(crate) mod script;
mod side_door;
mod walk;
pub(crate) mod work;

use std::sync::Arc;

use workflow_corpus::Step;
use workflow_syntax::template;
use workflow_syntax::variables::Variables;

pub(crate) use approvals::lapsing_on_visit;
pub(crate) use asking::{ask_blocked, ask_side_door};
pub(crate) use side_door::is_behind_checkpoint;

use crate::change::Change;
use crate::evidence;
use crate::json::byte_size;
use crate::machine::{Attempt, Branch, Item, MachineEvent, Next, Reason, StepIndex, Wait};
use crate::questions::{self, Decision, Question};
use crate::refusal::Refusal;
use crate::state::{Decider, OpenCheckpoint};
use scratch::MAX_WRITTEN_BYTES;
use script::Script;
use walk::{Halt, Walk};

/// The most checkpoints and activities that one call passes with nobody involved.
const MAX_UNATTENDED_MOVES: usize = 2000;
const GOES_ROUND: &str = "goes round without reaching any work";

/// Activities, each with the steps that the branch went into there.
pub type Trail = Vec<(String, Vec<StepIndex>)>;

/// Makes the server's own moves, and returns the steps that they went into.
pub(crate) fn settle(change: &mut Change<'_>) -> Result<Trail, Refusal> {
    settle_while(change, |_| true)
}

/// The same from the command line, which cannot know what the server that the agent talks to may run.
pub(crate) fn settle_up_to_commands(change: &mut Change<'_>) -> Result<Trail, Refusal> {
    settle_while(change, |next| !matches!(next, Next::Command(_) | Next::Survey))
}

fn settle_while(change: &mut Change<'_>, may_do: fn(&Next) -> bool) -> Result<Trail, Refusal> {
    let mut trail = Trail::new();
    let (mut moves, mut written_bytes) = (0, 0);
    loop {
        let Wait::Ready(next) = change.machine()?.branch().wait.clone() else { return Ok(trail) };
        if !may_do(&next) {
            return Ok(trail);
        }
        if moves == MAX_UNATTENDED_MOVES || written_bytes > MAX_WRITTEN_BYTES {
            asking::ask_runaway(change, GOES_ROUND)?;
            return Ok(trail);
        }
        let recorded = change.draft.records().len();
        match next {
            Next::Enter(target) => boundary::enter(change, &target)?,
            Next::PassThrough(activity) => boundary::pass_through(change, &activity)?,
            Next::Walk => find_work(change, &mut trail)?,
            Next::Command(attempt) => commands::reach(change, attempt)?,
            Next::Failed { attempt, may_fix } => commands::follow_failure(change, attempt, may_fix)?,
            Next::Survey => consent::decide(change, None, Next::Walk)?,
        }
        moves += 1;
        written_bytes += byte_size(&change.draft.records()[recorded..]);
    }
}

fn find_work(change: &mut Change<'_>, trail: &mut Trail) -> Result<(), Refusal> {
    let script = Script::current(change)?;
    let walk = walk::walk(&script, &change.session(), change.machine()?.branch());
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
        Halt::Checkpoint(step) if walk.turn.is_empty() => reach_checkpoint(change, &script, step),
        Halt::Command(step) if walk.turn.is_empty() => {
            boundary::go(change, Next::Command(Attempt { step: script.index_of(step), fixes: 0 }));
            Ok(())
        }
        Halt::Exit(next) if walk.turn.is_empty() => boundary::leave(change, next),
        Halt::Unreadable(when) if walk.turn.is_empty() => asking::ask_unreadable(change, when, Next::Walk),
        halt => {
            let mut plan = work::plan(change, &script, walk.turn, &halt)?;
            let machine = change.machine()?;
            if machine.setup.delegate && machine.active_worker().is_none() && work::is_only_talk(&script, &plan) {
                // The coordinator repeats messages anyway, so no worker is started just to say them.
                return work::finish(change, &plan, &Variables::new());
            }
            if consent::add_proposals(change, &mut plan)? || consent::is_survey_due(change)? {
                plan.then = Next::Survey;
            }
            plan.files = files::mark_before(change, &script, &plan);
            change.emit(MachineEvent::Waiting(Wait::Report(plan)));
            Ok(())
        }
    }
}

/// A list is recorded when its loop is entered, and not again.
fn record_place(change: &mut Change<'_>, walk: &Walk<'_>) -> Result<(), Refusal> {
    let machine = change.machine()?;
    let Branch { place, lists, .. } = machine.branch();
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

fn reach_checkpoint(change: &mut Change<'_>, script: &Script<'_>, step: &Step) -> Result<(), Refusal> {
    let session = change.session();
    let open = OpenCheckpoint::new(template::fill(&step.id, &session.variables), &session, change.now());
    evidence::reopen(change, &open.checkpoint_id)?;
    questions::ask(change, OpenCheckpoint { step: Some(script.index_of(step)), ..open });
    let default = step.checkpoint().and_then(|checkpoint| checkpoint.soft_default());
    if let Some((choice, _)) = default
        && questions::is_unattended(change)
        && questions::effects_of(script.workflow, choice, &session.variables).is_ok()
        && let Some(question) = Question::of(&change.session(), script.workflow)?
    {
        return answers::answer(change, &question, &Reason::Checkpoint, &Decision::new(&choice.id, Decider::Preset));
    }
    asking::wait_for_answer(change, Reason::Checkpoint)
}
