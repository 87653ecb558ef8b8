//! Walks an activity from a place for as long as its gates can be decided.
//!
//! A gate is true, false, or undecided because it hangs on what the agent has yet to report.

mod gates;
mod loops;

use std::sync::Arc;

use serde_json::Value;
use workflow_corpus::{Activity, Purpose, Step, StepKind, Verb, When, flatten};
use workflow_syntax::expr::Expr;
use workflow_syntax::variables::root;

use super::approvals::{self, Scope};
use super::forks::Opening;
use super::scratch::Scratch;
use super::script::Script;
use crate::machine::{Branch, ForkKind, Frame, Item, Place, StepIndex};
use crate::refusal::Limit;
use crate::state::Session;

/// Nested loops with nothing in them for an agent could otherwise spin for hours.
const MAX_MOVES: usize = 100_000;

/// Why a walk stopped.
#[derive(Debug)]
pub(super) enum Halt<'a> {
    Checkpoint(&'a Step),
    Command(&'a Step),
    Fork(Opening<'a>),
    Fail(&'a str),
    /// At the end of a pass of this loop, which has used up this many with more to do.
    Limit(&'a Step, u64),
    /// At a gate that needs the agent's report. It holds the names and members to ask for, since no step will supply them.
    Undecided(Vec<String>),
    /// At a gate that does not parse.
    Unreadable(&'a When),
    PassEnd,
    /// At the end of the activity, with the next one, if any.
    Exit(Option<String>),
    /// At the end of a branch other than the trunk.
    Ended,
    Spinning,
    OverLimit {
        target: String,
        limit: Limit,
    },
}

pub(super) struct Walk<'a> {
    /// What the server does before the agent's first step.
    pub(super) leading: Vec<Item>,
    /// From the agent's first step to its last.
    pub(super) turn: Vec<Item>,
    /// Just after the agent's last step, or with none, at the halt.
    pub(super) after: Position,
    pub(super) halt: Halt<'a>,
    /// The steps whose gates let it in.
    pub(super) entered: Vec<StepIndex>,
    /// The checks whose gates kept it out, up to `after`.
    pub(super) skipped_checks: Vec<&'a Step>,
}

#[derive(Clone)]
pub(super) struct Position {
    pub(super) place: Place,
    pub(super) lists: Vec<Arc<[Value]>>,
}

pub(super) fn walk<'a>(script: &Script<'a>, session: &Session, branch: &Branch) -> Walk<'a> {
    let mut walker = Walker {
        script,
        session,
        branch,
        scratch: Scratch::new(&session.variables),
        at: Position { place: branch.place.clone(), lists: branch.lists.clone() },
        items: Vec::new(),
        after_work: None,
        entered: Vec::new(),
        skipped_checks: Vec::new(),
    };
    let Err(halt) = walker.run();
    let Walker { mut items, after_work, at, entered, skipped_checks, .. } = walker;
    let skipped_before =
        |end| skipped_checks.iter().filter(|(items, _)| *items <= end).map(|(_, step)| *step).collect();
    let Some(last) = items.iter().rposition(Item::is_for_agent) else {
        return Walk {
            leading: items,
            turn: Vec::new(),
            after: at,
            halt,
            entered,
            skipped_checks: skipped_before(usize::MAX),
        };
    };
    // What follows the agent's last step is decided again after its report.
    items.truncate(last + 1);
    let turn = items.split_off(items.iter().position(Item::is_for_agent).unwrap_or(0));
    Walk { leading: items, turn, after: after_work.unwrap_or(at), halt, entered, skipped_checks: skipped_before(last) }
}

/// The first true decision branch with a target, else the first true transition, else the default.
pub(super) fn choose_exit<'a>(
    activity: &'a Activity,
    place: &Place,
    decide: impl Fn(&Expr) -> Result<bool, Halt<'a>>,
) -> Result<Option<String>, Halt<'a>> {
    let exits = activity.exits();
    let (transitions, others) = exits.split_at(activity.transitions.len());
    let in_order = others.iter().filter(|exit| exit.chosen.is_none()).chain(transitions);
    for exit in in_order.clone() {
        let holds = match (exit.condition.map(&decide).transpose()?, exit.unreadable) {
            (Some(false), _) => false,
            (_, Some(when)) => *place.rulings.get(&when.text).ok_or(Halt::Unreadable(when))?,
            (Some(true), None) => true,
            (None, None) => !exit.is_default,
        };
        if holds {
            return Ok(Some(exit.to.value.clone()));
        }
    }
    Ok(in_order.into_iter().find(|exit| exit.is_default).map(|exit| exit.to.value.clone()))
}

struct Walker<'w, 'a> {
    script: &'w Script<'a>,
    session: &'w Session,
    branch: &'w Branch,
    scratch: Scratch<'w>,
    at: Position,
    items: Vec<Item>,
    after_work: Option<Position>,
    entered: Vec<StepIndex>,
    /// Each with the number of items that came before it.
    skipped_checks: Vec<(usize, &'a Step)>,
}

impl<'a> Walker<'_, 'a> {
    fn run(&mut self) -> Result<std::convert::Infallible, Halt<'a>> {
        if !self.branch.missing_inputs.is_empty() {
            self.push(Item::Gather(self.branch.missing_inputs.clone()))?;
        }
        for _ in 0..MAX_MOVES {
            if self.scratch.has_written_too_much() {
                break;
            }
            self.advance()?;
        }
        Err(Halt::Spinning)
    }

    /// Makes one move. A halt for an undecided gate leaves the place before that gate.
    fn advance(&mut self) -> Result<(), Halt<'a>> {
        let own_steps = self.script.top().len();
        let place = &mut self.at.place;
        let (open, next) = self.script.locate(&place.frames);
        if place.leaving.is_some() && place.frames[0].step < own_steps && !next.is_some_and(is_set_step) {
            place.frames = vec![Frame { step: own_steps, ..Frame::default() }];
            self.at.lists.clear();
            return Ok(());
        }
        match (next, open.last()) {
            (Some(step), _) => self.visit(step),
            (None, Some(step @ Step { kind: StepKind::Loop(repeat), .. })) => self.end_pass(step, repeat),
            (None, Some(_)) => {
                self.leave_body();
                Ok(())
            }
            (None, None) if self.branch.origin.is_some() => Err(Halt::Ended),
            (None, None) if place.leaving.is_some() => Err(Halt::Exit(place.leaving.clone())),
            (None, None) => {
                Err(Halt::Exit(choose_exit(self.script.activity, &self.at.place, |condition| self.decide(condition))?))
            }
        }
    }

    fn frame(&mut self) -> &mut Frame {
        self.at.place.frame()
    }

    fn next_step(&mut self) {
        let frame = self.frame();
        frame.step += 1;
        frame.action = None;
        self.at.place.is_forced = false;
    }

    fn enter_body(&mut self, step: &Step, items: Arc<[Value]>) {
        self.entered.push(self.script.index_of(step));
        self.at.place.frames.push(Frame::default());
        self.at.place.is_forced = false;
        self.at.lists.push(items);
    }

    fn leave_body(&mut self) {
        self.at.place.frames.pop();
        self.at.lists.pop();
        self.next_step();
    }

    /// Call it with the place already past the item.
    fn push(&mut self, item: Item) -> Result<(), Halt<'a>> {
        self.scratch.pass(self.script, &item).map_err(|limit| {
            let target = match &item {
                Item::Collected { name, .. } => name.clone(),
                _ => self.script.action(&item).and_then(|set| set.target.clone()).unwrap_or_default(),
            };
            Halt::OverLimit { target, limit }
        })?;
        if item.is_for_agent() {
            self.after_work = Some(self.at.clone());
        }
        self.items.push(item);
        Ok(())
    }

    fn visit(&mut self, step: &'a Step) -> Result<(), Halt<'a>> {
        if let Some(action) = self.frame().action {
            return self.act(step, action);
        }
        if step.is_fresh && !self.script.is_forked_for(step) {
            return self.hand_over(step);
        }
        if let Some(repeat) = step.as_loop() {
            return self.enter_loop(step, repeat);
        }
        if step.checkpoint().is_some() {
            let scope = Scope::of(self.script, step);
            self.lapse(approvals::lapsing_at_checkpoint(self.session, self.script.activity, scope, step))?;
        }
        if !self.decide_gate(step, true)? {
            self.pass_over(step);
            return Ok(());
        }
        let index = self.script.index_of(step);
        let halt = match &step.kind {
            StepKind::Command(_) => Halt::Command(step),
            StepKind::Checkpoint(_) => Halt::Checkpoint(step),
            StepKind::Fail(message) => Halt::Fail(message),
            StepKind::Parallel(_) => self.fork(step, ForkKind::Entries, Arc::default()),
            StepKind::Group(_) => {
                self.enter_body(step, Arc::default());
                return Ok(());
            }
            StepKind::Say(_) => return self.begin(index, Some(Item::Say(index))),
            _ => return self.begin(index, step.is_task().then_some(Item::Technique { step: index })),
        };
        self.entered.push(index);
        self.next_step();
        Err(halt)
    }

    /// Starts on a step that is not a stop of its own. Its actions, if it has any, come next.
    fn begin(&mut self, index: StepIndex, item: Option<Item>) -> Result<(), Halt<'a>> {
        if let Some(item) = item.as_ref().filter(|item| item.is_for_agent()) {
            self.check_one_report_will_do(item)?;
        }
        self.entered.push(index);
        self.frame().action = Some(0);
        item.map_or(Ok(()), |item| self.push(item))
    }

    /// The user should hear of a check that an agent's value kept out, but not of one that they declined themselves.
    fn pass_over(&mut self, step: &'a Step) {
        let flow = &self.script.workflow.data_flow;
        let is_users_choice = || step.gate().tests().iter().all(|test| flow.is_protected(root(&test.path)));
        let is_check = |step: &&Step| step.command().is_some_and(|command| command.purpose == Purpose::Check);
        if is_check(&step) || (self.script.workflow.is_short() && !is_users_choice()) {
            let checks = flatten(std::slice::from_ref(step)).into_iter().filter(is_check);
            self.skipped_checks.extend(checks.map(|check| (self.items.len(), check)));
        }
        self.next_step();
    }

    /// A gate that takes the user to decide, or depends on the kind of loop, is left to the step's own branch.
    fn hand_over(&mut self, step: &'a Step) -> Result<(), Halt<'a>> {
        let is_readable = step.when.as_ref().is_none_or(|when| when.parsed.is_ok());
        if is_readable && !self.decide_gate(step, step.as_loop().is_none())? {
            self.pass_over(step);
            return Ok(());
        }
        let halt = self.fork(step, ForkKind::Fresh, Arc::default());
        self.next_step();
        Err(halt)
    }

    fn fork(&self, step: &'a Step, kind: ForkKind, items: Arc<[Value]>) -> Halt<'a> {
        Halt::Fork(Opening { step, kind, items, is_forced: self.at.place.is_forced })
    }

    fn act(&mut self, step: &'a Step, index: usize) -> Result<(), Halt<'a>> {
        let Some(action) = step.actions().get(index) else {
            self.next_step();
            return Ok(());
        };
        let step = self.script.index_of(step);
        let mut item = match action.verb {
            Verb::Set if action.sets().is_none() => None,
            Verb::Set if action.value.is_some() => Some(Item::Set { step, action: index }),
            Verb::Set | Verb::Message | Verb::Validate => Some(Item::Action { step, action: index }),
            Verb::Log | Verb::Emit => None,
        };
        // A validation's condition is what the agent checks, not a gate on checking it.
        if let Some(gate) = action.condition.as_ref().filter(|_| item.is_some() && action.verb != Verb::Validate)
            && !self.decide(&gate.value)?
        {
            item = None;
        }
        if let Some(item) = &item {
            self.check_one_report_will_do(item)?;
        }
        self.frame().action = Some(index + 1);
        item.map_or(Ok(()), |item| self.push(item))
    }

    /// A report holds one value for each name, so a turn ends before overwriting one that a `set` in it has read. And the
    /// files are compared between turns, so steps that may edit them share none with steps that may not.
    fn check_one_report_will_do(&self, item: &Item) -> Result<(), Halt<'a>> {
        let is_needed = self.script.produced_by(item).iter().any(|name| self.scratch.is_awaited(name));
        let may_edit = |item: &Item| Some(self.script.step(item).filter(|_| item.is_for_agent())?.may_edit);
        let is_mixed = may_edit(item).is_some_and(|may| self.items.iter().rev().find_map(may_edit) == Some(!may));
        if is_needed || is_mixed || self.awaits_values(item) { Err(Halt::Undecided(Vec::new())) } else { Ok(()) }
    }

    /// A step of a short workflow has its values filled in, so it waits for any that the turn has yet to give.
    fn awaits_values(&self, item: &Item) -> bool {
        let Some(step) = self.script.step(item).filter(|_| self.script.workflow.is_short()) else { return false };
        let mut names = step.reads().into_iter().chain(self.script.produced_by(item));
        !self.branch.missing_inputs.is_empty() || names.any(|path| self.scratch.is_unsettled(path))
    }
}

/// A checkpoint's `transitionTo` waits for these.
fn is_set_step(step: &Step) -> bool {
    matches!(&step.kind, StepKind::Action(actions) if actions.iter().any(|action| action.verb == Verb::Set))
}
