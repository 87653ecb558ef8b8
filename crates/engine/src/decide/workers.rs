//! The coming and going of workers.

use crate::announcement::announcement;
use crate::change::Change;
use crate::machine::{
    AgentId, Branch, BranchId, DispatchOrder, Effect, Hire, Machine, MachineEvent, Plan, TurnKind, TurnNumber, Wait,
    Worker, WorkerState,
};
use crate::refusal::Refusal;
use crate::state::{Dispatch, DispatchKind, History};
use crate::stepping::{self, script::Script};
use crate::time::duration_text;
use crate::{questions, sessions};

/// This many workers may leave the same work unfinished before the user is asked.
const MAX_LOST_WORKERS: u64 = 3;

/// Whether the worker of the change's branch goes on or returns to the coordinator.
pub(super) fn next_turn(change: &mut Change<'_>) -> Result<TurnKind, Refusal> {
    let (branch, visit) = (change.branch()?, change.session().visit.number);
    let Some(worker) = branch.worker.as_ref().filter(|worker| worker.state != WorkerState::Dismissed) else {
        return Ok(TurnKind::Stop);
    };
    let (kind, state, visit) = match &branch.wait {
        Wait::Report(_) if worker.visit == visit || has_room(change, worker)? => {
            (TurnKind::Work, WorkerState::Active, visit)
        }
        // It stays, since it knows best how to fix a failure.
        Wait::Job(_) => (TurnKind::Waiting, WorkerState::Active, worker.visit),
        Wait::Answer { .. } | Wait::Queued { .. } | Wait::Join => {
            (TurnKind::Stop, WorkerState::PausedAt(change.now()), worker.visit)
        }
        Wait::Report(_) | Wait::Ready(_) | Wait::Ended => (TurnKind::Stop, WorkerState::Finished, worker.visit),
    };
    if (state, visit) != (worker.state, worker.visit) {
        change.emit(MachineEvent::WorkerChanged { state, visit });
    }
    Ok(kind)
}

/// Whether it may take another activity. In a short workflow that is only a step, so their number does not count.
fn has_room(change: &Change<'_>, worker: &Worker) -> Result<bool, Refusal> {
    let context_tokens = change.machine()?.setup.context_tokens;
    let standing = change.session().standing(&worker.id.to_string(), context_tokens, change.env.settings);
    Ok(standing.may_continue || (change.workflow()?.is_short() && standing.delivered_chars <= standing.budget_chars))
}

/// The coordinator speaks only once its workers have returned, so any that is still at work was lost. Returns those.
pub(super) fn retire_lost(change: &mut Change<'_>) -> Result<Vec<AgentId>, Refusal> {
    let machine = change.machine()?;
    let workers = machine.branches.iter().filter_map(|branch| branch.worker.as_ref());
    let has_any_begun = workers.into_iter().any(|worker| has_begun(&machine, worker.id));
    let mut lost = Vec::new();
    for (branch, worker) in machine.active_workers() {
        let change = &mut change.in_branch(branch);
        // A client may run only so many at a time, which says nothing against this work.
        if has_any_begun && !has_begun(&machine, worker) {
            change.emit(MachineEvent::WorkerRetired);
        } else {
            lose(change)?;
        }
        lost.push(worker);
    }
    Ok(lost)
}

/// Whether the worker has called since the coordinator's latest turn.
pub(crate) fn has_begun(machine: &Machine, worker: AgentId) -> bool {
    let latest = |agent| -> Option<TurnNumber> {
        let agent = machine.agents.get(&agent)?;
        agent.turn.as_ref().map(|turn| turn.number).or(agent.last_cited.as_ref().map(|(number, _)| *number))
    };
    latest(worker) > latest(AgentId::Coordinator)
}

/// Retires the branch's worker. Work that loses worker after worker would be paid for without end, so the user is asked.
pub(super) fn lose(change: &mut Change<'_>) -> Result<(), Refusal> {
    change.emit(MachineEvent::WorkerLost);
    let branch = change.branch()?;
    if let Wait::Report(plan) = &branch.wait
        && branch.workers_lost >= MAX_LOST_WORKERS
    {
        let place = Script::current(change)?.place_name();
        let steps = if plan.steps.is_empty() { String::new() } else { format!(": {}", plan.steps.join(", ")) };
        let message = format!("{MAX_LOST_WORKERS} workers in a row left the same work in `{place}` unfinished{steps}.");
        if change.machine()?.launcher.is_some() && questions::is_run_unattended(change) {
            sessions::fail(change, message);
        } else {
            stepping::ask_blocked(change, message, plan.clone())?;
        }
    }
    Ok(())
}

/// Gives a worker to every branch that has work for one. `None` if none has.
pub(super) fn dispatch(change: &mut Change<'_>, lost: &[AgentId]) -> Result<Option<DispatchOrder>, Refusal> {
    let machine = change.machine()?;
    let (mut hires, mut remarks, mut first_plan) = (Vec::new(), Vec::new(), None);
    for branch in machine.branches.iter().filter(|branch| machine.is_delegated(branch.id)) {
        let Some(Effect::Work(plan)) = branch.effect() else { continue };
        first_plan = first_plan.or(Some(plan));
        hires.push(hire(&mut change.in_branch(branch.id), branch, &mut remarks)?);
    }
    let Some(plan) = first_plan else { return Ok(None) };
    remarks.extend(lost.iter().map(|worker| format!("`{worker}` left its work unfinished and is retired.")));
    Ok(Some(DispatchOrder {
        announcement: announce(change, plan, &hires)?,
        remark: (!remarks.is_empty()).then(|| remarks.join("\n")),
        first: hires.remove(0),
        others: hires,
    }))
}

fn announce(change: &Change<'_>, plan: &Plan, hires: &[Hire]) -> Result<String, Refusal> {
    let script = Script::current(change)?;
    let names: Vec<_> = hires.iter().filter_map(|hire| hire.branch.as_deref()).collect();
    Ok(match names[..] {
        [] => {
            let ahead = &script.steps[plan.first_step().unwrap_or_default().0..];
            announcement(change, script.workflow, script.activity, ahead)
        }
        [name] if hires[0].resumes.is_some() => format!("Next: the rest of {name}."),
        [name] => format!("Next: {name}, by a fresh worker."),
        _ => format!("Next, at once: {}.", names.join(", ")),
    })
}

/// Starts a worker for the branch, or brings back the one that stopped partway.
pub(super) fn hire(change: &mut Change<'_>, branch: &Branch, remarks: &mut Vec<String>) -> Result<Hire, Refusal> {
    let (machine, script, visit) = (change.machine()?, Script::current(change)?, change.session().visit.number);
    // A question at either end of an activity is asked between workers, so only one stopped partway comes back.
    let paused = branch.worker.as_ref().filter(|worker| worker.visit == visit);
    let returning = paused.filter(|worker| is_worth_resuming(change, worker, remarks));
    let resumes = returning.and_then(|worker| Some(machine.turn(worker.id)?.number));
    let agent = returning.map_or(AgentId::Worker(machine.workers_started + 1), |worker| worker.id);
    change.emit(match returning {
        Some(_) => MachineEvent::WorkerChanged { state: WorkerState::Active, visit },
        None => MachineEvent::WorkerStarted { visit },
    });
    let (branch, model) = (script.branch_name(), script.model());
    change.emit(History::ActivityDispatched(Dispatch {
        agent_id: agent.to_string(),
        dispatch: if resumes.is_some() { DispatchKind::Resume } else { DispatchKind::Fresh },
        branch: branch.clone(),
        model,
        ..Dispatch::default()
    }));
    Ok(Hire { agent, resumes, branch, model, is_under_way: false })
}

/// Whether bringing a worker back is cheaper than replacing it. Once its cache has gone cold, the figures are remarked on.
fn is_worth_resuming(change: &Change<'_>, worker: &Worker, remarks: &mut Vec<String>) -> bool {
    let WorkerState::PausedAt(since) = worker.state else { return false };
    let (settings, waited) = (change.env.settings, change.now().millis_since(since));
    let cache = &settings.prompt_cache;
    if waited <= cache.life_millis {
        return true;
    }
    let sent = change.session().context(&worker.id.to_string()).delivered_chars as f64 / settings.chars_per_token;
    // The batch bound takes instructions to be this share of all that a worker comes to hold.
    let held = sent / settings.batch_headroom.max(0.1);
    let resuming = (cache.worker_base_tokens + held) * cache.write_price;
    let replacing = (cache.worker_base_tokens + cache.catch_up_tokens) * cache.write_price;
    remarks.push(format!(
        "After {}, the prompt cache of `{}` has lapsed: resuming it costs about {:.0}K tokens, and a new worker about {:.0}K.",
        duration_text(waited),
        worker.id,
        resuming / 1000.0,
        replacing / 1000.0
    ));
    resuming <= replacing
}

/// Gives the branches' work to the caller, if it was told to start workers for it and none has begun.
pub(super) fn go_solo(change: &mut Change<'_>) -> Result<bool, Refusal> {
    let machine = change.machine()?;
    let workers: Vec<(BranchId, _)> = machine.active_workers().collect();
    if machine.setup.delegate || workers.is_empty() || workers.iter().any(|(_, worker)| has_begun(&machine, *worker)) {
        return Ok(false);
    }
    change.emit(MachineEvent::WentSolo);
    for branch in machine.branches.iter().filter(|branch| branch.worker.is_some()) {
        change.in_branch(branch.id).emit(MachineEvent::WorkerRetired);
    }
    Ok(true)
}
