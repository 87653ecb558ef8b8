//! Decides a gate, or says what the agent has to be asked for first.

use serde_json::Value;
use workflow_corpus::Step;
use workflow_syntax::expr::{Expr, Test};
use workflow_syntax::variables::root;

use super::{Halt, Walker};
use crate::state::Writer;

impl<'a> Walker<'_, 'a> {
    /// A `when` that does not parse is put to the user, unless the step's `condition` rules the step out anyway.
    pub(super) fn decide_gate(&mut self, step: &'a Step, with_condition: bool) -> Result<bool, Halt<'a>> {
        if self.at.place.is_forced {
            return Ok(true);
        }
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

    pub(super) fn decide(&self, gate: &Expr) -> Result<bool, Halt<'a>> {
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
    pub(super) fn undecided<'p>(&self, paths: impl IntoIterator<Item = &'p str>) -> Halt<'a> {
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

    pub(super) fn needs_asking(&self, path: &str) -> bool {
        self.is_unproduced(root(path)) || self.is_lacking_member(path)
    }

    /// Whether the variable has no value, and never will unless the agent is asked for it.
    fn is_unproduced(&self, name: &str) -> bool {
        !name.is_empty()
            && !self.script.workflow.is_short()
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
