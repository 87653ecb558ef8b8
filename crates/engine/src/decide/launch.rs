//! A launcher coordinates a run in place of an agent. It knows which workers are alive, so it never waits for all of them.

use super::workers;
use crate::change::Change;
use crate::launch::LEASE_MILLIS;
use crate::machine::{AgentId, Attendance, Effect, Lease, MachineEvent, WorkerState};
use crate::refusal::Refusal;
use crate::state::Status;
use crate::stepping;

/// What a launcher knows when it asks what to do next.
#[derive(Debug, Clone, Copy)]
pub struct Round<'r> {
    pub holder: &'r str,
    /// The workers whose processes have ended since the last round.
    pub returned: &'r [(AgentId, Return)],
    /// Those that it has yet to see the end of.
    pub alive: &'r [AgentId],
    /// How many more it may start.
    pub room: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Return {
    /// It ended of its own accord, so any work that it left is held against it.
    Clean { can_resume: bool },
    /// It was stopped, or its client failed, which says nothing about the work.
    Cut,
}

pub(super) fn take_over(change: &mut Change<'_>, holder: &str, is_unattended: bool) -> Result<(), Refusal> {
    make_way(change)?;
    let machine = change.machine()?;
    if change.session().header.status != Status::Running {
        return Ok(());
    }
    retire_all(change)?;
    renew(change, holder);
    if is_unattended && machine.setup.attendance == Attendance::Attended {
        change.emit(MachineEvent::WentUnattended);
    }
    Ok(())
}

/// Refuses while a launcher has the run, and clears away one that has died.
pub(super) fn make_way(change: &mut Change<'_>) -> Result<(), Refusal> {
    let machine = change.machine()?;
    match &machine.launcher {
        Some(lease) if lease.is_held(change.env.site, change.now()) => Err(format!(
            "Run {} is being driven by `workflow-server run`, so nothing was changed. Let that finish, or stop it first.",
            change.index
        )
        .into()),
        Some(lease) => let_go(change, &lease.holder),
        None => Ok(()),
    }
}

pub(super) fn let_go(change: &mut Change<'_>, holder: &str) -> Result<(), Refusal> {
    if change.machine()?.launcher.as_ref().is_some_and(|lease| lease.holder == holder) {
        retire_all(change)?;
        change.emit(MachineEvent::Launched(None));
        change.count();
    }
    Ok(())
}

/// A worker belongs to whoever started it: nobody else can reach it.
fn retire_all(change: &mut Change<'_>) -> Result<(), Refusal> {
    for branch in change.machine()?.branches.iter().filter(|branch| branch.worker.is_some()) {
        change.in_branch(branch.id).emit(MachineEvent::WorkerRetired);
    }
    Ok(())
}

fn renew(change: &mut Change<'_>, holder: &str) {
    let until = change.now().plus_millis(LEASE_MILLIS);
    change.emit(MachineEvent::Launched(Some(Lease { holder: holder.to_owned(), until, files: None })));
}

pub(super) fn coordinate(change: &mut Change<'_>, round: &Round<'_>) -> Result<(), Refusal> {
    let machine = change.machine()?;
    let Some(lease) = machine.launcher.as_ref().filter(|lease| lease.holder == round.holder) else {
        return Err(format!("Something else has taken run {} over.", change.index).into());
    };
    if lease.until.millis_since(change.now()) < LEASE_MILLIS * 2 / 3 {
        renew(change, round.holder);
    }
    let recorded = change.draft.records().len();
    for (worker, how) in round.returned {
        take_return(change, *worker, *how)?;
    }
    stepping::settle(change)?;
    hire(change, round)?;
    if change.draft.records().len() > recorded {
        change.count();
    }
    Ok(())
}

fn take_return(change: &mut Change<'_>, worker: AgentId, how: Return) -> Result<(), Refusal> {
    let machine = change.machine()?;
    let Some((branch, worker)) = machine.branch_of(worker).zip(machine.worker(worker)) else { return Ok(()) };
    let change = &mut change.in_branch(branch.id);
    match (worker.state, how) {
        (WorkerState::Active, Return::Clean { .. }) => workers::lose(change)?,
        (WorkerState::PausedAt(_), Return::Clean { can_resume: true }) => {}
        _ => change.emit(MachineEvent::WorkerRetired),
    }
    Ok(())
}

fn hire(change: &mut Change<'_>, round: &Round<'_>) -> Result<(), Refusal> {
    let (machine, mut remarks) = (change.machine()?, Vec::new());
    let unstaffed = machine.branches.iter().filter(|branch| {
        let is_staffed = round.alive.iter().any(|worker| branch.is_worked_by(*worker));
        matches!(branch.effect(), Some(Effect::Work(_))) && !is_staffed
    });
    for branch in unstaffed.take(round.room) {
        workers::hire(&mut change.in_branch(branch.id), branch, &mut remarks)?;
    }
    for remark in remarks {
        change.emit(MachineEvent::Relayed(remark));
    }
    Ok(())
}
