//! Asking and answering, for both tool sets and for every channel that an answer can come by.

use std::borrow::Cow;

use serde::Serialize;
use workflow_corpus::{Checkpoint, Choice, Step, Workflow};
use workflow_syntax::variables::Variables;
use workflow_syntax::{clip, template};

use crate::variables::evaluate_set;
use crate::{
    Call, Decider, Effects, Form, History, Offer, OpenCheckpoint, Private, Refusal, Response, Session, Source,
    Timestamp,
};

/// While this variable is true, soft gates take their defaults with nobody asked.
pub const HEADLESS: &str = "headless_mode";

/// The open checkpoint, as a person is asked it.
#[derive(Debug, Clone, Serialize)]
pub struct Question {
    pub session: String,
    /// Counts the session's checkpoints, so that an answer to an earlier one cannot be taken for this one.
    pub serial: u64,
    pub checkpoint: String,
    pub activity: String,
    pub message: String,
    pub options: Vec<Offer>,
    pub default_option: Option<String>,
    /// When the default may be taken with nobody asked. Only a soft gate has one.
    pub due_at: Option<Timestamp>,
    pub asked_at: Timestamp,
}

/// An answer, and who gave it.
#[derive(Debug, Clone)]
pub struct Decision {
    pub option: String,
    pub decider: Decider,
    pub note: Option<String>,
    pub approver: Option<String>,
}

impl Decision {
    pub fn new(option: impl Into<String>, decider: Decider) -> Self {
        Self { option: option.into(), decider, note: None, approver: None }
    }
}

pub(crate) type Declared<'w> = (&'w Step, &'w Checkpoint);

impl Effects {
    /// What choosing an option would do now.
    pub(crate) fn of(workflow: &Workflow, choice: &Choice, variables: &Variables) -> Self {
        let mut effects = Self {
            transitioned_to: choice.transition_to.as_ref().map(|target| target.value.clone()),
            activities_skipped: choice.skip_activities.iter().map(|id| id.value.clone()).collect(),
            ..Self::default()
        };
        let mut variables = Cow::Borrowed(variables);
        for (target, value) in &choice.set_variables {
            match evaluate_set(workflow, target, value, &variables) {
                Some((name, value)) => {
                    // The next target may be another member of the same object.
                    if name != *target {
                        variables.to_mut().insert(name.clone(), value.clone());
                    }
                    effects.variables_set.insert(name, value)
                }
                None => effects.variables_unfilled.insert(target.clone(), value.clone()),
            };
        }
        effects
    }
}

impl OpenCheckpoint {
    pub(crate) fn new(checkpoint_id: String, session: &Session, now: Timestamp) -> Self {
        let activity_id = session.header.current_activity.clone();
        Self {
            checkpoint_id,
            activity_id,
            yielded_at: now,
            adhoc: None,
            step: None,
            agent_id: None,
            form: None,
            unknown: Variables::new(),
        }
    }

    /// The declared step. `None` for an ad hoc question.
    pub(crate) fn definition<'w>(&self, workflow: &'w Workflow) -> Result<Option<Declared<'w>>, Refusal> {
        if self.adhoc.is_some() {
            return Ok(None);
        }
        let activity = workflow.activity(&self.activity_id)?;
        let by_place = self
            .step
            .and_then(|place| activity.all_steps().get(place).copied())
            .and_then(|step| Some((step, step.checkpoint()?)));
        let found = by_place.or_else(|| activity.checkpoint(&self.checkpoint_id));
        let gone = || {
            format!(
                "Checkpoint `{}` is no longer defined in activity `{}`. Restore it to go on.",
                self.checkpoint_id, activity.id
            )
        };
        Ok(Some(found.ok_or_else(gone)?))
    }
}

impl Session {
    /// The serial of the open checkpoint, if there is one.
    pub fn open_serial(&self) -> Option<u64> {
        self.open_checkpoint().map(|_| self.tally.count("checkpoint_reached"))
    }

    pub fn question(&self, workflow: &Workflow) -> Result<Option<Question>, Refusal> {
        let (Some(open), Some(serial)) = (self.open_checkpoint(), self.open_serial()) else { return Ok(None) };
        let mut question = Question {
            session: self.index.clone(),
            serial,
            checkpoint: open.checkpoint_id.clone(),
            activity: open.activity_id.clone(),
            message: open.adhoc.as_ref().map(|adhoc| adhoc.message.clone()).unwrap_or_default(),
            options: open.adhoc.as_ref().map(|adhoc| adhoc.options.clone()).unwrap_or_default(),
            default_option: None,
            due_at: None,
            asked_at: open.yielded_at,
        };
        if let Some((_, checkpoint)) = open.definition(workflow)? {
            let fill = |text: &String| template::fill(text, &self.variables);
            let offers = checkpoint.options.iter().map(|choice| Offer {
                id: choice.id.clone(),
                label: fill(&choice.label),
                description: choice.description.as_ref().map(fill),
            });
            question.message = fill(&checkpoint.message);
            question.options = offers.collect();
            question.default_option = checkpoint.default_option.clone();
            let form_ends = if let Some(Form::OpenUntil(end)) = open.form { end } else { open.yielded_at };
            question.due_at =
                checkpoint.soft_default().map(|(_, millis)| open.yielded_at.plus_millis(millis).max(form_ends));
        }
        Ok(Some(question))
    }

    /// Whether soft gates take their defaults with nobody asked.
    pub(crate) fn is_unattended(&self) -> bool {
        self.guided.as_ref().is_some_and(|guided| guided.unattended)
            || self.variables.get(HEADLESS).is_some_and(|flag| *flag == true)
    }
}

impl Question {
    pub fn option(&self, id: &str) -> Result<&Offer, Refusal> {
        self.options.iter().find(|offer| offer.id == id).ok_or_else(|| {
            let ids: Vec<_> = self.options.iter().map(|offer| offer.id.as_str()).collect();
            format!(
                "Invalid option `{}` for checkpoint `{}`. Choose one of: {}.",
                clip(id),
                self.checkpoint,
                ids.join(", ")
            )
            .into()
        })
    }
}

impl Call<'_> {
    pub(crate) fn open_gate(&mut self, mut open: OpenCheckpoint) {
        open.form = self.new_form();
        self.emit_at_checkpoint(&open.checkpoint_id, History::CheckpointReached);
        self.emit(Private::GateOpened(Box::new(open)));
    }

    /// A question that was opened from the command line, or by a client without forms, has had no form yet.
    pub(crate) fn open_form(&mut self) {
        let is_formless = self.session().open_checkpoint().is_some_and(|open| open.form.is_none());
        if let Some(form) = self.new_form().filter(|_| is_formless) {
            self.emit(Private::FormChanged { form });
        }
    }

    /// `None` if this client shows no forms.
    fn new_form(&self) -> Option<Form> {
        self.env.form_millis.map(|millis| Form::OpenUntil(self.now().plus_millis(millis)))
    }

    /// The open question, if this client should show it as a form now.
    pub(crate) fn form(&self, workflow: &Workflow) -> Result<Option<Question>, Refusal> {
        if self.env.form_millis.is_some() && self.is_form_open() { self.session().question(workflow) } else { Ok(None) }
    }

    fn is_form_open(&self) -> bool {
        self.session()
            .open_checkpoint()
            .is_some_and(|open| matches!(open.form, Some(Form::OpenUntil(end)) if end > self.now()))
    }

    /// The form gave no answer, so the question is relayed from here on.
    pub fn close_form(&mut self, serial: u64) {
        if self.session().open_serial() == Some(serial) {
            self.emit(Private::FormChanged { form: Form::ClosedAt(self.now()) });
        }
    }

    /// Answers from outside the conversation: a form, the dashboard or the command line. The first answer wins.
    pub fn decide(&mut self, serial: Option<u64>, decision: Decision) -> Result<(), Refusal> {
        match self.session().open_serial() {
            None => {
                return Err(format!(
                    "There is no active checkpoint on session {}; it may have been answered already.",
                    self.index
                )
                .into());
            }
            Some(open) if serial.is_some_and(|serial| serial != open) => {
                return Err("That question has been answered already, and another is open now. Look again.".into());
            }
            Some(_) => self.resolve(self.workflow()?, decision)?,
        };
        self.count();
        Ok(())
    }

    /// Refuses an agent's word for the user's choice if agents may not give one, or if no person could be that fast.
    pub(crate) fn check_relay(&self, question: &Question) -> Result<(), Refusal> {
        if !self.env.settings.agents_may_answer {
            let run = self.index;
            return Err(format!(
                "On this server only an approver answers checkpoints. Ask the user to answer `{}` in the dashboard, \
                 or with `workflow-server runs answer {run}`, then make this call again.",
                question.checkpoint
            )
            .into());
        }
        let (elapsed, minimum) = (self.now().millis_since(question.asked_at), self.env.settings.min_answer_millis);
        if elapsed < minimum {
            let (elapsed, minimum) = (elapsed / 1000, minimum as f64 / 1000.0);
            return Err(format!(
                "Answered after {elapsed} s, and the minimum is {minimum} s. Put the question to the user, then call again with their choice."
            )
            .into());
        }
        Ok(())
    }

    /// Closes the open checkpoint with an option and applies its effects. Returns them, and any warnings.
    pub(crate) fn resolve(
        &mut self,
        workflow: &Workflow,
        decision: Decision,
    ) -> Result<(Option<Effects>, Vec<String>), Refusal> {
        let session = self.session();
        let (Some(open), Some(question)) = (session.open_checkpoint(), session.question(workflow)?) else {
            return Ok(Default::default());
        };
        question.option(&decision.option)?;
        let choice = open.definition(workflow)?.and_then(|(_, checkpoint)| checkpoint.option(&decision.option));
        let effects = choice.map(|choice| Effects::of(workflow, choice, &session.variables));
        let effects = effects.filter(|effects| *effects != Effects::default());
        self.record_answer(&open.checkpoint_id, &decision, effects.clone());

        let mut warnings = Vec::new();
        for (name, value) in effects.iter().flat_map(|effects| &effects.variables_set) {
            warnings.extend(self.assign(workflow, name, value.clone(), Source::Checkpoint));
        }
        for skipped in effects.iter().flat_map(|effects| &effects.activities_skipped) {
            if !session.header.skipped_activities.contains(skipped) {
                self.emit_about(skipped, History::ActivitySkipped);
            }
        }
        self.step_past_answer(&question, &decision, effects.as_ref());
        Ok((effects, warnings))
    }

    pub(crate) fn record_answer(&mut self, checkpoint_id: &str, decision: &Decision, effects: Option<Effects>) {
        let caller = self.env.approver.filter(|_| matches!(decision.decider, Decider::User | Decider::Relayed));
        let response = Response {
            option_id: decision.option.clone(),
            decided_by: Some(decision.decider),
            approver: decision.approver.clone().or(caller.map(str::to_owned)),
            note: decision.note.clone().filter(|note| !note.trim().is_empty()),
            effects,
        };
        self.emit_at_checkpoint(checkpoint_id, History::CheckpointResponse(response));
    }
}
