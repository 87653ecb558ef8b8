//! Every change that a machine can undergo. An event says only what changed, so none grows with the run.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use workflow_delivery::Mark;
use workflow_syntax::ContentHash;

use super::{
    AgentId, Briefing, CommandEvent, Edit, Finding, Fork, Lease, Machine, Note, Place, Receipt, StepIndex, TurnKind,
    TurnNumber, Wait, Whereabouts, WorkerState,
};
use crate::state::Writer;
use crate::time::Timestamp;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MachineEvent {
    /// The machine is this from now on: a new one, or one upgraded from an earlier format.
    Started(Box<Machine>),
    /// The definitions to move on to at the next activity, if any.
    AdoptionScheduled(Option<ContentHash>),
    Adopted(ContentHash),
    /// An agent called from another checkout, branch or commit.
    Relocated(Whereabouts),
    /// Another history of the run has used the numbers up to this one, so here they name nothing.
    TurnsVoided(TurnNumber),

    /// The branch came to an activity, whether or not it then goes in.
    Arrived(String),
    /// It went into the activity whose text has this hash.
    Entered(ContentHash),
    Moved(Place),
    /// A loop at this depth, counted from 0, took its list.
    ListTaken {
        depth: usize,
        items: Arc<[Value]>,
    },
    Waiting(Wait),
    /// The agent has had its one chance to supply these names and members.
    AskedFor(Vec<String>),
    /// The user sent the branch back to this step, from the `later` activities.
    WentBack {
        activity: String,
        step: StepIndex,
        later: Vec<String>,
    },

    Forked(Fork),
    /// The user has let the fork start this many branches in all.
    ForkWidened(usize),
    /// The fork's next branch begins, to do this step or a pass of it.
    BranchStarted {
        step: StepIndex,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_forced: bool,
    },
    /// A variable was written in a branch other than the trunk.
    LocalWritten {
        name: String,
        edit: Edit,
        writer: Writer,
    },
    /// The branch had ended, and its fork has taken what it wrote.
    BranchCollected,
    /// The caller has no sub-agents, and does every branch itself from here on.
    WentSolo,
    /// Nobody attends the run from here on.
    WentUnattended,
    /// A launcher took the run or renewed its lease on it. With `None`, it has gone.
    Launched(Option<Lease>),

    /// A process took the job.
    Leased(Lease),
    LeaseRenewed(Timestamp),
    Command(CommandEvent),
    Found(Finding),

    Briefed(Briefing),
    /// The worker has read the briefings, but another may yet need them.
    BriefingsRead,
    BriefingsCleared,
    Noted(Note),
    /// The digest of a call that amended the run.
    Amended(ContentHash),
    /// A message for the user.
    Relayed(String),
    /// A launcher has the messages so far, and shows them.
    MessagesTaken,
    /// A line to show with the next question or the ending.
    Said(String),
    /// The question or the ending that shows those lines has come.
    SayingsShown,
    /// The user answered a question, so what was said before it is behind them.
    UserAnswered,

    /// A new worker takes the place of any other, in this visit.
    WorkerStarted {
        visit: u64,
    },
    WorkerChanged {
        state: WorkerState,
        visit: u64,
    },
    /// The worker left its work unfinished, and is retired.
    WorkerLost,
    /// The same, but it is not held against the work.
    WorkerRetired,

    /// It takes the place of any turn that the agent has not cited.
    TurnIssued {
        agent: AgentId,
        kind: TurnKind,
        mark: Mark,
    },
    TurnSent(AgentId),
    /// The agent asked for its turn again. With a `mark`, it has lost all that it was sent.
    TurnRepeated {
        agent: AgentId,
        mark: Option<Mark>,
    },
    TurnCited {
        agent: AgentId,
        receipt: Receipt,
    },
}

impl MachineEvent {
    pub(crate) fn notice(text: impl Into<String>) -> Self {
        Self::Briefed(Briefing::Notice(text.into()))
    }
}
