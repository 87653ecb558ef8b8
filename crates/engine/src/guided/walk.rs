//! Walks an activity from a place for as long as its gates can be decided.

use std::collections::BTreeSet;

use serde_json::Value;
use workflow_corpus::{Activity, Loop, LoopType, Step, StepKind, Verb, over_path};
use workflow_syntax::expr::{Expr, Test};
use workflow_syntax::variables::{Variables, lookup, root};

use super::scratch::{Scratch, Script};
use super::{Frame, Item, Place};

const DEFAULT_MAX_PASSES: u64 = 100;
/// Nested loops with nothing in them for an agent could otherwise spin for hours.
const MAX_MOVES: usize = 100_000;

/// Why a walk stopped.
#[derive(Debug)]
pub(super) enum Halt<'a> {
    Checkpoint(&'a Step),
    /// At a gate that needs the agent's report. It holds the names that the gate reads and nothing produces.
    Undecided(Vec<String>),
    PassEnd,
    /// At the end of the activity, with the next one, if any.
    Exit(Option<String>),
    Spinning,
}

pub(super) struct Walk<'a> {
    /// What the server does before the agent's first step.
    pub(super) leading: Vec<Item>,
    /// From the agent's first step to its last.
    pub(super) turn: Vec<Item>,
    /// Just after the agent's last step, or with none, at the halt.
    pub(super) after: Place,
    pub(super) halt: Halt<'a>,
    /// The steps whose gates let it in.
    pub(super) entered: Vec<&'a Step>,
}

pub(super) fn walk<'a>(
    script: &Script<'a>,
    from: &Place,
    variables: &Variables,
    owed: &[String],
    asked: &BTreeSet<String>,
) -> Walk<'a> {
    let mut walker = Walker {
        script,
        asked,
        scratch: Scratch::new(variables),
        place: from.clone(),
        items: Vec::new(),
        after_work: None,
        entered: Vec::new(),
    };
    if !owed.is_empty() {
        walker.push(Item::Gather(owed.to_vec()));
    }
    let halt = (0..MAX_MOVES).find_map(|_| walker.advance().err()).unwrap_or(Halt::Spinning);
    let Walker { mut items, after_work, place, entered, .. } = walker;
    let Some(last) = items.iter().rposition(Item::is_for_agent) else {
        return Walk { leading: items, turn: Vec::new(), after: place, halt, entered };
    };
    // What follows the agent's last step is decided again after its report.
    items.truncate(last + 1);
    let turn = items.split_off(items.iter().position(Item::is_for_agent).unwrap_or(0));
    Walk { leading: items, turn, after: after_work.unwrap_or(place), halt, entered }
}

/// The first true decision branch with a target, else the first true transition, else the default.
pub(super) fn choose_exit<E>(
    activity: &Activity,
    decide: impl Fn(&Expr) -> Result<bool, E>,
) -> Result<Option<String>, E> {
    let exits = activity.exits();
    let (transitions, others) = exits.split_at(activity.transitions.len());
    let branches = others.iter().filter(|exit| exit.chosen.is_none());
    for exit in branches.clone().chain(transitions) {
        if exit.condition.map_or(Ok(!exit.is_default), &decide)? {
            return Ok(Some(exit.to.value.clone()));
        }
    }
    Ok(branches.chain(transitions).find(|exit| exit.is_default).map(|exit| exit.to.value.clone()))
}

struct Walker<'w, 'a> {
    script: &'w Script<'a>,
    asked: &'w BTreeSet<String>,
    scratch: Scratch,
    place: Place,
    items: Vec<Item>,
    after_work: Option<Place>,
    entered: Vec<&'a Step>,
}

impl<'a> Walker<'_, 'a> {
    /// Makes one move. A halt for an undecided gate leaves the place before that gate.
    fn advance(&mut self) -> Result<(), Halt<'a>> {
        let own_steps = self.script.activity.steps.len();
        let (enclosing, step) = self.locate();
        let is_set = step.is_some_and(|step| matches!(&step.kind, StepKind::Action(actions) if actions.iter().any(|action| action.verb == Verb::Set)));
        if self.place.leaving.is_some() && self.place.frames[0].step < own_steps && !is_set {
            self.place.frames = vec![Frame { step: own_steps, ..Frame::default() }];
            return Ok(());
        }
        match (step, enclosing) {
            (Some(step), _) => self.visit(step),
            (None, Some((step, repeat))) => self.end_pass(step, repeat),
            (None, None) if self.place.leaving.is_some() => Err(Halt::Exit(self.place.leaving.clone())),
            (None, None) => Err(Halt::Exit(choose_exit(self.script.activity, |condition| self.decide(condition))?)),
        }
    }

    /// The innermost loop under way, and the step that is next.
    fn locate(&self) -> (Option<(&'a Step, &'a Loop)>, Option<&'a Step>) {
        let mut top = self.script.activity.steps.iter().chain(&self.script.workflow.after_activity);
        let start = (None, top.nth(self.place.frames[0].step));
        self.place.frames[1..].iter().fold(start, |(_, step), frame| {
            let enclosing = step.and_then(|step| Some((step, step.as_loop()?)));
            (enclosing, enclosing.and_then(|(_, repeat)| repeat.steps.get(frame.step)))
        })
    }

    fn frame(&mut self) -> &mut Frame {
        self.place.frames.last_mut().expect("a place always has its top-level frame")
    }

    fn next_step(&mut self) {
        let frame = self.frame();
        (frame.step, frame.action) = (frame.step + 1, None);
    }

    /// Call it with the place already past the item.
    fn push(&mut self, item: Item) {
        self.scratch.pass(self.script, &item);
        if item.is_for_agent() {
            self.after_work = Some(self.place.clone());
        }
        self.items.push(item);
    }

    fn visit(&mut self, step: &'a Step) -> Result<(), Halt<'a>> {
        if let Some(action) = self.frame().action {
            return self.act(step, action);
        }
        match &step.kind {
            StepKind::Loop(repeat) => return self.enter_loop(step, repeat),
            _ if !self.decide(&step.gate())? => self.next_step(),
            StepKind::Checkpoint(_) => {
                self.entered.push(step);
                self.next_step();
                return Err(Halt::Checkpoint(step));
            }
            StepKind::Action(_) => {
                self.entered.push(step);
                self.frame().action = Some(0);
            }
            StepKind::Technique(..) => {
                let item = Item::Technique { step: self.script.place_of(step) };
                self.check_one_report_will_do(&item)?;
                self.entered.push(step);
                self.frame().action = Some(0);
                self.push(item);
            }
        }
        Ok(())
    }

    fn act(&mut self, step: &'a Step, index: usize) -> Result<(), Halt<'a>> {
        let Some(action) = step.actions().get(index) else {
            self.next_step();
            return Ok(());
        };
        let step = self.script.place_of(step);
        let item = match action.verb {
            Verb::Set if action.sets().is_none() => None,
            Verb::Set if action.value.is_some() => Some(Item::Set { step, action: index }),
            Verb::Set | Verb::Message | Verb::Validate => Some(Item::Action { step, action: index }),
            Verb::Log | Verb::Emit => None,
        };
        // A validation's condition is what the agent checks, not a gate on checking it.
        let gate = action.condition.as_ref().filter(|_| item.is_some() && action.verb != Verb::Validate);
        let runs = gate.map_or(Ok(true), |gate| self.decide(&gate.value))?;
        let item = item.filter(|_| runs);
        item.iter().try_for_each(|item| self.check_one_report_will_do(item))?;
        self.frame().action = Some(index + 1);
        item.into_iter().for_each(|item| self.push(item));
        Ok(())
    }

    /// A report holds one value for each name, so a turn ends before overwriting one that a `set` in it has read.
    fn check_one_report_will_do(&self, item: &Item) -> Result<(), Halt<'a>> {
        let is_needed = self.script.produced_by(item).iter().any(|name| self.scratch.awaited.contains(*name));
        if is_needed { Err(Halt::Undecided(Vec::new())) } else { Ok(()) }
    }

    fn enter_loop(&mut self, step: &'a Step, repeat: &'a Loop) -> Result<(), Halt<'a>> {
        let is_tested_first =
            repeat.loop_type != LoopType::DoWhile || self.script.workflow.is_tested_first(self.script.activity, step);
        let mut enters = self.decide(&if is_tested_first { step.gate() } else { step.inline_gate() })?;
        let mut items = Vec::new();
        if enters && repeat.loop_type == LoopType::ForEach {
            items = self.read_list(step, repeat)?;
            enters = !items.is_empty();
        }
        if enters {
            self.entered.push(step);
            self.place.frames.push(Frame { items, ..Frame::default() });
            self.start_pass(repeat);
        } else {
            self.next_step();
        }
        Ok(())
    }

    fn read_list(&mut self, step: &Step, repeat: &Loop) -> Result<Vec<Value>, Halt<'a>> {
        let path = over_path(repeat.over.as_deref().unwrap_or_default());
        if self.scratch.is_unsettled(path) || self.is_orphan(path) {
            return Err(Halt::Undecided(self.is_orphan(path).then(|| root(path).to_owned()).into_iter().collect()));
        }
        if let Some(Value::Array(items)) = lookup(&self.scratch.variables, path).as_deref() {
            // One more than will run shows that the limit cut the list short.
            let kept = usize::try_from(max_passes(repeat)).unwrap_or(usize::MAX).saturating_add(1);
            return Ok(items.iter().take(kept).cloned().collect());
        }
        self.push(Item::Notice(format!("Loop `{}` did not run, because `{path}` is not a list.", step.id)));
        Ok(Vec::new())
    }

    fn start_pass(&mut self, repeat: &Loop) {
        let frame = self.frame();
        (frame.step, frame.action) = (0, None);
        if let (Some(name), Some(value)) = (repeat.variable.clone(), frame.items.get(frame.passes as usize).cloned()) {
            self.push(Item::Element { name, value });
        }
    }

    fn end_pass(&mut self, step: &'a Step, repeat: &'a Loop) -> Result<(), Halt<'a>> {
        let passes = self.frame().passes + 1;
        let breaks = repeat.break_condition.as_ref().map_or(Ok(false), |condition| self.decide(&condition.value))?;
        let goes_on = match (repeat.loop_type, &step.condition) {
            _ if breaks => false,
            (LoopType::ForEach, _) => passes < self.frame().items.len() as u64,
            (_, Some(condition)) => self.decide(&condition.value)?,
            (_, None) => true,
        };
        if self.after_work.is_some() {
            return Err(Halt::PassEnd);
        }
        if goes_on && passes < max_passes(repeat) {
            self.frame().passes = passes;
            self.start_pass(repeat);
            return Ok(());
        }
        if goes_on {
            self.push(Item::Notice(format!(
                "Loop `{}` stopped at its limit of {passes} passes (maxIterations), unfinished.",
                step.id
            )));
        }
        self.place.frames.pop();
        self.next_step();
        Ok(())
    }

    fn decide(&self, gate: &Expr) -> Result<bool, Halt<'a>> {
        let needs_asking = |test: &Test| !test.operator.is_presence() && self.is_orphan(&test.path);
        let answer = |test: &Test| {
            (!self.scratch.is_unsettled(&test.path) && !needs_asking(test)).then(|| test.holds(&self.scratch.variables))
        };
        gate.decide(&answer).map_err(|open| {
            Halt::Undecided(
                open.into_iter().filter(|test| needs_asking(test)).map(|test| root(&test.path).to_owned()).collect(),
            )
        })
    }

    /// Whether the variable has no value, and never will unless the agent is asked for it.
    fn is_orphan(&self, path: &str) -> bool {
        let name = root(path);
        !name.is_empty()
            && self.scratch.variables.get(name).is_none_or(Value::is_null)
            && self.script.workflow.data_flow.producers(name).is_empty()
            && !self.scratch.is_unsettled(name)
            && !self.asked.contains(name)
    }
}

fn max_passes(repeat: &Loop) -> u64 {
    repeat.max_iterations.unwrap_or(DEFAULT_MAX_PASSES)
}
