//! Guided runs: the server evaluates gates, loops and exits, and hands the agent one turn at a time.
//!
//! [`walk`] finds the next stretch of work in an activity, [`stepper`] moves the run through it, [`boundary`] takes it
//! on to the next, [`turns`] decides who is told what, and the rest writes it down.

mod boundary;
mod control;
mod material;
mod rehearsal;
mod render;
mod report;
mod scratch;
mod status;
mod stepper;
mod turns;
mod walk;
mod work_text;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use workflow_delivery::Mark;
use workflow_syntax::ContentHash;

pub use material::FetchMaterial;
pub use rehearsal::{Position, Rehearsal, Stop, Trail};
pub use turns::{Advance, AnswerCheckpoint, Start};

use crate::Timestamp;

/// The agent id of the context that started the run.
pub const COORDINATOR: &str = "coordinator";

/// Where a guided run stands. The journal and `session.json` store it: add to it, never reshape it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Guided {
    /// The hash of the corpus that the run is pinned to.
    pub definitions: ContentHash,
    /// The corpus that it moves on to at its next activity.
    pub next_definitions: Option<ContentHash>,
    pub delegate: bool,
    pub unattended: bool,
    context_tokens: u64,
    phase: Phase,
    /// Counts changes of phase. A turn issued under an earlier count is out of date.
    serial: u64,
    place: Place,
    /// The hash of the activity that `place` is in, as it was defined on entry.
    #[serde(default)]
    activity_text: Option<ContentHash>,
    /// How often each activity was entered.
    entries: BTreeMap<String, u64>,
    /// Required variables that the next turn must gather.
    owed: Vec<String>,
    /// Names that nothing produces, which the agent has been asked for already.
    asked: BTreeSet<String>,
    /// Answers and notices for whoever does the next work.
    news: Vec<String>,
    /// The variables that a child run's steps have written, which it hands back.
    #[serde(default)]
    results: BTreeSet<String>,
    /// Workers' messages for the coordinator's next turn.
    messages: Vec<String>,
    /// Those since the user was last told or asked anything. A form opens with them.
    #[serde(default)]
    untold: Vec<String>,
    turns: u64,
    coordinator: Seat,
    worker: Option<Worker>,
    workers_started: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Phase {
    Entering(String),
    /// In an activity, with the next work yet to be found.
    Moving,
    Working(Plan),
    Asking(Reason),
    Ended,
}

/// Why the user is being asked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reason {
    Checkpoint,
    /// The agent could not do this work.
    Blocked(Plan),
    /// This activity keeps coming round, or does not load.
    Entry(String),
}

/// A position in an activity.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Place {
    /// The top-level list first, then the body of each loop that is under way.
    frames: Vec<Frame>,
    /// The target that a checkpoint chose.
    leaving: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Frame {
    step: usize,
    /// The next action of that step, once the step has begun.
    action: Option<usize>,
    /// Passes finished.
    passes: u64,
    /// A `forEach`'s list, read once.
    items: Vec<Value>,
}

/// One work turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Plan {
    items: Vec<Item>,
    /// Where the run stands once the turn is reported.
    after: Place,
    /// The ids of its technique steps.
    steps: Vec<String>,
    expects: Vec<String>,
    /// Names that a relayed message or the next question would show if it had them.
    welcome: Vec<String>,
}

/// Something that happens in a turn. A step goes by its place in document order, `afterActivity` last.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Item {
    Technique {
        step: usize,
    },
    /// A `message`, a `validate`, or a `set` without a value.
    Action {
        step: usize,
        action: usize,
    },
    /// The agent reports the required variables that the run started without.
    Gather(Vec<String>),
    /// A `set` that the server does.
    Set {
        step: usize,
        action: usize,
    },
    /// A `forEach` moves on to this element of its list.
    Element {
        name: String,
        value: Value,
    },
    Notice(String),
}

/// One agent's side of the conversation.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Seat {
    turn: Option<Turn>,
    /// The turns whose citing led to this one, so that citing them again is a resend.
    leads: Vec<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Turn {
    number: u64,
    kind: TurnKind,
    serial: u64,
    /// The agent's ledger when the turn was issued, so that it reads the same every time.
    mark: Mark,
    is_sent: bool,
    messages: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum TurnKind {
    Work,
    Ask,
    /// `resumes` is the `stop` turn that a returning worker cites.
    Dispatch {
        agent: String,
        resumes: Option<u64>,
        announcement: String,
        remark: Option<String>,
        /// The coordinator lost its place after the worker began, so it must not start that worker again.
        #[serde(default)]
        is_under_way: bool,
    },
    Stop,
    Done,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Worker {
    id: String,
    seat: Seat,
    state: WorkerState,
    /// The visit that it last had work in.
    visit: u64,
    /// How many of the run's news it has had already.
    #[serde(default)]
    news_read: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum WorkerState {
    Active,
    /// Stopped for a question.
    PausedAt(Timestamp),
    Finished,
}

impl Guided {
    pub(crate) fn active_worker(&self) -> Option<&String> {
        self.worker.as_ref().filter(|worker| worker.state == WorkerState::Active).map(|worker| &worker.id)
    }

    /// The ids of the technique steps that an agent is working on.
    pub fn current_steps(&self) -> &[String] {
        if let Phase::Working(plan) = &self.phase { &plan.steps } else { &[] }
    }

    /// The worker that was dispatched last.
    pub fn worker_id(&self) -> Option<&str> {
        self.worker.as_ref().map(|worker| worker.id.as_str())
    }

    fn relay(&mut self, message: String) {
        self.untold.push(message.clone());
        self.messages.push(message);
    }

    fn clear_news(&mut self) {
        self.news.clear();
        self.mark_news_read(0);
    }

    fn mark_news_read(&mut self, count: usize) {
        self.worker.iter_mut().for_each(|worker| worker.news_read = count);
    }

    fn move_to(&mut self, phase: Phase) {
        self.phase = phase;
        self.serial += 1;
    }
}

impl Place {
    fn start() -> Self {
        Self { frames: vec![Frame::default()], leaving: None }
    }
}

impl Item {
    fn is_for_agent(&self) -> bool {
        matches!(self, Self::Technique { .. } | Self::Action { .. } | Self::Gather(_))
    }
}
