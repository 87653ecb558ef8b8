//! What a run knows of its commands: their texts, who may run them, and the one that is under way.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use workflow_syntax::ContentHash;

use super::ids::StepIndex;
use crate::time::Timestamp;

const PASSES_KEPT: usize = 32;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Commands {
    /// By name, as the project's settings stood when the run began, and what the agent has proposed since.
    pub project: BTreeMap<String, ProjectCommand>,
    /// The digests of the texts that the run began with, and of proposals that the user has allowed.
    pub vouched: BTreeSet<ContentHash>,
    /// The digests of those that the agent is to run itself.
    pub left_to_agent: BTreeSet<ContentHash>,
    /// What the user has allowed, until that is stored for the project.
    pub unsaved: Vec<Request>,
    /// Whether the commands that stand under no `when` have been looked at for consent.
    pub is_surveyed: bool,
    /// The latest checks that passed, oldest first.
    pub passes: VecDeque<Pass>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProjectCommand {
    /// `None` says that the project has no such command.
    pub text: Option<String>,
    /// Nobody but the agent has said so yet.
    pub is_proposal: bool,
}

/// What the user allows: an exact text, with its `env` as written.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// `None` for a proposal that the project has no such command.
    pub text: Option<String>,
    pub env: BTreeMap<String, String>,
    /// The name of the project command, if this is the agent's proposal for it.
    pub proposed_for: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pass {
    /// The digest of the text, the values of its `env`, what was expected of it, and the files.
    pub inputs: ContentHash,
    pub result: Value,
}

/// One try of a command step.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub step: StepIndex,
    /// How many fixes came before it.
    pub fixes: u64,
}

/// A command that the server is to run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub attempt: Attempt,
    pub lease: Option<Lease>,
    /// How many processes have begun it.
    pub starts: u64,
}

/// One process's sole right to run a job, or to coordinate a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub holder: String,
    pub until: Timestamp,
    /// The mark of the project's files when the holder began.
    pub files: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommandEvent {
    Proposed {
        name: String,
        text: Option<String>,
    },
    Surveyed,
    Allowed(Vec<Request>),
    LeftToAgent(Vec<ContentHash>),
    /// What the user allowed is stored for the project.
    Saved,
    Passed(Pass),
    /// A `run` may change what a check sees, and leave the files as they are.
    PassesVoided,
}

impl Request {
    pub(crate) fn digest(&self) -> ContentHash {
        ContentHash::of(["command", &json!([self.text, self.env, self.proposed_for]).to_string()])
    }

    /// The same command once the user has made it the project's own.
    pub(crate) fn accepted(&self) -> Self {
        Self { proposed_for: None, ..self.clone() }
    }
}

impl Commands {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn apply(&mut self, event: &CommandEvent) {
        match event {
            CommandEvent::Proposed { name, text } => {
                self.project.insert(name.clone(), ProjectCommand { text: text.clone(), is_proposal: true });
            }
            CommandEvent::Surveyed => self.is_surveyed = true,
            CommandEvent::Allowed(requests) => {
                for request in requests {
                    if let Some(entry) = request.proposed_for.as_ref().and_then(|name| self.project.get_mut(name)) {
                        entry.is_proposal = false;
                    }
                    self.vouched.insert(request.accepted().digest());
                }
                self.unsaved.extend(requests.iter().filter(|request| request.text.is_some()).cloned());
            }
            CommandEvent::LeftToAgent(digests) => self.left_to_agent.extend(digests),
            CommandEvent::Saved => self.unsaved.clear(),
            CommandEvent::PassesVoided => self.passes.clear(),
            CommandEvent::Passed(pass) => {
                if self.passes.len() == PASSES_KEPT {
                    self.passes.pop_front();
                }
                self.passes.push_back(pass.clone());
            }
        }
    }

    /// Going back is how the user gets another proposal, or takes a command away from the agent.
    pub(super) fn start_afresh(&mut self) {
        self.project.retain(|_, entry| !entry.is_proposal);
        self.left_to_agent.clear();
        self.is_surveyed = false;
        self.passes.clear();
    }
}
