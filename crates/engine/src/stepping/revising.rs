//! An answer that goes back to an earlier step of a short workflow.

use workflow_corpus::Step;

use super::boundary;
use super::going_back::{self, Target};
use super::script::Script;
use crate::change::Change;
use crate::machine::{BranchId, CommandEvent, Finding, MachineEvent, Next, Place, StepIndex};
use crate::refusal::Refusal;
use crate::variables;

/// Returns the branch that goes on from the step: the one that asked, or the nearest above it that has the step.
pub(super) fn go_back(change: &mut Change<'_>, id: &str) -> Result<BranchId, Refusal> {
    change.emit(CommandEvent::PassesVoided);
    let script = Script::current(change)?;
    let Some(target) = script.steps.iter().copied().find(|step| step.id == id) else {
        return leave_activity(&mut change.in_branch(BranchId::TRUNK), id).map(|()| BranchId::TRUNK);
    };
    let mut owner = change.branch()?;
    while let Some(origin) = owner.origin
        && !Script::current(&change.in_branch(owner.id))?.top().iter().any(|top| top.holds(target))
    {
        owner = change.in_branch(origin.parent).branch()?;
    }
    stay_in_activity(&mut change.in_branch(owner.id), target)?;
    Ok(owner.id)
}

/// The visit goes on, and so do the loops round the step.
fn stay_in_activity(change: &mut Change<'_>, target: &Step) -> Result<(), Refusal> {
    let (script, branch) = (Script::current(change)?, change.branch()?);
    let (step, frames) = going_back::place_of(target, script.top(), &branch.place.frames);
    let is_own = |name: &&str| script.steps.iter().any(|step| script.is_in_branch(step) && writes(step, name));
    for name in going_back::written_after(script.workflow, step).into_iter().filter(is_own) {
        variables::lapse(change, script.workflow, name);
    }
    // What was remarked on in an earlier pass or another branch still stands.
    if script.loop_round(step).is_none() && branch.id.is_trunk() {
        let activity = script.activity.id.clone();
        change.emit(Finding::Undone { activity, step: script.index_of(step), later: Vec::new() });
    }
    change.emit(MachineEvent::Moved(Place { frames, is_forced: true, ..Place::default() }));
    boundary::go(change, Next::Walk);
    Ok(())
}

fn writes(step: &Step, name: &str) -> bool {
    step.produces().iter().any(|(written, _)| *written == name)
}

fn leave_activity(change: &mut Change<'_>, id: &str) -> Result<(), Refusal> {
    let workflow = change.workflow()?;
    let mut scripts = workflow.activities.iter().map(|activity| Script::new(workflow, activity));
    let found = scripts.find_map(|script| Some((script.steps.iter().copied().find(|step| step.id == id)?, script)));
    let (step, script) = found.ok_or("The step to go back to is no longer defined.")?;
    let (step, frames) = going_back::place_of(step, &script.activity.steps, &[]);
    let undone = |activity, step: StepIndex, later| Finding::Undone { activity, step, later }.into();
    going_back::rewind(change, &Target::Step { script, step, frames }, undone)
}
