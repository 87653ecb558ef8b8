//! Checks an agent's report of a work turn, and takes it.

use indexmap::IndexSet;
use serde_json::{Value, json};
use workflow_corpus::{Variable, Workflow};
use workflow_syntax::variables::{Variables, type_name};
use workflow_syntax::{ContentHash, clip, did_you_mean};

use super::advance::Advance;
use crate::change::Change;
use crate::json::depth;
use crate::machine::{AgentId, Item, MachineEvent, Plan, Receipt, Turn};
use crate::refusal::Refusal;
use crate::state::{History, StepMark};
use crate::stepping::commands::exit_code_output;
use crate::stepping::consent::proposal_output;
use crate::stepping::script::Script;
use crate::stepping::{self, files, work};
use crate::{next_call, variables};

const MAX_FAULTS_NAMED: usize = 10;
/// The user has to be able to read all of it before allowing it.
const MAX_PROPOSAL_CHARS: usize = 2000;
const MAX_VALUES_SUMMARISED: usize = 8;

pub(super) fn take(
    change: &mut Change<'_>,
    agent: AgentId,
    turn: &Turn,
    plan: &Plan,
    request: &Advance,
) -> Result<Receipt, Refusal> {
    let script = Script::current(change)?;
    let (digest, declared) =
        (digest_of(request), |name: &str| script.output_of(plan, name).or(script.workflow.variable(name)));
    let request = &Advance { outputs: as_declared(&request.outputs, declared), ..request.clone() };
    let next_call = next_call::answering(change, agent, turn)?;
    let refuse_for = |faults: Vec<String>| match faults.is_empty() {
        true => Ok(()),
        false => Err(Refusal::OutOfTurn {
            fault: faults.join(" "),
            next_call: format!("Nothing was recorded. Call {next_call}"),
        }),
    };
    refuse_for(check(&script, plan, request, &change.session().variables))?;
    files::note_stray_edits(change, &script, plan)?;
    if let Some(reason) = request.blocked_reason() {
        take_blocked(change, &script, plan, &request.outputs, reason)?;
    } else {
        take_done(change, &script, agent, plan, &request.outputs)?;
        // A document's name may hold one of the outputs.
        refuse_for(files::unwritten(change, &script, plan))?;
        files::note_documents(change, &script, plan)?;
    }
    variables::check_limits(change)?;
    Ok(Receipt::Report { digest, summary: summary(request) })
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
    stepping::ask_blocked(change, format!("The agent is blocked in `{}`: {reason}", script.place_name()), plan)
}

fn take_done(
    change: &mut Change<'_>,
    script: &Script<'_>,
    agent: AgentId,
    plan: &Plan,
    outputs: &Variables,
) -> Result<(), Refusal> {
    let step_ids = plan.items.iter().filter_map(|item| match item {
        Item::Technique { .. } | Item::Action { .. } => Some(&script.step(item)?.id),
        Item::Fix(_) => plan.steps.first(),
        _ => None,
    });
    for step_id in step_ids.collect::<IndexSet<_>>() {
        change.emit(History::StepCompleted(StepMark { step_id: step_id.clone(), agent_id: Some(agent.to_string()) }));
    }
    let machine = change.machine()?;
    if !change.branch()?.briefings.is_empty() {
        // After a mere chore or message, the work that an answer is about may go to another worker.
        let is_own_technique =
            |item: &Item| matches!(item, Item::Technique { step } if step.0 < script.own_steps().len());
        let is_acted_on = !machine.is_delegated(change.branch) || plan.items.iter().any(is_own_technique);
        change.emit(if is_acted_on { MachineEvent::BriefingsCleared } else { MachineEvent::BriefingsRead });
    }
    work::finish(change, plan, outputs)
}

fn check(script: &Script<'_>, plan: &Plan, request: &Advance, current: &Variables) -> Vec<String> {
    let workflow = script.workflow;
    let check_all = |values: &Variables| -> Vec<String> {
        if !workflow.is_short() {
            return faults(workflow, values, current);
        }
        let faults = values.iter().filter_map(|(name, value)| strict_fault(script, plan, name, value, current));
        faults.take(MAX_FAULTS_NAMED).collect()
    };
    if request.blocked_reason().is_some() {
        return check_all(&given(&request.outputs));
    }
    let mut faults = check_all(&request.outputs);
    let is_owed = |name: &&String| script.output_of(plan, name).is_none_or(|output| output.required);
    let missing: Vec<_> =
        plan.expects.iter().filter(is_owed).filter(|name| !request.outputs.contains_key(*name)).cloned().collect();
    if !missing.is_empty() {
        let hint = if workflow.is_short() { "" } else { " (null keeps a value as it is)" };
        faults.insert(0, format!("`outputs` lacks {}{hint}.", missing.join(", ")));
    }
    faults.extend(plan.items.iter().filter_map(|item| command_fault(script, item, &request.outputs)));
    faults
}

/// A short workflow takes only what the turn asks for, and a value for all of it that is not optional.
fn strict_fault(script: &Script<'_>, plan: &Plan, name: &str, value: &Value, current: &Variables) -> Option<String> {
    let is_asked = plan.expects.iter().any(|expected| expected == name)
        || plan.items.iter().any(|item| script.produced_by(item).contains(&name));
    if !is_asked {
        let close = did_you_mean(name, &plan.expects);
        let advice = match name {
            "blocked" => " If you cannot do the turn, send it beside `outputs`, not in it.",
            _ if close.is_empty() => " Leave it out.",
            _ => &close,
        };
        return Some(format!("`{}` is not an output of this turn.{advice}", clip(name)));
    }
    match script.output_of(plan, name) {
        Some(output) if output.required && is_hollow(value) => {
            Some(format!("`{name}` needs a value, so it cannot be null or empty."))
        }
        Some(output) => misfit(output, value),
        None => fault(script.workflow, name, value, current.get(name)),
    }
}

fn is_hollow(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
}

fn command_fault(script: &Script<'_>, item: &Item, outputs: &Variables) -> Option<String> {
    let is_command =
        |text: &str| !text.trim().is_empty() && !text.contains('\0') && text.chars().count() <= MAX_PROPOSAL_CHARS;
    let is_exit_code = |code: f64| code.fract() == 0.0 && (0.0..=255.0).contains(&code);
    match item {
        Item::Propose(name) => {
            let name = proposal_output(name);
            let value = outputs.get(&name).filter(|value| !value.is_null())?;
            (!value.as_str().is_some_and(is_command)).then(|| {
                format!(
                    "`{name}` must be a shell command of at most {MAX_PROPOSAL_CHARS} characters, or null for none."
                )
            })
        }
        Item::Run(_) => {
            let name = exit_code_output(script.step(item)?);
            (!outputs.get(&name)?.as_f64().is_some_and(is_exit_code))
                .then(|| format!("`{name}` must be the command's exit code, a whole number from 0 to 255."))
        }
        _ => None,
    }
}

/// Why an agent may not write these values, if it may not. `current` is what the variables hold now.
pub(super) fn faults(workflow: &Workflow, values: &Variables, current: &Variables) -> Vec<String> {
    let faults = values.iter().filter_map(|(name, value)| fault(workflow, name, value, current.get(name)));
    faults.take(MAX_FAULTS_NAMED).collect()
}

fn fault(workflow: &Workflow, name: &str, value: &Value, current: Option<&Value>) -> Option<String> {
    let declared = workflow.variable(name);
    let is_protected = workflow.data_flow.is_protected(name);
    let is_owed = declared.is_some_and(|variable| variable.required) && current.is_none_or(Value::is_null);
    if is_hollow(value) && is_owed && !is_protected {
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
    if workflow.data_flow.is_command_result(name) && current != Some(value) {
        return Some(format!("`{name}` is the result of a command, which only the server writes. Leave it out."));
    }
    misfit(declared?, value)
}

fn misfit(variable: &Variable, value: &Value) -> Option<String> {
    let name = &variable.name;
    if value.is_null() {
        return None;
    }
    if !variable.accepts(value) {
        return Some(format!("`{}` must be of type {}, not {}.", clip(name), variable.value_type, type_name(value)));
    }
    variable.schema.as_ref()?.check(name, value).err()
}

/// The values, with JSON text taken for what it spells wherever that is of the declared type and text is not.
pub(super) fn as_declared<'v>(values: &Variables, declared: impl Fn(&str) -> Option<&'v Variable>) -> Variables {
    let spelt = |name: &str, value: &Value| {
        let variable = declared(name).filter(|variable| !variable.accepts(value))?;
        let parsed: Value = serde_json::from_str(value.as_str()?).ok()?;
        let fits = parsed.is_null() || (variable.accepts(&parsed) && depth(&parsed) < variables::MAX_SET_DEPTH);
        fits.then_some(parsed)
    };
    values.iter().map(|(name, value)| (name.clone(), spelt(name, value).unwrap_or_else(|| value.clone()))).collect()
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
