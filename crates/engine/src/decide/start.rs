//! Starting a run, at the top or under another.

use serde::Deserialize;
use serde_json::{Value, json};
use workflow_corpus::{ProducerKind, REQUEST, Workflow};
use workflow_syntax::variables::Variables;
use workflow_syntax::{ContentHash, clip};

use super::{launch, report, turns};
use crate::change::Change;
use crate::machine::{
    AgentId, Attendance, Branch, COORDINATOR, Findings, Machine, MachineEvent, Next, Setup, StepIndex, Wait,
};
use crate::refusal::Refusal;
use crate::sessions::{self, Opening};
use crate::state::{Dispatch, History, Private, Run, Session, Status, Writer};
use crate::stepping::{self, consent};
use crate::{evidence, surroundings};

const DEFAULT_CONTEXT_TOKENS: u64 = 200_000;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Start {
    pub request: Option<String>,
    pub inputs: Variables,
    /// Left out, the caller does the steps, but for those that are meant for fresh workers.
    pub delegate: Option<bool>,
    pub unattended: bool,
    pub context_tokens: Option<u64>,
    pub parent: Option<String>,
    pub activity: Option<String>,
    /// What the first turn tells the user.
    #[serde(skip)]
    pub remarks: Vec<String>,
    /// The name of the launcher that is to coordinate the run. No agent gets a turn then.
    #[serde(skip)]
    pub launcher: Option<String>,
}

impl Start {
    /// The child that this very call started, if that has not moved since. Its reply may have been lost.
    pub fn resent_child<'r>(&self, run: &'r Run, workflow: &str) -> Option<&'r str> {
        let digest = Some(self.digest(workflow));
        let children = run.session(self.parent.as_ref()?)?.children.iter();
        let mut children = children.filter_map(|child| run.session(&child.session_index));
        let is_unmoved = |child: &Session| child.guided.as_ref().is_some_and(|machine| machine.start_digest == digest);
        Some(&children.rfind(|child| child.header.status == Status::Running && is_unmoved(child))?.index)
    }

    fn digest(&self, workflow: &str) -> ContentHash {
        let Self { request, inputs, delegate, unattended, context_tokens, activity, .. } = self;
        report::digest(json!([
            workflow,
            request,
            report::given(inputs),
            delegate.unwrap_or_default(),
            unattended,
            context_tokens,
            activity
        ]))
    }
}

pub(super) fn start(change: &mut Change<'_>, workflow: &str, start: &Start, folder: &str) -> Result<(), Refusal> {
    open_run(change, workflow, start, folder)?;
    if let Some(holder) = &start.launcher {
        refuse_missing_inputs(change)?;
        return launch::take_over(change, holder, false);
    }
    turns::issue(change, AgentId::Coordinator)?;
    if start.delegate != Some(true) {
        change.emit(History::ActivityDispatched(Dispatch { agent_id: COORDINATOR.to_owned(), ..Dispatch::default() }));
    }
    Ok(())
}

/// An agent in a conversation would ask the user for them. A launched worker could only make them up.
fn refuse_missing_inputs(change: &Change<'_>) -> Result<(), Refusal> {
    let (workflow, trunk) = (change.workflow()?, change.branch()?);
    let how = |name: &String| match name.as_str() {
        REQUEST => "a request, in quotes after its name".to_owned(),
        name => format!("--input {name}=VALUE"),
    };
    let missing: Vec<_> = trunk.missing_inputs.iter().filter(|name| workflow.is_input(name)).map(how).collect();
    if missing.is_empty() {
        return Ok(());
    }
    Err(format!("Workflow `{}` needs {}. No run was started.", workflow.name, missing.join(" and ")).into())
}

/// Opens the session and its machine, with no turn yet.
pub(crate) fn open_run(change: &mut Change<'_>, workflow: &str, start: &Start, folder: &str) -> Result<(), Refusal> {
    let workflow = change.env.corpus.workflow(workflow)?;
    check_definitions(workflow)?;
    let first = start.activity.as_deref().or(workflow.first_activity());
    let first =
        &workflow.activity(first.ok_or_else(|| format!("Workflow `{}` has no activities.", workflow.name))?)?.id;
    let parent = start.parent.as_ref().and_then(|parent| change.run().session(parent)).cloned();
    let variables = starting_variables(change, workflow, start, parent.as_deref(), folder)?;
    let opening = Opening {
        agent_id: COORDINATOR.to_owned(),
        parent: start.parent.clone(),
        repo: parent.as_ref().and_then(|parent| parent.header.repo.clone()),
        planning_folder_path: change.run().folder.clone(),
        variables,
        ..Opening::default()
    };
    sessions::open(change, &workflow.name, opening)?;

    let parents_machine = parent.as_ref().and_then(|parent| parent.guided.as_deref());
    let setup = Setup {
        delegate: start.delegate == Some(true),
        is_solo: start
            .delegate
            .map_or(parents_machine.is_some_and(|parent| parent.setup.is_solo), |delegate| !delegate),
        attendance: attendance(change, start, parents_machine),
        context_tokens: start.context_tokens.unwrap_or(DEFAULT_CONTEXT_TOKENS),
    };
    let branch = Branch {
        wait: Wait::Ready(Next::Enter(first.clone())),
        missing_inputs: missing_inputs(workflow, &change.session().variables),
        ..Branch::default()
    };
    let commands = consent::at_start(change.env.site, workflow, parents_machine.map(|machine| &machine.commands))?;
    change.emit(MachineEvent::Started(Box::new(Machine {
        notes: parents_machine.map(|machine| machine.notes.clone()).unwrap_or_default(),
        start_digest: parent.as_ref().map(|_| start.digest(&workflow.name)),
        commands,
        findings: Findings { files_at_start: change.env.site.files(), ..Findings::default() },
        ..Machine::new(change.env.corpus.hash, setup, branch)
    })));
    surroundings::look_again(change);
    for remark in &start.remarks {
        change.emit(MachineEvent::Relayed(remark.clone()));
    }
    if start.unattended && setup.attendance == Attendance::Approver {
        let message =
            "On this server `unattended` has no effect: each question waits for an approver, or for its timer.";
        change.emit(MachineEvent::Relayed(message.to_owned()));
    }
    let same_workflow = parent.as_deref().filter(|parent| parent.header.workflow_id == workflow.name);
    if let Some(parent) = same_workflow.filter(|_| start.activity.is_some()) {
        inherit_decisions(change, parent, first);
    }
    if parent.is_none() && workflow.first_activity() != Some(first) && consent::command_steps(workflow).next().is_some()
    {
        evidence::remark(
            change,
            StepIndex::default(),
            format!("The run began at `{first}`, so no command before that has run."),
        )?;
    }
    if start.activity.is_some() && stepping::is_behind_checkpoint(workflow, first, same_workflow) {
        stepping::ask_side_door(change, first)?;
    }
    Ok(())
}

/// What the user decided in the parent binds a child that does a part of the same workflow.
fn inherit_decisions(change: &mut Change<'_>, parent: &Session, first: &str) {
    let variables = change.session().variables.clone();
    let mut writers = (*parent.writers).clone();
    writers.retain(|name, writer| {
        matches!(writer, Writer::User { .. }) && variables.get(name) == parent.variables.get(name)
    });
    if !writers.is_empty() {
        change.emit(Private::ApprovalsInherited { writers });
    }
    // Starting at one that was skipped is put to the user.
    for skipped in parent.header.skipped_activities.iter().filter(|id| *id != first) {
        change.emit_about(skipped, History::ActivitySkipped);
    }
}

/// A key that is passed over in an option or a transition could turn "stop" into "go on", and so could a forged result.
pub(super) fn check_definitions(workflow: &Workflow) -> Result<(), Refusal> {
    const SHOWN: usize = 10;
    for (step, command) in consent::command_steps(workflow) {
        if workflow.data_flow.producers(&command.result).iter().any(|producer| producer.kind != ProducerKind::Command) {
            let (name, id, result) = (&workflow.name, &step.id, &command.result);
            return Err(format!(
                "In workflow `{name}`, another step also writes `{result}`, the result of command `{id}`. \
                 `workflow-server check` shows where. Mend it and call again."
            )
            .into());
        }
    }
    let faults: Vec<_> = workflow.misplaced_keys().iter().take(SHOWN).map(ToString::to_string).collect();
    if faults.is_empty() {
        return Ok(());
    }
    let (name, faults) = (&workflow.name, faults.join("\n"));
    Err(format!("Workflow `{name}` has keys that would be passed over. Mend them and call again:\n{faults}").into())
}

fn attendance(change: &Change<'_>, start: &Start, parent: Option<&Machine>) -> Attendance {
    match parent.map(|parent| parent.setup.attendance) {
        _ if !change.env.settings.agents_may_answer => Attendance::Approver,
        Some(inherited @ (Attendance::Approver | Attendance::Unattended)) => inherited,
        _ if start.unattended => Attendance::Unattended,
        _ => Attendance::Attended,
    }
}

fn starting_variables(
    change: &Change<'_>,
    workflow: &Workflow,
    start: &Start,
    parent: Option<&Session>,
    folder: &str,
) -> Result<Variables, Refusal> {
    // A null input is one that the caller does not have. The first turn asks for it if it is required.
    let inputs = report::as_declared(&report::given(&start.inputs), |name| workflow.variable(name));
    let mut faults = report::faults(workflow, &inputs, &workflow.defaults());
    faults.extend(unknown_inputs(workflow, &inputs));
    if !faults.is_empty() {
        return Err(format!("In `inputs`: {} No run was started.", faults.join(" ")).into());
    }
    let mut variables = parent.map(|parent| inherited(change, parent, workflow, start)).unwrap_or_default();
    variables.extend(inputs);
    if let Some(request) = start.request.as_ref().filter(|request| !request.trim().is_empty()) {
        variables.insert("user_request".to_owned(), request.as_str().into());
    }
    if workflow.is_short() {
        // Listings read one name, and the workflow the other.
        let given = start.inputs.get(REQUEST).filter(|request| !request.is_null()).or(variables.get("user_request"));
        if let Some(request) = given.cloned().or_else(|| workflow.variable(REQUEST)?.default.clone()) {
            variables.entry("user_request").or_insert(request.clone());
            variables.insert(REQUEST.to_owned(), request);
        }
    }
    variables.insert("planning_folder_path".to_owned(), folder.into());
    Ok(variables)
}

/// A short workflow takes only the inputs that it declares, and those that the server itself reads.
fn unknown_inputs(workflow: &Workflow, inputs: &Variables) -> Option<String> {
    let is_known =
        |name: &str| workflow.is_input(name) || [REQUEST, "user_request", "repo", "target_repo"].contains(&name);
    let unknown = inputs.keys().find(|name| workflow.is_short() && !is_known(name))?;
    let declared = workflow.variables.iter().map(|variable| variable.name.as_str());
    let declared: Vec<_> = declared.filter(|name| workflow.is_input(name)).collect();
    let declared = if declared.is_empty() { "none".to_owned() } else { declared.join(", ") };
    Some(format!("`{}` is not an input of `{}`. Its inputs: {declared}.", clip(unknown), workflow.name))
}

/// What a child run takes from its parent: the request, what a trigger passes, or for a sub-activity everything.
fn inherited(change: &Change<'_>, parent: &Session, workflow: &Workflow, start: &Start) -> Variables {
    let mut variables = (*parent.variables).clone();
    if parent.header.workflow_id == workflow.name
        && let Some(activity) = start.activity.as_ref().and_then(|id| workflow.find_activity(id))
    {
        // It is a new visit to that activity, whichever run makes it.
        for name in stepping::lapsing_on_visit(parent, workflow, activity) {
            variables.shift_remove(&name);
        }
        return variables;
    }
    let parents_workflow = change.env.corpus.workflow(&parent.header.workflow_id).ok();
    let activity = parents_workflow.and_then(|theirs| theirs.find_activity(&parent.header.current_activity));
    let triggers = activity.into_iter().flat_map(|activity| &activity.triggers);
    let triggers = triggers.filter(|trigger| trigger.workflow.value == workflow.name);
    let passed: Vec<_> = triggers.flat_map(|trigger| &trigger.pass_context).collect();
    let may_pass = |name: &str| !workflow.data_flow.is_protected(name) && !workflow.data_flow.is_command_result(name);
    variables.retain(|name, _| name == "user_request" || (passed.contains(&name) && may_pass(name)));
    variables
}

fn missing_inputs(workflow: &Workflow, variables: &Variables) -> Vec<String> {
    let required = workflow.variables.iter().filter(|variable| variable.required).map(|variable| &variable.name);
    let missing = required.filter(|name| variables.get(*name).is_none_or(Value::is_null));
    missing
        .filter(|name| !workflow.data_flow.is_protected(name) && !workflow.data_flow.is_command_result(name))
        .cloned()
        .collect()
}
