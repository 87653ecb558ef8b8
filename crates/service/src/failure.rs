use workflow_engine::Refusal;
use workflow_store::layout::LayoutError;
use workflow_store::runs::StoreError;

/// Why a call did nothing.
#[derive(Debug)]
pub enum Failure {
    /// The call was wrong. The message says what to do instead.
    Refused(String),
    Store(StoreError),
}

/// For a fault met inside an engine call, which can only be refused.
pub(crate) fn refusal(error: impl std::fmt::Display) -> Refusal {
    error.to_string().into()
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal.message)
    }
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::Refused(message)
    }
}

impl From<LayoutError> for Failure {
    fn from(error: LayoutError) -> Self {
        Self::Refused(error.to_string())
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
        }
    }
}

impl std::error::Error for Failure {}
