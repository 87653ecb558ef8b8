//! Everything that can happen to a session. These types are a stored format: add to them, never reshape them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use workflow_syntax::ContentHash;
use workflow_syntax::variables::Variables;

use super::details::*;
use super::document::Document;
use super::{Form, OpenCheckpoint, Writer};
use crate::machine::{BranchId, CommandEvent, Finding, MachineEvent};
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
    #[serde(default, skip_serializing_if = "BranchId::is_trunk")]
    pub branch: BranchId,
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
    /// The client's name for the context window that the agent calls from.
    WindowSeen {
        agent_id: String,
        window: String,
    },
    /// Questions are numbered from this much higher.
    SerialsSkipped {
        count: u64,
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
