//! The variables as they will stand partway through a turn that has not been reported yet.

use std::collections::BTreeSet;

use workflow_corpus::{Action, Activity, Step, Workflow};
use workflow_syntax::template;
use workflow_syntax::variables::{Variables, root};

use super::Item;
use crate::variables::evaluate_set;

/// An activity's steps in document order, then the workflow's `afterActivity`. A plan's items index into these.
pub(super) struct Script<'a> {
    pub(super) workflow: &'a Workflow,
    pub(super) activity: &'a Activity,
    pub(super) steps: Vec<&'a Step>,
}

impl<'a> Script<'a> {
    pub(super) fn new(workflow: &'a Workflow, activity: &'a Activity) -> Self {
        Self { workflow, activity, steps: activity.all_steps().into_iter().chain(&workflow.after_activity).collect() }
    }

    pub(super) fn place_of(&self, step: &Step) -> usize {
        self.steps.iter().position(|candidate| std::ptr::eq(*candidate, step)).unwrap_or_default()
    }

    pub(super) fn step(&self, item: &Item) -> Option<&'a Step> {
        let (Item::Technique { step } | Item::Action { step, .. } | Item::Set { step, .. }) = item else { return None };
        self.steps.get(*step).copied()
    }

    pub(super) fn action(&self, item: &Item) -> Option<&'a Action> {
        let (Item::Action { action, .. } | Item::Set { action, .. }) = item else { return None };
        self.step(item)?.actions().get(*action)
    }

    /// The variables that the agent writes in doing this.
    pub(super) fn produced_by<'i>(&self, item: &'i Item) -> Vec<&'i str>
    where
        'a: 'i,
    {
        match item {
            Item::Technique { .. } => {
                let produced =
                    self.step(item).and_then(Step::binding).into_iter().flat_map(|binding| binding.produces());
                produced.map(|(name, _)| name).collect()
            }
            Item::Action { .. } => self.action(item).and_then(Action::sets).into_iter().collect(),
            Item::Gather(names) => names.iter().map(String::as_str).collect(),
            Item::Set { .. } | Item::Element { .. } | Item::Notice(_) => Vec::new(),
        }
    }

    /// The variable and value that the server writes in doing this.
    pub(super) fn written_by(&self, item: &Item, variables: &Variables) -> Option<(String, serde_json::Value)> {
        match item {
            Item::Element { name, value } => Some((name.clone(), value.clone())),
            Item::Set { .. } => {
                let action = self.action(item)?;
                evaluate_set(self.workflow, action.target.as_ref()?, action.value.as_ref()?, variables)
            }
            _ => None,
        }
    }
}

pub(super) struct Scratch {
    /// Without the unsettled ones.
    pub(super) variables: Variables,
    /// Variables whose value hangs on the agent's report.
    unsettled: BTreeSet<String>,
    /// Those of them that a `set` has read.
    pub(super) awaited: BTreeSet<String>,
}

impl Scratch {
    pub(super) fn new(variables: &Variables) -> Self {
        Self { variables: variables.clone(), unsettled: BTreeSet::new(), awaited: BTreeSet::new() }
    }

    pub(super) fn is_unsettled(&self, path: &str) -> bool {
        self.unsettled.contains(root(path))
    }

    /// The unsettled variables that a `set` reads. A dotted target reads the rest of its object.
    pub(super) fn awaited_by<'s>(&self, set: &'s Action) -> impl Iterator<Item = &'s str> {
        let partial_target = set.target.as_deref().filter(|target| target.contains('.'));
        let reads = set.value.iter().flat_map(template::reads).chain(partial_target);
        reads.filter(|path| self.is_unsettled(path)).map(root)
    }

    pub(super) fn pass(&mut self, script: &Script<'_>, item: &Item) {
        let mut unsettled = script.produced_by(item);
        let set = script.action(item).filter(|_| matches!(item, Item::Set { .. }));
        let awaited: Vec<_> = set.into_iter().flat_map(|set| self.awaited_by(set)).map(str::to_owned).collect();
        if !awaited.is_empty() {
            self.awaited.extend(awaited);
            unsettled.extend(set.and_then(Action::sets));
        } else if let Some((name, value)) = script.written_by(item, &self.variables) {
            self.unsettled.remove(&name);
            self.variables.insert(name, value);
        }
        for name in unsettled {
            self.variables.swap_remove(name);
            self.unsettled.insert(name.to_owned());
        }
    }
}
