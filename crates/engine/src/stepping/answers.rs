//! Takes a branch past a question. It is left ready, and the next call steps on from there.

use std::borrow::Cow;

use workflow_corpus::Step;
use workflow_syntax::clip;

use super::approvals::{self, Scope};
use super::asking::{self, ABORT, RETRY, RUN};
use super::script::Script;
use super::{boundary, commands, consent, files, limits, revising, work};
use crate::change::Change;
use crate::machine::{Attempt, BranchId, Briefing, MachineEvent, Next, Note, Place, Plan, Reason, StepIndex, Wait};
use crate::questions::{self, Answered, Decision, Question};
use crate::refusal::Refusal;
use crate::state::Decider;
use crate::{evidence, sessions, variables};

pub(crate) fn answer(
    change: &mut Change<'_>,
    question: &Question,
    reason: &Reason,
    decision: &Decision,
) -> Result<(), Refusal> {
    let mut asked = None;
    // The server's own questions have no step, and may come before any activity.
    if let Some(index) = change.session().open_checkpoint().and_then(|open| open.step) {
        let script = Script::current(change)?;
        asked = script.steps.get(index.0).copied();
        if let Some(step) = asked {
            lapse_outstanding(change, &script, step);
        }
    }
    let Answered { choice, effects, .. } = questions::answer(change, question, decision)?;
    if decision.decider != Decider::Preset {
        change.emit(MachineEvent::UserAnswered);
    }
    let briefing = briefing(change, question, reason, decision)?;
    let way_back = choice.and_then(|choice| choice.back_to.as_ref());
    let onward = way_back.map_or(Ok(change.branch), |target| revising::go_back(change, &target.value))?;
    if let Some(briefing) = briefing {
        change.in_branch(onward).emit(MachineEvent::Briefed(briefing));
    }
    if choice.is_some_and(|choice| choice.aborts) {
        sessions::abort_with_notice(change);
    } else if way_back.is_none() {
        if let Some(step) = asked.filter(|_| matches!(decision.decider, Decider::User | Decider::Relayed)) {
            let shown = files::shown_by(change, step)?;
            evidence::note_approval(change, &question.checkpoint, shown.as_deref())?;
        }
        go_on(change, reason, &decision.option, effects.and_then(|effects| effects.transitioned_to))?;
    }
    asking::put_next(change)
}

/// `leaving` is the activity that the option leads to, if it names one.
fn go_on(change: &mut Change<'_>, reason: &Reason, option: &str, leaving: Option<String>) -> Result<(), Refusal> {
    let mut place = change.branch()?.place.clone();
    match (reason, option) {
        (Reason::Checkpoint, _) => {
            if leaving.is_some() {
                change.emit(MachineEvent::Moved(Place { leaving, ..place }));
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
        (Reason::Loop(step), RETRY) => limits::allow_more(change, *step)?,
        (Reason::Loop(step), _) => limits::cut_short(change, *step)?,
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

fn lapse_outstanding(change: &mut Change<'_>, script: &Script<'_>, asked: &Step) {
    let names = approvals::outstanding_at(&change.session(), script.activity, Scope::of(script, asked), asked);
    for name in names {
        variables::lapse(change, script.workflow, &name);
    }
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

/// What the next work is told of an answer. It also records the note.
fn briefing(
    change: &mut Change<'_>,
    question: &Question,
    reason: &Reason,
    decision: &Decision,
) -> Result<Option<Briefing>, Refusal> {
    let offer = question.option(&decision.option)?;
    let is_default = matches!(decision.decider, Decider::Timer | Decider::Preset);
    let (by, to) = if is_default { ("Default taken", "for") } else { ("Answer", "to") };
    // Many options have no effect but that the agent reads them, so it gets every word.
    let description = offer.description.as_ref().map(|text| format!(" — {text}")).unwrap_or_default();
    let text = match reason {
        // Whoever tries again must know what went wrong.
        Reason::Blocked(_) => format!("Question: {}\n{by}: {}{description}", question.message, offer.label),
        _ if change.workflow()?.is_short() => format!("{by} at {}: {}", question.checkpoint, offer.label),
        _ => format!("{by} {to} \"{}\": {}{description}", gist_of(&question.message), offer.label),
    };
    let mut position = None;
    if let Some(text) = decision.note() {
        position = Some(change.machine()?.notes.len());
        note(change, &Note { text: text.to_owned(), checkpoint: Some(question.checkpoint.clone()) });
    }
    // Neither who runs a command nor running it again asks anything of the work that follows.
    let is_silent = matches!(
        (reason, decision.option.as_str()),
        (Reason::Consent { .. }, _) | (Reason::Command(_) | Reason::Loop(_), RETRY)
    );
    Ok((!is_silent).then_some(Briefing::Answer { text, note: position }))
}

/// Work whose technique is missing cannot succeed until mended definitions are taken up, which needs a fresh start.
fn retry_work(change: &mut Change<'_>, plan: &Plan) -> Result<(), Refusal> {
    let script = Script::current(change)?;
    let mut bindings = plan.items.iter().filter_map(|item| script.step(item)?.binding());
    if change.machine()?.next_definitions.is_some() && bindings.any(|binding| binding.resolved.is_err()) {
        boundary::go(&mut change.in_branch(BranchId::TRUNK), Next::Enter(script.activity.id.clone()));
    } else {
        // Whatever the user changed to unblock the work is not the agent's doing.
        let mut plan = plan.clone();
        files::watch(change, &script, &mut plan);
        change.emit(MachineEvent::Waiting(Wait::Report(plan)));
    }
    Ok(())
}

/// Enough of a question to know it by: the sentence that asks, or else the start of its first line.
fn gist_of(message: &str) -> Cow<'_, str> {
    let lines = || message.lines().map(str::trim).filter(|line| !line.is_empty());
    let asking = lines().rfind(|line| line.ends_with('?')).and_then(|line| line.rsplit(". ").next());
    clip(asking.or_else(|| lines().next()).unwrap_or_default())
}
