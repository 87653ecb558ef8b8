//! What the launcher tells whoever watches it.

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;
use workflow_engine::Decider;
use workflow_engine::machine::AgentId;
use workflow_engine::questions::{Decision, Question};

use crate::spend::Spend;

pub trait Watcher {
    fn event(&mut self, event: &Event);

    /// Is called several times a second.
    fn live(&mut self, _live: &Live) {}

    /// What the user has made of the question that was asked last. It must not block.
    fn answer(&mut self) -> Answering {
        Answering::NotYet
    }
}

#[derive(Debug)]
pub enum Answering {
    NotYet,
    /// They are at it, so no default is taken for them.
    Begun,
    Given(Decision),
}

/// Its JSON is what `run --json` prints.
#[derive(Debug, Clone, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    WorkerStarted {
        agent: AgentId,
        branch: Option<String>,
        model: Option<String>,
        resumed: bool,
    },
    WorkerEnded {
        agent: AgentId,
        ms: u64,
        usage: Option<Spend>,
        said: Option<String>,
        /// It has work in hand, which it will do in a new process.
        goes_on: bool,
    },
    /// It exited with its work unfinished.
    WorkerLost {
        agent: AgentId,
        called: bool,
        last_words: Vec<String>,
    },
    StepStarted {
        agent: AgentId,
        branch: Option<String>,
        steps: Vec<String>,
    },
    StepEnded {
        agent: AgentId,
        branch: Option<String>,
        steps: Vec<String>,
        outcome: StepOutcome,
        ms: u64,
        /// `None` if the client counts only when it exits.
        tokens: Option<u64>,
    },
    CommandStarted {
        step: String,
        command: String,
    },
    CommandEnded {
        step: String,
        command: String,
        ok: bool,
        result: String,
        ms: u64,
        log: PathBuf,
    },
    Denied {
        agent: AgentId,
        tool: String,
        flag: String,
    },
    Asked {
        #[serde(flatten)]
        question: Box<Question>,
        /// Until the default is taken.
        default_in_ms: Option<u64>,
    },
    /// `option` is `None` if the question was withdrawn.
    Answered {
        checkpoint: String,
        option: Option<String>,
        decided_by: Option<Decider>,
    },
    /// The answer that the watcher gave was not taken, and the question is open still.
    AnswerRefused {
        reason: String,
    },
    Message {
        text: String,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StepOutcome {
    Done,
    Blocked,
    Unfinished,
}

/// What is under way.
#[derive(Debug)]
pub struct Live {
    pub workers: Vec<LiveWorker>,
    pub commands: Vec<LiveCommand>,
    pub elapsed: Duration,
    pub spend: Spend,
}

#[derive(Debug)]
pub struct LiveWorker {
    pub agent: AgentId,
    pub branch: Option<String>,
    pub model: Option<String>,
    /// Empty while it waits, or is on its way out.
    pub steps: Vec<String>,
    pub elapsed: Duration,
    pub tokens: u64,
    pub said: Option<String>,
}

#[derive(Debug)]
pub struct LiveCommand {
    pub step: String,
    pub command: String,
    pub elapsed: Duration,
    pub log: PathBuf,
}
