//! The beginning and the end of a session, for both tool sets.

use workflow_corpus::Workflow;
use workflow_syntax::variables::Variables;

use crate::change::Change;
use crate::machine::{BranchId, Finding, MachineEvent, Wait};
use crate::refusal::Refusal;
use crate::state::{Amendment, ContextMode, History, Private, Run, Session, Status};
use crate::{evidence, questions, variables};

/// `session.json` nests each child three levels deeper, and JSON readers stop near 128.
const MAX_NESTING: usize = 16;

/// How a new session starts.
#[derive(Debug, Clone, Default)]
pub struct Opening {
    pub agent_id: String,
    /// A session of the same run.
    pub parent: Option<String>,
    pub repo: Option<String>,
    pub context_mode: Option<ContextMode>,
    pub planning_folder_path: Option<String>,
    /// They go on top of the workflow's defaults.
    pub variables: Variables,
}

pub fn open<'a>(change: &mut Change<'a>, workflow_id: &str, opening: Opening) -> Result<&'a Workflow, Refusal> {
    let index = change.index;
    let workflow = change.env.corpus.workflow(workflow_id)?;
    if let Some(parent) = &opening.parent {
        let mut above = change.on(parent);
        refuse_if_aborted(above.run(), &above.session())?;
        if above.run().ancestors(&above.session()).count() + 1 >= MAX_NESTING {
            let advice = "Start this one under a session nearer the top.";
            return Err(format!("Sessions nest at most {MAX_NESTING} deep. {advice}").into());
        }
        note_child(&mut above, &workflow.name, index);
    }
    change.draft.emit(index, Private::Opened { workflow_id: workflow.name.clone(), parent: opening.parent });
    change.emit(Amendment {
        workflow_version: Some(workflow.summary.version.clone()),
        agent_id: Some(opening.agent_id),
        planning_folder_path: opening.planning_folder_path,
        repo: opening.repo,
        context_mode: opening.context_mode,
        ..Amendment::default()
    });
    change.emit(History::WorkflowStarted);
    let mut seeded = workflow.defaults();
    seeded.extend(opening.variables);
    if !seeded.is_empty() {
        change.emit(History::VariablesSeeded { variables: seeded });
    }
    variables::check_limits(change)?;
    Ok(workflow)
}

/// Notes a session as started by this one, unless it is noted already.
pub fn note_child(change: &mut Change<'_>, workflow_id: &str, index: &str) {
    if change.session().children.iter().all(|child| child.session_index != index) {
        change
            .emit(History::WorkflowTriggered { workflow_id: workflow_id.to_owned(), session_index: index.to_owned() });
        change.count();
    }
}

/// Records the workflow's version, and seeds the defaults of variables that the session lacks.
pub(crate) fn move_to_version(change: &mut Change<'_>, workflow: &Workflow) {
    let mut variables = workflow.defaults();
    variables.retain(|name, _| !change.session().variables.contains_key(name));
    let workflow_version = Some(workflow.summary.version.clone());
    change.emit(Amendment { workflow_version, variables, ..Amendment::default() });
}

/// Empties the ledgers of contexts that may have lost their text: one agent's, or with `None` everyone's.
pub fn forget(change: &mut Change<'_>, agent_id: Option<&str>) {
    for (id, context) in &change.session().contexts {
        let holds_anything = !context.ledger.is_empty() || !context.offered.1.is_empty();
        if holds_anything && agent_id.is_none_or(|agent_id| agent_id == id) {
            change.emit(Private::Forgotten { agent_id: id.clone() });
        }
    }
}

/// What is known of how a client keeps the replies that it has had.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Memory {
    /// It keeps them until a hook, or the agent itself, says otherwise.
    #[default]
    Kept,
    /// It keeps them for as long as its calls name this window.
    Window(String),
    /// It drops text with no signal.
    Unreliable,
}

/// Empties the ledger of the agent that is calling, if its client may have lost what it lists.
pub fn follow_memory(change: &mut Change<'_>, agent_id: Option<&str>, memory: &Memory) {
    let session = change.session();
    let agent_id = agent_id.unwrap_or(&session.header.agent_id);
    let may_have_lost = match memory {
        Memory::Kept => false,
        Memory::Window(window) => session.context(agent_id).window.as_ref() != Some(window),
        Memory::Unreliable => true,
    };
    if may_have_lost {
        forget(change, Some(agent_id));
        note_window(change, agent_id, memory);
    }
}

/// Records the window that an agent's text goes to from here on, if its client names one.
pub fn note_window(change: &mut Change<'_>, agent_id: &str, memory: &Memory) {
    if let Memory::Window(window) = memory {
        change.emit(Private::WindowSeen { agent_id: agent_id.to_owned(), window: window.clone() });
    }
}

pub(crate) fn complete(change: &mut Change<'_>) {
    evidence::record(change);
    questions::show_sayings(change);
    let session = change.session();
    change.draft.emit(change.index, History::WorkflowCompleted);
    if let Some(parent) = &session.parent {
        let workflow_id = session.header.workflow_id.clone();
        change.draft.emit(parent, History::WorkflowReturned { workflow_id, session_index: session.index.clone() });
    }
}

/// Ends the session and all under it. It needs no definitions, which for a child are not the caller's.
pub(crate) fn abort(change: &mut Change<'_>) {
    let change = &mut change.in_branch(BranchId::TRUNK);
    questions::show_sayings(change);
    abort_children(change);
    questions::withdraw(change);
    evidence::record(change);
    change.draft.emit(change.index, History::WorkflowAborted);
    if change.session().guided.is_some() {
        change.emit(MachineEvent::Waiting(Wait::Ended));
    }
    change.count();
}

/// Ends a guided run because its workflow cannot go on.
pub(crate) fn fail(change: &mut Change<'_>, reason: String) {
    abort(change);
    change.emit(Finding::Failure(reason));
    change.emit(Private::Failed);
}

/// An abort, for an agent that has no other way of learning why its run has ended.
pub(crate) fn abort_with_notice(change: &mut Change<'_>) {
    abort_saying(change, "The user aborted the run.");
}

fn abort_saying(change: &mut Change<'_>, notice: &str) {
    if change.session().guided.is_some() {
        change.in_branch(BranchId::TRUNK).emit(MachineEvent::notice(notice));
    }
    abort(change);
}

pub(crate) fn abort_children(change: &mut Change<'_>) {
    for index in unfinished_descendants(change) {
        let mut child = change.on(&index);
        // It may have gone with a nearer ancestor.
        if child.session().header.status == Status::Running {
            abort_saying(&mut child, "The run that started this one was stopped or sent back.");
        }
    }
}

pub(crate) fn unfinished_descendants(change: &Change<'_>) -> Vec<String> {
    let below = change.run().family(change.index).filter(|member| member.index != change.index);
    below.filter(|member| member.header.status == Status::Running).map(|member| member.index.clone()).collect()
}

/// Refuses a call on a session that was aborted or has failed, itself or through an ancestor.
pub fn refuse_if_aborted(run: &Run, session: &Session) -> Result<(), Refusal> {
    let mut lineage = [session].into_iter().chain(run.ancestors(session).map(AsRef::as_ref));
    match lineage.find(|session| session.header.status.is_stopped()) {
        Some(failed) if failed.header.status == Status::Failed => Err(Refusal::Failed(failed.index.clone())),
        Some(aborted) => Err(Refusal::Aborted(aborted.index.clone())),
        None => Ok(()),
    }
}
