//! An activity, as its file declares it.

use std::sync::Arc;

use workflow_syntax::expr::Expr;
use workflow_syntax::yaml::Node;
use workflow_syntax::{ContentHash, Diagnostic, SourceFile};

use crate::{Checkpoint, Choice, Spanned, Step, When, base_id, flatten};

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
