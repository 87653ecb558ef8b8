use std::panic::{AssertUnwindSafe, catch_unwind};

use workflow_engine::Refusal;
use workflow_store::layout::LayoutError;
use workflow_store::runs::{Blame, StoreError};

/// Why a call did not succeed.
#[derive(Debug)]
pub enum Failure {
    /// The call was wrong. The message says what to do instead.
    Refused(String),
    Store(StoreError),
    /// A bug in the server. The panic's own message has gone to standard error.
    Panicked,
}

impl Failure {
    pub fn blame(&self) -> Blame {
        match self {
            Self::Refused(_) => Blame::Caller,
            Self::Store(error) => error.blame(),
            Self::Panicked => Blame::Server,
        }
    }

    /// Runs `work`, and turns a panic into a failure. A run changes only at a commit, so the service is still sound.
    pub fn catch<T>(work: impl FnOnce() -> Result<T, Self>) -> Result<T, Self> {
        catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(Self::Panicked))
    }
}

/// Why a change to a run stopped, where it also reads the store as it goes.
pub(crate) enum Stop {
    Refused(Refusal),
    Failed(StoreError),
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<StoreError> for Stop {
    fn from(error: StoreError) -> Self {
        Self::Failed(error)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal.to_string())
    }
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::Refused(message)
    }
}

impl From<LayoutError> for Failure {
    fn from(error: LayoutError) -> Self {
        Self::Store(error.into())
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Refused(message) => f.write_str(message),
            Self::Store(error) => error.fmt(f),
            Self::Panicked => f.write_str("The server hit a fault of its own. Please report it."),
        }
    }
}

impl std::error::Error for Failure {}
