//! A worker yields a checkpoint, the orchestrator presents it and responds, and the worker resumes.

use serde::Deserialize;
use serde_json::{Value, json};
use workflow_corpus::{Checkpoint, Step, Workflow};
use workflow_syntax::variables::Variables;
use workflow_syntax::yaml;
use workflow_syntax::{clip, did_you_mean};

use super::guards::{check_steppable, current_activity, version_warning};
use super::replies::{abridged, receipt, stamped};
use crate::change::Change;
use crate::json::pruned;
use crate::questions::{self, Answered, Decision, Declared, Question};
use crate::refusal::Refusal;
use crate::reply::Reply;
use crate::sessions;
use crate::state::{Adhoc, Answer, Decider, Effects, History, Offer, OpenCheckpoint};

/// The option on record for a checkpoint whose gate was false.
const DISMISSED: &str = "__condition_not_met__";

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct YieldCheckpoint {
    pub checkpoint_id: String,
    pub agent_id: Option<String>,
    pub message: Option<String>,
    pub options: Option<Vec<Offer>>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct RespondCheckpoint {
    pub option_id: Option<String>,
    pub auto_advance: bool,
    pub condition_not_met: bool,
    pub note: Option<String>,
}

impl Effects {
    /// Under the names that a definition uses.
    pub(super) fn as_declared(&self) -> Value {
        let variables: Variables =
            self.variables_set.clone().into_iter().chain(self.variables_unfilled.clone()).collect();
        let effect = json!({ "setVariable": variables, "transitionTo": self.transitioned_to, "skipActivities": self.activities_skipped });
        pruned(effect, &["setVariable", "transitionTo", "skipActivities"])
    }
}

pub fn yield_checkpoint(change: &mut Change<'_>, request: &YieldCheckpoint) -> Result<Reply, Refusal> {
    check_steppable(change)?;
    let (session, workflow, id) = (change.session(), change.workflow()?, request.checkpoint_id.as_str());
    if let Some(open) = session.open_checkpoint() {
        // A client that lost the form makes the call again.
        if let Some(form) = questions::form_to_show(change)?.filter(|_| open.checkpoint_id == id) {
            return Ok(Reply { form: Some(form), ..yielded(change, workflow, id)? });
        }
        let (open, id) = (&open.checkpoint_id, clip(id));
        return Err(format!("Cannot yield `{id}`: checkpoint `{open}` is already active. It must be answered with respond_checkpoint first.").into());
    }
    let activity = current_activity(change, workflow)?;
    let message = request.message.as_ref().filter(|message| !message.trim().is_empty());
    let adhoc = match (activity.checkpoint(id), message, &request.options) {
        (Some(_), Some(_), Some(_)) => {
            return Err(format!(
                "Checkpoint `{}` is declared with its own message and options. Pass only checkpoint_id.",
                clip(id)
            )
            .into());
        }
        (Some(_), ..) => None,
        (None, Some(message), Some(options)) => Some(Adhoc { message: message.clone(), options: options.clone() }),
        (None, ..) => {
            let hint = did_you_mean(id, activity.checkpoints().map(|(step, _)| &step.id));
            return Err(format!(
                "Checkpoint `{}` not found in activity `{}`.{hint} For a question of your own, also pass `message` and two or more `options`.",
                clip(id),
                activity.id
            )
            .into());
        }
    };
    change.count();
    // An agent may give a new question of its own the id of an earlier one.
    let is_same_question = |answer: &&Answer| {
        adhoc.as_ref().is_none_or(|adhoc| {
            adhoc.options.iter().any(|offer| offer.id == answer.option_id)
                && session.visit.own_questions.get(id).is_none_or(|asked| *asked == adhoc.message)
        })
    };
    if let Some(answer) = session.answer_in_visit(id).filter(is_same_question) {
        change.emit_at_checkpoint(id, History::CheckpointReplayed { option_id: answer.option_id.clone() });
        return replayed(change, workflow, id, answer);
    }
    // With several workers in one activity, a yield that names none stops none.
    let mut takers = session.visit.takers.iter();
    let only_taker =
        takers.next().map_or(Some(&session.header.agent_id), |first| takers.next().is_none().then_some(first));
    let agent_id = request.agent_id.as_ref().or(only_taker).cloned();
    let open = OpenCheckpoint { adhoc, agent_id, ..OpenCheckpoint::new(id.to_owned(), &session, change.now()) };
    questions::ask(change, open);

    let mut form = questions::form_to_show(change)?;
    // Nobody is there to fill in a form; the orchestrator lets the timer run.
    if let Some(soft) = form.take_if(|question| question.due_at.is_some() && questions::is_unattended(change)) {
        questions::close_form(change, soft.serial);
    }
    Ok(Reply { form, ..yielded(change, workflow, id)? })
}

/// The reply to a yield whose question has been shown in a form, whatever came of that.
pub fn yield_outcome(change: &Change<'_>, checkpoint_id: &str) -> Result<Reply, Refusal> {
    let session = change.session();
    let is_open = session.open_checkpoint().is_some_and(|open| open.checkpoint_id == checkpoint_id);
    match session.answer_in_visit(checkpoint_id) {
        _ if is_open => yielded(change, change.workflow()?, checkpoint_id),
        Some(answer) => replayed(change, change.workflow()?, checkpoint_id, answer),
        None => Err("The session has moved on since that question. Stop, and return to the orchestrator.".into()),
    }
}

fn yielded(change: &Change<'_>, workflow: &Workflow, id: &str) -> Result<Reply, Refusal> {
    let message = "Emit a <checkpoint_yield> block, stop, and wait to be resumed.";
    let body = json!({ "status": "yielded", "checkpoint_id": id, "session_index": change.index, "message": message });
    receipt(change, body, &version_warning(change, workflow))
}

fn replayed(change: &Change<'_>, workflow: &Workflow, id: &str, answer: &Answer) -> Result<Reply, Refusal> {
    let body = json!({
        "status": "replayed",
        "checkpoint_id": id,
        "session_index": change.index,
        "resolved_option": answer.option_id,
        "message": "This checkpoint has its answer. Carry on with it; do not yield.",
        "effect": answer.effects.as_ref().map(Effects::as_declared),
        "decided_by": answer.decided_by,
        "note": answer.note,
    });
    receipt(change, pruned(body, &["effect", "decided_by", "note"]), &version_warning(change, workflow))
}

pub fn present_checkpoint(change: &mut Change<'_>, cursor: Option<&str>) -> Result<Reply, Refusal> {
    let workflow = change.workflow()?;
    let (question, declared) = open_question(change, workflow)?;
    let options = question.options.iter().map(|offer| {
        let choice = declared.and_then(|(_, checkpoint)| checkpoint.option(&offer.id));
        let effect = choice.and_then(|choice| questions::effects_of(workflow, choice, &change.session().variables).ok());
        let option = json!({ "id": offer.id, "label": offer.label, "description": offer.description, "effect": effect.as_ref().map(Effects::as_declared) });
        pruned(option, &["description", "effect"])
    });
    let warnings = version_warning(change, workflow);
    let (step, checkpoint) = declared.unzip();
    let presented = json!({
        "id": step.map_or(&question.checkpoint, |step| &step.id),
        "name": step.map(|step| &step.id),
        "message": question.message,
        "options": options.collect::<Value>(),
        "defaultOption": question.default_option,
        "autoAdvanceMs": checkpoint.and_then(|checkpoint| checkpoint.auto_advance_ms),
        "blocking": checkpoint.map_or(Some(true), |checkpoint| checkpoint.blocking),
        "condition": step.and_then(|step| Some(step.condition.as_ref()?.value.to_structured())),
        "when": step.and_then(|step| Some(&step.when.as_ref()?.text)),
        "declared": step.is_none().then_some(false),
        "session_index": change.index,
        "warnings": abridged(&warnings),
    });
    let optional = ["name", "defaultOption", "autoAdvanceMs", "blocking", "condition", "when", "declared", "warnings"];
    let reply = Reply::plain(yaml::emit_compact(&pruned(presented, &optional)), change.env.page_bytes, cursor)?;
    Ok(stamped(change, reply, &warnings))
}

pub fn respond_checkpoint(change: &mut Change<'_>, request: &RespondCheckpoint) -> Result<Reply, Refusal> {
    check_steppable(change)?;
    let workflow = change.workflow()?;
    let (question, declared) = open_question(change, workflow)?;
    let mut warnings = version_warning(change, workflow);
    let mut body = json!({ "checkpoint_id": question.checkpoint, "resolved": true, "session_index": change.index });
    let decision = match (&request.option_id, request.auto_advance, request.condition_not_met) {
        (Some(option), false, false) => questions::check_relay(change, &question)
            .map(|()| Decision::new(question.option_meant(option), Decider::Relayed))?,
        (None, true, false) => timer_decision(change, &question, declared.map(|(_, checkpoint)| checkpoint))?,
        (None, false, true) => {
            check_dismissal(change, &question, declared.map(|(step, _)| step))?;
            questions::record_answer(change, &question.checkpoint, &Decision::new(DISMISSED, Decider::Relayed), None);
            change.count();
            body["dismissed"] = true.into();
            return receipt(change, body, &warnings);
        }
        _ => return Err("Pass exactly one of option_id, auto_advance: true and condition_not_met: true.".into()),
    };
    body["resolved_option"] = decision.option.as_str().into();
    body["decided_by"] = decision.decider.name().into();
    let answered = take_answer(change, &question, &Decision { note: request.note.clone(), ..decision })?;
    if let Some(effects) = &answered.effects {
        body["effect"] = effects.as_declared();
    }
    if answered.choice.is_some_and(|choice| choice.aborts) {
        body["message"] = "That option cancels the run, which is now aborted. Stop.".into();
    }
    warnings.extend(answered.warnings);
    change.count();
    receipt(change, body, &warnings)
}

pub(crate) fn take_answer<'a>(
    change: &mut Change<'a>,
    question: &Question,
    decision: &Decision,
) -> Result<Answered<'a>, Refusal> {
    let answered = questions::answer(change, question, decision)?;
    if answered.choice.is_some_and(|choice| choice.aborts) {
        sessions::abort(change);
    }
    Ok(answered)
}

fn timer_decision(
    change: &Change<'_>,
    question: &Question,
    checkpoint: Option<&Checkpoint>,
) -> Result<Decision, Refusal> {
    let id = &question.checkpoint;
    let reason = match (checkpoint, &question.default_option, question.due_at) {
        (_, Some(default), Some(due)) if due <= change.now() => return Ok(Decision::new(default, Decider::Timer)),
        (.., Some(due)) => {
            let (elapsed, wait) = (
                change.now().millis_since(question.asked_at) / 1000,
                due.millis_since(question.asked_at).div_ceil(1000),
            );
            return Err(format!("Checkpoint `{id}` has been open {elapsed} s and takes its default after {wait} s. Wait, or pass the user's option_id.").into());
        }
        (Some(checkpoint), ..) if checkpoint.blocking == Some(true) => "is blocking",
        (Some(checkpoint), Some(_), _) if checkpoint.auto_advance_ms.is_some() => {
            "has a defaultOption that is none of its options"
        }
        _ => "lacks a defaultOption or autoAdvanceMs",
    };
    Err(format!("Checkpoint `{id}` {reason}, so it cannot auto-advance. Ask the user and pass option_id.").into())
}

fn check_dismissal(change: &Change<'_>, question: &Question, step: Option<&Step>) -> Result<(), Refusal> {
    let id = &question.checkpoint;
    match step.filter(|step| step.is_gated()) {
        None => Err(format!(
            "Checkpoint `{id}` has no condition or `when`, so it cannot be dismissed. Ask the user and pass option_id."
        )
        .into()),
        // Elsewhere the agent's word is taken, since the stored variables may lag its own.
        Some(step) if !change.env.settings.agents_may_answer && step.gate().holds(&change.session().variables) => {
            questions::check_relay(change, question)
        }
        Some(_) => Ok(()),
    }
}

pub fn resume_checkpoint(change: &mut Change<'_>) -> Result<Reply, Refusal> {
    check_steppable(change)?;
    if let Some(open) = change.session().open_checkpoint() {
        return Err(format!(
            "Cannot resume: checkpoint is still active (`{}`). Wait for respond_checkpoint.",
            open.checkpoint_id
        )
        .into());
    }
    change.count();
    let message = format!("Go on, with the updates relayed to you.{}", last_answer(change));
    receipt(change, json!({ "status": "resumed", "session_index": change.index, "message": message }), &[])
}

fn open_question<'a>(change: &Change<'a>, workflow: &'a Workflow) -> Result<(Question, Option<Declared<'a>>), Refusal> {
    let session = change.session();
    match (session.open_checkpoint(), Question::of(&session, workflow)?) {
        (Some(open), Some(question)) => Ok((question, questions::declaration(open, workflow)?)),
        _ => Err(format!("There is no active checkpoint on session {}.{}", change.index, last_answer(change)).into()),
    }
}

/// A sentence on this visit's latest answer, if a person gave it directly and no agent may know of it.
fn last_answer(change: &Change<'_>) -> String {
    let session = change.session();
    let last = session.visit.answered.last().and_then(|id| Some((id, session.answer_in_visit(id)?)));
    let Some((id, answer)) = last.filter(|(_, answer)| answer.decided_by == Some(Decider::User)) else {
        return String::new();
    };
    let effect =
        answer.effects.as_ref().map(|effects| format!(", with effect {}", effects.as_declared())).unwrap_or_default();
    let note = answer.note.as_ref().map(|note| format!(" Their note: {note}")).unwrap_or_default();
    format!(" The user answered `{id}` with `{}`{effect}.{note}", answer.option_id)
}
