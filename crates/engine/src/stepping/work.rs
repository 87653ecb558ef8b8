//! A stretch of work: what it asks of the agent, and what becomes of the branch once it is done or skipped.

use indexmap::IndexSet;
use serde_json::Value;
use workflow_corpus::{LoopType, Step, StepKind, Verb, over_path};
use workflow_syntax::template;
use workflow_syntax::variables::{Variables, lookup, root};

use super::commands::{CommandStep, exit_code_output};
use super::consent::proposal_output;
use super::script::Script;
use super::walk::Halt;
use super::{boundary, results};
use crate::change::Change;
use crate::evidence;
use crate::machine::{CommandEvent, Item, MachineEvent, Next, Plan, StepIndex};
use crate::refusal::Refusal;
use crate::state::{Session, Source, Writer};
use crate::variables::{self, SetFault};

/// What any context needs to make sense of a step. The server sets them when the run starts.
pub(crate) const RUN_VARIABLES: [&str; 2] = ["user_request", "planning_folder_path"];

/// Whether the server has set it, so that there is nothing for the agent to find out.
pub(crate) fn is_given(session: &Session, name: &str) -> bool {
    let is_set = |value: &Value| value.as_str().is_some_and(|text| !text.is_empty());
    RUN_VARIABLES.contains(&name) && session.variables.get(name).is_some_and(is_set)
}

pub(super) fn plan(
    change: &Change<'_>,
    script: &Script<'_>,
    items: Vec<Item>,
    halt: &Halt<'_>,
) -> Result<Plan, Refusal> {
    let (workflow, session) = (script.workflow, change.session());
    let produced = items.iter().flat_map(|item| script.produced_by(item));
    let needed = produced.filter(|name| workflow.variable(name).is_some() || workflow.data_flow.is_read(name));
    let mut expects: IndexSet<_> = needed.filter(|name| !is_given(&session, name)).map(str::to_owned).collect();

    let mut asks_for = IndexSet::new();
    if let Some(Item::Gather(names)) = items.first() {
        asks_for.extend(names.iter().cloned());
    }
    if let Halt::Undecided(paths) = halt {
        asks_for.extend(paths.iter().cloned());
    }
    expects.extend(asks_for.iter().map(|path| root(path).to_owned()));

    let mut shown = Vec::new();
    if change.machine()?.is_delegated(change.branch) {
        let messages =
            items.iter().filter_map(|item| script.action(item)).filter(|action| action.verb == Verb::Message);
        shown.extend(messages.filter_map(|action| action.message.as_ref()));
    }
    if let Halt::Checkpoint(step) = halt
        && !workflow.is_short()
    {
        shown.extend(step.checkpoint().map(|checkpoint| &checkpoint.message));
    }
    let names = shown.into_iter().flat_map(|text| template::placeholders(text)).map(|(_, path)| root(path));
    let unset = names.filter(|name| session.variables.get(*name).is_none_or(Value::is_null));
    let is_agents = |name: &str| !workflow.data_flow.is_protected(name) && !workflow.data_flow.is_command_result(name);
    let optional: IndexSet<_> = unset.filter(|name| !expects.contains(*name) && is_agents(name)).collect();

    let techniques = items.iter().filter(|item| matches!(item, Item::Technique { .. }));
    Ok(Plan {
        steps: techniques.filter_map(|item| Some(script.step(item)?.id.clone())).collect(),
        optional_outputs: optional.into_iter().map(str::to_owned).collect(),
        expects: Vec::from_iter(expects),
        asks_for: Vec::from_iter(asks_for),
        items,
        ..Plan::default()
    })
}

/// Whether the agent has only messages to pass on.
pub(super) fn is_only_talk(script: &Script<'_>, plan: &Plan) -> bool {
    let is_message = |item: &Item| {
        script.action(item).is_some_and(|action| action.verb == Verb::Message)
            && script.step(item).is_some_and(|step| step.writes.is_empty())
    };
    plan.expects.is_empty() && plan.items.iter().all(|item| is_message(item) || !item.is_for_agent())
}

/// Stores a turn's outputs in step order, among the server's own `set`s.
pub(crate) fn finish(change: &mut Change<'_>, plan: &Plan, outputs: &Variables) -> Result<(), Refusal> {
    let script = Script::current(change)?;
    let before = change.session().variables.clone();
    let produced: Vec<_> = plan.items.iter().flat_map(|item| script.produced_by(item)).collect();
    for (name, value) in outputs.iter().filter(|(name, _)| !produced.contains(&name.as_str())) {
        store_extra_output(change, &script, name, value);
    }
    for item in &plan.items {
        for (name, value) in script.produced_by(item).into_iter().filter_map(|name| outputs.get_key_value(name)) {
            store_output(change, &script, name, value);
        }
        // What an earlier pass or attempt gave must not stand for an optional output that this one lacks.
        let declared = script.step(item).filter(|_| matches!(item, Item::Technique { .. })).map(|step| &step.outputs);
        for absent in
            declared.into_iter().flatten().filter(|output| outputs.get(&output.name).is_none_or(Value::is_null))
        {
            variables::lapse(change, script.workflow, &absent.name);
        }
        do_servers_part(change, &script, item)?;
        if let Some(action) = script.action(item).filter(|action| action.verb == Verb::Message)
            && let Some(message) = action.message.as_ref().or(action.description.as_ref())
            && change.machine()?.is_delegated(change.branch)
        {
            let message = template::fill(message, &change.session().variables);
            change.emit(MachineEvent::Relayed(message));
        }
    }
    point_out_late_additions(change, &script, &before)?;
    move_on(change, plan, plan.then.clone());
    take_command_outputs(change, plan, outputs)
}

fn take_command_outputs(change: &mut Change<'_>, plan: &Plan, outputs: &Variables) -> Result<(), Refusal> {
    for item in &plan.items {
        match item {
            // Another branch may have been first, and the user may have allowed what that proposed.
            Item::Propose(name) if !change.machine()?.commands.project.contains_key(name) => {
                let text = outputs.get(&proposal_output(name)).and_then(Value::as_str);
                change
                    .emit(CommandEvent::Proposed { name: name.clone(), text: text.map(|text| text.trim().to_owned()) });
            }
            Item::Run(attempt) => {
                let step = CommandStep::at(change, *attempt)?;
                let exit_code = outputs.get(&exit_code_output(step.step)).and_then(Value::as_f64);
                results::record_reported(change, &step, exit_code.map_or(1, |code| code as i32))?;
            }
            _ => {}
        }
    }
    Ok(())
}

/// Its `set`s are skipped with it, since they may say that the work was done. What it would have written lapses, so that
/// no later gate reads an earlier pass's result as this one's.
pub(super) fn skip(change: &mut Change<'_>, plan: &Plan) -> Result<(), Refusal> {
    let script = Script::current(change)?;
    for item in &plan.items {
        if matches!(item, Item::Element { .. } | Item::Lapse(_) | Item::Notice(_)) {
            do_servers_part(change, &script, item)?;
        }
        for name in results_of(&script, item) {
            // What the run began with is no step's result.
            let is_written = change.session().writers.contains_key(name);
            if is_written && !plan.delivered.iter().any(|kept| kept == name) && !RUN_VARIABLES.contains(&name) {
                variables::lapse(change, script.workflow, name);
            }
        }
    }
    let mut place = change.branch()?.place.clone();
    if let Some(begun) = place.frames.last_mut().filter(|frame| frame.action.is_some()) {
        begun.step += 1;
        begun.action = None;
        change.emit(MachineEvent::Moved(place));
    }
    note_skip(change, &script, plan)?;
    // To skip a fix is not to excuse the failure.
    let next = match plan.items[..] {
        [Item::Fix(attempt)] => Next::Failed { attempt, may_fix: false },
        _ => Next::Walk,
    };
    move_on(change, plan, next);
    Ok(())
}

/// A command that was waiting for the work is skipped with it.
fn note_skip(change: &mut Change<'_>, script: &Script<'_>, plan: &Plan) -> Result<(), Refusal> {
    let mut indexes: IndexSet<_> =
        plan.items.iter().filter(|item| item.is_for_agent()).filter_map(Item::step).collect();
    indexes.extend(plan.then.attempt().map(|attempt| attempt.step));
    let Some(first) = indexes.first().copied() else { return Ok(()) };
    let steps: Vec<_> = indexes.iter().filter_map(|index| script.steps.get(index.0)).collect();
    let is_fix = matches!(plan.items[..], [Item::Fix(_)]);
    for command in steps.iter().filter_map(|step| step.command()).filter(|_| !is_fix) {
        variables::lapse(change, script.workflow, &command.result);
    }
    let suffix = if is_fix { "-fix" } else { "" };
    let ids = evidence::some_of(steps.iter().map(|step| format!("`{}{suffix}`", step.id)));
    evidence::remark(change, first, format!("The user skipped {ids}."))
}

/// What the agent writes for an item, and what the `set`s of a technique step make of it, less lists that they add to.
fn results_of<'r>(script: &Script<'r>, item: &'r Item) -> Vec<&'r str> {
    let mut names = script.produced_by(item);
    if let (Item::Technique { .. }, Some(step)) = (item, script.step(item)) {
        for set in step.actions() {
            let Some(name) = set.sets().filter(|name| set.target.as_deref() == Some(name)) else { continue };
            if set.value.iter().flat_map(template::reads).all(|path| root(path) != name) {
                names.push(name);
            }
        }
    }
    names
}

fn move_on(change: &mut Change<'_>, plan: &Plan, next: Next) {
    if !plan.asks_for.is_empty() {
        change.emit(MachineEvent::AskedFor(plan.asks_for.clone()));
    }
    boundary::go(change, next);
}

pub(super) fn do_servers_part(change: &mut Change<'_>, script: &Script<'_>, item: &Item) -> Result<(), Refusal> {
    let written = script.written_by(item, &change.session().variables);
    match (written, item) {
        (Some(Ok(write)), Item::Element { .. }) => variables::write(change, script.workflow, write, Source::LoopItem),
        (Some(Ok(_)), Item::Lapse(name)) => variables::lapse(change, script.workflow, name),
        (Some(Ok(write)), _) => variables::write(change, script.workflow, write, Source::SetAction),
        (Some(Err(SetFault::OverLimit(limit))), _) => return Err(Refusal::OverLimit(limit)),
        (Some(Err(SetFault::NoValue)), _) => {
            if let Some((target, value)) =
                script.action(item).and_then(|set| set.target.as_ref().zip(set.value.as_ref()))
            {
                change.emit(MachineEvent::notice(format!("`{target}` was not set, because {value} has no value.")));
            }
        }
        (None, Item::Notice(notice)) => {
            evidence::remark(change, StepIndex::default(), notice.clone())?;
            if change.machine()?.is_delegated(change.branch) {
                change.emit(MachineEvent::Relayed(notice.clone()));
            }
        }
        (None, Item::Say(_)) => {
            if let Some(Step { kind: StepKind::Say(text), .. }) = script.step(item) {
                change.emit(MachineEvent::Said(script.workflow.fill_prose(text, &change.session().variables)));
            }
        }
        (None, _) => {}
    }
    Ok(())
}

/// Null keeps a value. The same value again is recorded only to say that it is now the agent's, or a branch's own.
pub(crate) fn store_output(change: &mut Change<'_>, script: &Script<'_>, name: &str, value: &Value) {
    let session = change.session();
    let is_stored = session.variables.get(name) == Some(value) && session.writers.get(name) == Some(&Writer::Agent);
    // Held on to, the session would be copied for the write.
    drop(session);
    let is_news = !is_stored || !change.branch.is_trunk();
    if is_news && !value.is_null() {
        variables::assign(change, script.workflow, name, value.clone(), Source::VariablesChanged);
    }
}

/// An output that no step of the turn produces. Repeating an approval must not make it the agent's, never to lapse.
pub(crate) fn store_extra_output(change: &mut Change<'_>, script: &Script<'_>, name: &str, value: &Value) {
    if change.session().variables.get(name) != Some(value) {
        store_output(change, script, name, value);
    }
}

/// A loop walks its list as it was on entry, which an agent that has just added to the list would not expect.
fn point_out_late_additions(change: &mut Change<'_>, script: &Script<'_>, before: &Variables) -> Result<(), Refusal> {
    let (session, machine) = (change.session(), change.machine()?);
    let (open, _) = script.locate(&change.branch()?.place.frames);
    let loops = open.into_iter().filter_map(|step| Some((step, step.as_loop()?)));
    for (step, repeat) in loops.filter(|(_, repeat)| repeat.loop_type == LoopType::ForEach) {
        let path = over_path(repeat.over.as_deref().unwrap_or_default());
        let (old, new) = (lookup(before, path), lookup(&session.variables, path));
        let (Some(Value::Array(old)), Some(Value::Array(new))) = (old.as_deref(), new.as_deref()) else { continue };
        // An object that differs may be an old item, marked as done.
        let has_grown =
            new.len() > old.len() || (old != new && new.iter().any(|item| !item.is_object() && !old.contains(item)));
        if !has_grown {
            continue;
        }
        let notice = format!(
            "`{path}` has new items, but loop `{0}` walks the list as it was when the loop began, so they will not be done. \
             To walk the whole new list, the run can go back: amend_run with `back_to` `{0}`.",
            step.id
        );
        change.emit(MachineEvent::Relayed(notice.clone()));
        if machine.is_delegated(change.branch) {
            change.emit(MachineEvent::notice(format!("{notice} A worker passes its `agent` too.")));
        }
    }
    Ok(())
}
