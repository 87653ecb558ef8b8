//! Answers to a guided run's question. The first one stands.

use serde::Deserialize;
use serde_json::json;

use super::{report, turns};
use crate::change::Change;
use crate::machine::{AgentId, Branch, MachineEvent, Receipt, Turn, TurnKind, TurnNumber, Wait};
use crate::questions::{self, ALLOW, Decision, Question};
use crate::refusal::Refusal;
use crate::state::Decider;
use crate::{next_call, stepping};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct AnswerCheckpoint {
    pub turn: TurnNumber,
    pub option: String,
    pub note: Option<String>,
    pub cursor: Option<String>,
}

impl AnswerCheckpoint {
    fn decision(&self) -> Decision {
        Decision { note: self.note.clone(), ..Decision::new(&self.option, Decider::Relayed) }
    }

    fn receipt(&self) -> Receipt {
        Receipt::Answer { digest: report::digest(json!([self.option, self.decision().note()])) }
    }
}

/// Records the answer to the open question, by whichever channel it came.
pub(super) fn record(change: &mut Change<'_>, question: &Question, decision: &Decision) -> Result<(), Refusal> {
    let machine = change.machine()?;
    let Some(Branch { id, wait: Wait::Answer { reason, .. }, .. }) = machine.asking().map(AsRef::as_ref) else {
        return Err(format!("Run {} is not waiting for an answer.", change.index).into());
    };
    stepping::answers::answer(&mut change.in_branch(*id), question, reason, decision)
}

pub(super) fn relay(change: &mut Change<'_>, request: &AnswerCheckpoint) -> Result<(), Refusal> {
    let machine = change.machine()?;
    match machine.turn(AgentId::Coordinator).filter(|turn| turn.number == request.turn) {
        Some(turn) if turn.kind == TurnKind::Ask => take(change, turn, request),
        Some(_) => Err(turns::out_of_turn(change, AgentId::Coordinator, "That turn asks no question.")),
        None => {
            check_resend(change, request)?;
            turns::refresh(change, AgentId::Coordinator)
        }
    }
}

fn take(change: &mut Change<'_>, turn: &Turn, request: &AnswerCheckpoint) -> Result<(), Refusal> {
    let session = change.session();
    match Question::of(&session, change.workflow()?)?.filter(|_| !turn.has_branch_moved) {
        Some(question) => {
            let request =
                &AnswerCheckpoint { option: question.option_meant(&request.option).to_owned(), ..request.clone() };
            if let Err(refusal) = question.option(&request.option) {
                let next_call = format!("Call {}", next_call::answering(change, AgentId::Coordinator, turn)?);
                return Err(Refusal::OutOfTurn { fault: refusal.to_string(), next_call });
            }
            if next_call::is_asking_consent(change)
                && (request.option == ALLOW || !change.env.settings.agents_may_answer)
            {
                let fault = "An agent cannot pass on that answer, so nothing was recorded.".to_owned();
                return Err(Refusal::OutOfTurn {
                    fault,
                    next_call: next_call::after_consent(change.index, turn.number),
                });
            }
            questions::check_relay(change, &question)?;
            record(change, &question, &request.decision())?;
        }
        None => {
            let outcome = match session.question_closed_at(turn.number) {
                Some(closed) => closed.outcome_text(),
                None => "That question had been answered or withdrawn already.".to_owned(),
            };
            change.emit(MachineEvent::Relayed(format!("{outcome} This later answer was not recorded.")));
        }
    }
    turns::accept(change, AgentId::Coordinator, turn, request.receipt())
}

/// Lets an answer to an earlier turn through only if it says nothing new.
fn check_resend(change: &Change<'_>, request: &AnswerCheckpoint) -> Result<(), Refusal> {
    let session = change.session();
    let closed = session.question_closed_at(request.turn);
    let refusal = |on_record| match next_call::correction(change, AgentId::Coordinator) {
        Ok(next_call) => Refusal::OnRecord { turn: request.turn, on_record, next_call },
        Err(refusal) => refusal,
    };
    let standing = closed.and_then(|closed| Some((closed.outcome_text(), &closed.answer.as_ref()?.0)));
    let decision = request.decision();
    let is_noted = |note| session.answers.values().any(|answer| answer.note.as_deref() == Some(note));
    let says_nothing_new =
        |option: &String| option.eq_ignore_ascii_case(&request.option) && decision.note().is_none_or(is_noted);
    match (turns::receipt_for(change, AgentId::Coordinator, request.turn), standing) {
        (Ok(receipt), _) if receipt == request.receipt() => Ok(()),
        (Ok(_), Some((_, option))) if says_nothing_new(option) => Ok(()),
        (Err(refusal), Some((_, option))) if says_nothing_new(option) => Err(refusal),
        (_, Some((outcome, _))) => {
            Err(refusal(format!("{outcome} If the user has more to say, or has changed their mind, call amend_run.")))
        }
        (Ok(Receipt::Void), None) => Ok(()),
        (Ok(_), None) => {
            Err(refusal(closed.map_or("It asked no question.".to_owned(), |closed| closed.outcome_text())))
        }
        (Err(refusal), None) => Err(refusal),
    }
}
