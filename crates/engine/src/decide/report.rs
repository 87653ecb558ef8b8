//! Checks an agent's report of a work turn, and takes it.

use indexmap::IndexSet;
use serde_json::{Value, json};
use workflow_corpus::Workflow;
use workflow_syntax::variables::{Variables, type_name};
use workflow_syntax::{ContentHash, clip};

use super::advance::Advance;
use crate::change::Change;
use crate::machine::{AgentId, Item, MachineEvent, Plan, Receipt, Turn};
use crate::refusal::Refusal;
use crate::state::{History, StepMark};
use crate::stepping::script::Script;
use crate::stepping::{self, work};
use crate::{next_call, variables};

const MAX_FAULTS_NAMED: usize = 10;
const MAX_VALUES_SUMMARISED: usize = 8;

pub(super) fn take(
    change: &mut Change<'_>,
    agent: AgentId,
    turn: &Turn,
    plan: &Plan,
    request: &Advance,
) -> Result<Receipt, Refusal> {
    let script = Script::current(change)?;
    let faults = check(script.workflow, plan, request, &change.session().variables);
    if !faults.is_empty() {
        let next_call = format!("Nothing was recorded. Call {}", next_call::answering(change, agent, turn)?);
        return Err(Refusal::OutOfTurn { fault: faults.join(" "), next_call });
    }
    match request.blocked_reason() {
        Some(reason) => take_blocked(change, &script, plan, &request.outputs, reason)?,
        None => take_done(change, &script, agent, plan, &request.outputs)?,
    }
    variables::check_limits(change)?;
    Ok(Receipt::Report { digest: digest_of(request), summary: summary(request) })
}

/// What was done before the agent got stuck is kept, and so are the briefings that the work has yet to follow.
fn take_blocked(
    change: &mut Change<'_>,
    script: &Script<'_>,
    plan: &Plan,
    outputs: &Variables,
    reason: &str,
) -> Result<(), Refusal> {
    let mut plan = plan.clone();
    for (name, value) in given(outputs) {
        work::store_extra_output(change, script, &name, &value);
        if !plan.delivered.contains(&name) {
            plan.delivered.push(name);
        }
    }
    stepping::ask_blocked(change, format!("The agent is blocked in `{}`: {reason}", script.activity.id), plan)
}

fn take_done(
    change: &mut Change<'_>,
    script: &Script<'_>,
    agent: AgentId,
    plan: &Plan,
    outputs: &Variables,
) -> Result<(), Refusal> {
    let steps = plan.items.iter().filter(|item| item.is_for_agent()).filter_map(|item| script.step(item));
    for step_id in steps.map(|step| &step.id).collect::<IndexSet<_>>() {
        change.emit(History::StepCompleted(StepMark { step_id: step_id.clone(), agent_id: Some(agent.to_string()) }));
    }
    let machine = change.machine()?;
    if !machine.branch().briefings.is_empty() {
        // After a mere chore or message, the work that an answer is about may go to another worker.
        let is_own_technique =
            |item: &Item| matches!(item, Item::Technique { step } if step.0 < script.own_steps().len());
        let is_acted_on = !machine.setup.delegate || plan.items.iter().any(is_own_technique);
        change.emit(if is_acted_on { MachineEvent::BriefingsCleared } else { MachineEvent::BriefingsRead });
    }
    work::finish(change, plan, outputs)
}

fn check(workflow: &Workflow, plan: &Plan, request: &Advance, current: &Variables) -> Vec<String> {
    if request.blocked_reason().is_some() {
        return faults(workflow, &given(&request.outputs), current);
    }
    let mut faults = faults(workflow, &request.outputs, current);
    let missing: Vec<_> = plan.expects.iter().filter(|name| !request.outputs.contains_key(*name)).cloned().collect();
    if !missing.is_empty() {
        faults.insert(0, format!("`outputs` lacks {} (null keeps a value as it is).", missing.join(", ")));
    }
    faults
}

/// Why an agent may not write these values, if it may not. `current` is what the variables hold now.
pub(super) fn faults(workflow: &Workflow, values: &Variables, current: &Variables) -> Vec<String> {
    let faults = values.iter().filter_map(|(name, value)| fault(workflow, name, value, current.get(name)));
    faults.take(MAX_FAULTS_NAMED).collect()
}

fn fault(workflow: &Workflow, name: &str, value: &Value, current: Option<&Value>) -> Option<String> {
    let declared = workflow.variable(name);
    let is_protected = workflow.data_flow.is_protected(name);
    let is_hollow = value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty());
    let is_owed = declared.is_some_and(|variable| variable.required) && current.is_none_or(Value::is_null);
    if is_hollow && is_owed && !is_protected {
        return Some(format!(
            "`{name}` is required and has no value yet, so it cannot be null or empty. Ask the user if need be."
        ));
    }
    if value.is_null() {
        return None;
    }
    if let Some((variable, _)) = name.split_once('.') {
        return Some(format!("`{}` is a path; give all of `{}` as one object.", clip(name), clip(variable)));
    }
    if is_protected && current != Some(value) {
        return Some(format!("`{name}` is protected: only the user's answer to a checkpoint sets it. Leave it out."));
    }
    let variable = declared.filter(|variable| !variable.accepts(value))?;
    Some(format!("`{}` must be of type {}, not {}.", clip(name), variable.value_type, type_name(value)))
}

/// The values that are not null.
pub(super) fn given(values: &Variables) -> Variables {
    values.iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.clone(), value.clone())).collect()
}

pub(super) fn digest_of(request: &Advance) -> ContentHash {
    digest(json!([given(&request.outputs), request.blocked_reason()]))
}

/// Tells a resend from a different call, whatever the order of its keys.
pub(super) fn digest(mut arguments: Value) -> ContentHash {
    arguments.sort_all_objects();
    ContentHash::of(["call", &arguments.to_string()])
}

fn summary(request: &Advance) -> String {
    let values = request.outputs.iter().filter(|(_, value)| !value.is_null());
    let mut parts: Vec<_> =
        request.blocked_reason().iter().map(|reason| format!("blocked ({})", clip(reason))).collect();
    parts.extend(values.map(|(name, value)| format!("{} = {}", clip(name), clip(&value.to_string()))));
    if parts.len() > MAX_VALUES_SUMMARISED {
        parts.truncate(MAX_VALUES_SUMMARISED);
        parts.push("and more, which run_status shows".to_owned());
    }
    if parts.is_empty() { "done, with no outputs".to_owned() } else { parts.join(", ") }
}
