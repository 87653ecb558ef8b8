//! Checks an agent's report of a work turn, and takes it.

use workflow_corpus::Workflow;
use workflow_syntax::clip;
use workflow_syntax::variables::{Variables, type_name};

use super::stepper::Stepper;
use super::{Advance, Item, Plan, Reason, Turn};
use crate::{History, Refusal, StepMark};

/// Why an agent may not write these values, if it may not. `current` is what the variables hold now.
pub(super) fn faults(workflow: &Workflow, values: &Variables, current: &Variables) -> Vec<String> {
    let given = values.iter().filter(|(_, value)| !value.is_null());
    let faults = given.filter_map(|(name, value)| {
        if let Some((variable, _)) = name.split_once('.') {
            return Some(format!("`{}` is a path; give all of `{}` as one object.", clip(name), clip(variable)));
        }
        if workflow.data_flow.is_protected(name) && current.get(name) != Some(value) {
            return Some(format!(
                "`{name}` is protected: only the user's answer to a checkpoint sets it. Leave it out."
            ));
        }
        let variable = workflow.variable(name).filter(|variable| !variable.accepts(value))?;
        Some(format!("`{}` must be of type {}, not {}.", clip(name), variable.value_type, type_name(value)))
    });
    faults.take(10).collect()
}

impl Stepper<'_, '_> {
    pub(super) fn take_report(
        &mut self,
        agent: &str,
        turn: &Turn,
        plan: Plan,
        request: &Advance,
    ) -> Result<(), Refusal> {
        let mut faults = faults(self.workflow, &request.outputs, &self.call.session().variables);
        let missing = plan
            .expects
            .iter()
            .filter(|name| request.blocked_reason().is_none() && !request.outputs.contains_key(*name));
        let missing: Vec<_> = missing.map(String::as_str).collect();
        if !missing.is_empty() {
            faults.insert(0, format!("`outputs` lacks {} (null keeps a value as it is).", missing.join(", ")));
        }
        if !faults.is_empty() {
            return Err(
                format!("{} Nothing was recorded. Call {}", faults.join(" "), self.next_call(agent, turn)).into()
            );
        }
        if let Some(reason) = request.blocked_reason() {
            // What was done before the agent got stuck is kept, and so are the answers that the work has yet to follow.
            request.outputs.keys().for_each(|name| self.store_output(name, &request.outputs));
            let activity = &self.call.session().header.current_activity;
            self.ask_how_to_go_on(
                format!("The agent is blocked in `{activity}`: {reason}"),
                "Skip these steps",
                Reason::Blocked(plan),
            );
            return self.call.check_variable_limits();
        }
        let script = self.script()?;
        let done: indexmap::IndexSet<_> = plan
            .items
            .iter()
            .filter(|item| item.is_for_agent())
            .filter_map(|item| Some(&script.step(item)?.id))
            .collect();
        for step_id in done {
            self.call
                .emit(History::StepCompleted(StepMark { step_id: step_id.clone(), agent_id: Some(agent.to_owned()) }));
        }
        // After a mere chore or message, the work that an answer is about may go to another worker.
        let own_steps = script.steps.len() - self.workflow.after_activity.len();
        if !self.state.delegate
            || plan.items.iter().any(|item| matches!(item, Item::Technique { step } if *step < own_steps))
        {
            self.state.clear_news();
        } else {
            self.state.mark_news_read(self.state.news.len());
        }
        self.finish_turn(&plan, &request.outputs);
        self.call.check_variable_limits()
    }
}
