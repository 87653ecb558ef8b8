//! One worker, over all the processes that it has.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use workflow_engine::classic::RecordUsage;
use workflow_engine::launch::{Standing, Work};
use workflow_engine::machine::AgentId;
use workflow_engine::{Basis, Usage};

use crate::door::Door;
use crate::event::{Event, LiveWorker, StepOutcome};
use crate::office::Office;
use crate::process::Process;
use crate::seat::Seat;
use crate::spend::Spend;

pub(crate) struct Worker {
    pub(crate) agent: AgentId,
    pub(crate) branch: Option<String>,
    pub(crate) conversation: Option<String>,
    pub(crate) shift: Option<Shift>,
    pub(crate) shifts: usize,
    /// Of the shifts that have ended.
    pub(crate) spent_before: Spend,
    pub(crate) said: Option<String>,
    recorded: Spend,
    /// The one that it last had work in.
    activity: String,
    step: Option<Step>,
}

/// The life of one process.
pub(crate) struct Shift {
    pub(crate) process: Process,
    pub(crate) seat: Arc<Seat>,
    pub(crate) _door: Door,
    pub(crate) model: Option<String>,
    pub(crate) log: PathBuf,
    pub(crate) began: Instant,
    pub(crate) spent: Spend,
    pub(crate) may_edit: bool,
    /// Since when it has had nothing more to do.
    pub(crate) leaving_since: Option<Instant>,
    /// It has been silent for this long, and is being ended.
    pub(crate) hung_for: Option<Duration>,
}

struct Step {
    work: Work,
    began: Instant,
    tokens_before: u64,
}

impl Worker {
    pub(crate) fn new(agent: AgentId, branch: Option<String>) -> Self {
        Self {
            agent,
            branch,
            conversation: None,
            shift: None,
            shifts: 0,
            spent_before: Spend::default(),
            said: None,
            recorded: Spend::default(),
            activity: String::new(),
            step: None,
        }
    }

    pub(crate) fn spent(&self) -> Spend {
        self.spent_before + self.shift.as_ref().map(|shift| shift.spent).unwrap_or_default()
    }

    /// Whether its process could edit files, and has left its work or is about to be told to.
    pub(crate) fn is_editor_leaving(&self, standing: &Standing) -> bool {
        let is_leaving = |shift: &Shift| {
            shift.leaving_since.is_some() || matches!(standing, Standing::Free | Standing::Overtaken | Standing::Behind)
        };
        self.shift.as_ref().is_some_and(|shift| shift.may_edit && is_leaving(shift))
    }

    /// `None` if it has that work already.
    pub(crate) fn take_up(&mut self, work: Work) -> Option<Event> {
        if self.step.as_ref().is_some_and(|step| step.work.turn == work.turn) {
            return None;
        }
        let event = Event::StepStarted { agent: self.agent, branch: self.branch.clone(), steps: work.steps.clone() };
        self.activity.clone_from(&work.activity);
        self.step = Some(Step { work, began: Instant::now(), tokens_before: self.spent().tokens() });
        Some(event)
    }

    pub(crate) fn put_down(&mut self, outcome: StepOutcome) -> Option<Event> {
        let step = self.step.take()?;
        let is_counting = self.shift.as_ref().is_some_and(|shift| !shift.spent.is_nothing());
        Some(Event::StepEnded {
            agent: self.agent,
            branch: self.branch.clone(),
            steps: step.work.steps,
            outcome,
            ms: step.began.elapsed().as_millis() as u64,
            tokens: is_counting.then(|| self.spent().tokens().saturating_sub(step.tokens_before)),
        })
    }

    /// Puts what it has spent since the last time on record, under the activity that it was in.
    pub(crate) fn record_spending(&mut self, office: &Office) {
        let new = self.spent().since(self.recorded);
        let Some(mut usage) = json!(new).as_object().filter(|_| !new.is_nothing()).cloned() else { return };
        usage.insert("total_tokens".to_owned(), new.tokens().into());
        usage.insert(Usage::MEASURED_IN.to_owned(), json!(self.conversation));
        let (activity, agent_id) = (self.activity.clone(), Some(self.agent.to_string()));
        match office
            .service
            .record_usage(&office.run, &RecordUsage { activity, usage, basis: Some(Basis::Delta), agent_id })
        {
            Ok(()) => self.recorded = self.spent(),
            Err(error) => tracing::warn!(run = office.run, %error, "could not record what a worker spent"),
        }
    }

    pub(crate) fn live(&self) -> Option<LiveWorker> {
        let (shift, step) = (self.shift.as_ref()?, self.step.as_ref());
        Some(LiveWorker {
            agent: self.agent,
            branch: self.branch.clone(),
            model: shift.model.clone(),
            steps: step.map(|step| step.work.steps.clone()).unwrap_or_default(),
            elapsed: step.map_or(shift.began, |step| step.began).elapsed(),
            tokens: self.spent().tokens(),
            said: self.said.clone(),
        })
    }
}
