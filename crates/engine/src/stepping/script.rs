//! An activity's steps, as a plan's items refer to them.

use workflow_corpus::{Action, Activity, Loop, Step, Workflow};
use workflow_syntax::variables::Variables;

use crate::change::Change;
use crate::machine::{Frame, Item, StepIndex};
use crate::refusal::Refusal;
use crate::variables::{SetFault, Write, evaluate_set};

pub(crate) struct Script<'a> {
    pub(crate) workflow: &'a Workflow,
    pub(crate) activity: &'a Activity,
    /// In document order, then the workflow's `afterActivity`.
    pub(crate) steps: Vec<&'a Step>,
}

/// A loop that is under way.
pub(crate) type Enclosing<'a> = (&'a Step, &'a Loop);

impl<'a> Script<'a> {
    pub(crate) fn new(workflow: &'a Workflow, activity: &'a Activity) -> Self {
        Self { workflow, activity, steps: activity.all_steps().into_iter().chain(&workflow.after_activity).collect() }
    }

    pub(crate) fn current(change: &Change<'a>) -> Result<Self, Refusal> {
        let workflow = change.workflow()?;
        Ok(Self::new(workflow, workflow.activity(&change.session().header.current_activity)?))
    }

    /// The activity's own steps, without `afterActivity`.
    pub(crate) fn own_steps(&self) -> &[&'a Step] {
        &self.steps[..self.steps.len() - self.workflow.after_activity.len()]
    }

    pub(crate) fn index_of(&self, step: &Step) -> StepIndex {
        StepIndex(self.steps.iter().position(|candidate| std::ptr::eq(*candidate, step)).unwrap_or_default())
    }

    /// The loops that are under way at these frames, outermost first, and the step that is next.
    pub(crate) fn locate(&self, frames: &[Frame]) -> (Vec<Enclosing<'a>>, Option<&'a Step>) {
        let mut loops = Vec::new();
        let mut next = self.activity.steps.iter().chain(&self.workflow.after_activity).nth(frames[0].step);
        for frame in &frames[1..] {
            let Some((step, repeat)) = next.and_then(|step| Some((step, step.as_loop()?))) else {
                return (loops, None);
            };
            loops.push((step, repeat));
            next = repeat.steps.get(frame.step);
        }
        (loops, next)
    }

    pub(crate) fn step(&self, item: &Item) -> Option<&'a Step> {
        self.steps.get(item.step()?.0).copied()
    }

    pub(crate) fn action(&self, item: &Item) -> Option<&'a Action> {
        let (Item::Action { action, .. } | Item::Set { action, .. }) = item else { return None };
        self.step(item)?.actions().get(*action)
    }

    /// The variables that the agent writes in doing this.
    pub(crate) fn produced_by<'i>(&self, item: &'i Item) -> Vec<&'i str>
    where
        'a: 'i,
    {
        match item {
            Item::Technique { .. } => {
                let binding = self.step(item).and_then(Step::binding);
                binding.into_iter().flat_map(|binding| binding.produces()).map(|(name, _)| name).collect()
            }
            Item::Action { .. } => self.action(item).and_then(Action::sets).into_iter().collect(),
            Item::Gather(names) => names.iter().map(String::as_str).collect(),
            Item::Propose(_) | Item::Run(_) | Item::Fix(_) => Vec::new(),
            Item::Set { .. } | Item::Element { .. } | Item::Lapse(_) | Item::Notice(_) => Vec::new(),
        }
    }

    /// What the server writes in doing this, if it is the server's to do.
    pub(crate) fn written_by(&self, item: &Item, variables: &Variables) -> Option<Result<Write, SetFault>> {
        match item {
            Item::Element { name, value } => Some(Ok(Write::Assign(name.clone(), value.clone()))),
            Item::Lapse(name) => Some(Ok(Write::default_of(self.workflow, name))),
            Item::Set { .. } => {
                let set = self.action(item)?;
                Some(evaluate_set(self.workflow, set.target.as_ref()?, set.value.as_ref()?, variables))
            }
            _ => None,
        }
    }
}
