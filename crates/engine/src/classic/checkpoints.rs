//! A worker yields a checkpoint, the orchestrator presents it and responds, and the worker resumes.

use serde::Deserialize;
use serde_json::{Value, json};
use workflow_corpus::{Checkpoint, Step, Workflow};
use workflow_syntax::variables::Variables;
use workflow_syntax::yaml;
use workflow_syntax::{clip, did_you_mean};

use super::abridged;
use crate::checkpoint::{Decision, Declared, Question};
use crate::reply::pruned;
use crate::{Adhoc, Answer, Call, Decider, Effects, History, Offer, OpenCheckpoint, Refusal, Reply};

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

impl<'a> Call<'a> {
    pub fn yield_checkpoint(&mut self, request: &YieldCheckpoint) -> Result<Reply, Refusal> {
        self.refuse_if_guided()?;
        let (session, workflow, id) = (self.session(), self.workflow()?, request.checkpoint_id.as_str());
        if let Some(open) = session.open_checkpoint() {
            // A client that lost the form makes the call again.
            if let Some(form) = self.form(workflow)?.filter(|_| open.checkpoint_id == id) {
                return Ok(Reply { form: Some(form), ..self.yielded(workflow, id)? });
            }
            let (open, id) = (&open.checkpoint_id, clip(id));
            return Err(format!("Cannot yield `{id}`: checkpoint `{open}` is already active. It must be answered with respond_checkpoint first.").into());
        }
        let activity = self.current_activity(workflow)?;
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
        self.count();
        // An agent may give a new question of its own the id of an earlier one.
        let is_same_question = |answer: &&Answer| {
            adhoc.as_ref().is_none_or(|adhoc| {
                adhoc.options.iter().any(|offer| offer.id == answer.option_id)
                    && session.visit.own_questions.get(id).is_none_or(|asked| *asked == adhoc.message)
            })
        };
        if let Some(answer) = session.answer_in_visit(id).filter(is_same_question) {
            self.emit_at_checkpoint(id, History::CheckpointReplayed { option_id: answer.option_id.clone() });
            return self.replayed(workflow, id, answer);
        }
        // With several workers in one activity, a yield that names none stops none.
        let mut takers = session.visit.takers.iter();
        let only_taker =
            takers.next().map_or(Some(&session.header.agent_id), |first| takers.next().is_none().then_some(first));
        let agent_id = request.agent_id.as_ref().or(only_taker).cloned();
        self.open_gate(OpenCheckpoint { adhoc, agent_id, ..OpenCheckpoint::new(id.to_owned(), &session, self.now()) });

        let form = self.form(workflow)?;
        // Nobody is there to fill in a form; the orchestrator lets the timer run.
        let form = form.filter(|question| {
            let is_wanted = question.due_at.is_none() || !session.is_unattended();
            (!is_wanted).then(|| self.close_form(question.serial));
            is_wanted
        });
        Ok(Reply { form, ..self.yielded(workflow, id)? })
    }

    /// The reply to a yield whose question has been shown in a form, whatever came of that.
    pub fn yield_outcome(&self, checkpoint_id: &str) -> Result<Reply, Refusal> {
        let session = self.session();
        let is_open = session.open_checkpoint().is_some_and(|open| open.checkpoint_id == checkpoint_id);
        match session.answer_in_visit(checkpoint_id) {
            _ if is_open => self.yielded(self.workflow()?, checkpoint_id),
            Some(answer) => self.replayed(self.workflow()?, checkpoint_id, answer),
            None => Err("The session has moved on since that question. Stop, and return to the orchestrator.".into()),
        }
    }

    fn yielded(&self, workflow: &Workflow, id: &str) -> Result<Reply, Refusal> {
        let message = "Emit a <checkpoint_yield> block, stop, and wait to be resumed.";
        let body = json!({ "status": "yielded", "checkpoint_id": id, "session_index": self.index, "message": message });
        self.receipt(body, &self.version_warning(workflow))
    }

    fn replayed(&self, workflow: &Workflow, id: &str, answer: &Answer) -> Result<Reply, Refusal> {
        let body = json!({
            "status": "replayed",
            "checkpoint_id": id,
            "session_index": self.index,
            "resolved_option": answer.option_id,
            "message": "This checkpoint has its answer. Carry on with it; do not yield.",
            "effect": answer.effects.as_ref().map(Effects::as_declared),
            "decided_by": answer.decided_by,
            "note": answer.note,
        });
        self.receipt(pruned(body, &["effect", "decided_by", "note"]), &self.version_warning(workflow))
    }

    pub fn present_checkpoint(&mut self, cursor: Option<&str>) -> Result<Reply, Refusal> {
        let workflow = self.workflow()?;
        let (question, declared) = self.open_question(workflow)?;
        let options = question.options.iter().map(|offer| {
            let choice = declared.and_then(|(_, checkpoint)| checkpoint.option(&offer.id));
            let effect = choice.map(|choice| Effects::of(workflow, choice, &self.session().variables));
            let option = json!({ "id": offer.id, "label": offer.label, "description": offer.description, "effect": effect.as_ref().map(Effects::as_declared) });
            pruned(option, &["description", "effect"])
        });
        let warnings = self.version_warning(workflow);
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
            "session_index": self.index,
            "warnings": abridged(&warnings),
        });
        let optional =
            ["name", "defaultOption", "autoAdvanceMs", "blocking", "condition", "when", "declared", "warnings"];
        let reply = Reply::plain(yaml::emit_compact(&pruned(presented, &optional)), self.env.page_bytes, cursor)?;
        Ok(self.stamped(reply, &warnings))
    }

    pub fn respond_checkpoint(&mut self, request: &RespondCheckpoint) -> Result<Reply, Refusal> {
        self.refuse_if_guided()?;
        let workflow = self.workflow()?;
        let (question, declared) = self.open_question(workflow)?;
        let mut warnings = self.version_warning(workflow);
        let mut body = json!({ "checkpoint_id": question.checkpoint, "resolved": true, "session_index": self.index });
        let decision = match (&request.option_id, request.auto_advance, request.condition_not_met) {
            (Some(option), false, false) => {
                self.check_relay(&question).map(|()| Decision::new(option, Decider::Relayed))?
            }
            (None, true, false) => self.timer_decision(&question, declared.map(|(_, checkpoint)| checkpoint))?,
            (None, false, true) => {
                self.check_dismissal(&question, declared.map(|(step, _)| step))?;
                self.record_answer(&question.checkpoint, &Decision::new(DISMISSED, Decider::Relayed), None);
                self.count();
                body["dismissed"] = true.into();
                return self.receipt(body, &warnings);
            }
            _ => return Err("Pass exactly one of option_id, auto_advance: true and condition_not_met: true.".into()),
        };
        body["resolved_option"] = decision.option.as_str().into();
        body["decided_by"] = decision.decider.name().into();
        let (effects, type_warnings) = self.resolve(workflow, Decision { note: request.note.clone(), ..decision })?;
        effects.iter().for_each(|effects| body["effect"] = effects.as_declared());
        warnings.extend(type_warnings);
        self.count();
        self.receipt(body, &warnings)
    }

    fn timer_decision(&self, question: &Question, checkpoint: Option<&Checkpoint>) -> Result<Decision, Refusal> {
        let id = &question.checkpoint;
        let reason = match (checkpoint, &question.default_option, question.due_at) {
            (_, Some(default), Some(due)) if due <= self.now() => return Ok(Decision::new(default, Decider::Timer)),
            (.., Some(due)) => {
                let (elapsed, wait) = (
                    self.now().millis_since(question.asked_at) / 1000,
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

    fn check_dismissal(&self, question: &Question, step: Option<&Step>) -> Result<(), Refusal> {
        let id = &question.checkpoint;
        match step.filter(|step| step.is_gated()) {
            None => Err(format!("Checkpoint `{id}` has no condition or `when`, so it cannot be dismissed. Ask the user and pass option_id.").into()),
            // Elsewhere the agent's word is taken, since the stored variables may lag its own.
            Some(step) if !self.env.settings.agents_may_answer && step.gate().holds(&self.session().variables) => self.check_relay(question),
            Some(_) => Ok(()),
        }
    }

    pub fn resume_checkpoint(&mut self) -> Result<Reply, Refusal> {
        self.refuse_if_guided()?;
        if let Some(open) = self.session().open_checkpoint() {
            return Err(format!(
                "Cannot resume: checkpoint is still active (`{}`). Wait for respond_checkpoint.",
                open.checkpoint_id
            )
            .into());
        }
        self.count();
        let message = format!("Go on, with the updates relayed to you.{}", self.last_answer());
        self.receipt(json!({ "status": "resumed", "session_index": self.index, "message": message }), &[])
    }

    fn open_question(&self, workflow: &'a Workflow) -> Result<(Question, Option<Declared<'a>>), Refusal> {
        let session = self.session();
        match (session.open_checkpoint(), session.question(workflow)?) {
            (Some(open), Some(question)) => Ok((question, open.definition(workflow)?)),
            _ => Err(format!("There is no active checkpoint on session {}.{}", self.index, self.last_answer()).into()),
        }
    }

    /// A sentence on this visit's latest answer, if a person gave it directly and no agent may know of it.
    fn last_answer(&self) -> String {
        let session = self.session();
        let last = session.visit.answered.last().and_then(|id| Some((id, session.answer_in_visit(id)?)));
        let Some((id, answer)) = last.filter(|(_, answer)| answer.decided_by == Some(Decider::User)) else {
            return String::new();
        };
        let effect = answer
            .effects
            .as_ref()
            .map(|effects| format!(", with effect {}", effects.as_declared()))
            .unwrap_or_default();
        let note = answer.note.as_ref().map(|note| format!(" Their note: {note}")).unwrap_or_default();
        format!(" The user answered `{id}` with `{}`{effect}.{note}", answer.option_id)
    }
}
