//! Starts the branches of a step, and joins what they wrote once all have ended.
//!
//! Invariant: branches are joined in the order of the text or the list, whichever ended first.

use std::sync::Arc;

use serde_json::Value;
use workflow_corpus::{Collection, Step};

use super::approvals::{self, Scope};
use super::script::Script;
use super::{asking, boundary, limits, work};
use crate::change::Change;
use crate::machine::{
    Branch, Edit, Finding, Fork, ForkKind, Item, MachineEvent, Next, StepIndex, Wait, Writes, add_edit,
};
use crate::refusal::{Limit, Refusal};
use crate::state::{Private, Source, Writer};
use crate::variables::{self, Write};

/// What a walk has found out about the step that it stopped at.
#[derive(Debug)]
pub(super) struct Opening<'a> {
    pub(super) step: &'a Step,
    pub(super) kind: ForkKind,
    pub(super) items: Arc<[Value]>,
    /// The run has gone back to the step, so the branch that takes it over must not be kept out by its gate.
    pub(super) is_forced: bool,
}

pub(super) fn open(change: &mut Change<'_>, script: &Script<'_>, opening: Opening<'_>) -> Result<(), Refusal> {
    let Opening { step, kind, items, is_forced } = opening;
    let allowed = match (kind, step.as_loop()) {
        (ForkKind::Fresh, _) => 1,
        (_, Some(repeat)) => items.len().min(usize::try_from(repeat.max_passes()).unwrap_or(usize::MAX)),
        (_, None) => step.body().len(),
    };
    change.emit(MachineEvent::Forked(Fork::new(script.index_of(step), kind, items, allowed)));
    change.emit(MachineEvent::Waiting(Wait::Join));
    if kind == ForkKind::Fresh {
        change.emit(MachineEvent::BranchStarted { step: script.index_of(step), is_forced });
    }
    Ok(())
}

/// Collects the branches that have ended, starts others in their place, and joins them after the last.
/// Returns whether anything came of it.
pub(super) fn tend(change: &mut Change<'_>) -> Result<bool, Refusal> {
    let (machine, script) = (change.machine()?, Script::current(change)?);
    let (ended, live): (Vec<_>, Vec<_>) = machine.children(change.branch).partition(|child| child.wait == Wait::Ended);
    for child in &ended {
        change.in_branch(child.id).emit(MachineEvent::BranchCollected);
    }
    let branch = change.branch()?;
    let (fork, step) = fork_of(&branch, &script)?;
    if fork.finished_bytes > 2 * Limit::BYTES {
        asking::ask_runaway(change, &too_much(step, Limit::Size))?;
        return Ok(true);
    }
    let width = match step.as_loop().and_then(|repeat| repeat.at_once) {
        _ if machine.is_solo() => 1,
        Some(at_once) => at_once,
        None => fork.allowed,
    };
    let starting = (fork.started..fork.allowed).take(width.saturating_sub(live.len()));
    for ordinal in starting.clone() {
        start(change, &script, fork, step, ordinal)?;
    }
    if !live.is_empty() || starting.len() > 0 {
        return Ok(starting.len() > 0);
    }
    match step.as_loop().filter(|_| fork.started < fork.items.len()) {
        Some(repeat) if repeat.on_limit.is_some() => limits::reach(change, fork.step, fork.started as u64)?,
        Some(_) => {
            let notice = limits::notice(step, fork.started as u64);
            work::do_servers_part(change, &script, &Item::Notice(notice.clone()))?;
            change.emit(MachineEvent::notice(notice));
            join(change)?;
        }
        None => join(change)?,
    }
    Ok(true)
}

fn fork_of<'b, 'a>(branch: &'b Branch, script: &Script<'a>) -> Result<(&'b Fork, &'a Step), Refusal> {
    let found = branch.fork.as_ref().and_then(|fork| Some((fork, *script.steps.get(fork.step.0)?)));
    found.ok_or_else(|| "The step whose branches the run is waiting for is no longer defined.".into())
}

fn start(
    change: &mut Change<'_>,
    script: &Script<'_>,
    fork: &Fork,
    step: &Step,
    ordinal: usize,
) -> Result<(), Refusal> {
    let index = if fork.kind == ForkKind::Entries { script.index_of(&step.body()[ordinal]) } else { fork.step };
    change.emit(MachineEvent::BranchStarted { step: index, is_forced: false });
    let Some(repeat) = step.as_loop() else { return Ok(()) };
    let started = change.machine()?.newest_branch();
    let pass = &mut change.in_branch(started);
    let mut lapsing = approvals::lapsing_on_start(&pass.session(), script.activity, Scope::Loop(step, repeat));
    lapsing.extend(repeat.collection.iter().flat_map(|collection| collection.cleared.clone()));
    for name in lapsing {
        variables::lapse(pass, script.workflow, &name);
    }
    if let Some(name) = &repeat.variable {
        variables::assign(pass, script.workflow, name, fork.items[ordinal].clone(), Source::LoopItem);
    }
    Ok(())
}

/// Takes over what the branches wrote, and walks on.
pub(super) fn join(change: &mut Change<'_>) -> Result<(), Refusal> {
    let (branch, script) = (change.branch()?, Script::current(change)?);
    let (fork, step) = fork_of(&branch, &script)?;
    let mut joined = Writes::new();
    match step.as_loop().and_then(|repeat| repeat.collection.as_ref()).filter(|_| fork.kind == ForkKind::Passes) {
        Some(collection) => {
            let passes = fork.finished.values().map(|writes| outputs_of(collection, writes)).collect();
            add_edit(&mut joined, &collection.variable, &Edit::Assigned(passes), &Writer::Server);
        }
        None => {
            for (name, local) in fork.finished.values().flat_map(|writes| writes.iter()) {
                add_edit(&mut joined, name, &local.edit, &local.writer);
            }
        }
    }
    let mut after = (*change.session().variables).clone();
    for (name, local) in &joined {
        Write::of(name, &local.edit).apply_to(&mut after);
    }
    if let Err(limit) = variables::within_limits(&after) {
        return asking::ask_runaway(change, &too_much(step, limit));
    }
    for (name, local) in joined {
        take_over(change, &script, name, &local.edit, local.writer);
    }
    boundary::go(change, Next::Walk);
    Ok(())
}

fn outputs_of(collection: &Collection, writes: &Writes) -> Value {
    let given = collection.outputs.iter().filter_map(|name| match &writes.get(name)?.edit {
        Edit::Assigned(value) => Some((name.clone(), value.clone())),
        Edit::Added(_) | Edit::Cleared => None,
    });
    Value::Object(given.collect())
}

fn take_over(change: &mut Change<'_>, script: &Script<'_>, name: String, edit: &Edit, writer: Writer) {
    if !change.branch.is_trunk() {
        return change.emit(MachineEvent::LocalWritten { name, edit: edit.clone(), writer });
    }
    let source = match writer {
        Writer::Agent => Source::VariablesChanged,
        Writer::User { .. } => Source::Checkpoint,
        Writer::Server => Source::SetAction,
    };
    variables::write(change, script.workflow, Write::of(&name, edit), source);
    if source == Source::Checkpoint {
        // By itself, the write would pass for the latest answer's.
        change.emit(Private::ApprovalsInherited { writers: [(name, writer)].into() });
    }
}

fn too_much(step: &Step, limit: Limit) -> String {
    format!("has a step `{}` whose branches would leave the variables {limit}", step.id)
}

/// Says that the caller was given work which was meant for a fresh worker.
pub(crate) fn note_solo_work(change: &mut Change<'_>) -> Result<(), Refusal> {
    let Some(StepIndex(index)) = change.branch()?.origin.map(|origin| origin.step) else { return Ok(()) };
    let id = Script::current(change)?.steps.get(index).map(|step| step.id.clone()).unwrap_or_default();
    if !change.machine()?.findings.done_in_turn.contains(&id) {
        change.emit(Finding::DoneInTurn(id));
    }
    Ok(())
}
