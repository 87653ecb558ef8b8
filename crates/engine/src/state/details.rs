//! What the events carry. These types are a stored format too: add to them, never reshape them.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use workflow_corpus::ModelSize;
use workflow_syntax::variables::Variables;

use super::{Artifact, ContextMode, Effects};

/// Changes to a session's own fields. Those left out stay as they were.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Amendment {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workflow_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub planning_folder_path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repo: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_mode: Option<ContextMode>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current_technique: Option<String>,
    #[serde(skip_serializing_if = "Variables::is_empty")]
    pub variables: Variables,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<Artifact>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Outcome {
    pub outcome: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transition_condition: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StepMark {
    pub step_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Response {
    pub option_id: String,
    /// Unknown for an answer that the reference server recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decided_by: Option<Decider>,
    /// The name on the access token that gave the answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approver: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effects: Option<Effects>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decider {
    /// A person, through a form, the dashboard or the command line.
    User,
    /// An agent said that a person chose it.
    Relayed,
    Timer,
    /// The default, taken at once because nobody attends the run.
    Preset,
}

impl Decider {
    pub fn name(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Relayed => "relayed",
            Self::Timer => "timer",
            Self::Preset => "preset",
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Assignment {
    pub name: String,
    pub value: Value,
    pub source: Source,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub declared_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value_type: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub type_mismatch: bool,
}

/// What wrote a variable.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// An agent's report.
    #[default]
    VariablesChanged,
    #[serde(rename = "setVariable")]
    Checkpoint,
    SetAction,
    LoopItem,
    /// It is a command's result.
    Command,
    /// It returned to its default, because an approval or a skipped step's output lapsed.
    Reset,
}

/// A technique or a resource that was asked for or inlined.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Delivery {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub technique_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_id: Option<String>,
    pub agent_id: String,
    /// Its whole size, of which `saved_chars` were left out.
    pub chars: u64,
    pub saved_chars: u64,
    pub delivery: Extent,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub bundled: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Extent {
    #[default]
    Full,
    Unchanged,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Dispatch {
    pub agent_id: String,
    pub dispatch: DispatchKind,
    /// Absent when the dispatch delivered no activity: a guided worker's, or one known only from a fetch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chars: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saved_chars: Option<u64>,
    /// The name of the worker's branch, unless that is the trunk.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<ModelSize>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DispatchKind {
    #[default]
    Fresh,
    Resume,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BatchRefusal {
    pub agent_id: String,
    /// `activity_cap` or `delivery_budget`.
    pub limit: String,
    pub activities: usize,
    pub chars: u64,
    pub max_activities: usize,
    pub budget_chars: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Usage {
    pub usage: Variables,
    pub basis: Basis,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    Delta,
    Cumulative,
    /// Only in imported history.
    #[default]
    Unstated,
}

/// One tool call, under the short names that trace tokens use.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TraceEvent {
    pub trace_id: String,
    pub span_id: String,
    pub name: String,
    pub ts: i64,
    pub ms: u64,
    /// `ok` or `error`.
    pub s: String,
    pub wf: String,
    pub act: String,
    pub aid: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub err: Option<String>,
    /// Validation warnings.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub vw: Vec<String>,
    /// The parent's index and the session's depth.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub psid: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pdepth: Option<usize>,
}

/// A guided turn, or the workflow's own bundle, went out to an agent.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TurnSent {
    pub agent_id: String,
    /// 0 for a reply that is no turn.
    pub turn: u64,
    pub is_work: bool,
    pub chars: u64,
    pub saved_chars: u64,
}
