//! What agents and the person ask of the server, and what they get back.

use std::collections::BTreeSet;

use serde_json::Value;
use workflow_service::AfterForm;

#[derive(Debug, Clone)]
pub(crate) struct Request {
    /// Empty while the caller does not know it.
    pub(crate) run: String,
    /// `None` for a coordinator or the person.
    pub(crate) worker: Option<String>,
    pub(crate) act: Act,
    /// With one, this repeats a call only to get a further page of its reply.
    pub(crate) cursor: Option<String>,
    /// With one, this brings back what came of a form.
    pub(crate) form: Option<AfterForm>,
}

/// A `mark` is a number that no other request of the schedule has, by which its effect can be found again.
#[derive(Debug, Clone)]
pub(crate) enum Act {
    Start {
        mark: u32,
        parent: Option<String>,
        delegate: bool,
    },
    Report {
        mark: u32,
        turn: u64,
        steps: Vec<String>,
        flags: Vec<(&'static str, bool)>,
        is_blocked: bool,
    },
    Answer {
        question: Handle,
        option: String,
        note: Option<u32>,
    },
    DeclineForm,
    /// Cites a question without an answer.
    TakeDefault {
        turn: u64,
    },
    CiteDispatch {
        turn: u64,
    },
    CiteStop {
        turn: u64,
    },
    /// `advance` with no turn.
    StartOver,
    Amend {
        note: u32,
        back_to: Option<String>,
        cancel: bool,
    },
    /// The person reads the open question.
    Look,
    Redo {
        activity: String,
    },
    Abort,
    Adopt,
    Status,
}

/// How a caller names the work or the question that it means.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Handle {
    Turn(u64),
    /// Forms and the command line go by a question's serial.
    Serial(u64),
}

#[derive(Debug, Clone)]
pub(crate) enum Outcome {
    Done(Response),
    Refused(String),
    /// A crash or an injected error. The call may have taken effect.
    Failed,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Response {
    pub(crate) run: String,
    pub(crate) shown: Shown,
    pub(crate) text: String,
    pub(crate) next_cursor: Option<String>,
    pub(crate) form: Option<AfterForm>,
}

#[derive(Debug, Clone, Default)]
pub(crate) enum Shown {
    #[default]
    Nothing,
    Work {
        turn: u64,
        activity: String,
        steps: Vec<String>,
    },
    Question {
        handle: Handle,
        checkpoint: String,
    },
    Dispatch {
        turn: u64,
        worker: String,
        is_resumed: bool,
    },
    Stop {
        turn: u64,
    },
    Ending {
        status: String,
    },
    Status(Value),
}

/// The tags in all the text that a context has received.
pub(crate) type Tags = BTreeSet<String>;

impl Request {
    pub(crate) fn new(run: &str, worker: Option<&str>, act: Act) -> Self {
        Self { run: run.to_owned(), worker: worker.map(str::to_owned), act, cursor: None, form: None }
    }
}

pub(crate) fn tags_in(text: &str) -> impl Iterator<Item = String> {
    text.split('«').skip(1).filter_map(|rest| Some(rest.split_once('»')?.0.to_owned()))
}

pub(crate) fn note_tag(mark: u32) -> String {
    format!("note-{mark}")
}

/// Each report carries an output of this name, which the run keeps.
pub(crate) fn receipt_name(mark: u32) -> String {
    format!("receipt_{mark}")
}

/// In the reason of every `blocked` that an agent sends.
pub(crate) const STUCK: &str = "The glue has run out.";
