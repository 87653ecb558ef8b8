//! What follows a question that was put to the user in a form.

use serde_json::json;
use workflow_engine::Reply;
use workflow_engine::checkpoint::{Decision, Question};

use crate::caller::Caller;
use crate::failure::Failure;
use crate::service::Service;
use crate::trace::{sign, verify};

/// What to do once a form has been answered or closed.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct AfterForm {
    pub session: String,
    pub serial: u64,
    pub checkpoint: String,
    pub agent: Option<String>,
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
}

impl Service {
    /// Records what came of a form, and returns the reply that the call which opened it was waiting to give.
    pub fn after_form(
        &self,
        after: &AfterForm,
        decision: Option<&Decision>,
        caller: &Caller,
    ) -> Result<Reply, Failure> {
        self.on_session(&after.session, caller, |call| {
            // An answer that names no option, or that came second, counts as none.
            if decision.is_none_or(|decision| call.decide(Some(after.serial), decision.clone()).is_err()) {
                call.close_form(after.serial);
            }
            if call.session().guided.is_some() {
                call.carry_on(after.agent.as_deref())
            } else {
                call.yield_outcome(&after.checkpoint)
            }
        })
    }

    /// Whether the form's question is still the open one.
    pub fn is_form_open(&self, after: &AfterForm) -> Result<bool, Failure> {
        let run = self.runs()?.view(&after.session)?;
        Ok(run.session(&after.session).and_then(|session| session.open_serial()) == Some(after.serial))
    }

    /// A signed text that a client holds while its form is open, and sends back with the answer.
    pub fn form_state(&self, after: &AfterForm) -> Result<String, Failure> {
        Ok(sign(self.runs()?.key(), &json!(after)))
    }

    pub fn read_form_state(&self, state: &str) -> Result<AfterForm, Failure> {
        let after = verify(self.runs()?.key(), state).ok().and_then(|payload| serde_json::from_value(payload).ok());
        let refusal = "`requestState` is not one that this server issued. Make the call again without it.";
        after.ok_or_else(|| refusal.to_owned().into())
    }
}
