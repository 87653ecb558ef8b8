//! Everything that can happen to a session. These types are a stored format: add to them, never reshape them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use workflow_syntax::ContentHash;
use workflow_syntax::variables::Variables;

use super::document::Document;
use super::{Artifact, ContextMode, Effects, Form, OpenCheckpoint, Writer};
use crate::machine::{CommandEvent, Finding, MachineEvent};
use crate::time::Timestamp;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    /// The index of the session that it happened to.
    pub session: String,
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub activity: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<String>,
    pub event: Event,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Event {
    History(History),
    Private(Private),
    Machine(MachineEvent),
}

/// The events that `session.json` lists, under the reference server's names.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "type", content = "data", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum History {
    WorkflowStarted,
    WorkflowCompleted,
    WorkflowAborted,
    VariablesSeeded {
        variables: Variables,
    },
    WorkflowTriggered {
        workflow_id: String,
        session_index: String,
    },
    WorkflowReturned {
        workflow_id: String,
        session_index: String,
    },
    ActivityEntered,
    ActivityExited,
    ActivitySkipped,
    ActivityOutcome(Outcome),
    ProgressPublished {
        published: bool,
    },
    StepStarted(StepMark),
    StepCompleted(StepMark),
    CheckpointReached,
    CheckpointResponse(Response),
    CheckpointReplayed {
        option_id: String,
    },
    VariableSet(Assignment),
    TechniqueFetched(Delivery),
    TechniqueBundled(Delivery),
    ResourceFetched(Delivery),
    ActivityDispatched(Dispatch),
    ActivityRedelivered {
        agent_id: String,
        prior_agent_id: String,
        chars: u64,
    },
    BatchRefused(BatchRefusal),
    ActivityUsage(Usage),
    /// An imported event that this version has no reading of. The import keeps it whole.
    Unknown {
        name: String,
    },
}

/// The events that only the journal holds.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "type", content = "data", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Private {
    /// The run has a name, and perhaps a planning folder.
    Housed {
        slug: String,
        folder: Option<String>,
    },
    /// The whole tree is now what this `session.json` says.
    Imported {
        document: Document,
    },
    /// A `session.json` with this seal stands for the run as it is now.
    Sealed {
        seal: String,
    },
    Opened {
        workflow_id: String,
        parent: Option<String>,
    },
    Amended(Box<Amendment>),
    /// A call succeeded, which `seq` counts.
    Counted,
    Traced(Box<TraceEvent>),
    /// A trace token covers the calls before this count.
    TraceHandedOver {
        calls: u64,
    },
    VariableCleared {
        name: String,
    },
    /// A child took these variables over from its parent's answers, so they lapse as they would there.
    ApprovalsInherited {
        writers: BTreeMap<String, Writer>,
    },
    VariableExtended {
        name: String,
        items: Vec<Value>,
    },
    /// These pieces reached the agent.
    Sent {
        agent_id: String,
        pieces: Vec<ContentHash>,
    },
    /// These pieces went out with a turn, and count as sent once the agent cites it.
    Offered {
        agent_id: String,
        turn: u64,
        pieces: Vec<ContentHash>,
    },
    Cited {
        agent_id: String,
        turn: u64,
    },
    /// The agent's context no longer has what it was sent.
    Forgotten {
        agent_id: String,
    },
    GateOpened(Box<OpenCheckpoint>),
    FormChanged {
        form: Form,
    },
    /// The open checkpoint went away unanswered.
    GateWithdrawn,
    /// The record's time is well before the open checkpoint was reached.
    ClockSetBack,
    TurnSent(TurnSent),
    /// The abort just before was the workflow's doing, not a person's.
    Failed,
    /// The run went back to the record's activity.
    Redone,
    /// The record's activity is no longer to be skipped.
    Unskipped,
}

/// Changes to a session's own fields. Those left out stay as they were.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Amendment {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workflow_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub planning_folder_path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repo: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_mode: Option<ContextMode>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current_technique: Option<String>,
    #[serde(skip_serializing_if = "Variables::is_empty")]
    pub variables: Variables,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<Artifact>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Outcome {
    pub outcome: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transition_condition: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StepMark {
    pub step_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Response {
    pub option_id: String,
    /// Unknown for an answer that the reference server recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decided_by: Option<Decider>,
    /// The name on the access token that gave the answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approver: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effects: Option<Effects>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decider {
    /// A person, through a form, the dashboard or the command line.
    User,
    /// An agent said that a person chose it.
    Relayed,
    Timer,
    /// The default, taken at once because nobody attends the run.
    Preset,
}

impl Decider {
    pub fn name(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Relayed => "relayed",
            Self::Timer => "timer",
            Self::Preset => "preset",
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Assignment {
    pub name: String,
    pub value: Value,
    pub source: Source,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub declared_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value_type: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub type_mismatch: bool,
}

/// What wrote a variable.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// An agent's report.
    #[default]
    VariablesChanged,
    #[serde(rename = "setVariable")]
    Checkpoint,
    SetAction,
    LoopItem,
    /// It is a command's result.
    Command,
    /// It returned to its default, because an approval or a skipped step's output lapsed.
    Reset,
}

/// A technique or a resource that was asked for or inlined.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Delivery {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub technique_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_id: Option<String>,
    pub agent_id: String,
    /// Its whole size, of which `saved_chars` were left out.
    pub chars: u64,
    pub saved_chars: u64,
    pub delivery: Extent,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub bundled: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Extent {
    #[default]
    Full,
    Unchanged,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Dispatch {
    pub agent_id: String,
    pub dispatch: DispatchKind,
    /// Absent when the dispatch delivered no activity: a guided worker's, or one known only from a fetch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chars: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saved_chars: Option<u64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DispatchKind {
    #[default]
    Fresh,
    Resume,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BatchRefusal {
    pub agent_id: String,
    /// `activity_cap` or `delivery_budget`.
    pub limit: String,
    pub activities: usize,
    pub chars: u64,
    pub max_activities: usize,
    pub budget_chars: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Usage {
    pub usage: Variables,
    pub basis: Basis,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    Delta,
    Cumulative,
    /// Only in imported history.
    #[default]
    Unstated,
}

/// One tool call, under the short names that trace tokens use.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TraceEvent {
    pub trace_id: String,
    pub span_id: String,
    pub name: String,
    pub ts: i64,
    pub ms: u64,
    /// `ok` or `error`.
    pub s: String,
    pub wf: String,
    pub act: String,
    pub aid: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub err: Option<String>,
    /// Validation warnings.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub vw: Vec<String>,
    /// The parent's index and the session's depth.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub psid: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pdepth: Option<usize>,
}

/// A guided turn, or the workflow's own bundle, went out to an agent.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TurnSent {
    pub agent_id: String,
    /// 0 for a reply that is no turn.
    pub turn: u64,
    pub is_work: bool,
    pub chars: u64,
    pub saved_chars: u64,
}

impl From<History> for Event {
    fn from(event: History) -> Self {
        Self::History(event)
    }
}

impl From<Private> for Event {
    fn from(event: Private) -> Self {
        Self::Private(event)
    }
}

impl From<CommandEvent> for Event {
    fn from(event: CommandEvent) -> Self {
        Self::Machine(MachineEvent::Command(event))
    }
}

impl From<Finding> for Event {
    fn from(finding: Finding) -> Self {
        Self::Machine(MachineEvent::Found(finding))
    }
}

impl From<MachineEvent> for Event {
    fn from(event: MachineEvent) -> Self {
        Self::Machine(event)
    }
}

impl From<Amendment> for Event {
    fn from(amendment: Amendment) -> Self {
        Private::Amended(Box::new(amendment)).into()
    }
}

impl History {
    /// Its `type` in `session.json`.
    pub fn name(&self) -> &str {
        match self {
            Self::WorkflowStarted => "workflow_started",
            Self::WorkflowCompleted => "workflow_completed",
            Self::WorkflowAborted => "workflow_aborted",
            Self::VariablesSeeded { .. } => "variables_seeded",
            Self::WorkflowTriggered { .. } => "workflow_triggered",
            Self::WorkflowReturned { .. } => "workflow_returned",
            Self::ActivityEntered => "activity_entered",
            Self::ActivityExited => "activity_exited",
            Self::ActivitySkipped => "activity_skipped",
            Self::ActivityOutcome(_) => "activity_outcome",
            Self::ProgressPublished { .. } => "progress_published",
            Self::StepStarted(_) => "step_started",
            Self::StepCompleted(_) => "step_completed",
            Self::CheckpointReached => "checkpoint_reached",
            Self::CheckpointResponse(_) => "checkpoint_response",
            Self::CheckpointReplayed { .. } => "checkpoint_replayed",
            Self::VariableSet(_) => "variable_set",
            Self::TechniqueFetched(_) => "technique_fetched",
            Self::TechniqueBundled(_) => "technique_bundled",
            Self::ResourceFetched(_) => "resource_fetched",
            Self::ActivityDispatched(_) => "activity_dispatched",
            Self::ActivityRedelivered { .. } => "activity_redelivered",
            Self::BatchRefused(_) => "batch_refused",
            Self::ActivityUsage(_) => "activity_usage",
            Self::Unknown { name } => name,
        }
    }

    pub fn agent_id(&self) -> Option<&str> {
        match self {
            Self::StepStarted(mark) | Self::StepCompleted(mark) => mark.agent_id.as_deref(),
            Self::TechniqueFetched(sent) | Self::TechniqueBundled(sent) | Self::ResourceFetched(sent) => {
                Some(&sent.agent_id)
            }
            Self::ActivityDispatched(dispatch) => Some(&dispatch.agent_id),
            Self::ActivityRedelivered { agent_id, .. } | Self::BatchRefused(BatchRefusal { agent_id, .. }) => {
                Some(agent_id)
            }
            Self::ActivityUsage(usage) => usage.agent_id.as_deref(),
            _ => None,
        }
    }
}

impl Record {
    pub fn history(&self) -> Option<&History> {
        if let Event::History(event) = &self.event { Some(event) } else { None }
    }

    /// The characters that this record says were sent and were saved. Summed over a session, nothing counts twice.
    pub fn text_cost(&self) -> Option<TextCost<'_>> {
        let (agent_id, sent, saved) = match &self.event {
            Event::Private(Private::TurnSent(turn)) => (&turn.agent_id, turn.chars, turn.saved_chars),
            Event::History(History::ActivityDispatched(dispatch)) => {
                (&dispatch.agent_id, dispatch.chars?, dispatch.saved_chars.unwrap_or(0))
            }
            Event::History(History::TechniqueFetched(fetch) | History::ResourceFetched(fetch)) if !fetch.bundled => {
                match fetch.delivery {
                    Extent::Full => (&fetch.agent_id, fetch.chars.saturating_sub(fetch.saved_chars), fetch.saved_chars),
                    Extent::Unchanged => (&fetch.agent_id, 0, fetch.chars),
                }
            }
            _ => return None,
        };
        Some(TextCost { agent_id, sent, saved })
    }
}

#[derive(Debug, Clone, Copy)]
pub struct TextCost<'a> {
    pub agent_id: &'a str,
    pub sent: u64,
    pub saved: u64,
}
