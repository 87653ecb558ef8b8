//! The state of a guided run. Each branch waits for one thing, and each agent has one turn in hand.
//!
//! Invariants: only [`Machine::apply`] changes it, and that needs no definitions. The journal and `session.json` store
//! these types, so reshaping one takes a new format and an upgrade.

mod agent;
mod apply;
mod branch;
mod commands;
mod event;
mod findings;
mod footing;
mod fork;
mod ids;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use workflow_syntax::ContentHash;

pub use agent::{Agent, DispatchOrder, Hire, Receipt, Turn, TurnKind, Worker, WorkerState};
pub use branch::{Branch, Briefing, Frame, Item, Next, Place, Plan, Query, Reason, Wait};
pub use commands::{Attempt, CommandEvent, Commands, Job, Lease, Pass, ProjectCommand, Request};
pub use event::MachineEvent;
pub use findings::{Approval, CommandFinding, DocumentFinding, Finding, Findings, Remark};
pub use footing::{Footing, Whereabouts};
pub use fork::{Edit, Fork, ForkKind, Local, Locals, Origin, Writes};
pub(crate) use fork::{Merged, add_edit};
pub use ids::{AgentId, BranchId, COORDINATOR, StepIndex, TurnNumber};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    /// The hash of the corpus that the run is pinned to.
    pub definitions: ContentHash,
    /// The corpus that it moves on to at its next activity.
    pub next_definitions: Option<ContentHash>,
    pub(crate) setup: Setup,
    /// The trunk, then those that are under way, oldest first.
    pub(crate) branches: Vec<Arc<Branch>>,
    #[serde(default, skip_serializing_if = "branch::is_zero")]
    pub(crate) branches_started: u64,
    /// The coordinator, and each worker that is not retired.
    pub(crate) agents: BTreeMap<AgentId, Agent>,
    pub(crate) workers_started: u64,
    pub(crate) last_turn: TurnNumber,
    /// What the user has said along the way, oldest first. Each context is sent each once.
    pub(crate) notes: Vec<Note>,
    /// Messages for the user, which the coordinator's next turn carries.
    pub(crate) messages_to_relay: Vec<String>,
    /// Messages that the user has not been shown yet. A form carries them.
    pub(crate) messages_unshown: Vec<String>,
    /// What `say` steps have left for the next question or the ending.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) sayings: Arc<Vec<String>>,
    /// Those that stand above the open question, or at the run's end.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) sayings_shown: Vec<String>,
    /// The digest of the call that started the run, until the run moves. The same call is a resend until then.
    pub(crate) start_digest: Option<ContentHash>,
    /// The same, for the latest amendment.
    pub(crate) amendment_digest: Option<ContentHash>,
    #[serde(default, skip_serializing_if = "Commands::is_empty")]
    pub(crate) commands: Commands,
    #[serde(default, skip_serializing_if = "Findings::is_empty")]
    pub(crate) findings: Findings,
    /// `None` outside a git checkout.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub footing: Option<Footing>,
    /// The lease of the process that coordinates the run in place of an agent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launcher: Option<Lease>,
}

/// What is chosen when a run starts.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    /// Whether workers do the trunk's steps too.
    pub delegate: bool,
    /// Whether the caller does even the steps that are meant for fresh workers, one branch at a time.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_solo: bool,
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

impl Branch {
    pub fn effect(&self) -> Option<Effect<'_>> {
        match &self.wait {
            Wait::Report(plan) => Some(Effect::Work(plan)),
            Wait::Answer { reason, .. } => Some(Effect::Ask(reason)),
            Wait::Job(job) => Some(Effect::Run(job)),
            Wait::Ready(_) | Wait::Queued { .. } | Wait::Join | Wait::Ended => None,
        }
    }
}

impl Machine {
    pub(crate) fn new(definitions: ContentHash, setup: Setup, trunk: Branch) -> Self {
        Self {
            definitions,
            next_definitions: None,
            setup,
            branches: vec![Arc::new(trunk)],
            branches_started: 0,
            agents: [(AgentId::Coordinator, Agent::default())].into(),
            workers_started: 0,
            last_turn: TurnNumber::default(),
            notes: Vec::new(),
            messages_to_relay: Vec::new(),
            messages_unshown: Vec::new(),
            sayings: Arc::default(),
            sayings_shown: Vec::new(),
            start_digest: None,
            amendment_digest: None,
            commands: Default::default(),
            findings: Default::default(),
            footing: None,
            launcher: None,
        }
    }

    pub fn branches(&self) -> &[Arc<Branch>] {
        &self.branches
    }

    pub(crate) fn trunk(&self) -> &Branch {
        &self.branches[0]
    }

    pub(crate) fn branch(&self, id: BranchId) -> Option<&Arc<Branch>> {
        self.branches.iter().find(|branch| branch.id == id)
    }

    pub(crate) fn newest_branch(&self) -> BranchId {
        BranchId(self.branches_started)
    }

    pub(crate) fn children(&self, id: BranchId) -> impl Iterator<Item = &Arc<Branch>> {
        self.branches.iter().filter(move |branch| branch.origin.is_some_and(|origin| origin.parent == id))
    }

    /// The forks that led to a branch, outermost first. Unlike its id, they do not depend on the order of events.
    pub fn origins(&self, id: BranchId) -> Vec<Origin> {
        let origin_of = |id| self.branch(id)?.origin;
        let mut origins: Vec<_> = std::iter::successors(origin_of(id), |origin| origin_of(origin.parent)).collect();
        origins.reverse();
        origins
    }

    /// The branch whose question is open.
    pub fn asking(&self) -> Option<&Arc<Branch>> {
        self.branches.iter().find(|branch| matches!(branch.wait, Wait::Answer { .. }))
    }

    /// Whether a worker does the branch's work, and not the caller.
    pub(crate) fn is_delegated(&self, id: BranchId) -> bool {
        self.launcher.is_some() || if id.is_trunk() { self.setup.delegate } else { !self.setup.is_solo }
    }

    /// Whether one agent does every branch, and so one at a time.
    pub(crate) fn is_solo(&self) -> bool {
        self.setup.is_solo && self.launcher.is_none()
    }

    /// Derived from the state, so a crash loses none.
    pub fn pending(&self) -> Vec<Effect<'_>> {
        self.branches.iter().filter_map(|branch| branch.effect()).collect()
    }

    /// The ids of the steps that agents are working on.
    pub fn current_steps(&self) -> Vec<&str> {
        let plans = self.pending().into_iter().filter_map(|effect| match effect {
            Effect::Work(plan) => Some(plan),
            Effect::Ask(_) | Effect::Run(_) => None,
        });
        let ids: indexmap::IndexSet<_> = plans.flat_map(|plan| &plan.steps).map(String::as_str).collect();
        Vec::from_iter(ids)
    }

    /// What `say` steps put above the open question, or at the run's end.
    pub fn sayings(&self) -> &[String] {
        &self.sayings_shown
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

    /// The git checkout that an agent last called from.
    pub fn checkout(&self) -> Option<&str> {
        Some(&self.footing.as_ref()?.latest.checkout)
    }

    /// The git branch that it had then.
    pub fn git_branch(&self) -> Option<&str> {
        self.footing.as_ref()?.latest.branch.as_deref()
    }

    /// The highest number that an agent or a person may have been given.
    pub(crate) fn highest_turn(&self) -> TurnNumber {
        self.question_turns().map_or(self.last_turn, |turns| *turns.end())
    }

    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// The turn that the agent has in hand.
    pub fn turn(&self, agent: AgentId) -> Option<&Turn> {
        self.agents.get(&agent)?.turn.as_ref()
    }

    /// The branch that a worker is on. `None` if that is gone, and for the coordinator.
    pub(crate) fn branch_of(&self, agent: AgentId) -> Option<&Arc<Branch>> {
        self.branches.iter().find(|branch| branch.is_worked_by(agent))
    }

    pub(crate) fn worker(&self, agent: AgentId) -> Option<&Worker> {
        self.branch_of(agent)?.worker.as_ref()
    }

    /// The workers that were dispatched and have not been told to stop, each with its branch.
    pub(crate) fn active_workers(&self) -> impl Iterator<Item = (BranchId, AgentId)> {
        let workers = self.branches.iter().filter_map(|branch| Some((branch.id, branch.worker.as_ref()?)));
        workers.filter(|(_, worker)| worker.state == WorkerState::Active).map(|(branch, worker)| (branch, worker.id))
    }

    /// The turn numbers that name the open question: every one since it was asked.
    pub(crate) fn question_turns(&self) -> Option<RangeInclusive<TurnNumber>> {
        let Wait::Answer { turn, .. } = self.asking()?.wait else { return None };
        Some(turn..=turn.max(self.last_turn))
    }
}
