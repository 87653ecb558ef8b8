//! What a person needs to be told about a session that its status does not say.

use workflow_corpus::{Checkpoint, TERMINAL};

use crate::machine::{AgentId, Machine, TurnKind, Wait};
use crate::state::{Run, Session, Status};
use crate::time::Timestamp;

impl Run {
    /// Whether a session has moved without its agent, as by an answer, and goes no further until the agent calls.
    pub fn awaits_agent(&self, session: &Session) -> bool {
        let is_free = session.header.status == Status::Running && session.open_checkpoint().is_none();
        // A launcher starts the worker again that has a child run.
        let is_launchers = self.ancestors(session).any(|above| above.driven_until().is_some());
        is_free && !is_launchers && session.guided.as_deref().is_some_and(Machine::awaits_agent)
    }
}

impl Session {
    /// For a running session that no agent coordinates: the time after which no launcher is known to either.
    pub fn driven_until(&self) -> Option<Timestamp> {
        let machine = self.guided.as_deref().filter(|_| self.header.status == Status::Running)?;
        let until = machine.launcher.as_ref().map_or(self.header.started_at, |lease| lease.until);
        machine.turn(AgentId::Coordinator).is_none().then_some(until)
    }

    /// Whether the user cancelled it with an option that leads to the workflow's end, and so to `completed`.
    pub fn is_cancelled(&self) -> bool {
        let Some(answer) = self.visit.answered.last().and_then(|id| self.answer_in_visit(id)) else { return false };
        let target = answer.effects.as_ref().and_then(|effects| effects.transitioned_to.as_deref());
        let has_ended = match self.header.status {
            Status::Running => target == Some(TERMINAL),
            status => status == Status::Completed,
        };
        // The short format, whose answers are variables with a `choice`, says for itself which option cancels.
        let mut written = answer.effects.iter().flat_map(|effects| effects.variables_set.values());
        has_ended
            && !written.any(|value| value.get("choice").is_some())
            && Checkpoint::CANCELLING_IDS.contains(&answer.option_id.as_str())
    }
}

impl Machine {
    fn awaits_agent(&self) -> bool {
        self.turn(AgentId::Coordinator).is_some_and(|turn| match turn.kind {
            TurnKind::Ask | TurnKind::Work | TurnKind::Done => turn.has_branch_moved,
            // A command that ends moves the run as well, but only an answer leaves it ready.
            TurnKind::Waiting => self.branches.iter().any(|branch| matches!(branch.wait, Wait::Ready(_))),
            // The coordinator is waiting for its workers, and will call when they return.
            TurnKind::Dispatch(_) | TurnKind::Stop => false,
        })
    }

    /// The mark of the project's files when the run began. `None` outside a git checkout.
    pub fn files_at_start(&self) -> Option<&str> {
        self.findings.files_at_start.as_deref()
    }

    /// How many of the first [`Machine::notes`] some agent has been sent.
    pub fn notes_sent(&self) -> usize {
        self.agents.values().filter_map(|agent| Some(agent.turn.as_ref()?.note_count)).max().unwrap_or_default()
    }
}
