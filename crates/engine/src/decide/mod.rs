//! From a command to the events that it causes. Each command has a file, which holds all that it does.

mod advance;
mod amend;
mod answer;
mod control;
mod job;
mod launch;
mod report;
mod start;
mod turns;
mod workers;

pub use advance::Advance;
pub use amend::Amend;
pub use answer::AnswerCheckpoint;
pub use launch::{Return, Round};
pub use start::Start;

pub(crate) use start::open_run;
pub(crate) use turns::{agent_named, is_overtaken};
pub(crate) use workers::has_begun;

use workflow_corpus::Corpus;

use crate::change::{Change, Draft, Environment};
use crate::jobs::Outcome;
use crate::machine::AgentId;
use crate::questions::{Decision, Question};
use crate::refusal::Refusal;
use crate::state::Run;
use crate::time::Timestamp;

/// Everything that can be asked of a guided run.
#[derive(Debug, Clone, Copy)]
pub enum Command<'c> {
    /// `folder` is the planning folder as the agent knows it.
    Start {
        workflow: &'c str,
        start: &'c Start,
        folder: &'c str,
    },
    Advance(AgentId, &'c Advance),
    /// The coordinator passes on the user's answer.
    Relay(&'c AnswerCheckpoint),
    Amend(AgentId, &'c Amend),
    /// The agent wants its turn as things now stand, and has lost nothing.
    Refresh(AgentId),
    /// The coordinator cannot start the workers that it was told to.
    GoSolo,
    /// A person answers the open question from outside the conversation.
    Answer(&'c Question, &'c Decision),
    /// A person sends the run back to an activity that it has finished.
    Redo(&'c str),
    /// A person sends it back to any activity or step that it has come through.
    GoBack(&'c str),
    /// Move on to these definitions at the next activity.
    Adopt(&'c Corpus),
    /// The run came without its definitions, and goes on with the environment's.
    ReplaceLostDefinitions,
    /// A process that goes by this name offers to run the job.
    ClaimJob(&'c str),
    RenewLease(&'c str),
    FinishJob(&'c str, &'c Outcome),
    /// What the user allowed has been stored for the project, but for what this message tells them.
    ConsentSaved(Option<&'c str>),
    /// A launcher that goes by this name offers to coordinate the run.
    TakeOver {
        holder: &'c str,
        is_unattended: bool,
    },
    /// The launcher says which workers it has, and wants to know which to start.
    Coordinate(&'c Round<'c>),
    LetGo(&'c str),
}

impl Command<'_> {
    fn is_coordinators(self) -> bool {
        match self {
            Self::Advance(agent, _) | Self::Amend(agent, _) | Self::Refresh(agent) => agent == AgentId::Coordinator,
            Self::Relay(_) | Self::GoSolo => true,
            _ => false,
        }
    }
}

/// The events that a command causes in one session of a run, with the run as they leave it. It changes nothing.
pub fn decide(
    run: &Run,
    index: &str,
    env: Environment<'_>,
    command: Command<'_>,
    now: Timestamp,
) -> Result<Draft, Refusal> {
    decide_in(Draft::new(run.clone(), now), index, env, command)
}

fn decide_in(mut draft: Draft, index: &str, env: Environment<'_>, command: Command<'_>) -> Result<Draft, Refusal> {
    let change = &mut Change::new(&mut draft, index, env);
    if command.is_coordinators() {
        launch::make_way(change)?;
    }
    match command {
        Command::Start { workflow, start, folder } => start::start(change, workflow, start, folder),
        Command::Advance(agent, request) => advance::advance(change, agent, request),
        Command::Relay(request) => answer::relay(change, request),
        Command::Amend(agent, request) => amend::amend(change, agent, request),
        Command::Refresh(agent) => turns::repeat(change, agent),
        Command::GoSolo if workers::go_solo(change)? => turns::issue(change, AgentId::Coordinator),
        Command::GoSolo => Ok(()),
        Command::Answer(question, decision) => answer::record(change, question, decision),
        Command::Redo(activity) => control::redo(change, activity),
        Command::GoBack(name) => control::go_back(change, name),
        Command::Adopt(corpus) => control::adopt(change, corpus),
        Command::ReplaceLostDefinitions => control::replace_lost_definitions(change),
        Command::ClaimJob(holder) => job::claim(change, holder),
        Command::RenewLease(holder) => job::renew(change, holder),
        Command::FinishJob(holder, outcome) => job::finish(change, holder, outcome),
        Command::ConsentSaved(fault) => job::note_saved(change, fault),
        Command::TakeOver { holder, is_unattended } => launch::take_over(change, holder, is_unattended),
        Command::Coordinate(round) => launch::coordinate(change, round),
        Command::LetGo(holder) => launch::let_go(change, holder),
    }?;
    Ok(draft)
}

/// Decides a command, and adds its events to the change.
pub fn execute(change: &mut Change<'_>, command: Command<'_>) -> Result<(), Refusal> {
    let decided = decide_in(change.draft.sequel(), change.index, change.env, command)?;
    change.draft.append(decided);
    Ok(())
}
