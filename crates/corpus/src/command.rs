//! A step that the server runs itself, with `sh -c`.

use indexmap::IndexMap;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Command {
    pub purpose: Purpose,
    pub source: CommandSource,
    /// Templates, as written. This is the only way that values reach a command.
    pub env: IndexMap<String, String>,
    pub expects_failure: bool,
    pub timeout_millis: u64,
    /// What the agent is told to do after a failure.
    pub fix: Option<String>,
    pub max_fixes: u64,
    pub on_fail: OnFail,
    /// The variable that holds the result.
    pub result: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Changes nothing, so it is safe to repeat.
    Check,
    Run,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CommandSource {
    Text(String),
    /// An entry under `[commands]` in the project's settings.
    Project {
        name: String,
        description: Option<String>,
    },
}

/// What follows when a command has failed and no fix is left.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnFail {
    Ask,
    Continue,
    Fail,
}

impl Command {
    /// What a result holds.
    pub const RESULT_MEMBERS: [&str; 6] = ["ok", "exit_code", "output", "log", "json", "observed"];
}

impl Purpose {
    /// The key that a definition writes.
    pub fn key(self) -> &'static str {
        match self {
            Self::Check => "check",
            Self::Run => "run",
        }
    }
}
