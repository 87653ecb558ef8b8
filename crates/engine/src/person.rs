//! What a person can do to a session of either kind from outside the conversation.

use workflow_syntax::clip;

use crate::change::Change;
use crate::classic;
use crate::decide::{Command, execute};
use crate::machine::TurnNumber;
use crate::questions::{self, Decision, Question};
use crate::refusal::Refusal;
use crate::sessions;
use crate::state::{History, Private, Session, Status};

/// The question that an answer is meant for.
#[derive(Debug, Clone, Copy)]
pub enum Asked {
    /// Whichever is open.
    Open,
    Serial(u64),
    Turn(TurnNumber),
}

/// Answers from a form, the dashboard or the command line, and returns the question. The first answer stands.
pub fn answer(change: &mut Change<'_>, asked: Asked, decision: &Decision) -> Result<Question, Refusal> {
    let session = change.session();
    let open = session.open_checkpoint().map(|_| Question::of(&session, change.workflow()?)).transpose()?.flatten();
    let is_meant = match asked {
        Asked::Open => true,
        Asked::Serial(serial) => session.open_serial() == Some(serial),
        Asked::Turn(turn) => session.question_turns().is_some_and(|turns| turns.contains(&turn)),
    };
    let question = match open {
        Some(question) if is_meant => question,
        open => return Err(Refusal::LateAnswer(what_stands(&session, asked, open.as_ref()))),
    };
    let decision = &Decision { option: question.option_meant(&decision.option).to_owned(), ..decision.clone() };
    if session.guided.is_some() {
        execute(change, Command::Answer(&question, decision))?;
    } else {
        classic::take_answer(change, &question, decision)?;
    }
    change.count();
    Ok(question)
}

fn what_stands(session: &Session, asked: Asked, open: Option<&Question>) -> String {
    let closed = match asked {
        Asked::Open => session.closed_questions.back(),
        Asked::Serial(serial) => session.closed_questions.iter().find(|closed| closed.serial == serial),
        Asked::Turn(turn) => session.question_closed_at(turn),
    };
    let outcome = match (closed, asked) {
        (Some(closed), _) => format!("{} ", closed.outcome_text()),
        (None, Asked::Turn(turn)) => format!("Turn {turn} names no open question. "),
        (None, Asked::Serial(_)) => "That question has been answered already. ".to_owned(),
        (None, Asked::Open) => String::new(),
    };
    let run = &session.index;
    match open {
        Some(open) => format!(
            "{outcome}Another question is open now, `{}`. To read it, run `workflow-server runs answer {run}`.",
            open.checkpoint
        ),
        None => format!("{outcome}Run {run} is not waiting for an answer."),
    }
}

pub fn abort(change: &mut Change<'_>) -> Result<(), Refusal> {
    let status = change.session().header.status;
    match status {
        Status::Running => sessions::abort_with_notice(change),
        _ if !sessions::unfinished_descendants(change).is_empty() => sessions::abort_children(change),
        _ => return Err(Refusal::Ended { run: change.index.to_owned(), status }),
    }
    Ok(())
}

pub(crate) fn refuse_under_stopped(change: &Change<'_>) -> Result<(), Refusal> {
    let (session, run) = (change.session(), change.index);
    if let Some(above) = change.run().ancestors(&session).find(|above| above.header.status.is_stopped()) {
        let (above, how) =
            (&above.index, if above.header.status == Status::Failed { "has failed" } else { "was aborted" });
        return Err(format!("Run {run} is under run {above}, which {how}. Redo that one instead.").into());
    }
    Ok(())
}

/// Goes back to a finished activity. The earlier attempt stays in the history.
pub fn redo(change: &mut Change<'_>, activity: &str) -> Result<(), Refusal> {
    refuse_under_stopped(change)?;
    let (session, run) = (change.session(), change.index);
    let finished = &session.header.completed_activities;
    if !finished.iter().any(|id| id == activity) {
        let finished = if finished.is_empty() { "none".to_owned() } else { finished.join(", ") };
        return Err(
            format!("Run {run} has not finished an activity `{}`. Finished: {finished}.", clip(activity)).into()
        );
    }
    if session.guided.is_some() {
        return execute(change, Command::Redo(activity));
    }
    questions::withdraw(change);
    change.emit_about(activity, Private::Redone);
    change.emit_about(activity, Private::Unskipped);
    change.emit_about(activity, History::ActivityEntered);
    change.count();
    Ok(())
}
