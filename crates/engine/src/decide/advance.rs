//! `advance`: an agent cites its turn, cites one again, or says that it holds nothing.

use serde::Deserialize;
use workflow_syntax::variables::Variables;

use super::{amend, answer, report, turns};
use crate::change::Change;
use crate::machine::{AgentId, MachineEvent, Receipt, Turn, TurnKind, TurnNumber, Wait};
use crate::next_call;
use crate::questions::{Decision, Question};
use crate::refusal::Refusal;
use crate::state::Decider;
use crate::time::duration_text;
use crate::{sessions, surroundings};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Advance {
    pub agent: Option<String>,
    pub turn: Option<TurnNumber>,
    pub outputs: Variables,
    pub blocked: Option<String>,
    /// Something that the user has said meanwhile.
    pub note: Option<String>,
    /// The caller has waited for the open question's answer, so its being open still is no fault.
    pub wait: bool,
    pub cursor: Option<String>,
}

impl Advance {
    pub(super) fn blocked_reason(&self) -> Option<&str> {
        let is_no = |text: &str| ["", "false", "no", "none", "n/a"].iter().any(|no| no.eq_ignore_ascii_case(text));
        self.blocked.as_deref().map(str::trim).filter(|reason| !is_no(reason))
    }

    fn is_report(&self) -> bool {
        self.outputs.values().any(|value| !value.is_null()) || self.blocked_reason().is_some()
    }
}

pub(super) fn advance(change: &mut Change<'_>, agent: AgentId, request: &Advance) -> Result<(), Refusal> {
    let machine = change.machine()?;
    let in_hand = machine.turn(agent).filter(|turn| Some(turn.number) == request.turn);
    let note = request.note.as_deref().filter(|note| !note.trim().is_empty());
    let is_open_question = in_hand.is_some_and(|turn| turn.kind == TurnKind::Ask && !turn.has_branch_moved);
    let is_noted = note.is_some_and(|note| match in_hand.map(|turn| &turn.kind) {
        None if request.turn.is_some() => machine.notes.iter().any(|known| known.text == note),
        // Unless the call moves the run on, the note that was recorded last means that it is a resend.
        None | Some(TurnKind::Stop | TurnKind::Done) => machine.notes.last().is_some_and(|last| last.text == note),
        Some(_) => is_open_question && machine.notes.last().is_some_and(|last| last.text == note),
    });
    if let Some(note) = note.filter(|_| !is_noted) {
        amend::record_note(change, note);
    }
    match (request.turn, machine.turn(agent)) {
        (None, _) if request.is_report() => {
            Err(turns::out_of_turn(change, agent, "A report needs the `turn` that it answers."))
        }
        (None, _) => start_over(change, agent),
        // The user has spoken, so no default is taken for them.
        _ if is_open_question && note.is_some() && !request.is_report() => turns::repeat(change, agent),
        _ if is_open_question && request.wait && !request.is_report() && !is_default_due(change)? => Ok(()),
        (Some(cited), Some(turn)) if cited == turn.number => take(change, agent, turn, request),
        (Some(cited), _) => {
            check_resend(change, agent, cited, request)?;
            if note.is_some() && !is_noted { turns::repeat(change, agent) } else { turns::refresh(change, agent) }
        }
    }
}

/// The agent holds nothing: it is new, was compacted, or lost a reply.
fn start_over(change: &mut Change<'_>, agent: AgentId) -> Result<(), Refusal> {
    sessions::forget(change, Some(&agent.to_string()));
    if agent == AgentId::Coordinator {
        surroundings::look_again(change);
    }
    let machine = change.machine()?;
    let mark = change.session().context(&agent.to_string()).ledger.mark();
    change.emit(MachineEvent::TurnRepeated { agent, mark: Some(mark) });
    let is_dispatch = machine.turn(agent).is_some_and(|turn| matches!(turn.kind, TurnKind::Dispatch(_)));
    if is_dispatch && machine.active_workers().next().is_none() {
        // Its workers have returned, so there is nobody to wait for.
        return turns::issue(change, agent);
    }
    turns::refresh(change, agent)
}

/// Lets a call that cites an earlier turn through only if it says nothing new.
fn check_resend(change: &Change<'_>, agent: AgentId, cited: TurnNumber, request: &Advance) -> Result<(), Refusal> {
    let on_record = match turns::receipt_for(change, agent, cited)? {
        Receipt::Void => return Ok(()),
        Receipt::Report { digest, .. } if digest == report::digest_of(request) => return Ok(()),
        Receipt::Bare | Receipt::Answer { .. } if !request.is_report() => return Ok(()),
        Receipt::Report { summary, .. } => {
            format!("On record: {summary}. To do the work again, call amend_run with `back_to`.")
        }
        Receipt::Bare | Receipt::Answer { .. } => "It asked for no report.".to_owned(),
    };
    Err(Refusal::OnRecord { turn: cited, on_record, next_call: next_call::correction(change, agent)? })
}

/// The agent cites the turn that it has in hand.
fn take(change: &mut Change<'_>, agent: AgentId, turn: &Turn, request: &Advance) -> Result<(), Refusal> {
    let machine = change.machine()?;
    let is_overtaken = turns::is_overtaken(&change.session(), &machine, turn);
    let receipt = match (&turn.kind, machine.branch(turn.branch).map(|branch| &branch.wait)) {
        (TurnKind::Work, Some(Wait::Report(plan))) if !is_overtaken => {
            report::take(&mut change.in_branch(turn.branch), agent, turn, plan, request)?
        }
        (TurnKind::Work, _) => Receipt::Void,
        (TurnKind::Ask, _) if !is_overtaken => {
            take_default(change, turn, request)?;
            Receipt::Bare
        }
        (TurnKind::Dispatch(_), _) if request.is_report() => {
            return Err(turns::out_of_turn(change, agent, "Only a worker reports on work."));
        }
        _ if request.is_report() => return Err(turns::out_of_turn(change, agent, "That turn asks for no report.")),
        (TurnKind::Stop | TurnKind::Done, _) if !is_overtaken => return turns::repeat(change, agent),
        _ => Receipt::Bare,
    };
    turns::accept(change, agent, turn, receipt)
}

fn is_default_due(change: &Change<'_>) -> Result<bool, Refusal> {
    let question = Question::of(&change.session(), change.workflow()?)?;
    Ok(question.and_then(|question| question.due_at).is_some_and(|due_at| due_at <= change.now()))
}

/// Citing a question with no answer takes its default, once that is due.
fn take_default(change: &mut Change<'_>, turn: &Turn, request: &Advance) -> Result<(), Refusal> {
    let question = Question::of(&change.session(), change.workflow()?)?;
    let due_at = question.as_ref().and_then(|question| question.due_at);
    if let Some(question) = &question
        && let Some(default) = &question.default_option
        && due_at.is_some_and(|due_at| due_at <= change.now())
        && !request.is_report()
    {
        return answer::record(change, question, &Decision::new(default, Decider::Timer));
    }
    let fault = format!("The question of turn {} is unanswered.", turn.number);
    if next_call::is_asking_consent(change) {
        return Err(Refusal::OutOfTurn { fault, next_call: next_call::after_consent(change.index, turn.number) });
    }
    let wait = due_at.map(|due_at| duration_text(due_at.millis_since(change.now())));
    let timer = wait.map(|wait| format!(" Its default is due in {wait}.")).unwrap_or_default();
    let how = match change.env.settings.agents_may_answer {
        true => "Ask the user, then call",
        false => "An approver answers it in the dashboard. To wait for that, call",
    };
    Err(Refusal::OutOfTurn {
        fault: fault + &timer,
        next_call: format!("{how} {}", next_call::answering(change, AgentId::Coordinator, turn)?),
    })
}
