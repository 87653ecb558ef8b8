//! An agent's turn: first as plain facts, then as text.
//!
//! Invariant: nothing here records an event, so a turn reads the same however often it is shown.

mod command_text;
mod dispatch_text;
mod material;
mod prompt_text;
pub(crate) mod stand_ins;
pub(crate) mod standing;
mod turn_text;
mod values;
mod work_text;

use serde_json::Value;
use workflow_corpus::{Step, Workflow};
use workflow_syntax::variables::Variables;

pub(crate) use turn_text::render;

use crate::change::Change;
use crate::machine::{
    AgentId, BranchId, Briefing, DispatchOrder, Machine, Note, Plan, Turn, TurnKind, Wait, WorkerState,
};
use crate::questions::Question;
use crate::refusal::Refusal;
use crate::state::{Run, Session, Status, Writer};
use crate::stepping::commands::CommandStep;

/// Everything that a turn says.
pub(crate) struct TurnView<'v> {
    pub(crate) agent: AgentId,
    pub(crate) turn: &'v Turn,
    /// Whether the reader is a worker, or a coordinator that leaves every step to workers.
    pub(crate) is_delegated: bool,
    pub(crate) briefings: &'v [Briefing],
    /// All that the user had said when the turn was issued. The reader's ledger says which of it is news.
    pub(crate) notes: &'v [Note],
    pub(crate) body: Body<'v>,
}

pub(crate) enum Body<'v> {
    Work {
        plan: &'v Plan,
        /// Those that were started in this visit.
        unfinished_children: Vec<&'v Session>,
    },
    Waiting {
        step: &'v Step,
    },
    Ask {
        question: Question,
        /// The nearest delegated run above this one, whose worker the reader may be.
        delegating_run: Option<&'v str>,
    },
    Dispatch(&'v DispatchOrder),
    Stop {
        is_dismissed: bool,
    },
    Done {
        /// What a child hands back to its parent.
        results: Option<Variables>,
        unfinished_children: Vec<&'v Session>,
    },
}

/// The agent's turn, which events must not have overtaken.
pub(crate) fn view<'v>(
    change: &'v Change<'_>,
    session: &'v Session,
    machine: &'v Machine,
    agent: AgentId,
    turn: &'v Turn,
) -> Result<TurnView<'v>, Refusal> {
    let (run, workflow, branch) = (change.run(), change.workflow()?, machine.branch(turn.branch));
    let worker = machine.worker(agent);
    let body = match (&turn.kind, branch.map(|branch| &branch.wait)) {
        (TurnKind::Work, Some(Wait::Report(plan))) => {
            let children = session.visit.children.iter().filter_map(|index| run.session(index));
            Body::Work { plan, unfinished_children: unfinished(children) }
        }
        (TurnKind::Waiting, Some(Wait::Job(job))) => Body::Waiting { step: CommandStep::at(change, job.attempt)?.step },
        (TurnKind::Ask, _) => {
            let question = Question::of(session, workflow)?;
            let delegates = |above: &Session| above.guided.as_ref().is_some_and(|it| it.is_delegated(BranchId::TRUNK));
            Body::Ask {
                question: question.ok_or("The question has been answered. Call advance without `turn`.")?,
                delegating_run: run.ancestors(session).find(|above| delegates(above)).map(|above| &*above.index),
            }
        }
        (TurnKind::Dispatch(order), _) => Body::Dispatch(order),
        (TurnKind::Stop | TurnKind::Work | TurnKind::Waiting, _) => {
            let is_dismissed = worker.is_none_or(|worker| worker.state == WorkerState::Dismissed);
            Body::Stop { is_dismissed: is_dismissed && session.header.status == Status::Running }
        }
        (TurnKind::Done, _) => Body::Done {
            results: results(run, session, workflow),
            unfinished_children: unfinished(run.family(&session.index)),
        },
    };
    let briefings = branch.map_or(&[][..], |branch| &branch.briefings);
    let briefings = match body {
        Body::Work { .. } => &briefings[worker.map_or(0, |worker| worker.briefings_read)..],
        Body::Done { .. } => briefings,
        Body::Waiting { .. } | Body::Ask { .. } | Body::Dispatch(_) | Body::Stop { .. } => &[],
    };
    let notes =
        if matches!(body, Body::Stop { .. } | Body::Waiting { .. }) { &[] } else { &machine.notes[..turn.note_count] };
    let is_delegated = agent != AgentId::Coordinator || machine.setup.delegate;
    Ok(TurnView { agent, turn, is_delegated, briefings, notes, body })
}

fn unfinished<'r>(sessions: impl Iterator<Item = &'r std::sync::Arc<Session>>) -> Vec<&'r Session> {
    sessions.map(AsRef::as_ref).filter(|session| session.header.status == Status::Running).collect()
}

/// What a child wrote, and whatever else it holds that it was not simply given. `None` for a run with no parent.
fn results(run: &Run, session: &Session, workflow: &Workflow) -> Option<Variables> {
    let parent = run.session(session.parent.as_ref()?);
    let defaults = workflow.defaults();
    let was_given = |name: &str, value: &Value| {
        name == "planning_folder_path"
            || defaults.get(name) == Some(value)
            || parent.is_some_and(|parent| parent.variables.get(name) == Some(value))
    };
    let is_written = |name: &str| match session.writers.get(name) {
        Some(answer @ Writer::User { .. }) => parent.is_none_or(|parent| parent.writers.get(name) != Some(answer)),
        writer => writer.is_some(),
    };
    let results = session.variables.iter().filter(|(name, value)| is_written(name) || !was_given(name, value));
    Some(results.map(|(name, value)| (name.clone(), value.clone())).collect())
}
