//! What a launcher needs to know of a run: whom to start, with what, and how each worker stands.
//!
//! A launcher holds the run under a lease, as a process holds a job. Meanwhile no agent can be its coordinator.

use indexmap::IndexSet;
use workflow_corpus::{ModelSize, Purpose};

use crate::change::Change;
use crate::decide::{Advance, Command, execute};
pub use crate::decide::{Return, Round};
use crate::machine::{
    AgentId, Effect, Item, Machine, MachineEvent, Plan, Reason, Receipt, TurnKind, TurnNumber, Wait, WorkerState,
};
use crate::questions::is_run_unattended;
use crate::refusal::Refusal;
use crate::state::{Session, Status};
use crate::stepping::commands::{CommandStep, text_of};
use crate::stepping::consent::{Runner, command_steps, runner_of};
pub use crate::stepping::results::last_finding;
use crate::stepping::script::Script;

/// Longer than a job's, since it is renewed for hours.
pub const LEASE_MILLIS: u64 = 120_000;
/// What a `stop` turn says to a worker that has no coordinator to return to.
pub const STOP: &str = "Stop now. Say in one line what you did, and make no further call.";

/// A worker to start.
#[derive(Debug, Clone)]
pub struct Assignment {
    pub agent: AgentId,
    /// Whether it goes on with the conversation that it had.
    pub resumes: bool,
    /// The name of its branch, unless that is the trunk.
    pub branch: Option<String>,
    pub model: Option<ModelSize>,
    /// The whole text of its first turn.
    pub turn: String,
}

/// What a round has for the launcher.
#[derive(Debug, Default)]
pub struct Orders {
    pub assignments: Vec<Assignment>,
    /// For the user.
    pub messages: Vec<String>,
    /// Whether some work is left without a worker.
    pub is_short_handed: bool,
}

/// What a worker must be able to do in the turn that it has.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Rights {
    pub may_edit: bool,
    pub commands: Vec<String>,
}

/// How a worker stands. It needs no definitions.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Standing {
    Working(Work),
    /// Its branch is running a command.
    AwaitingCommand,
    /// Its branch waits for the user.
    AwaitingAnswer,
    /// What it was waiting for has happened, and it has yet to be told.
    Behind,
    /// The run has ended or gone back since it took the work that it is doing.
    Overtaken,
    /// It has no more to do.
    Free,
}

impl Standing {
    pub fn work(self) -> Option<Work> {
        if let Self::Working(work) = self { Some(work) } else { None }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Work {
    pub turn: TurnNumber,
    pub activity: String,
    pub steps: Vec<String>,
    pub may_edit: bool,
}

pub fn coordinate(change: &mut Change<'_>, round: &Round<'_>) -> Result<Orders, Refusal> {
    execute(change, Command::Coordinate(round))?;
    let machine = change.machine()?;
    let mut orders = Orders { messages: machine.messages_to_relay.clone(), ..Orders::default() };
    if !orders.messages.is_empty() {
        change.emit(MachineEvent::MessagesTaken);
    }
    for branch in machine.branches.iter().filter(|branch| matches!(branch.effect(), Some(Effect::Work(_)))) {
        match &branch.worker {
            Some(worker) if round.alive.contains(&worker.id) => {}
            Some(worker) if worker.state == WorkerState::Active => {
                let stop = machine.turn(worker.id).map(|turn| turn.number);
                orders.assignments.push(assign(change, worker.id, stop, stop.is_some())?);
            }
            _ => orders.is_short_handed = true,
        }
    }
    Ok(orders)
}

/// The turn that a worker has already, for a new process. Unless that `resumes` its conversation, it holds nothing.
pub fn reassign(change: &mut Change<'_>, agent: AgentId, resumes: bool) -> Result<Assignment, Refusal> {
    if !resumes {
        return assign(change, agent, None, false);
    }
    let turn = crate::guided::carry_on(change, Some(&agent.to_string()), None)?.text();
    assignment(change, agent, turn, true)
}

fn assign(
    change: &mut Change<'_>,
    agent: AgentId,
    cited: Option<TurnNumber>,
    resumes: bool,
) -> Result<Assignment, Refusal> {
    let call = Advance { agent: Some(agent.to_string()), turn: cited, ..Advance::default() };
    let turn = crate::guided::advance(change, &call)?.text();
    assignment(change, agent, turn, resumes)
}

fn assignment(change: &mut Change<'_>, agent: AgentId, turn: String, resumes: bool) -> Result<Assignment, Refusal> {
    let branch = change.machine()?.branch_of(agent).map(|branch| branch.id).unwrap_or_default();
    let script = Script::current(&change.in_branch(branch))?;
    Ok(Assignment { agent, resumes, branch: script.branch_name(), model: script.model(), turn })
}

pub fn standing(session: &Session, agent: AgentId) -> Standing {
    let Some((machine, turn)) = session.guided.as_deref().and_then(|machine| Some((machine, machine.turn(agent)?)))
    else {
        return Standing::Free;
    };
    let is_paused = machine.worker(agent).is_some_and(|worker| matches!(worker.state, WorkerState::PausedAt(_)));
    match (&turn.kind, machine.branch(turn.branch).map(|branch| &branch.wait), turn.has_branch_moved) {
        (TurnKind::Work, Some(Wait::Report(plan)), false) => Standing::Working(Work {
            turn: turn.number,
            activity: session.header.current_activity.clone(),
            steps: step_names(plan, session),
            may_edit: !plan.forbids_edits,
        }),
        (TurnKind::Work, ..) => Standing::Overtaken,
        (TurnKind::Waiting, _, false) => Standing::AwaitingCommand,
        (TurnKind::Waiting, _, true) => Standing::Behind,
        (TurnKind::Stop, Some(Wait::Answer { .. } | Wait::Queued { .. }), _) if is_paused => Standing::AwaitingAnswer,
        (TurnKind::Stop, _, true) if is_paused && session.header.status == Status::Running => Standing::Behind,
        _ => Standing::Free,
    }
}

/// Whether some worker is to run a command in the server's place.
pub fn is_a_command_left_to_a_worker(session: &Session) -> bool {
    let mut waits = session.guided.iter().flat_map(|machine| &machine.branches).map(|branch| &branch.wait);
    waits.any(|wait| matches!(wait, Wait::Report(plan) if plan.items.iter().any(|item| matches!(item, Item::Run(_)))))
}

/// A turn that only asks for values has no steps, and goes by its activity.
fn step_names(plan: &Plan, session: &Session) -> Vec<String> {
    if plan.steps.is_empty() { vec![session.header.current_activity.clone()] } else { plan.steps.clone() }
}

/// Whether the worker's report of this turn said that it was done. `None` if no report of it was taken.
pub fn was_done(machine: &Machine, agent: AgentId, turn: TurnNumber) -> Option<bool> {
    let Some((cited, Receipt::Report { .. })) = &machine.agents.get(&agent)?.last_cited else { return None };
    let is_blocked = machine.branch_of(agent).is_some_and(|branch| {
        matches!(
            branch.wait,
            Wait::Answer { reason: Reason::Blocked(_), .. } | Wait::Queued { reason: Reason::Blocked(_), .. }
        )
    });
    (*cited == turn).then_some(!is_blocked)
}

/// `project_commands` are the texts in the project's settings that the user has allowed.
pub fn rights(change: &mut Change<'_>, agent: AgentId, project_commands: &[String]) -> Result<Rights, Refusal> {
    let machine = change.machine()?;
    let Some((branch, Wait::Report(plan))) = machine.branch_of(agent).map(|branch| (branch.id, &branch.wait)) else {
        return Ok(Rights::default());
    };
    let change = &change.in_branch(branch);
    let mut commands: IndexSet<&str> = project_commands.iter().map(String::as_str).collect();
    let mut withheld = Vec::new();
    for (_, command) in command_steps(change.workflow()?) {
        let Some(text) = text_of(command, &machine.commands) else { continue };
        if command.purpose == Purpose::Run {
            // It does something, perhaps only after an approval.
            withheld.push(text);
        } else if runner_of(change, command)? == Runner::Server {
            commands.insert(text);
        }
    }
    commands.retain(|text| !withheld.contains(text));
    // Unattended, a command is left to the agent because nobody allowed it. Otherwise the user chose that.
    for item in plan.items.iter().filter(|_| !is_run_unattended(change)) {
        if let Item::Run(attempt) | Item::Fix(attempt) = item {
            let step = CommandStep::at(change, *attempt)?;
            let is_theirs = runner_of(change, step.command)? == Runner::Agent;
            commands.extend(text_of(step.command, &machine.commands).filter(|_| is_theirs));
        }
    }
    commands.sort_unstable();
    Ok(Rights { may_edit: !plan.forbids_edits, commands: commands.into_iter().map(str::to_owned).collect() })
}
