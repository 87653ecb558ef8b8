//! What an agent is in the middle of, for a client's hook. It needs no definitions.

use crate::decide::{has_begun, is_overtaken};
use crate::machine::{AgentId, TurnKind, TurnNumber, Wait};
use crate::state::{Session, Status};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum InHand<'s> {
    /// The run has ended, or the agent has been told to stop.
    Nothing,
    /// The user has to answer before it can go on.
    Question,
    /// Workers that it started are at work.
    Workers,
    Work {
        steps: &'s [String],
        may_edit: bool,
    },
    /// It has only to call again, or to start its workers.
    Call,
}

pub fn in_hand(session: &Session, agent: AgentId) -> InHand<'_> {
    let machine = session.guided.as_deref().filter(|_| session.header.status == Status::Running);
    let Some((machine, turn)) = machine.and_then(|machine| Some((machine, machine.turn(agent)?))) else {
        return InHand::Nothing;
    };
    match (&turn.kind, machine.branch(turn.branch).map(|branch| &branch.wait)) {
        (TurnKind::Stop, _) => InHand::Nothing,
        (TurnKind::Work, Some(Wait::Report(plan))) if !is_overtaken(session, machine, turn) => {
            InHand::Work { steps: &plan.steps, may_edit: !plan.forbids_edits }
        }
        _ if session.open_checkpoint().is_some() => InHand::Question,
        (TurnKind::Dispatch(_), _) if machine.active_workers().any(|(_, worker)| has_begun(machine, worker)) => {
            InHand::Workers
        }
        _ => InHand::Call,
    }
}

/// The coordinator's `ask` turn, while its question is open.
pub fn open_question_turn(session: &Session) -> Option<TurnNumber> {
    let turn = session.guided.as_ref()?.turn(AgentId::Coordinator)?;
    (turn.kind == TurnKind::Ask && !turn.has_branch_moved).then_some(turn.number)
}
