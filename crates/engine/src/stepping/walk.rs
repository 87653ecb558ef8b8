//! Walks an activity from a place for as long as its gates can be decided.
//!
//! A gate is true, false, or undecided because it hangs on what the agent has yet to report.

use std::sync::Arc;

use serde_json::Value;
use workflow_corpus::{Activity, Loop, LoopType, Purpose, Step, StepKind, Verb, When, over_path};
use workflow_syntax::expr::{Expr, Test};
use workflow_syntax::variables::{lookup, root};

use super::approvals::{self, Scope};
use super::scratch::Scratch;
use super::script::Script;
use crate::machine::{Branch, Frame, Item, Place, StepIndex};
use crate::refusal::Limit;
use crate::state::{Session, Writer};

const DEFAULT_MAX_PASSES: u64 = 100;
/// Nested loops with nothing in them for an agent could otherwise spin for hours.
const MAX_MOVES: usize = 100_000;

/// Why a walk stopped.
#[derive(Debug)]
pub(super) enum Halt<'a> {
    Checkpoint(&'a Step),
    Command(&'a Step),
    /// At a gate that needs the agent's report. It holds the names and members to ask for, since no step will supply them.
    Undecided(Vec<String>),
    /// At a gate that does not parse.
    Unreadable(&'a When),
    PassEnd,
    /// At the end of the activity, with the next one, if any.
    Exit(Option<String>),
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
        let own_steps = self.script.activity.steps.len();
        let place = &mut self.at.place;
        let (loops, next) = self.script.locate(&place.frames);
        if place.leaving.is_some() && place.frames[0].step < own_steps && !next.is_some_and(is_set_step) {
            place.frames = vec![Frame { step: own_steps, ..Frame::default() }];
            self.at.lists.clear();
            return Ok(());
        }
        match (next, loops.last()) {
            (Some(step), Some((outer, repeat))) => self.visit(step, Scope::Loop(outer, repeat)),
            (Some(step), None) => self.visit(step, Scope::Activity(self.script.activity)),
            (None, Some((step, repeat))) => self.end_pass(step, repeat),
            (None, None) if place.leaving.is_some() => Err(Halt::Exit(place.leaving.clone())),
            (None, None) => {
                Err(Halt::Exit(choose_exit(self.script.activity, &self.at.place, |condition| self.decide(condition))?))
            }
        }
    }

    fn frame(&mut self) -> &mut Frame {
        self.at.place.frames.last_mut().expect("a place always has its top-level frame")
    }

    fn next_step(&mut self) {
        let frame = self.frame();
        frame.step += 1;
        frame.action = None;
    }

    /// Call it with the place already past the item.
    fn push(&mut self, item: Item) -> Result<(), Halt<'a>> {
        self.scratch.pass(self.script, &item).map_err(|limit| {
            let target = self.script.action(&item).and_then(|set| set.target.clone()).unwrap_or_default();
            Halt::OverLimit { target, limit }
        })?;
        if item.is_for_agent() {
            self.after_work = Some(self.at.clone());
        }
        self.items.push(item);
        Ok(())
    }

    fn visit(&mut self, step: &'a Step, scope: Scope<'a>) -> Result<(), Halt<'a>> {
        if let Some(action) = self.frame().action {
            return self.act(step, action);
        }
        if let Some(repeat) = step.as_loop() {
            return self.enter_loop(step, repeat);
        }
        if step.checkpoint().is_some() {
            self.lapse(approvals::lapsing_at_checkpoint(self.session, self.script.activity, scope, step))?;
        }
        if !self.decide_gate(step, true)? {
            if step.command().is_some_and(|command| command.purpose == Purpose::Check) {
                self.skipped_checks.push((self.items.len(), step));
            }
            self.next_step();
            return Ok(());
        }
        let index = self.script.index_of(step);
        let technique = step.binding().map(|_| Item::Technique { step: index });
        if let Some(item) = &technique {
            self.check_one_report_will_do(item)?;
        }
        self.entered.push(index);
        if step.command().is_some() {
            self.next_step();
            return Err(Halt::Command(step));
        }
        if step.checkpoint().is_some() {
            self.next_step();
            return Err(Halt::Checkpoint(step));
        }
        self.frame().action = Some(0);
        technique.map_or(Ok(()), |item| self.push(item))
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
        if is_needed || is_mixed { Err(Halt::Undecided(Vec::new())) } else { Ok(()) }
    }

    fn enter_loop(&mut self, step: &'a Step, repeat: &'a Loop) -> Result<(), Halt<'a>> {
        let is_tested_first =
            repeat.loop_type != LoopType::DoWhile || self.script.workflow.is_tested_first(self.script.activity, step);
        // A ruling is used up by the gate, so a halt at the list must not come after it.
        let rulings = self.at.place.rulings.clone();
        let mut enters = self.decide_gate(step, is_tested_first)?;
        let mut items = Arc::default();
        if enters && repeat.loop_type == LoopType::ForEach {
            items = self.read_list(step, repeat).inspect_err(|_| self.at.place.rulings = rulings)?;
            enters = !items.is_empty();
        }
        if !enters {
            self.next_step();
            return Ok(());
        }
        self.entered.push(self.script.index_of(step));
        self.at.place.frames.push(Frame::default());
        self.at.lists.push(items);
        self.start_pass(step, repeat)
    }

    fn read_list(&mut self, step: &Step, repeat: &Loop) -> Result<Arc<[Value]>, Halt<'a>> {
        let path = over_path(repeat.over.as_deref().unwrap_or_default());
        if self.scratch.is_unsettled(path) || self.needs_asking(path) {
            return Err(self.undecided([path]));
        }
        if let Some(Value::Array(items)) = lookup(&self.scratch.variables, path).as_deref() {
            // One more than will run shows that the limit cut the list short.
            let kept = usize::try_from(max_passes(repeat)).unwrap_or(usize::MAX).saturating_add(1);
            return Ok(items.iter().take(kept).cloned().collect());
        }
        self.push(Item::Notice(format!("Loop `{}` did not run, because `{path}` is not a list.", step.id)))?;
        Ok(Arc::default())
    }

    fn list(&self) -> &[Value] {
        self.at.lists.last().map_or(&[], |items| items)
    }

    fn start_pass(&mut self, step: &'a Step, repeat: &'a Loop) -> Result<(), Halt<'a>> {
        let passes = self.frame().passes;
        *self.frame() = Frame { passes, ..Frame::default() };
        self.lapse(approvals::lapsing_on_start(self.session, self.script.activity, Scope::Loop(step, repeat)))?;
        match (&repeat.variable, self.list().get(passes as usize)) {
            (Some(name), Some(value)) => self.push(Item::Element { name: name.clone(), value: value.clone() }),
            _ => Ok(()),
        }
    }

    fn lapse(&mut self, names: Vec<String>) -> Result<(), Halt<'a>> {
        for name in names {
            // Whoever has written it since, it no longer holds the approval.
            if !self.scratch.is_rewritten(&name) {
                self.push(Item::Lapse(name))?;
            }
        }
        Ok(())
    }

    fn end_pass(&mut self, step: &'a Step, repeat: &'a Loop) -> Result<(), Halt<'a>> {
        let passes = self.frame().passes + 1;
        let breaks = repeat.break_condition.as_ref().map_or(Ok(false), |condition| self.decide(&condition.value))?;
        let goes_on = match (repeat.loop_type, &step.condition) {
            _ if breaks => false,
            (LoopType::ForEach, _) => passes < self.list().len() as u64,
            (_, Some(condition)) => self.decide(&condition.value)?,
            (_, None) => true,
        };
        if self.after_work.is_some() {
            return Err(Halt::PassEnd);
        }
        if goes_on && passes < max_passes(repeat) {
            self.frame().passes = passes;
            return self.start_pass(step, repeat);
        }
        if goes_on {
            let id = &step.id;
            self.push(Item::Notice(format!(
                "Loop `{id}` stopped at its limit of {passes} passes (maxIterations), unfinished."
            )))?;
        }
        self.at.place.frames.pop();
        self.at.lists.pop();
        self.next_step();
        Ok(())
    }

    /// A `when` that does not parse is put to the user, unless the step's `condition` rules the step out anyway.
    fn decide_gate(&mut self, step: &'a Step, with_condition: bool) -> Result<bool, Halt<'a>> {
        let Some(when) = step.when.as_ref().filter(|when| when.parsed.is_err()) else {
            return self.decide(&if with_condition { step.gate() } else { step.inline_gate() });
        };
        if let Some(condition) = step.condition.as_ref().filter(|_| with_condition)
            && !self.decide(&condition.value)?
        {
            return Ok(false);
        }
        self.at.place.rulings.remove(&when.text).ok_or(Halt::Unreadable(when))
    }

    fn decide(&self, gate: &Expr) -> Result<bool, Halt<'a>> {
        let needs_value = |test: &&Test| !test.operator.is_presence();
        let answer = |test: &Test| {
            let is_open =
                self.scratch.is_unsettled(&test.path) || (needs_value(&test) && self.needs_asking(&test.path));
            (!is_open).then(|| test.holds(&self.scratch.variables))
        };
        gate.decide(&answer)
            .map_err(|open| self.undecided(open.into_iter().filter(needs_value).map(|test| &*test.path)))
    }

    /// The halt at a gate that is waiting for these paths.
    fn undecided<'p>(&self, paths: impl IntoIterator<Item = &'p str>) -> Halt<'a> {
        let mut wanted = Vec::new();
        for path in paths {
            if self.is_unproduced(root(path)) {
                wanted.push(root(path).to_owned());
            } else if self.is_lacking_member(path) && self.after_work.is_none() {
                // One question covers all that the run reads of the value.
                let read = self.script.workflow.data_flow.paths_read(root(path));
                wanted.extend(read.filter(|path| self.is_lacking_member(path)).chain([path]).map(str::to_owned));
            }
        }
        Halt::Undecided(wanted)
    }

    fn needs_asking(&self, path: &str) -> bool {
        self.is_unproduced(root(path)) || self.is_lacking_member(path)
    }

    /// Whether the variable has no value, and never will unless the agent is asked for it.
    fn is_unproduced(&self, name: &str) -> bool {
        !name.is_empty()
            && self.scratch.variables.get(name).is_none_or(Value::is_null)
            && self.script.workflow.data_flow.producers(name).is_empty()
            && !self.scratch.is_unsettled(name)
            && !self.branch.asked_for.contains(name)
    }

    /// Whether the agent gave the variable, or the list that it is an item of, and left this member out.
    fn is_lacking_member(&self, path: &str) -> bool {
        let Some((name, members)) = path.split_once('.') else { return false };
        let is_rewritten = self.scratch.is_rewritten(name);
        let is_agents = !is_rewritten && self.session.writers.get(name) == Some(&Writer::Agent);
        let is_item =
            || self.script.steps.iter().any(|step| step.as_loop().is_some_and(|l| l.variable.as_deref() == Some(name)));
        let was_asked = !is_rewritten && self.branch.asked_for.contains(path);
        if was_asked || !(is_agents || is_item()) {
            return false;
        }
        let mut value = self.scratch.variables.get(name).unwrap_or(&Value::Null);
        for member in members.split('.') {
            value = match value {
                // A list is as long as it is, and null says outright that there is nothing.
                Value::Array(_) | Value::Null => return false,
                value => match value.get(member) {
                    Some(inner) => inner,
                    None => return true,
                },
            };
        }
        false
    }
}

/// A checkpoint's `transitionTo` waits for these.
fn is_set_step(step: &Step) -> bool {
    matches!(&step.kind, StepKind::Action(actions) if actions.iter().any(|action| action.verb == Verb::Set))
}

fn max_passes(repeat: &Loop) -> u64 {
    repeat.max_iterations.unwrap_or(DEFAULT_MAX_PASSES)
}
