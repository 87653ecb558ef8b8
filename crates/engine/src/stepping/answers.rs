//! Takes a branch past a question. It is left ready, and the next call steps on from there.

use super::approvals::{self, Scope};
use super::asking::{ABORT, RETRY, RUN};
use super::script::Script;
use super::{boundary, commands, consent, files, work};
use crate::change::Change;
use crate::machine::{Attempt, Briefing, MachineEvent, Next, Note, Plan, Reason, StepIndex, Wait};
use crate::questions::{self, Decision, Question};
use crate::refusal::Refusal;
use crate::state::Decider;
use crate::{evidence, sessions, variables};

pub(crate) fn answer(
    change: &mut Change<'_>,
    question: &Question,
    reason: &Reason,
    decision: &Decision,
) -> Result<(), Refusal> {
    if *reason == Reason::Checkpoint {
        lapse_outstanding(change)?;
    }
    let effects = questions::answer(change, question, decision)?.effects;
    brief(change, question, reason, decision)?;
    let mut place = change.machine()?.branch().place.clone();
    match (reason, decision.option.as_str()) {
        (Reason::Checkpoint, _) => {
            if matches!(decision.decider, Decider::User | Decider::Relayed) {
                evidence::note_approval(change, &question.checkpoint)?;
            }
            if let Some(target) = effects.and_then(|effects| effects.transitioned_to) {
                place.leaving = Some(target);
                change.emit(MachineEvent::Moved(place));
            }
            boundary::go(change, Next::Walk);
        }
        (_, ABORT) => sessions::abort(change),
        (Reason::Blocked(plan), RETRY) => retry_work(change, plan)?,
        (Reason::Blocked(plan), _) => work::skip(change, plan)?,
        (Reason::Entry(target), RETRY) => boundary::retry_entry(change, target)?,
        (Reason::Entry(target), _) => {
            evidence::remark(change, StepIndex::default(), format!("The user skipped activity `{target}`."))?;
            boundary::go(change, Next::PassThrough(target.clone()));
        }
        (Reason::Command(attempt), RETRY) => boundary::go(change, Next::Command(Attempt { fixes: 0, ..*attempt })),
        (Reason::Command(attempt), _) => commands::go_past(change, *attempt)?,
        (Reason::Consent { requests, then }, option) => {
            consent::take_answer(change, requests, option);
            boundary::go(change, then.clone());
        }
        (Reason::SideDoor(activity), _) => boundary::go(change, Next::Enter(activity.clone())),
        (Reason::UnreadableGate { when, then }, option) => {
            place.rulings.insert(when.clone(), option == RUN);
            change.emit(MachineEvent::Moved(place));
            boundary::go(change, then.clone());
        }
    }
    Ok(())
}

fn lapse_outstanding(change: &mut Change<'_>) -> Result<(), Refusal> {
    let (script, session) = (Script::current(change)?, change.session());
    let asked = session.open_checkpoint().and_then(|open| script.steps.get(open.step?.0));
    let (loops, _) = script.locate(&change.machine()?.branch().place.frames);
    let scope = loops.last().map_or(Scope::Activity(script.activity), |(step, repeat)| Scope::Loop(step, repeat));
    let names = asked.map(|step| approvals::outstanding_at(&session, script.activity, scope, step));
    drop(session);
    for name in names.unwrap_or_default() {
        variables::lapse(change, script.workflow, &name);
    }
    Ok(())
}

/// Records something that the user said, for this run and for those above and under it.
pub(crate) fn note(change: &mut Change<'_>, note: &Note) {
    change.emit(MachineEvent::Noted(note.clone()));
    let mut others = sessions::unfinished_descendants(change);
    others.extend(change.run().ancestors(&change.session()).map(|above| above.index.clone()));
    for index in others {
        let mut other = change.on(&index);
        if other.session().guided.is_some() {
            other.emit(MachineEvent::Noted(note.clone()));
        }
    }
}

/// Many options have no effect but that the agent reads them, so it gets every word.
fn brief(change: &mut Change<'_>, question: &Question, reason: &Reason, decision: &Decision) -> Result<(), Refusal> {
    let offer = question.option(&decision.option)?;
    let by = if matches!(decision.decider, Decider::Timer | Decider::Preset) { "Default taken" } else { "Answer" };
    let description = offer.description.as_ref().map(|description| format!(" — {description}")).unwrap_or_default();
    let text = format!("Question: {}\n{by}: {}{description}", question.message, offer.label);
    let mut position = None;
    if let Some(text) = decision.note() {
        position = Some(change.machine()?.notes.len());
        note(change, &Note { text: text.to_owned(), checkpoint: Some(question.checkpoint.clone()) });
    }
    // Neither who runs a command nor running it again asks anything of the work that follows.
    if !matches!((reason, decision.option.as_str()), (Reason::Consent { .. }, _) | (Reason::Command(_), RETRY)) {
        change.emit(MachineEvent::Briefed(Briefing::Answer { text, note: position }));
    }
    if decision.decider != Decider::Preset {
        change.emit(MachineEvent::UserAnswered);
    }
    Ok(())
}

/// Work whose technique is missing cannot succeed until mended definitions are taken up, which needs a fresh start.
fn retry_work(change: &mut Change<'_>, plan: &Plan) -> Result<(), Refusal> {
    let script = Script::current(change)?;
    let mut bindings = plan.items.iter().filter_map(|item| script.step(item)?.binding());
    if change.machine()?.next_definitions.is_some() && bindings.any(|binding| binding.resolved.is_err()) {
        boundary::go(change, Next::Enter(script.activity.id.clone()));
    } else {
        // Whatever the user changed to unblock the work is not the agent's doing.
        let files = files::mark_before(change, &script, plan);
        change.emit(MachineEvent::Waiting(Wait::Report(Plan { files, ..plan.clone() })));
    }
    Ok(())
}
