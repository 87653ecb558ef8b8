use crate::machine::{AgentId, TurnNumber};
use crate::state::{Record, Status};

/// Why a call changed nothing, and what to do instead.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// An argument or a definition is wrong, and the message says how to put it right.
    #[error("{0}")]
    Invalid(String),
    /// The call does not fit the agent's turn.
    #[error("{fault} {next_call}")]
    OutOfTurn { fault: String, next_call: String },
    /// The turn was taken already, by a call that said something else.
    #[error("Turn {turn} was taken already, and this call differs, so nothing was changed. {on_record} {next_call}")]
    OnRecord { turn: TurnNumber, on_record: String, next_call: String },
    /// A person answered a question that is not the open one.
    #[error("This answer was not recorded. {0}")]
    LateAnswer(String),
    #[error("Option `{0}` needs a note from the user, so nothing was recorded. Answer again, with a `note`.")]
    NoteMissing(String),
    #[error(
        "Worker `{0}` is retired, and its work has passed on. Make no further call: stop, and return to the coordinator."
    )]
    Retired(AgentId),
    #[error("Run {run} has ended already: {}.", status.name())]
    Ended { run: String, status: Status },
    #[error("Run {0} was aborted by the user, so nothing can go on in it or under it. Stop.")]
    Aborted(String),
    #[error("Run {0} has failed, so nothing can go on in it or under it. Stop, and tell the user.")]
    Failed(String),
    #[error("The session's variables would be {0}. Put long values in files and report their paths.")]
    OverLimit(Limit),
    /// The one refusal that is itself on record, the first time.
    #[error("{message}")]
    BatchBound { message: String, record: Option<Box<Record>> },
}

/// A bound on a session's variables, which every later call has to carry.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    #[error("over the limit of {} variables or {} MiB", Limit::VARIABLES, Limit::BYTES >> 20)]
    Size,
    #[error("nested more than {0} deep")]
    Depth(usize),
}

impl Limit {
    pub(crate) const VARIABLES: usize = 10_000;
    pub(crate) const BYTES: usize = 4 << 20;
}

impl<T: Into<String>> From<T> for Refusal {
    fn from(message: T) -> Self {
        Self::Invalid(message.into())
    }
}
