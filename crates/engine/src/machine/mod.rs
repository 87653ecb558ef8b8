//! The state of a guided run. Each branch waits for one thing, and each agent has one turn in hand.
//!
//! Invariants: only [`Machine::apply`] changes it, and that needs no definitions. The journal and `session.json` store
//! these types, so reshaping one takes a new format and an upgrade.

mod agent;
mod branch;
mod commands;
mod event;
mod findings;
mod ids;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use workflow_syntax::ContentHash;

pub use agent::{Agent, DispatchOrder, Receipt, Turn, TurnKind, Worker, WorkerState};
pub use branch::{Branch, Briefing, Frame, Item, Next, Place, Plan, Reason, Wait};
pub use commands::{Attempt, CommandEvent, Commands, Job, Lease, Pass, ProjectCommand, Request};
pub use event::MachineEvent;
pub use findings::{Approval, CommandFinding, DocumentFinding, Finding, Findings, Remark};
pub use ids::{AgentId, COORDINATOR, StepIndex, TurnNumber};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    /// The hash of the corpus that the run is pinned to.
    pub definitions: ContentHash,
    /// The corpus that it moves on to at its next activity.
    pub next_definitions: Option<ContentHash>,
    pub(crate) setup: Setup,
    pub(crate) branches: [Branch; 1],
    /// The coordinator, and each worker that is not retired.
    pub(crate) agents: BTreeMap<AgentId, Agent>,
    pub(crate) workers_started: u64,
    pub(crate) last_turn: TurnNumber,
    /// What the user has said along the way, oldest first. Each context is sent each once.
    pub(crate) notes: Vec<Note>,
    /// Messages for the user, which the coordinator's next turn carries.
    pub(crate) messages_to_relay: Vec<String>,
    /// Messages that the user has not been shown yet. A form opens with them.
    pub(crate) messages_unshown: Vec<String>,
    /// The digest of the call that started the run, until the run moves. The same call is a resend until then.
    pub(crate) start_digest: Option<ContentHash>,
    /// The same, for the latest amendment.
    pub(crate) amendment_digest: Option<ContentHash>,
    #[serde(default, skip_serializing_if = "Commands::is_empty")]
    pub(crate) commands: Commands,
    #[serde(default, skip_serializing_if = "Findings::is_empty")]
    pub(crate) findings: Findings,
}

/// What is chosen when a run starts.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub delegate: bool,
    pub attendance: Attendance,
    /// The size of a worker's context window.
    pub context_tokens: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Attendance {
    Attended,
    /// Soft checkpoints take their defaults at once.
    Unattended,
    /// Only an approver answers, so no word from an agent can hurry a default.
    Approver,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub text: String,
    /// The checkpoint whose answer it came with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<String>,
}

/// What a machine needs from outside before it can go on.
#[derive(Debug, Clone, Copy)]
pub enum Effect<'m> {
    /// An agent has to do this work.
    Work(&'m Plan),
    /// The user has to be asked the session's open question.
    Ask(&'m Reason),
    /// A process has to run this job, unless one is doing so.
    Run(&'m Job),
}

impl Machine {
    pub(crate) fn branch(&self) -> &Branch {
        &self.branches[0]
    }

    /// Derived from the state, so a crash loses none.
    pub fn pending(&self) -> Vec<Effect<'_>> {
        let effects = self.branches.iter().filter_map(|branch| match &branch.wait {
            Wait::Report(plan) => Some(Effect::Work(plan)),
            Wait::Answer { reason, .. } => Some(Effect::Ask(reason)),
            Wait::Job(job) => Some(Effect::Run(job)),
            Wait::Ready(_) | Wait::Ended => None,
        });
        effects.collect()
    }

    /// The ids of the technique steps that an agent is working on.
    pub fn current_steps(&self) -> &[String] {
        if let Wait::Report(plan) = &self.branch().wait { &plan.steps } else { &[] }
    }

    /// What the user has allowed, and has yet to be stored for the project. It is derived in the same way.
    pub fn unsaved_consent(&self) -> &[Request] {
        &self.commands.unsaved
    }

    /// The evidence beneath the latest question, or at the run's end.
    pub fn evidence_lines(&self) -> &[String] {
        &self.findings.shown
    }

    /// Why the run failed, if it did.
    pub fn failure(&self) -> Option<&str> {
        self.findings.failure.as_deref()
    }

    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// The turn that the agent has in hand.
    pub(crate) fn turn(&self, agent: AgentId) -> Option<&Turn> {
        self.agents.get(&agent)?.turn.as_ref()
    }

    /// The worker that was dispatched last.
    pub(crate) fn worker(&self) -> Option<&Worker> {
        self.branch().worker.as_ref()
    }

    pub(crate) fn active_worker(&self) -> Option<AgentId> {
        self.worker().filter(|worker| worker.state == WorkerState::Active).map(|worker| worker.id)
    }

    /// The turn numbers that name the open question: every one since it was asked.
    pub(crate) fn question_turns(&self) -> Option<RangeInclusive<TurnNumber>> {
        let Wait::Answer { turn, .. } = self.branch().wait else { return None };
        Some(turn..=turn.max(self.last_turn))
    }
}
