//! A process takes a job, keeps it, and hands in its outcome.

use crate::change::Change;
use crate::jobs::{LEASE_MILLIS, Outcome};
use crate::machine::{CommandEvent, Job, Lease, MachineEvent, Next};
use crate::refusal::Refusal;
use crate::stepping::commands::CommandStep;
use crate::stepping::consent::{self, Runner};
use crate::stepping::{self, boundary, results};

/// A check that has been cut short this often may be what is killing the server.
const MAX_STARTS: u64 = 3;

pub(super) fn claim(change: &mut Change<'_>, holder: &str) -> Result<(), Refusal> {
    let machine = change.machine()?;
    let free = machine.jobs().find(|(_, job)| !job.is_held(change.env.site, change.now()));
    let Some((branch, job)) = free else { return Ok(()) };
    let change = &mut change.in_branch(branch);
    let step = CommandStep::at(change, job.attempt)?;
    if job.lease.is_some() && (!step.is_check() || job.starts >= MAX_STARTS) {
        return step.ask_interrupted(change);
    }
    // This process may have other flags than the one that made the job, and consent may have been withdrawn.
    if consent::runner_of(change, step.command)? != Runner::Server {
        boundary::go(change, Next::Command(job.attempt));
        return Ok(());
    }
    let files = step.is_check().then(|| change.env.site.files()).flatten();
    if results::reuse_pass(change, &step, files.as_deref())? {
        return Ok(());
    }
    results::record_start(change, &step)?;
    let until = change.now().plus_millis(LEASE_MILLIS);
    change.emit(MachineEvent::Leased(Lease { holder: holder.to_owned(), until, files }));
    Ok(())
}

pub(super) fn renew(change: &mut Change<'_>, holder: &str) -> Result<(), Refusal> {
    let until = change.now().plus_millis(LEASE_MILLIS);
    if let Some((branch, _)) = change.machine()?.job_held_by(holder) {
        change.in_branch(branch).emit(MachineEvent::LeaseRenewed(until));
    }
    Ok(())
}

/// An outcome counts only from the holder of the lease. Any other is for a job that the run has left behind.
pub(super) fn finish(change: &mut Change<'_>, holder: &str, outcome: &Outcome) -> Result<(), Refusal> {
    let machine = change.machine()?;
    let Some((branch, Job { attempt, lease: Some(lease), .. })) = machine.job_held_by(holder) else { return Ok(()) };
    let change = &mut change.in_branch(branch);
    let step = CommandStep::at(change, *attempt)?;
    results::record_observed(change, &step, outcome, lease.files.as_deref())?;
    change.count();
    // Going on now saves the next question from comparing the files again. If that is refused, the agent's call says why.
    let (index, env) = (change.index, change.env);
    let _ = change.draft.attempt(|draft| stepping::settle(&mut Change::new(draft, index, env).in_branch(branch)));
    Ok(())
}

pub(super) fn note_saved(change: &mut Change<'_>, fault: Option<&str>) -> Result<(), Refusal> {
    if !change.machine()?.commands.unsaved.is_empty() {
        change.emit(CommandEvent::Saved);
        if let Some(fault) = fault {
            change.emit(MachineEvent::Relayed(fault.to_owned()));
        }
    }
    Ok(())
}
