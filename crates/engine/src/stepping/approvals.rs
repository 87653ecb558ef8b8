//! One approval covers one pass of a loop, or one visit to an activity. This says which ones lapse when.

use workflow_corpus::{Action, Activity, Loop, LoopType, Spanned, Step, Verb, Workflow, base_id, flatten};
use workflow_syntax::expr::{Expr, parse_when};
use workflow_syntax::template;
use workflow_syntax::variables::root;

use super::script::Script;
use crate::state::{Session, Writer};

/// Steps that can run more than once.
#[derive(Clone, Copy)]
pub(super) enum Scope<'a> {
    Activity(&'a Activity),
    Loop(&'a Step, &'a Loop),
}

/// A variable that still holds what a checkpoint wrote.
pub(super) struct Approval<'a> {
    pub(super) name: &'a str,
    checkpoint: &'a Step,
    /// The checkpoint's place among the steps that were searched.
    pub(super) position: usize,
}

/// What lapses when the branch comes to an activity.
pub(crate) fn lapsing_on_visit(session: &Session, workflow: &Workflow, activity: &Activity) -> Vec<String> {
    let mut names = lapsing_on_start(session, activity, Scope::Activity(activity));
    if session.current_activity() != Some(&activity.id) {
        // Other activities have had their use of these, and the work that was approved is now taken up again.
        for approval in standing(session, activity, &activity.all_steps()) {
            if workflow.data_flow.is_protected(approval.name) && !approval.is_asked_once() {
                names.push(approval.name.to_owned());
            }
        }
    }
    names
}

/// What lapses when a pass or a visit begins: approvals that would let its later steps or its exits through.
pub(super) fn lapsing_on_start(session: &Session, activity: &Activity, scope: Scope<'_>) -> Vec<String> {
    let steps = flatten(scope.steps());
    let lapses = |approval: &Approval<'_>| {
        let is_gated_by_it = |steps: &[&Step]| steps.iter().any(|step| gate_reads(step, approval.name));
        // As in "revise if the last answer said to, then ask again". This one lapses once it has been acted on.
        let is_feedback = is_gated_by_it(&steps[..approval.position])
            && scope.steps().iter().any(|step| std::ptr::eq(step, approval.checkpoint));
        let later = &steps[approval.position + 1..];
        let gates_through_copy = copies_of(approval.name, later)
            .any(|copy| scope.exits_read(copy) || later.iter().any(|step| gate_reads(step, copy)));
        !approval.is_asked_once()
            && (is_gated_by_it(later)
                || gates_through_copy
                || steps.iter().any(|step| approval.ends_loop(step))
                || (scope.exits_read(approval.name) && !is_feedback))
    };
    standing(session, activity, &steps).into_iter().filter(lapses).map(|approval| approval.name.to_owned()).collect()
}

/// What was kept for the steps before a checkpoint, and must not also decide the exits after it.
pub(super) fn lapsing_at_checkpoint(
    session: &Session,
    activity: &Activity,
    scope: Scope<'_>,
    checkpoint: &Step,
) -> Vec<String> {
    let approvals = standing(session, activity, &[checkpoint]).into_iter();
    let lapsing = approvals.filter(|approval| !approval.is_asked_once() && scope.exits_read(approval.name));
    lapsing.map(|approval| approval.name.to_owned()).collect()
}

/// What a checkpoint's last answer would still hold as it is asked again, had its pass not begun in format 1.
pub(super) fn outstanding_at(
    session: &Session,
    activity: &Activity,
    scope: Scope<'_>,
    checkpoint: &Step,
) -> Vec<String> {
    let own = standing(session, activity, &[checkpoint]);
    let mut names = lapsing_on_start(session, activity, scope);
    names.retain(|name| own.iter().any(|approval| approval.name == name));
    names
}

/// The variables that a checkpoint among these steps of the activity wrote last.
pub(super) fn standing<'a>(session: &'a Session, activity: &Activity, steps: &[&'a Step]) -> Vec<Approval<'a>> {
    let mut approvals = Vec::new();
    for (name, writer) in session.writers.iter() {
        let Writer::User { activity: asked_in, checkpoint: asked_as } = writer else { continue };
        let wrote_it = |step: &&Step| {
            step.checkpoint().is_some()
                && is_known_as(step, asked_as)
                && step.produces().iter().any(|(produced, _)| produced == name)
        };
        if *asked_in == activity.id
            && let Some(position) = steps.iter().position(wrote_it)
        {
            approvals.push(Approval { name, checkpoint: steps[position], position });
        }
    }
    approvals
}

/// Whether the history could name the step by this id. A checkpoint's id may have values filled into it.
pub(super) fn is_known_as(step: &Step, id: &str) -> bool {
    let mut placeholders = template::placeholders(&step.id).map(|(range, _)| range);
    let Some(first) = placeholders.next() else { return id == step.id || id == base_id(&step.id) };
    let end = placeholders.last().map_or(first.end, |last| last.end);
    id == base_id(&step.id) || (id.starts_with(&step.id[..first.start]) && id.ends_with(&step.id[end..]))
}

impl Approval<'_> {
    /// Whether the checkpoint's own gate reads it, as in "ask unless they have said yes".
    fn is_asked_once(&self) -> bool {
        gate_reads(self.checkpoint, self.name)
    }

    /// Whether the step is a loop round the checkpoint that goes on by it, as in "review until approved".
    fn ends_loop(&self, step: &Step) -> bool {
        step.as_loop().is_some_and(|repeat| {
            Scope::Loop(step, repeat).exits_read(self.name)
                && flatten(&repeat.steps).iter().any(|inner| std::ptr::eq(*inner, self.checkpoint))
        })
    }
}

impl<'a> Scope<'a> {
    /// The innermost that a step stands in.
    pub(super) fn of(script: &Script<'a>, step: &Step) -> Self {
        script.loop_round(step).map_or(Self::Activity(script.activity), |(outer, repeat)| Self::Loop(outer, repeat))
    }

    fn steps(self) -> &'a [Step] {
        match self {
            Self::Activity(activity) => &activity.steps,
            Self::Loop(_, repeat) => &repeat.steps,
        }
    }

    fn exits_read(self, name: &str) -> bool {
        match self {
            Self::Activity(activity) => activity.exit_reads().into_iter().any(|path| root(path) == name),
            Self::Loop(step, repeat) => {
                condition_reads(&repeat.break_condition, name)
                    || (repeat.loop_type != LoopType::ForEach && condition_reads(&step.condition, name))
            }
        }
    }
}

/// The variables that `set`s among these steps make from this one.
fn copies_of<'s>(name: &'s str, steps: &'s [&Step]) -> impl Iterator<Item = &'s str> {
    let sets = steps.iter().flat_map(|step| step.actions());
    sets.filter(move |set| set.value.iter().flat_map(template::reads).any(|path| root(path) == name))
        .filter_map(Action::sets)
}

/// Whether the variable has a say in whether the step, or a part of it, is done.
fn gate_reads(step: &Step, name: &str) -> bool {
    let validations = step.actions().iter().filter(|action| action.verb == Verb::Validate);
    let mut checked = validations.filter_map(|action| parse_when(action.target.as_ref()?).ok());
    reads(&step.gate(), name)
        || step.actions().iter().any(|action| condition_reads(&action.condition, name))
        || checked.any(|check| reads(&check, name))
        || step.as_loop().is_some_and(|repeat| condition_reads(&repeat.break_condition, name))
}

fn condition_reads(condition: &Option<Spanned<Expr>>, name: &str) -> bool {
    condition.as_ref().is_some_and(|condition| reads(&condition.value, name))
}

fn reads(gate: &Expr, name: &str) -> bool {
    gate.tests().iter().any(|test| root(&test.path) == name)
}
