//! An activity's steps, as a plan's items refer to them.

use workflow_corpus::{Action, Activity, Loop, ModelSize, ProducerKind, Step, Variable, Workflow};
use workflow_syntax::variables::Variables;

use crate::change::Change;
use crate::machine::{BranchId, ForkKind, Frame, Item, Machine, Origin, Plan, StepIndex};
use crate::refusal::Refusal;
use crate::variables::{SetFault, Write, evaluate_set};

pub(crate) struct Script<'a> {
    pub(crate) workflow: &'a Workflow,
    pub(crate) activity: &'a Activity,
    /// In document order, then the workflow's `afterActivity`.
    pub(crate) steps: Vec<&'a Step>,
    /// The forks that led to the branch, outermost first. Empty for the trunk.
    origins: Vec<Origin>,
}

/// A loop that is under way.
pub(crate) type Enclosing<'a> = (&'a Step, &'a Loop);

impl<'a> Script<'a> {
    pub(crate) fn new(workflow: &'a Workflow, activity: &'a Activity) -> Self {
        let steps = activity.all_steps().into_iter().chain(&workflow.after_activity).collect();
        Self { workflow, activity, steps, origins: Vec::new() }
    }

    pub(crate) fn current(change: &Change<'a>) -> Result<Self, Refusal> {
        let workflow = change.workflow()?;
        let activity = workflow.activity(&change.session().header.current_activity)?;
        Ok(Self { origins: change.machine()?.origins(change.branch), ..Self::new(workflow, activity) })
    }

    pub(crate) fn of_branch(&self, machine: &Machine, branch: BranchId) -> Self {
        Self { origins: machine.origins(branch), steps: self.steps.clone(), ..*self }
    }

    /// The step that the branch does, or does a pass of. `None` for the trunk.
    fn own_step(&self) -> Option<(&'a Step, ForkKind)> {
        let origin = self.origins.last()?;
        Some((self.steps.get(origin.step.0)?, origin.kind))
    }

    /// The steps that the branch's outermost frame counts, without `afterActivity`.
    pub(crate) fn top(&self) -> &'a [Step] {
        match self.own_step() {
            Some((step, ForkKind::Passes)) => step.body(),
            Some((step, ForkKind::Fresh | ForkKind::Entries)) => std::slice::from_ref(step),
            None => &self.activity.steps,
        }
    }

    pub(crate) fn is_in_branch(&self, step: &Step) -> bool {
        self.top().iter().any(|top| top.holds(step))
    }

    /// Whether the branch was forked for this very step, which therefore has its fresh worker.
    pub(crate) fn is_forked_for(&self, step: &Step) -> bool {
        self.own_step().is_some_and(|(own, _)| std::ptr::eq(own, step))
    }

    /// The number of each pass that the branch is part of, among passes that run at once.
    pub(crate) fn passes(&self) -> Vec<usize> {
        self.origins.iter().filter(|origin| origin.kind == ForkKind::Passes).map(|origin| origin.ordinal + 1).collect()
    }

    /// Such as `security`, or `inspect[2]` for a pass. `None` for the trunk.
    pub(crate) fn branch_name(&self) -> Option<String> {
        let passes: String = self.passes().iter().map(|number| format!("[{number}]")).collect();
        Some(format!("{}{passes}", self.own_step()?.0.id))
    }

    /// The branch's name, else the activity's.
    pub(crate) fn place_name(&self) -> String {
        self.branch_name().unwrap_or_else(|| self.activity.id.clone())
    }

    /// What the branch's step asks for, else the nearest step round it that asks for any.
    pub(crate) fn model(&self) -> Option<ModelSize> {
        let (own, _) = self.own_step()?;
        self.steps.iter().rev().filter(|step| step.holds(own)).find_map(|step| step.model)
    }

    /// Whether a branch that runs at the same time as this one may change the project's files.
    pub(crate) fn has_editing_sibling(&self) -> bool {
        let Some((own, _)) = self.own_step() else { return false };
        let forks = self.steps.iter().filter(|outer| outer.is_concurrent() && outer.holds(own));
        let is_beside = |outer: &Step, step: &Step| {
            outer.body().iter().any(|inner| inner.holds(step) && (outer.as_loop().is_some() || !inner.holds(own)))
        };
        let mut editors = self.steps.iter().filter(|step| step.may_edit && step.body().is_empty());
        editors.any(|step| forks.clone().any(|outer| is_beside(outer, step)))
    }

    /// The innermost loop that a step stands in.
    pub(crate) fn loop_round(&self, step: &Step) -> Option<Enclosing<'a>> {
        let mut outer = self.steps.iter().rev().filter(|outer| !std::ptr::eq(**outer, step) && outer.holds(step));
        outer.find_map(|outer| Some((*outer, outer.as_loop()?)))
    }

    /// The activity's own steps, without `afterActivity`.
    pub(crate) fn own_steps(&self) -> &[&'a Step] {
        &self.steps[..self.steps.len() - self.workflow.after_activity.len()]
    }

    pub(crate) fn index_of(&self, step: &Step) -> StepIndex {
        StepIndex(self.steps.iter().position(|candidate| std::ptr::eq(*candidate, step)).unwrap_or_default())
    }

    /// The loops and groups that are under way at these frames, outermost first, and the step that is next.
    pub(crate) fn locate(&self, frames: &[Frame]) -> (Vec<&'a Step>, Option<&'a Step>) {
        let chores = self.workflow.after_activity.iter().filter(|_| self.origins.is_empty());
        let (mut open, mut next) = (Vec::new(), self.top().iter().chain(chores).nth(frames[0].step));
        for frame in &frames[1..] {
            let Some(step) = next else { break };
            open.push(step);
            next = step.body().get(frame.step);
        }
        (open, next)
    }

    /// What the last of the plan's steps to have this name in its `out` says of it.
    pub(crate) fn output_of(&self, plan: &Plan, name: &str) -> Option<&'a Variable> {
        let steps = plan.items.iter().filter(|item| matches!(item, Item::Technique { .. }));
        steps.filter_map(|item| self.step(item)).flat_map(|step| &step.outputs).rfind(|output| output.name == name)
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
                let produced = self.step(item).map(Step::produces).unwrap_or_default().into_iter();
                produced.filter(|(_, kind)| *kind != ProducerKind::Set).map(|(name, _)| name).collect()
            }
            Item::Action { .. } => self.action(item).and_then(Action::sets).into_iter().collect(),
            Item::Gather(names) => names.iter().map(String::as_str).collect(),
            _ => Vec::new(),
        }
    }

    /// What the server writes in doing this, if it is the server's to do.
    pub(crate) fn written_by(&self, item: &Item, variables: &Variables) -> Option<Result<Write, SetFault>> {
        match item {
            Item::Element { name, value } => Some(Ok(Write::Assign(name.clone(), value.clone()))),
            Item::Collected { name, outputs } => Some(Ok(Write::Extend(name.clone(), vec![outputs.clone()]))),
            Item::Lapse(name) => Some(Ok(Write::default_of(self.workflow, name))),
            Item::Set { .. } => {
                let set = self.action(item)?;
                Some(evaluate_set(self.workflow, set.target.as_ref()?, set.value.as_ref()?, variables))
            }
            _ => None,
        }
    }
}
