//! How a walk enters a loop, and goes from one pass to the next.

use std::sync::Arc;

use serde_json::Value;
use workflow_corpus::{Loop, LoopType, Step, over_path};
use workflow_syntax::variables::lookup;

use super::{Halt, Walker};
use crate::machine::{ForkKind, Frame, Item};
use crate::stepping::approvals::{self, Scope};
use crate::stepping::limits;

impl<'a> Walker<'_, 'a> {
    pub(super) fn enter_loop(&mut self, step: &'a Step, repeat: &'a Loop) -> Result<(), Halt<'a>> {
        let is_tested_first =
            repeat.loop_type != LoopType::DoWhile || self.script.workflow.is_tested_first(self.script.activity, step);
        // A ruling is used up by the gate, so a halt at the list must not come after it.
        let rulings = self.at.place.rulings.clone();
        let enters = self.decide_gate(step, is_tested_first)?;
        let mut items = Arc::default();
        if !enters {
            self.pass_over(step);
            return Ok(());
        }
        if repeat.loop_type == LoopType::ForEach {
            items = self.read_list(step, repeat).inspect_err(|_| self.at.place.rulings = rulings)?;
            if let Some(collection) = &repeat.collection {
                self.push(Item::Element { name: collection.variable.clone(), value: Value::Array(Vec::new()) })?;
            }
            if items.is_empty() {
                self.next_step();
                return Ok(());
            }
        }
        if repeat.at_once.is_some() {
            let halt = self.fork(step, ForkKind::Passes, items);
            self.entered.push(self.script.index_of(step));
            self.next_step();
            return Err(halt);
        }
        self.enter_body(step, items);
        self.start_pass(step, repeat)
    }

    fn read_list(&mut self, step: &Step, repeat: &Loop) -> Result<Arc<[Value]>, Halt<'a>> {
        let path = over_path(repeat.over.as_deref().unwrap_or_default());
        if self.scratch.is_unsettled(path) || self.needs_asking(path) {
            return Err(self.undecided([path]));
        }
        if let Some(Value::Array(items)) = lookup(&self.scratch.variables, path).as_deref() {
            // One more than will run shows that the limit cut the list short, unless the user can lift the limit.
            let most = usize::try_from(repeat.max_passes()).ok().filter(|_| repeat.on_limit.is_none());
            return Ok(items.iter().take(most.unwrap_or(usize::MAX).saturating_add(1)).cloned().collect());
        }
        self.push(Item::Notice(format!("Loop `{}` did not run, because `{path}` is not a list.", step.id)))?;
        Ok(Arc::default())
    }

    fn list(&self) -> &[Value] {
        self.at.lists.last().map_or(&[], |items| items)
    }

    fn start_pass(&mut self, step: &'a Step, repeat: &'a Loop) -> Result<(), Halt<'a>> {
        let frame = self.frame();
        *frame = Frame { step: 0, action: None, ..*frame };
        let passes = frame.passes;
        self.lapse(approvals::lapsing_on_start(self.session, self.script.activity, Scope::Loop(step, repeat)))?;
        for name in repeat.collection.iter().flat_map(|collection| &collection.cleared) {
            if self.scratch.variables.contains_key(name) || self.scratch.is_unsettled(name) {
                self.push(Item::Lapse(name.clone()))?;
            }
        }
        match (&repeat.variable, self.list().get(passes as usize)) {
            (Some(name), Some(value)) => self.push(Item::Element { name: name.clone(), value: value.clone() }),
            _ => Ok(()),
        }
    }

    pub(super) fn lapse(&mut self, names: Vec<String>) -> Result<(), Halt<'a>> {
        for name in names {
            // Whoever has written it since, it no longer holds the approval.
            if !self.scratch.is_rewritten(&name) {
                self.push(Item::Lapse(name))?;
            }
        }
        Ok(())
    }

    pub(super) fn end_pass(&mut self, step: &'a Step, repeat: &'a Loop) -> Result<(), Halt<'a>> {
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
        let Frame { extra_passes, is_last_pass, .. } = *self.frame();
        let may_go_on = passes < repeat.max_passes().saturating_add(extra_passes);
        if goes_on && !may_go_on && !is_last_pass && repeat.on_limit.is_some() {
            return Err(Halt::Limit(step, passes));
        }
        if let Some(collection) = &repeat.collection {
            let given = collection.outputs.iter().filter_map(|name| self.scratch.variables.get_key_value(name));
            let outputs = given.map(|(name, value)| (name.clone(), value.clone())).collect();
            self.push(Item::Collected { name: collection.variable.clone(), outputs })?;
        }
        if goes_on && may_go_on {
            self.frame().passes = passes;
            return self.start_pass(step, repeat);
        }
        if goes_on && !is_last_pass {
            self.push(Item::Notice(limits::notice(step, passes)))?;
        }
        self.leave_body();
        Ok(())
    }
}
