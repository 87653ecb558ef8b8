//! Each agent's side of the conversation.

use serde::{Deserialize, Serialize};
use workflow_corpus::ModelSize;
use workflow_delivery::Mark;
use workflow_syntax::ContentHash;

use super::ids::{AgentId, BranchId, TurnNumber};
use crate::time::Timestamp;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    /// `None` for a worker that has not called yet.
    pub turn: Option<Turn>,
    /// The turn that it cited last, and what it said. Saying the same again is a resend.
    pub last_cited: Option<(TurnNumber, Receipt)>,
    /// The turns since then that others have taken the place of. Citing one leads to the turn in hand.
    pub replaced_turns: Vec<TurnNumber>,
}

/// What came with the citing of a turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Receipt {
    /// The turn's number alone.
    Bare,
    Report {
        digest: ContentHash,
        /// Enough of it to say what is on record.
        summary: String,
    },
    Answer {
        digest: ContentHash,
    },
    /// The turn had been overtaken, so nothing that came with it counted.
    Void,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub number: TurnNumber,
    pub kind: TurnKind,
    /// The branch that it is about.
    #[serde(default, skip_serializing_if = "BranchId::is_trunk")]
    pub branch: BranchId,
    /// The agent's ledger when the turn was issued, so that the turn reads the same every time.
    pub mark: Mark,
    /// How many notes the run had then, for the same reason.
    pub note_count: usize,
    /// What it has the coordinator tell the user.
    pub messages: Vec<String>,
    pub is_sent: bool,
    /// The branch no longer waits for what it waited for when the turn was issued.
    pub has_branch_moved: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnKind {
    Work,
    /// Work with no steps: the server is running a command.
    Waiting,
    Ask,
    Dispatch(DispatchOrder),
    Stop,
    Done,
}

/// Tells the coordinator to start or resume workers, all at once.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DispatchOrder {
    #[serde(flatten)]
    pub first: Hire,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub others: Vec<Hire>,
    pub announcement: String,
    pub remark: Option<String>,
}

/// One worker of a dispatch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hire {
    pub agent: AgentId,
    /// The `stop` turn that a returning worker cites.
    pub resumes: Option<TurnNumber>,
    /// The name of its branch, unless that is the trunk.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<ModelSize>,
    /// The coordinator asked for this turn again after the worker began, and must not start that worker twice.
    #[serde(default)]
    pub is_under_way: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Worker {
    pub id: AgentId,
    pub state: WorkerState,
    /// The visit that it last had work in.
    pub visit: u64,
    /// How many of its branch's briefings it has had already.
    pub briefings_read: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkerState {
    Active,
    /// Stopped for a question, or for other workers.
    PausedAt(Timestamp),
    Finished,
    /// The user sent the run back. It gets no more work.
    Dismissed,
}

impl DispatchOrder {
    pub(crate) fn hires(&self) -> impl Iterator<Item = &Hire> {
        [&self.first].into_iter().chain(&self.others)
    }
}

impl TurnKind {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Work | Self::Waiting => "work",
            Self::Ask => "ask",
            Self::Dispatch(_) => "dispatch",
            Self::Stop => "stop",
            Self::Done => "done",
        }
    }
}
