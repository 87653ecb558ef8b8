//! What follows a question that was put to the user in a form.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use workflow_engine::person::{self, Asked};
use workflow_engine::questions::{self, Decision, Question};
use workflow_engine::{Change, Refusal, Reply, Session, Timestamp, classic, guided};

use crate::caller::Caller;
use crate::failure::Failure;
use crate::service::Service;
use crate::tools::ToolCall;
use crate::trace::{sign, verify};

/// What to do once a form has been answered or closed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AfterForm {
    pub session: String,
    pub serial: u64,
    pub checkpoint: String,
    pub agent: Option<String>,
}

/// What a client holds while its form is open. Format 1 had only `after`.
#[derive(Serialize, Deserialize)]
struct FormState {
    #[serde(flatten)]
    after: AfterForm,
    /// The call that the answer must come back with.
    subject: Option<Value>,
    expires_at: Option<Timestamp>,
}

impl AfterForm {
    pub fn of(question: &Question, caller: &Caller) -> Self {
        Self {
            session: question.session.clone(),
            serial: question.serial,
            checkpoint: question.checkpoint.clone(),
            agent: caller.agent_id.clone(),
        }
    }

    /// Records the answer. If it does not count, returns what the user should be told of that.
    fn record(&self, change: &mut Change<'_>, decision: &Decision) -> Option<String> {
        let refusal = person::answer(change, Asked::Serial(self.serial), decision).err()?;
        questions::close_form(change, self.serial);
        let is_news = match refusal {
            Refusal::LateAnswer(_) => !self.is_resend(&change.session(), decision),
            _ => matches!(refusal, Refusal::NoteMissing(..)),
        };
        is_news.then(|| refusal.to_string())
    }

    fn is_resend(&self, session: &Session, decision: &Decision) -> bool {
        let closed = session.closed_questions.iter().find(|closed| closed.serial == self.serial);
        let is_noted = |note| session.answers.values().any(|answer| answer.note.as_deref() == Some(note));
        closed.and_then(|closed| closed.answer.as_ref()).is_some_and(|(option, _)| *option == decision.option)
            && decision.note().is_none_or(is_noted)
    }

    /// The reply that the call which opened the form was waiting to give.
    fn reply(&self, change: &mut Change<'_>, remark: Option<&str>) -> Result<Reply, Refusal> {
        if change.session().guided.is_some() {
            guided::carry_on(change, self.agent.as_deref(), remark)
        } else {
            classic::yield_outcome(change, &self.checkpoint)
        }
    }
}

impl Service {
    /// Records what came of a form, and returns the reply that the call which opened it was waiting to give.
    pub fn after_form(
        &self,
        after: &AfterForm,
        decision: Option<&Decision>,
        caller: &Caller,
    ) -> Result<Reply, Failure> {
        let Some(decision) = decision else { return self.close_form(after, None, caller) };
        if after.checkpoint == questions::CONSENT {
            // Saving may edit the project's settings, which must not be taken for the work of the next step.
            let remark = self.on_session(&after.session, &Caller { tool: None, ..caller.clone() }, |change| {
                Ok(after.record(change, decision))
            })?;
            return self.on_session(&after.session, caller, |change| after.reply(change, remark.as_deref()));
        }
        self.on_session(&after.session, caller, |change| {
            let remark = after.record(change, decision);
            after.reply(change, remark.as_deref())
        })
    }

    fn close_form(&self, after: &AfterForm, remark: Option<&str>, caller: &Caller) -> Result<Reply, Failure> {
        self.on_session(&after.session, caller, |change| {
            questions::close_form(change, after.serial);
            after.reply(change, remark)
        })
    }

    /// Whether the form's question is still the open one.
    pub fn is_form_open(&self, after: &AfterForm) -> Result<bool, Failure> {
        let run = self.runs()?.view(&after.session)?;
        Ok(run.session(&after.session).and_then(|session| session.open_serial()) == Some(after.serial))
    }

    /// A signed text that a client holds while its form is open, and sends back with the same call and the answer.
    pub fn form_state(&self, after: AfterForm, call: &ToolCall, caller: &Caller) -> Result<String, Failure> {
        let expires_at = self.now().plus_millis(caller.form_millis.unwrap_or_default());
        let state = FormState { after, subject: Some(call.subject()), expires_at: Some(expires_at) };
        Ok(sign(self.runs()?.key(), &json!(state)))
    }

    /// As [`Service::after_form`], for a call that has come back with its form's state.
    pub fn resume_form(
        &self,
        state: &str,
        decision: Option<&Decision>,
        call: &ToolCall,
        caller: &Caller,
    ) -> Result<Reply, Failure> {
        let refusal = |fault: &str| format!("`requestState` {fault}. Make the call again without it.");
        let state = verify(self.runs()?.key(), state).ok().and_then(|payload| FormState::deserialize(payload).ok());
        let state = state.ok_or_else(|| refusal("is not one that this server issued"))?;
        let is_same_call = match &state.subject {
            Some(subject) => *subject == call.subject(),
            None => call.session().is_none_or(|session| session == state.after.session),
        };
        if !is_same_call {
            return Err(refusal("belongs to another run or another tool").into());
        }
        if state.expires_at.is_some_and(|end| end < self.now()) && self.is_form_open(&state.after)? {
            let remark = decision.map(|_| "The form had expired, so their answer to it was not recorded.");
            return self.close_form(&state.after, remark, caller);
        }
        self.after_form(&state.after, decision, caller)
    }
}
