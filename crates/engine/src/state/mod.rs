//! A run as its events have left it. Snapshots store these types: add to them, never reshape them.

mod apply;
mod context;
mod details;
pub mod document;
mod event;
pub mod format_1;
mod spending;
mod tally;

use std::collections::{BTreeMap, VecDeque};
use std::ops::RangeInclusive;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use workflow_syntax::variables::Variables;

pub use context::{Context, Standing};
pub use details::*;
pub use event::*;
pub use spending::{Spending, UsageTotals};
pub use tally::{Milestone, Tally, Visit, Writer};

use crate::machine::{BranchId, Machine, Merged, StepIndex, TurnNumber};
use crate::time::Timestamp;

/// A top-level session and every session started under it. They share one journal and one `session.json`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Run {
    pub slug: String,
    /// The real path of the folder that holds its `session.json`.
    pub folder: Option<String>,
    /// By index, the top-level one first.
    pub sessions: IndexMap<String, Arc<Session>>,
    /// The seals of the latest versions of `session.json`, oldest first. They tell a torn pair from an edited one.
    pub seals: Vec<String>,
    /// The run's [`Run::progress`] when it was last sealed.
    pub sealed_progress: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Session {
    pub index: String,
    pub parent: Option<String>,
    pub header: Header,
    pub variables: Arc<Variables>,
    /// How often each variable has been written.
    pub revisions: Arc<BTreeMap<String, u64>>,
    /// Who wrote each variable last. One that holds what the session began with has none.
    #[serde(default)]
    pub writers: Arc<BTreeMap<String, Writer>>,
    /// The latest answer to each checkpoint, by `<activity>-<checkpoint>`.
    pub answers: Arc<IndexMap<String, Answer>>,
    /// The latest few, oldest first, so that a late answer can be told which one stands.
    #[serde(default)]
    pub closed_questions: Arc<VecDeque<ClosedQuestion>>,
    pub children: Vec<Child>,
    /// By agent id.
    pub contexts: BTreeMap<String, Arc<Context>>,
    pub visit: Visit,
    pub tally: Tally,
    pub guided: Option<Arc<Machine>>,
}

/// The plain fields of a session, as `session.json` spells them.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    #[serde(default)]
    pub status: Status,
    pub workflow_id: String,
    pub workflow_version: String,
    pub agent_id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub planning_folder_path: Option<String>,
    #[serde(default)]
    pub current_activity: String,
    #[serde(default)]
    pub current_technique: String,
    #[serde(default)]
    pub condition: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub active_checkpoint: Option<OpenCheckpoint>,
    pub seq: u64,
    pub ts: i64,
    pub started_at: Timestamp,
    #[serde(default)]
    pub completed_activities: Arc<Vec<String>>,
    #[serde(default)]
    pub skipped_activities: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_mode: Option<ContextMode>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repo: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub declared_artifacts: Vec<Artifact>,
    /// Imported fields that this version has no use for.
    #[serde(flatten)]
    pub unknown: Arc<Variables>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Running,
    Completed,
    /// A person stopped it.
    Aborted,
    /// The workflow stopped it.
    Failed,
    /// Only on an imported child entry.
    Error,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ContextMode {
    Persistent,
    Fresh,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Artifact {
    pub id: String,
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(flatten)]
    pub unknown: Variables,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OpenCheckpoint {
    pub checkpoint_id: String,
    pub activity_id: String,
    pub yielded_at: Timestamp,
    /// A question that no definition declares.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adhoc: Option<Adhoc>,
    /// The step's place in document order, which tells apart steps of one id in different loops.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<StepIndex>,
    /// The context that stopped for it, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub form: Option<Form>,
    /// When the clock was found to be before `yielded_at`. Nobody knows how long the question had been open by then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clock_set_back_to: Option<Timestamp>,
    #[serde(flatten)]
    pub unknown: Variables,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ClosedQuestion {
    pub serial: u64,
    /// The numbers that named it while it was open.
    pub turns: RangeInclusive<TurnNumber>,
    pub checkpoint: String,
    /// The option and who chose it. `None` if the question was withdrawn.
    pub answer: Option<(String, Option<Decider>)>,
}

/// The attempt to ask the user directly.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Form {
    OpenUntil(Timestamp),
    /// It gave no answer, so the question is relayed from then on.
    ClosedAt(Timestamp),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Adhoc {
    pub message: String,
    pub options: Vec<Offer>,
}

/// An option as the user sees it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offer {
    pub id: String,
    pub label: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_note: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    pub option_id: String,
    pub responded_at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effects: Option<Effects>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decided_by: Option<Decider>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approver: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(flatten)]
    pub unknown: Variables,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Effects {
    #[serde(default, skip_serializing_if = "Variables::is_empty")]
    pub variables_set: Variables,
    /// Templates that the session has no value for. They set nothing, but a classic agent may hold the value itself.
    #[serde(default, skip_serializing_if = "Variables::is_empty")]
    pub variables_unfilled: Variables,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transitioned_to: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub activities_skipped: Vec<String>,
    #[serde(flatten)]
    pub unknown: Variables,
}

/// A parent's note of a session that it started. The session itself may lie in another run.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Child {
    pub workflow_id: String,
    pub session_index: String,
    pub triggered_at: Timestamp,
    pub triggered_from: Variables,
    #[serde(default)]
    pub status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub completed_at: Option<Timestamp>,
    #[serde(flatten)]
    pub unknown: Variables,
}

impl OpenCheckpoint {
    pub(crate) fn new(checkpoint_id: String, session: &Session, now: Timestamp) -> Self {
        Self {
            checkpoint_id,
            activity_id: session.header.current_activity.clone(),
            yielded_at: now,
            adhoc: None,
            step: None,
            agent_id: None,
            form: None,
            clock_set_back_to: None,
            unknown: Variables::new(),
        }
    }

    /// When its timer started.
    pub fn timed_from(&self) -> Timestamp {
        self.clock_set_back_to.unwrap_or(self.yielded_at)
    }
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Completed => "completed",
            Self::Aborted => "aborted",
            Self::Failed => "failed",
            Self::Error => "error",
        }
    }

    /// Whether it ended short of its goal.
    pub fn is_stopped(self) -> bool {
        matches!(self, Self::Aborted | Self::Failed)
    }

    /// As `session.json` has it, for the reference server to read.
    pub(crate) fn in_document(self) -> Self {
        if self == Self::Failed { Self::Aborted } else { self }
    }
}

impl Run {
    /// The index of the top-level session. Empty before the first event.
    pub fn root(&self) -> &str {
        self.sessions.keys().next().map_or("", String::as_str)
    }

    pub fn session(&self, index: &str) -> Option<&Arc<Session>> {
        self.sessions.get(index)
    }

    /// Grows with every call that changes any of its sessions.
    pub fn progress(&self) -> u64 {
        self.sessions.values().map(|session| session.header.seq + 1).sum()
    }

    /// Counts its transitions, questions and answers.
    pub fn milestones(&self) -> usize {
        self.sessions.values().map(|session| session.tally.milestones.len()).sum()
    }

    /// The session's ancestors, nearest first.
    pub fn ancestors<'a>(&'a self, session: &'a Session) -> impl Iterator<Item = &'a Arc<Session>> {
        let parent = |session: &Session| self.sessions.get(session.parent.as_ref()?);
        std::iter::successors(parent(session), move |session| parent(session))
    }

    /// The session and everything started under it.
    pub fn family<'a>(&'a self, index: &'a str) -> impl Iterator<Item = &'a Arc<Session>> {
        self.sessions
            .values()
            .filter(move |session| session.index == index || self.ancestors(session).any(|above| above.index == index))
    }

    /// Where the session's documents go: the run's folder, else that of the saved run it took up.
    pub fn planning_folder(&self) -> Option<&str> {
        self.folder.as_deref().or_else(|| self.sessions.first()?.1.header.planning_folder_path.as_deref())
    }
}

impl Session {
    /// The session with the variables of one of its branches: those at the fork, and the branch's own on top.
    pub fn seen_from(self: &Arc<Self>, branch: BranchId) -> Arc<Self> {
        if branch.is_trunk() {
            return self.clone();
        }
        let Merged { variables, writers, revisions } = self.merged(branch);
        Arc::new(Self { variables, writers, revisions, ..(**self).clone() })
    }

    pub(crate) fn variables_of(&self, branch: BranchId) -> Arc<Variables> {
        self.merged(branch).variables
    }

    fn merged(&self, id: BranchId) -> Merged {
        let branch = self.guided.as_ref().and_then(|machine| machine.branch(id));
        let Some((locals, origin)) = branch.and_then(|branch| Some((&branch.locals, branch.origin?))) else {
            let Self { variables, writers, revisions, .. } = self;
            return Merged { variables: variables.clone(), writers: writers.clone(), revisions: revisions.clone() };
        };
        locals.merged.get_or_init(|| locals.on_top_of(self.merged(origin.parent), id)).clone()
    }

    /// Less those whose one step was passed over.
    pub fn finished_activities(&self) -> Vec<String> {
        let passed_over = self.guided.as_ref().map_or(&[][..], |machine| &machine.findings.passed_over);
        self.header.completed_activities.iter().filter(|id| !passed_over.contains(id)).cloned().collect()
    }

    pub fn current_activity(&self) -> Option<&str> {
        Some(self.header.current_activity.as_str()).filter(|id| !id.is_empty())
    }

    /// The `parentSession` chain of an old file, nearest first.
    pub fn stored_parents(&self) -> impl Iterator<Item = &serde_json::Value> {
        std::iter::successors(self.header.unknown.get("parentSession"), |parent| parent.get("parentSession"))
    }

    pub fn open_checkpoint(&self) -> Option<&OpenCheckpoint> {
        self.header.active_checkpoint.as_ref()
    }

    /// The serial of the open checkpoint, if there is one.
    pub fn open_serial(&self) -> Option<u64> {
        self.open_checkpoint().map(|_| self.tally.latest_serial())
    }

    /// The numbers that name the open question. A classic session has no turns, so there it is the serial.
    pub(crate) fn question_turns(&self) -> Option<RangeInclusive<TurnNumber>> {
        let serial = TurnNumber(self.open_serial()?);
        self.guided.as_ref().map_or(Some(serial..=serial), |machine| machine.question_turns())
    }

    pub(crate) fn question_closed_at(&self, turn: TurnNumber) -> Option<&ClosedQuestion> {
        self.closed_questions.iter().find(|closed| closed.turns.contains(&turn))
    }

    pub fn context(&self, agent_id: &str) -> &Context {
        static UNSEEN: std::sync::LazyLock<Context> = std::sync::LazyLock::new(Context::default);
        self.contexts.get(agent_id).map_or(&UNSEEN, Arc::as_ref)
    }

    /// The answer that this visit to the current activity has had to a checkpoint.
    pub fn answer_in_visit(&self, checkpoint_id: &str) -> Option<&Answer> {
        let is_answered = self.visit.answered.iter().any(|id| id == checkpoint_id);
        self.answers.get(&answer_key(&self.header.current_activity, checkpoint_id)).filter(|_| is_answered)
    }
}

pub(crate) fn answer_key(activity: &str, checkpoint: &str) -> String {
    format!("{activity}-{checkpoint}")
}
