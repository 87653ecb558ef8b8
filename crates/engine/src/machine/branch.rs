//! One line of work through a workflow: where it stands, and what it waits for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use workflow_syntax::ContentHash;

use super::agent::Worker;
use super::commands::{Attempt, Job, Request};
use super::fork::{Fork, Locals, Origin};
use super::ids::{AgentId, BranchId, StepIndex, TurnNumber};
use crate::state::Adhoc;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Branch {
    #[serde(default, skip_serializing_if = "BranchId::is_trunk")]
    pub id: BranchId,
    /// `None` for the trunk.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// Empty for the trunk, whose variables are the session's.
    #[serde(default, skip_serializing_if = "Locals::is_empty")]
    pub locals: Locals,
    /// The branches that it has forked, until it has joined them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fork: Option<Fork>,
    pub wait: Wait,
    /// Already past the work or the checkpoint that the branch waits on.
    pub place: Place,
    /// For each loop or group under way, outermost first, its list as it was on entry. Empty unless it is a `forEach`.
    pub lists: Vec<Arc<[Value]>>,
    /// The hash of the activity that `place` is in, as it was defined on entry.
    pub activity_text: Option<ContentHash>,
    /// How often the branch has come to each activity.
    pub arrivals: Arc<BTreeMap<String, u64>>,
    /// Required variables that the run started without, until the agent has been asked for them.
    pub missing_inputs: Vec<String>,
    /// Names and members that the agent was asked for because a gate reads them. It is asked only once.
    pub asked_for: BTreeSet<String>,
    pub briefings: Vec<Briefing>,
    pub worker: Option<Worker>,
    /// How many workers have left the present work unfinished.
    pub workers_lost: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    /// For an agent's next call. An answer from outside the conversation leaves a branch here.
    Ready(Next),
    Report(Plan),
    /// For the answer to the session's open question, which `turn` and the turns after it name.
    Answer {
        turn: TurnNumber,
        reason: Reason,
    },
    /// For its own question to be asked, once those with a lower `ticket` have their answers.
    Queued {
        ticket: u64,
        query: Query,
        reason: Reason,
    },
    Job(Job),
    /// For the branches that it has forked.
    Join,
    #[default]
    Ended,
}

/// A question that has yet to be asked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Query {
    Checkpoint(StepIndex),
    /// One of the server's own, with its id.
    Own(String, Adhoc),
}

/// The server's own next move.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Next {
    Enter(String),
    /// On from the branch's place.
    #[default]
    Walk,
    /// Take this activity's exit without doing its steps.
    PassThrough(String),
    /// Have this command run.
    Command(Attempt),
    /// Go on from its failure.
    Failed {
        attempt: Attempt,
        may_fix: bool,
    },
    /// Settle who runs the commands that lie ahead, and walk on.
    Survey,
}

/// Why the user is being asked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Checkpoint,
    /// The agent could not do this work, or worker after worker left it unfinished.
    Blocked(Plan),
    /// This activity keeps coming round, does not load, or runs away.
    Entry(String),
    /// The run is to start at this activity, which lies behind a checkpoint.
    SideDoor(String),
    /// This `when` does not parse, so the user says whether it holds.
    UnreadableGate {
        when: String,
        then: Next,
    },
    /// The server may not run these commands yet.
    Consent {
        requests: Vec<Request>,
        then: Next,
    },
    /// This command has failed for good, or was cut short.
    Command(Attempt),
    /// This loop has used up its passes.
    Loop(StepIndex),
}

/// A position in an activity.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// The top-level list first, then the body of each loop or group that is under way.
    pub frames: Vec<Frame>,
    /// The target that a checkpoint chose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leaving: Option<String>,
    /// Whether each `when` that does not parse holds, as the user has just ruled.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub rulings: BTreeMap<String, bool>,
    /// The run has gone back to the next step, which is done whatever its gate.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_forced: bool,
}

/// A position in one list of steps.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    pub step: usize,
    /// The next action of that step, once the step has begun.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<usize>,
    /// Passes finished.
    pub passes: u64,
    /// How many the user has allowed beyond the loop's limit.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub extra_passes: u64,
    /// The loop is to end after this pass, unfinished.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_last_pass: bool,
}

/// One work turn.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub items: Vec<Item>,
    /// The ids of its technique steps.
    pub steps: Vec<String>,
    pub expects: Vec<String>,
    /// Names with no value that a relayed message or the next question would show.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub optional_outputs: Vec<String>,
    /// The names and members that it asks for although none of its steps produces them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub asks_for: Vec<String>,
    /// The outputs that came with a report that the agent is blocked. They are this turn's own, so a skip keeps them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub delivered: Vec<String>,
    /// Whether its steps have `edits: false`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub forbids_edits: bool,
    /// The mark of the project's files, if the work must leave them alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<String>,
    /// What follows once it is done.
    #[serde(default, skip_serializing_if = "Next::is_walk")]
    pub then: Next,
}

/// Something that happens in a turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Item {
    /// A technique or a prompt.
    Technique {
        step: StepIndex,
    },
    /// A `message`, a `validate`, or a `set` without a value.
    Action {
        step: StepIndex,
        action: usize,
    },
    /// The agent reports the required variables that the run started without.
    Gather(Vec<String>),
    /// The agent proposes the project command of this name.
    Propose(String),
    /// The agent runs a command that the server may not.
    Run(Attempt),
    /// The agent mends what made a command fail.
    Fix(Attempt),
    /// A `set` that the server does.
    Set {
        step: StepIndex,
        action: usize,
    },
    /// A `forEach` moves on to this element of its list, or starts the list of its outputs.
    Element {
        name: String,
        value: Value,
    },
    /// A pass has ended, and these outputs join this list.
    Collected {
        name: String,
        outputs: Value,
    },
    /// This variable held an approval or an output of an earlier pass, and returns to its default.
    Lapse(String),
    Say(StepIndex),
    Notice(String),
}

/// What whoever does the next work is told first.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Briefing {
    /// A question and its answer. `note` is a position among the machine's notes.
    Answer {
        text: String,
        note: Option<usize>,
    },
    Notice(String),
}

impl Default for Place {
    /// The start of an activity.
    fn default() -> Self {
        Self { frames: vec![Frame::default()], leaving: None, rulings: BTreeMap::new(), is_forced: false }
    }
}

impl Place {
    /// The innermost.
    pub(crate) fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a place always has its top-level frame")
    }
}

impl Branch {
    pub(crate) fn is_worked_by(&self, agent: AgentId) -> bool {
        self.worker.as_ref().is_some_and(|worker| worker.id == agent)
    }
}

pub(super) fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Next {
    fn is_walk(&self) -> bool {
        *self == Self::Walk
    }

    /// The command that it is about.
    pub(crate) fn attempt(&self) -> Option<Attempt> {
        if let Self::Command(attempt) | Self::Failed { attempt, .. } = self { Some(*attempt) } else { None }
    }
}

impl Item {
    pub(crate) fn is_for_agent(&self) -> bool {
        use Item::*;
        matches!(self, Technique { .. } | Action { .. } | Gather(_) | Propose(_) | Run(_) | Fix(_))
    }

    pub(crate) fn step(&self) -> Option<StepIndex> {
        match self {
            Self::Technique { step } | Self::Action { step, .. } | Self::Set { step, .. } | Self::Say(step) => {
                Some(*step)
            }
            Self::Run(attempt) | Self::Fix(attempt) => Some(attempt.step),
            Self::Gather(_) | Self::Propose(_) => None,
            Self::Element { .. } | Self::Collected { .. } | Self::Lapse(_) | Self::Notice(_) => None,
        }
    }
}

impl Plan {
    pub(crate) fn first_step(&self) -> Option<StepIndex> {
        self.items.iter().find_map(Item::step)
    }
}
