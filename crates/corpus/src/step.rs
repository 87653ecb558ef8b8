//! A step, in whichever format it was written.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use workflow_syntax::expr::Expr;
use workflow_syntax::variables::{Variables, root};
use workflow_syntax::{ContentHash, SourceFile, Span};

use crate::{Command, Composed, OnFail, Spanned, Variable};

#[derive(Debug, Clone)]
pub struct Step {
    pub id: String,
    /// Where it is written. In a workflow that extends another, that need not be its activity's file.
    pub file: Arc<SourceFile>,
    pub span: Span,
    pub when: Option<When>,
    pub condition: Option<Spanned<Expr>>,
    pub required: bool,
    /// The files that it must leave in the planning folder. They may hold `{references}`.
    pub writes: Vec<String>,
    /// Whether it may change the project's files: its own `edits`, else that of the steps around it.
    pub may_edit: bool,
    /// Whether it goes to a new worker, which does nothing else.
    pub is_fresh: bool,
    pub model: Option<ModelSize>,
    /// What its `out` declares.
    pub outputs: Vec<Variable>,
    pub kind: StepKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ModelSize {
    Small,
    Medium,
    Large,
}

/// An inline gate. One that does not parse is kept, so that a guided run can ask the user about it.
#[derive(Debug, Clone)]
pub struct When {
    pub text: String,
    pub span: Span,
    pub parsed: Result<Expr, String>,
}

#[derive(Debug, Clone)]
pub enum StepKind {
    Technique(Binding, Vec<Action>),
    Action(Vec<Action>),
    Checkpoint(Checkpoint),
    Loop(Loop),
    Command(Command),
    Prompt(Prompt),
    /// A line for the user.
    Say(String),
    /// Ends the run as failed, with this message.
    Fail(String),
    Group(Vec<Step>),
    /// Each of these steps is a branch.
    Parallel(Vec<Step>),
}

/// Work for the agent, in the author's own words.
#[derive(Debug, Clone)]
pub struct Prompt {
    pub text: String,
    /// Where the text is, unless the step itself holds it.
    pub file: Option<Arc<SourceFile>>,
}

/// A step's technique, and how its inputs and outputs map onto variables.
#[derive(Debug, Clone)]
pub struct Binding {
    pub reference: Spanned<String>,
    pub inputs: IndexMap<String, Spanned<Value>>,
    pub outputs: IndexMap<String, Spanned<String>>,
    /// The technique, or why the reference finds none.
    pub resolved: Result<Composed, String>,
}

#[derive(Debug, Clone)]
pub struct Action {
    pub span: Span,
    pub verb: Verb,
    pub target: Option<String>,
    pub message: Option<String>,
    pub value: Option<Value>,
    pub description: Option<String>,
    pub condition: Option<Spanned<Expr>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Log,
    Validate,
    Set,
    Emit,
    Message,
}

#[derive(Debug, Clone, Default)]
pub struct Checkpoint {
    /// The fragment that supplied the body. Spans inside the body then point at this reference.
    pub fragment: Option<Spanned<String>>,
    pub message: String,
    pub options: Vec<Choice>,
    pub default_option: Option<String>,
    pub auto_advance_ms: Option<u64>,
    pub blocking: Option<bool>,
    /// The variable that takes the answer, as `{choice, note}`.
    pub answer: Option<String>,
    /// The document in the planning folder that it is about.
    pub document: Option<String>,
}

/// One option of a checkpoint.
#[derive(Debug, Clone, Default)]
pub struct Choice {
    pub span: Span,
    pub id: String,
    pub label: String,
    pub description: Option<String>,
    pub set_variables: Variables,
    pub transition_to: Option<Spanned<String>>,
    pub skip_activities: Vec<Spanned<String>>,
    pub needs_note: bool,
    /// The id of the step to return to.
    pub back_to: Option<Spanned<String>>,
    pub aborts: bool,
}

#[derive(Debug, Clone)]
pub struct Loop {
    pub loop_type: LoopType,
    pub name: Option<String>,
    pub variable: Option<String>,
    pub over: Option<String>,
    pub break_condition: Option<Spanned<Expr>>,
    pub max_iterations: Option<u64>,
    /// What follows when the passes run out. With none the run goes on, and says so.
    pub on_limit: Option<OnFail>,
    /// Makes each pass a branch, with this many under way at a time.
    pub at_once: Option<usize>,
    pub collection: Option<Collection>,
    pub steps: Vec<Step>,
}

/// The list in which a loop keeps each pass's outputs.
#[derive(Debug, Clone)]
pub struct Collection {
    pub variable: String,
    pub outputs: Vec<String>,
    /// The variables that belong to one pass, and so have no value when the next begins.
    pub cleared: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LoopType {
    ForEach,
    While,
    DoWhile,
}

/// Steps in document order: depth first, a loop before its body.
pub fn flatten(steps: &[Step]) -> Vec<&Step> {
    let mut all = Vec::new();
    for step in steps {
        all.push(step);
        all.extend(flatten(step.body()));
    }
    all
}

/// A checkpoint id without its `#instance`.
pub fn base_id(id: &str) -> &str {
    id.split_once('#').map_or(id, |(base, _)| base)
}

impl Step {
    pub(crate) fn new(id: String, file: &Arc<SourceFile>, span: Span, kind: StepKind) -> Self {
        Self {
            id,
            file: file.clone(),
            span,
            when: None,
            condition: None,
            required: true,
            writes: Vec::new(),
            may_edit: true,
            is_fresh: false,
            model: None,
            outputs: Vec::new(),
            kind,
        }
    }

    /// The steps directly inside it.
    pub fn body(&self) -> &[Step] {
        match &self.kind {
            StepKind::Loop(Loop { steps, .. }) | StepKind::Group(steps) | StepKind::Parallel(steps) => steps,
            _ => &[],
        }
    }

    /// Whether the other step is this one, or stands somewhere inside it.
    pub fn holds(&self, other: &Step) -> bool {
        std::ptr::eq(self, other) || self.body().iter().any(|inner| inner.holds(other))
    }

    /// Whether its entries or its passes are branches that run side by side.
    pub fn is_concurrent(&self) -> bool {
        matches!(self.kind, StepKind::Parallel(_) | StepKind::Loop(Loop { at_once: Some(_), .. }))
    }

    /// Whether it gives the agent a technique or a prompt to carry out.
    pub fn is_task(&self) -> bool {
        matches!(self.kind, StepKind::Technique(..) | StepKind::Prompt(_))
    }

    pub fn binding(&self) -> Option<&Binding> {
        if let StepKind::Technique(binding, _) = &self.kind { Some(binding) } else { None }
    }

    pub fn checkpoint(&self) -> Option<&Checkpoint> {
        if let StepKind::Checkpoint(checkpoint) = &self.kind { Some(checkpoint) } else { None }
    }

    pub fn command(&self) -> Option<&Command> {
        if let StepKind::Command(command) = &self.kind { Some(command) } else { None }
    }

    pub fn as_loop(&self) -> Option<&Loop> {
        if let StepKind::Loop(repeat) = &self.kind { Some(repeat) } else { None }
    }

    pub fn actions(&self) -> &[Action] {
        match &self.kind {
            StepKind::Technique(_, actions) | StepKind::Action(actions) => actions,
            _ => &[],
        }
    }

    pub fn is_gated(&self) -> bool {
        self.when.is_some() || self.condition.is_some()
    }

    /// The `when` alone. One that does not parse is false here.
    pub fn inline_gate(&self) -> Expr {
        self.when.as_ref().map_or(Expr::Literal(true), |when| when.parsed.clone().unwrap_or(Expr::Literal(false)))
    }

    /// The `when` and the `condition` together.
    pub fn gate(&self) -> Expr {
        match (&self.when, &self.condition) {
            (_, None) => self.inline_gate(),
            (None, Some(condition)) => condition.value.clone(),
            (Some(_), Some(condition)) => Expr::All(vec![self.inline_gate(), condition.value.clone()]),
        }
    }
}

impl ModelSize {
    pub(crate) const ALL: [Self; 3] = [Self::Small, Self::Medium, Self::Large];

    pub fn name(self) -> &'static str {
        match self {
            Self::Small => "small",
            Self::Medium => "medium",
            Self::Large => "large",
        }
    }
}

impl Prompt {
    /// Its name in a context's ledger.
    pub fn piece(&self, step: &Step) -> ContentHash {
        ContentHash::of(["prompt", &step.id, &self.text])
    }
}

impl Loop {
    /// The most passes, unless the user allows more.
    pub fn max_passes(&self) -> u64 {
        self.max_iterations.unwrap_or(100)
    }
}

impl Action {
    /// The variable that a `set` writes.
    pub fn sets(&self) -> Option<&str> {
        self.target.as_deref().filter(|target| self.verb == Verb::Set && !target.trim().is_empty()).map(root)
    }
}

impl Checkpoint {
    /// What its `answer` holds.
    pub const ANSWER_MEMBERS: [&str; 2] = ["choice", "note"];
    /// The ids of options that are named for stopping. In the long format, nothing else tells giving up from finishing.
    pub const CANCELLING_IDS: [&str; 3] = ["cancel", "abort", "stop"];

    pub fn option(&self, id: &str) -> Option<&Choice> {
        self.options.iter().find(|choice| choice.id == id)
    }

    /// The option that may be taken with nobody asked, and after how many milliseconds.
    pub fn soft_default(&self) -> Option<(&Choice, u64)> {
        let choice = self.option(self.default_option.as_ref()?)?;
        Some((choice, self.auto_advance_ms?)).filter(|_| self.blocking != Some(true))
    }
}
