//! The coming and going of workers in a delegated run.

use crate::announcement::announcement;
use crate::change::Change;
use crate::machine::{
    AgentId, DispatchOrder, Effect, Machine, MachineEvent, Plan, TurnKind, Wait, Worker, WorkerState,
};
use crate::refusal::Refusal;
use crate::state::{Dispatch, DispatchKind, History};
use crate::stepping::{self, script::Script};
use crate::time::duration_text;

/// This many workers may leave the same work unfinished before the user is asked.
const MAX_LOST_WORKERS: u64 = 3;

/// Whether the worker that is calling goes on or returns to the coordinator.
pub(super) fn next_turn(change: &mut Change<'_>, machine: &Machine, effect: Option<&Effect<'_>>) -> TurnKind {
    let Some(worker) = machine.worker().filter(|worker| worker.state != WorkerState::Dismissed) else {
        return TurnKind::Stop;
    };
    let session = change.session();
    let standing = session.standing(&worker.id.to_string(), machine.setup.context_tokens, change.env.settings);
    let (state, visit) = match effect {
        Some(Effect::Work(_)) if worker.visit == session.visit.number || standing.may_continue => {
            (WorkerState::Active, session.visit.number)
        }
        // It stays, since it knows best how to fix a failure.
        Some(Effect::Run(_)) => (WorkerState::Active, worker.visit),
        Some(Effect::Ask(_)) => (WorkerState::PausedAt(change.now()), worker.visit),
        Some(Effect::Work(_)) | None => (WorkerState::Finished, worker.visit),
    };
    if (state, visit) != (worker.state, worker.visit) {
        change.emit(MachineEvent::WorkerChanged { state, visit });
    }
    match effect {
        Some(Effect::Run(_)) => TurnKind::Waiting,
        _ if state == WorkerState::Active => TurnKind::Work,
        _ => TurnKind::Stop,
    }
}

/// Work that loses worker after worker would otherwise be paid for without end.
pub(super) fn retire_lost(change: &mut Change<'_>) -> Result<(), Refusal> {
    change.emit(MachineEvent::WorkerLost);
    let machine = change.machine()?;
    let branch = machine.branch();
    if let Wait::Report(plan) = &branch.wait
        && branch.workers_lost >= MAX_LOST_WORKERS
    {
        let activity = change.session().header.current_activity.clone();
        let steps = if plan.steps.is_empty() { String::new() } else { format!(": {}", plan.steps.join(", ")) };
        let message =
            format!("{MAX_LOST_WORKERS} workers in a row left the same work in `{activity}` unfinished{steps}.");
        stepping::ask_blocked(change, message, plan.clone())?;
    }
    Ok(())
}

/// Starts a worker for the plan, or brings back the one that stopped for a question.
pub(super) fn dispatch(change: &mut Change<'_>, plan: &Plan, lost: Option<AgentId>) -> Result<DispatchOrder, Refusal> {
    let (machine, script, visit) = (change.machine()?, Script::current(change)?, change.session().visit.number);
    let ahead = &script.steps[plan.first_step().unwrap_or_default().0..];
    let announcement = announcement(change, script.workflow, script.activity, ahead);

    // A question at either end of an activity is asked between workers, so only one stopped partway comes back.
    let paused = machine.worker().filter(|worker| worker.visit == visit);
    let (is_worth_resuming, remark) = match paused {
        Some(worker) => price_resuming(change, worker),
        None => (false, lost.map(|worker| format!("`{worker}` left its work unfinished and is retired."))),
    };
    let returning = paused.filter(|_| is_worth_resuming);
    let resumes = returning.and_then(|worker| Some(machine.turn(worker.id)?.number));
    let agent = returning.map_or(AgentId::Worker(machine.workers_started + 1), |worker| worker.id);
    change.emit(match returning {
        Some(_) => MachineEvent::WorkerChanged { state: WorkerState::Active, visit },
        None => MachineEvent::WorkerStarted { visit },
    });
    note_dispatch(change, agent, if resumes.is_some() { DispatchKind::Resume } else { DispatchKind::Fresh });
    Ok(DispatchOrder { agent, resumes, announcement, remark, is_under_way: false })
}

/// Whether bringing a worker back is cheaper than replacing it, and the figures once its cache has gone cold.
fn price_resuming(change: &Change<'_>, worker: &Worker) -> (bool, Option<String>) {
    let WorkerState::PausedAt(since) = worker.state else { return (false, None) };
    let (settings, waited) = (change.env.settings, change.now().millis_since(since));
    let cache = &settings.prompt_cache;
    if waited <= cache.life_millis {
        return (true, None);
    }
    let sent = change.session().context(&worker.id.to_string()).delivered_chars as f64 / settings.chars_per_token;
    // The batch bound takes instructions to be this share of all that a worker comes to hold.
    let held = sent / settings.batch_headroom.max(0.1);
    let resuming = (cache.worker_base_tokens + held) * cache.write_price;
    let replacing = (cache.worker_base_tokens + cache.catch_up_tokens) * cache.write_price;
    let remark = format!(
        "After {}, the prompt cache of `{}` has lapsed: resuming it costs about {:.0}K tokens, and a new worker about {:.0}K.",
        duration_text(waited),
        worker.id,
        resuming / 1000.0,
        replacing / 1000.0
    );
    (resuming <= replacing, Some(remark))
}

pub(super) fn note_dispatch(change: &mut Change<'_>, agent: AgentId, dispatch: DispatchKind) {
    change.emit(History::ActivityDispatched(Dispatch { agent_id: agent.to_string(), dispatch, ..Dispatch::default() }));
}
