use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The id of the context that started a run.
pub const COORDINATOR: &str = "coordinator";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum AgentId {
    Coordinator,
    /// Numbered from 1, in the order that they were started.
    Worker(u64),
}

/// Rises with every branch of a run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BranchId(pub u64);

/// Rises with every turn of a run, whoever it is for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TurnNumber(pub u64);

/// A step's place among its activity's steps in document order, with the workflow's `afterActivity` last.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StepIndex(pub usize);

impl AgentId {
    pub fn parse(text: &str) -> Option<Self> {
        if text == COORDINATOR {
            return Some(Self::Coordinator);
        }
        let worker = Self::Worker(text.strip_prefix('w')?.parse().ok()?);
        // A number has other spellings, such as `01`.
        (worker.to_string() == text).then_some(worker)
    }
}

impl BranchId {
    /// The branch that a run starts with. Only it goes from one activity to the next.
    pub const TRUNK: Self = Self(0);

    /// Names no branch, for the turn of a worker whose own is gone.
    pub(crate) const GONE: Self = Self(u32::MAX as u64);

    pub fn is_trunk(&self) -> bool {
        *self == Self::TRUNK
    }
}

impl TurnNumber {
    pub(crate) fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

impl fmt::Display for AgentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Coordinator => f.write_str(COORDINATOR),
            Self::Worker(number) => write!(f, "w{number}"),
        }
    }
}

impl fmt::Display for TurnNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for AgentId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for AgentId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(deserializer)?).ok_or_else(|| serde::de::Error::custom("expected an agent id"))
    }
}
