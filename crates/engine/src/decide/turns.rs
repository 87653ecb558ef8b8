//! Which turn each agent has: issuing one, taking its receipt, and replacing one that events have overtaken.

use workflow_syntax::clip;

use super::workers;
use crate::change::Change;
use crate::machine::{
    AgentId, BranchId, Machine, MachineEvent, Receipt, Turn, TurnKind, TurnNumber, Wait, WorkerState,
};
use crate::refusal::Refusal;
use crate::state::{OpenCheckpoint, Private, Session};
use crate::stepping::forks;
use crate::{evidence, next_call, stepping};

/// Evidence older than this is gathered again for a new turn.
const FRESH_MILLIS: u64 = 1000;

/// The agent that a call names, or with no name the coordinator.
pub(crate) fn agent_named(change: &Change<'_>, name: Option<&str>) -> Result<AgentId, Refusal> {
    let machine = change.machine()?;
    let Some(name) = name else { return Ok(AgentId::Coordinator) };
    match AgentId::parse(name) {
        Some(agent) if machine.agents.contains_key(&agent) => Ok(agent),
        Some(agent @ AgentId::Worker(number)) if (1..=machine.workers_started).contains(&number) => {
            Err(Refusal::Retired(agent))
        }
        _ => Err(Refusal::OutOfTurn {
            fault: format!("Run {} has no agent `{}`.", change.index, clip(name)),
            next_call: format!(
                "A worker uses the id in its prompt; anyone else omits `agent`: {}",
                next_call::call_text("advance", change.index, AgentId::Coordinator, "")
            ),
        }),
    }
}

/// Steps the run on, and gives the agent a new turn in place of any that it has. A worker steps only its own branch.
pub(super) fn issue(change: &mut Change<'_>, agent: AgentId) -> Result<(), Refusal> {
    let (branch, kind) = match agent {
        AgentId::Coordinator => coordinators_turn(&mut change.in_branch(BranchId::TRUNK))?,
        AgentId::Worker(_) => workers_turn(change, agent)?,
    };
    // A command that ends between calls leaves its question open before anyone is there to read it.
    let is_stale = |open: &OpenCheckpoint| change.now().millis_since(open.yielded_at) > FRESH_MILLIS;
    let is_asking = change.machine()?.asking().is_some_and(|asking| asking.id == branch);
    if is_asking && change.session().open_checkpoint().is_some_and(is_stale) {
        evidence::record(change);
    }
    let mark = change.session().context(&agent.to_string()).ledger.mark();
    change.in_branch(branch).emit(MachineEvent::TurnIssued { agent, kind, mark });
    change.count();
    Ok(())
}

/// Work comes before a question, so that a branch which asks holds up no other.
fn coordinators_turn(change: &mut Change<'_>) -> Result<(BranchId, TurnKind), Refusal> {
    let lost = workers::retire_lost(change)?;
    stepping::settle(change)?;
    if let Some(order) = workers::dispatch(change, &lost)? {
        return Ok((BranchId::TRUNK, TurnKind::Dispatch(order)));
    }
    let machine = change.machine()?;
    if let Some(branch) = machine.branches.iter().find(|branch| matches!(branch.wait, Wait::Report(_))) {
        forks::note_solo_work(&mut change.in_branch(branch.id))?;
        return Ok((branch.id, TurnKind::Work));
    }
    Ok(match (machine.asking(), machine.jobs().next()) {
        (Some(branch), _) => (branch.id, TurnKind::Ask),
        (None, Some((branch, _))) => (branch, TurnKind::Waiting),
        (None, None) => (BranchId::TRUNK, TurnKind::Done),
    })
}

fn workers_turn(change: &mut Change<'_>, agent: AgentId) -> Result<(BranchId, TurnKind), Refusal> {
    let own = |change: &Change<'_>| change.machine().map(|machine| machine.branch_of(agent).map(|branch| branch.id));
    if let Some(branch) = own(change)? {
        stepping::settle(&mut change.in_branch(branch))?;
    }
    match own(change)? {
        Some(branch) => Ok((branch, workers::next_turn(&mut change.in_branch(branch))?)),
        None => Ok((BranchId::GONE, TurnKind::Stop)),
    }
}

/// Takes the citing of a turn as proof that it arrived, and issues the next.
pub(super) fn accept(change: &mut Change<'_>, agent: AgentId, turn: &Turn, receipt: Receipt) -> Result<(), Refusal> {
    change.emit(Private::Cited { agent_id: agent.to_string(), turn: turn.number.0 });
    change.emit(MachineEvent::TurnCited { agent, receipt });
    issue(change, agent)
}

/// Replaces the agent's turn if events elsewhere have overtaken it.
pub(super) fn refresh(change: &mut Change<'_>, agent: AgentId) -> Result<(), Refusal> {
    let machine = change.machine()?;
    if machine.turn(agent).is_none_or(|turn| is_overtaken(&change.session(), &machine, turn)) {
        issue(change, agent)?;
    }
    Ok(())
}

/// The same, and a turn that stays is brought up to date with the user's notes and its worker's progress.
pub(super) fn repeat(change: &mut Change<'_>, agent: AgentId) -> Result<(), Refusal> {
    refresh(change, agent)?;
    let machine = change.machine()?;
    let is_behind = |turn: &Turn| turn.note_count < machine.notes.len() || matches!(turn.kind, TurnKind::Dispatch(_));
    if machine.turn(agent).is_some_and(is_behind) {
        change.emit(MachineEvent::TurnRepeated { agent, mark: None });
    }
    Ok(())
}

pub(crate) fn is_overtaken(session: &Session, machine: &Machine, turn: &Turn) -> bool {
    let worker = machine.branch(turn.branch).and_then(|branch| branch.worker.as_ref());
    match (&turn.kind, worker.map(|worker| worker.state)) {
        (TurnKind::Dispatch(_), _) => session.header.status.is_stopped(),
        (TurnKind::Stop, Some(WorkerState::Active)) => true,
        // Until the coordinator hears that it stopped, a worker whose question is answered can simply go on.
        (TurnKind::Stop, Some(WorkerState::PausedAt(_))) => {
            let coordinators = machine.turn(AgentId::Coordinator);
            let is_awaited = coordinators.is_some_and(|turn| matches!(turn.kind, TurnKind::Dispatch(_)));
            turn.has_branch_moved && (is_awaited || machine.launcher.is_some())
        }
        (TurnKind::Stop, _) => false,
        (TurnKind::Work | TurnKind::Waiting | TurnKind::Ask | TurnKind::Done, _) => turn.has_branch_moved,
    }
}

/// What is on record for a turn that led to the agent's current one. Any other is refused.
pub(super) fn receipt_for(change: &Change<'_>, id: AgentId, cited: TurnNumber) -> Result<Receipt, Refusal> {
    let machine = change.machine()?;
    if let Some(agent) = machine.agents.get(&id) {
        if let Some((_, receipt)) = agent.last_cited.as_ref().filter(|(number, _)| *number == cited) {
            return Ok(receipt.clone());
        }
        if agent.replaced_turns.contains(&cited) {
            return Ok(Receipt::Void);
        }
    }
    // A worker that left out its id would retire itself by making the coordinator's call.
    if id == AgentId::Coordinator
        && let Some((worker, turn)) = (machine.agents.iter())
            .find_map(|(id, agent)| Some((*id, agent.turn.as_ref().filter(|turn| turn.number == cited)?)))
    {
        let fault = format!("Turn {cited} is for worker `{worker}`, whose call is");
        return Err(Refusal::OutOfTurn { fault, next_call: next_call::answering(change, worker, turn)? });
    }
    Err(out_of_turn(change, id, &format!("Turn {cited} is not your current turn.")))
}

/// A refusal that ends with the call to make instead.
pub(super) fn out_of_turn(change: &Change<'_>, agent: AgentId, fault: &str) -> Refusal {
    match next_call::correction(change, agent) {
        Ok(next_call) => Refusal::OutOfTurn { fault: fault.to_owned(), next_call },
        Err(refusal) => refusal,
    }
}
