//! Every name that a short workflow can refer to, and what gives it its value.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use workflow_syntax::expr::{Expr, Operator};

use super::outline::{self, Outline, Written};
use crate::{ProducerKind, REQUEST, Step, StepKind, Variable, VariableType, flatten};

/// The server sets these when a run starts.
const GIVEN: [&str; 2] = [REQUEST, "planning_folder_path"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// An input, or one of [`GIVEN`].
    Input,
    Output,
    Result,
    Answer,
    Collection,
    Item,
    /// Only a step that was skipped or replaced gave it, so it never has a value.
    Removed,
}

pub(super) struct Name {
    pub(super) role: Role,
    /// The first step that gives it.
    pub(super) step: String,
    pub(super) declared: Option<Variable>,
}

pub(super) struct Names(IndexMap<String, Name>);

impl Names {
    /// Reports each name that is given in two ways.
    pub(super) fn of(inputs: &[Variable], outline: &Outline<'_>, steps: &[Step]) -> Self {
        let input = |declared| Name { role: Role::Input, step: String::new(), declared };
        let mut names = Self(GIVEN.into_iter().map(|name| (name.to_owned(), input(None))).collect());
        names.0.extend(inputs.iter().map(|variable| (variable.name.clone(), input(Some(variable.clone())))));
        for (written, step) in outline::flatten(&outline.steps).into_iter().zip(flatten(steps)) {
            for (name, kind) in step.produces() {
                names.add(written, step, name, &kind);
            }
        }
        for removed in outline::flatten(&outline.removed) {
            let outputs = removed.field.node.get("out").into_iter().flat_map(|out| out.members());
            let own = removed.field.node.get("as").and_then(|name| name.as_str()).unwrap_or(&removed.id);
            for name in outputs.map(|member| member.key.clone()).chain([own.replace('-', "_")]) {
                names.0.entry(name).or_insert(Name { role: Role::Removed, ..input(None) });
            }
        }
        names
    }

    fn add(&mut self, written: &Written<'_>, step: &Step, name: &str, kind: &ProducerKind) {
        let role = match kind {
            ProducerKind::Command => Role::Result,
            ProducerKind::Checkpoint => Role::Answer,
            ProducerKind::Collection => Role::Collection,
            ProducerKind::LoopVariable => Role::Item,
            _ => Role::Output,
        };
        let declared = step.outputs.iter().find(|output| output.name == name);
        let Some(known) = self.0.get_mut(name) else {
            let declared = declared.map(|output| Variable { required: false, ..output.clone() });
            self.0.insert(name.to_owned(), Name { role, step: step.id.clone(), declared });
            return;
        };
        let types = known.declared.as_ref().zip(declared).map(|(old, new)| (old.value_type, new.value_type));
        let may_share = known.role == role || (known.role, role) == (Role::Input, Role::Output);
        let why = match types {
            _ if GIVEN.contains(&name) => format!("the server sets `{name}`; choose another name"),
            _ if !may_share => {
                let advice = match role {
                    Role::Output => "rename one of them",
                    Role::Collection => "change this step's id",
                    _ => "give this step's variable another name with `as`",
                };
                format!("`{name}` would be both {} and {}; {advice}", role.text(&step.id), known.role.text(&known.step))
            }
            Some((old, new)) if old != new => {
                let other = known.role.text(&known.step);
                format!("`{name}` is of the type `{}` as {other}; use that type, or another name", old.short_name())
            }
            _ => return,
        };
        written.field.fault_at::<()>(declared.map_or(step.span, |output| output.span), None, why);
    }

    pub(super) fn get(&self, name: &str) -> Option<&Name> {
        self.0.get(name)
    }

    pub(super) fn with_role(&self, roles: &[Role]) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(_, name)| roles.contains(&name.role)).map(|(text, _)| text.as_str())
    }

    pub(super) fn all(&self) -> BTreeSet<String> {
        self.0.keys().cloned().collect()
    }

    pub(super) fn variables(&self) -> Vec<Variable> {
        self.0.values().filter_map(|name| name.declared.clone()).collect()
    }

    pub(super) fn is_list(&self, name: &str) -> bool {
        let is_declared_list = |variable: &Variable| variable.value_type == VariableType::Array;
        self.get(name).is_some_and(|name| name.role == Role::Collection || name.declared.iter().any(is_declared_list))
    }

    /// Completes what a step could not know by itself.
    pub(super) fn settle(&self, steps: &mut [Step]) {
        self.settle_within(steps, &mut self.with_role(&[Role::Input]).map(str::to_owned).collect());
    }

    /// `outer` are the names that have been given outside any `each` that these steps start.
    fn settle_within(&self, steps: &mut [Step], outer: &mut BTreeSet<String>) {
        for step in steps {
            if let Some(Ok(gate)) = step.when.as_mut().map(|when| &mut when.parsed) {
                self.make_empty_lists_false(gate);
            }
            outer.extend(step.produces().into_iter().map(|(name, _)| name.to_owned()));
            match &mut step.kind {
                StepKind::Group(body) | StepKind::Parallel(body) => self.settle_within(body, outer),
                StepKind::Loop(repeat) => {
                    if let Some(until) = &mut repeat.break_condition {
                        self.make_empty_lists_false(&mut until.value);
                    }
                    let Some(collection) = &mut repeat.collection else {
                        self.settle_within(&mut repeat.steps, outer);
                        continue;
                    };
                    let mut inner = outer.clone();
                    self.settle_within(&mut repeat.steps, &mut inner);
                    collection.cleared = inner.difference(outer).cloned().collect();
                }
                _ => {}
            }
        }
    }

    /// Conditions follow JavaScript, where an empty list is true. Nobody who writes `when: findings` means that.
    fn make_empty_lists_false(&self, condition: &mut Expr) {
        match condition {
            Expr::Test(test) if test.operator == Operator::Truthy && self.is_list(&test.path) => {
                test.path.push_str(".length");
                (test.operator, test.value) = (Operator::Greater, Some(0.into()));
            }
            Expr::Not(inner) | Expr::Group(inner) => self.make_empty_lists_false(inner),
            Expr::All(members) | Expr::Any(members) => {
                for member in members {
                    self.make_empty_lists_false(member);
                }
            }
            Expr::Test(_) | Expr::Literal(_) => {}
        }
    }
}

impl Role {
    fn text(self, step: &str) -> String {
        match self {
            Self::Input | Self::Removed => "an input".to_owned(),
            Self::Output => format!("an output of `{step}`"),
            Self::Result => format!("the result of `{step}`"),
            Self::Answer => format!("the answer to `{step}`"),
            Self::Collection => format!("the list of the passes of `{step}`"),
            Self::Item => format!("the item of `{step}`"),
        }
    }
}
