//! An activity, as its file declares it.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;
use workflow_syntax::expr::Expr;
use workflow_syntax::variables::{Variables, root};
use workflow_syntax::yaml::Node;
use workflow_syntax::{ContentHash, Diagnostic, SourceFile, Span};

use crate::{Command, Composed, Spanned};

/// The target that ends a workflow.
pub const TERMINAL: &str = "__terminal__";

#[derive(Debug)]
pub struct Activity {
    pub file: Arc<SourceFile>,
    /// As written, before fragments are expanded.
    pub tree: Node,
    /// Those of an activity written inside `workflow.yaml` are the workflow's.
    pub ignored_keys: Vec<crate::IgnoredKey>,
    /// Likewise. It includes those of the fragments that it uses.
    pub misplaced_keys: Vec<Diagnostic>,
    /// The workflow whose folder holds the file. It scopes fragments and step techniques.
    pub source_workflow: String,
    pub id: String,
    pub version: String,
    pub name: String,
    pub description: Option<String>,
    pub techniques: Vec<Spanned<String>>,
    /// The largest step technique to inline; 0 turns inlining off.
    pub max_inline_chars: Option<u64>,
    pub steps: Vec<Step>,
    pub transitions: Vec<Transition>,
    pub decisions: Vec<Decision>,
    pub triggers: Vec<Trigger>,
    pub outcome: Vec<String>,
    pub rules: Vec<String>,
    pub required: bool,
    pub artifact_prefix: Option<String>,
    /// The YAML that agents read: the file in compact form, with its fragments expanded and its derived ids shown.
    pub text: String,
    pub text_hash: ContentHash,
}

#[derive(Debug, Clone)]
pub struct Step {
    pub id: String,
    pub span: Span,
    pub when: Option<When>,
    pub condition: Option<Spanned<Expr>>,
    pub required: bool,
    /// The files that it must leave in the planning folder. They may hold `{references}`.
    pub writes: Vec<String>,
    /// Whether it may change the project's files: its own `edits`, else that of the loop around it.
    pub may_edit: bool,
    pub kind: StepKind,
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
}

/// One option of a checkpoint.
#[derive(Debug, Clone)]
pub struct Choice {
    pub span: Span,
    pub id: String,
    pub label: String,
    pub description: Option<String>,
    pub set_variables: Variables,
    pub transition_to: Option<Spanned<String>>,
    pub skip_activities: Vec<Spanned<String>>,
}

#[derive(Debug, Clone)]
pub struct Loop {
    pub loop_type: LoopType,
    pub name: Option<String>,
    pub variable: Option<String>,
    pub over: Option<String>,
    pub break_condition: Option<Spanned<Expr>>,
    pub max_iterations: Option<u64>,
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LoopType {
    ForEach,
    While,
    DoWhile,
}

#[derive(Debug, Clone)]
pub struct Transition {
    pub to: Spanned<String>,
    pub gate: ExitGate,
    pub is_default: bool,
}

/// What must hold for a transition or a decision branch to be taken.
#[derive(Debug, Clone)]
pub struct ExitGate {
    pub when: Option<When>,
    pub condition: Option<Spanned<Expr>>,
    combined: Option<Expr>,
}

#[derive(Debug, Clone)]
pub struct Decision {
    pub id: String,
    pub name: String,
    pub description: Option<String>,
    pub branches: Vec<Branch>,
}

#[derive(Debug, Clone)]
pub struct Branch {
    pub id: String,
    pub label: String,
    pub gate: ExitGate,
    pub transition_to: Option<Spanned<String>>,
    pub is_default: bool,
}

#[derive(Debug, Clone)]
pub struct Trigger {
    pub workflow: Spanned<String>,
    pub description: Option<String>,
    pub pass_context: Vec<String>,
}

/// One way out of an activity.
#[derive(Debug, Clone, Copy)]
pub struct Exit<'a> {
    pub to: &'a Spanned<String>,
    /// The `when`, if it parses, and the `condition` together.
    pub condition: Option<&'a Expr>,
    /// A `when` that does not parse. Even if `condition` holds, only the user can say whether this exit is taken.
    pub unreadable: Option<&'a When>,
    pub is_default: bool,
    /// The checkpoint step and the option that take it.
    pub chosen: Option<(&'a Step, &'a Choice)>,
}

/// Steps in document order: depth first, a loop before its body.
pub fn flatten(steps: &[Step]) -> Vec<&Step> {
    let mut all = Vec::new();
    for step in steps {
        all.push(step);
        if let StepKind::Loop(repeat) = &step.kind {
            all.extend(flatten(&repeat.steps));
        }
    }
    all
}

impl Activity {
    pub fn all_steps(&self) -> Vec<&Step> {
        flatten(&self.steps)
    }

    pub fn checkpoints(&self) -> impl Iterator<Item = (&Step, &Checkpoint)> {
        self.all_steps().into_iter().filter_map(|step| Some((step, step.checkpoint()?)))
    }

    /// Matches exactly, else on the part before `#`, which names one pass of a loop.
    pub fn checkpoint(&self, id: &str) -> Option<(&Step, &Checkpoint)> {
        let exact = self.checkpoints().find(|(step, _)| step.id == id);
        exact.or_else(|| self.checkpoints().find(|(step, _)| base_id(&step.id) == base_id(id)))
    }

    /// Every transition, then every decision branch and checkpoint option that has a target.
    pub fn exits(&self) -> Vec<Exit<'_>> {
        let transitions = self.transitions.iter().map(|transition| Exit {
            to: &transition.to,
            condition: transition.gate.combined(),
            unreadable: transition.gate.unreadable(),
            is_default: transition.is_default,
            chosen: None,
        });
        let branches = self.decisions.iter().flat_map(|decision| &decision.branches).filter_map(|branch| {
            Some(Exit {
                to: branch.transition_to.as_ref()?,
                condition: branch.gate.combined(),
                unreadable: branch.gate.unreadable(),
                is_default: branch.is_default,
                chosen: None,
            })
        });
        let choices = self.checkpoints().flat_map(|(step, checkpoint)| {
            checkpoint.options.iter().filter_map(move |choice| {
                let to = choice.transition_to.as_ref()?;
                Some(Exit { to, condition: None, unreadable: None, is_default: false, chosen: Some((step, choice)) })
            })
        });
        transitions.chain(branches).chain(choices).collect()
    }
}

impl ExitGate {
    pub(crate) fn new(when: Option<When>, condition: Option<Spanned<Expr>>) -> Self {
        let inline = when.as_ref().and_then(|when| when.parsed.clone().ok());
        let structured = condition.as_ref().map(|condition| condition.value.clone());
        let combined = match (inline, structured) {
            (Some(inline), Some(structured)) => Some(Expr::All(vec![inline, structured])),
            (inline, structured) => inline.or(structured),
        };
        Self { when, condition, combined }
    }

    /// The `when`, if it parses, and the `condition` together.
    pub fn combined(&self) -> Option<&Expr> {
        self.combined.as_ref()
    }

    /// The `when`, if it does not parse.
    pub fn unreadable(&self) -> Option<&When> {
        self.when.as_ref().filter(|when| when.parsed.is_err())
    }

    pub fn is_empty(&self) -> bool {
        self.when.is_none() && self.condition.is_none()
    }
}

impl Exit<'_> {
    pub fn is_gated(&self) -> bool {
        self.condition.is_some() || self.unreadable.is_some()
    }
}

/// A checkpoint id without its `#instance`.
pub fn base_id(id: &str) -> &str {
    id.split_once('#').map_or(id, |(base, _)| base)
}

impl Step {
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

impl Action {
    /// The variable that a `set` writes.
    pub fn sets(&self) -> Option<&str> {
        self.target.as_deref().filter(|target| self.verb == Verb::Set && !target.trim().is_empty()).map(root)
    }
}

impl Checkpoint {
    pub fn option(&self, id: &str) -> Option<&Choice> {
        self.options.iter().find(|choice| choice.id == id)
    }

    /// The option that may be taken with nobody asked, and after how many milliseconds.
    pub fn soft_default(&self) -> Option<(&Choice, u64)> {
        let choice = self.option(self.default_option.as_ref()?)?;
        Some((choice, self.auto_advance_ms?)).filter(|_| self.blocking != Some(true))
    }
}
