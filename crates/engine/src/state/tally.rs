//! What a session's history adds up to. An import rebuilds all of it from the events alone.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Basis, Context, History, Outcome, Record, Session, Source, Spending, answer_key};
use crate::time::Timestamp;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Tally {
    pub by_type: IndexMap<String, u64>,
    pub milestones: Arc<Vec<Milestone>>,
    pub outcomes: Arc<IndexMap<String, Outcome>>,
    /// Each activity entered, and whether its progress was last reported as published.
    pub progress: Arc<IndexMap<String, Option<bool>>>,
    /// For each activity, the steps done and the checkpoints reached in the latest visit to it.
    #[serde(default)]
    pub reached: Arc<BTreeMap<String, BTreeSet<String>>>,
    /// The context that last took each activity.
    pub last_taker: Arc<BTreeMap<String, String>>,
    /// The activity and time of the latest answer.
    pub last_answer: Option<(String, Timestamp)>,
    #[serde(flatten)]
    pub spending: Spending,
    pub sent_chars: u64,
    pub saved_chars: u64,
    pub traced_calls: u64,
    /// How many of them a trace token covers.
    pub handed_over_calls: u64,
    /// How many serials another history of the session has used, which no question of this one may have.
    #[serde(default)]
    pub skipped_serials: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Milestone {
    #[serde(rename = "type")]
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub activity: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<String>,
}

/// The stay in the current activity.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Visit {
    /// Counts entries to any activity.
    pub number: u64,
    pub entered_at: Timestamp,
    /// Whether anything was delivered or asked since.
    pub has_begun: bool,
    /// The contexts that took the activity.
    pub takers: BTreeSet<String>,
    /// Each agent, with a step id or technique id that it was sent.
    pub fetched: Arc<BTreeSet<(String, String)>>,
    /// The ids of the checkpoints answered, latest last.
    pub answered: Vec<String>,
    /// The message of each question that no definition declares, by id.
    #[serde(default)]
    pub own_questions: BTreeMap<String, String>,
    /// The sessions started from it.
    #[serde(default)]
    pub children: Vec<String>,
}

/// Who gave a variable its value.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Writer {
    Agent,
    /// By answering this checkpoint.
    User {
        activity: String,
        checkpoint: String,
    },
    Server,
}

impl Milestone {
    pub(crate) fn of(record: &Record) -> Option<Self> {
        use History::*;
        let event = record.history()?;
        let is_milestone = matches!(
            event,
            ActivityEntered
                | ActivityExited
                | CheckpointReached
                | CheckpointResponse(_)
                | WorkflowTriggered { .. }
                | WorkflowCompleted
        );
        is_milestone.then(|| Self {
            name: event.name().to_owned(),
            activity: record.activity.clone(),
            checkpoint: record.checkpoint.clone(),
        })
    }
}

impl Tally {
    pub fn count(&self, event_name: &str) -> u64 {
        self.by_type.get(event_name).copied().unwrap_or(0)
    }

    pub(crate) fn latest_serial(&self) -> u64 {
        self.count("checkpoint_reached") + self.skipped_serials
    }

    /// `key` is as in [`Session::answers`].
    pub(crate) fn times_answered(&self, key: &str) -> usize {
        let answers = self.milestones.iter().filter(|milestone| milestone.name == "checkpoint_response");
        let keys =
            answers.filter_map(|answer| Some(answer_key(answer.activity.as_ref()?, answer.checkpoint.as_ref()?)));
        keys.filter(|answered| answered == key).count()
    }

    /// Every entry to an activity, in order.
    pub(crate) fn entries(&self) -> impl DoubleEndedIterator<Item = &str> {
        let entered = self.milestones.iter().filter(|milestone| milestone.name == History::ActivityEntered.name());
        entered.filter_map(|milestone| milestone.activity.as_deref())
    }

    /// The activities that led to the current one, which is last. A return to one drops those that came after it.
    pub(crate) fn route(&self) -> Vec<&str> {
        let mut route = Vec::new();
        for activity in self.entries() {
            route.truncate(route.iter().position(|earlier| *earlier == activity).unwrap_or(route.len()));
            route.push(activity);
        }
        route
    }

    fn reach(&mut self, activity: String, step: &str) {
        // A loop's checkpoint may be asked under a new id in each pass.
        let step = workflow_corpus::base_id(step);
        if self.reached.get(&activity).is_none_or(|reached| !reached.contains(step)) {
            Arc::make_mut(&mut self.reached).entry(activity).or_default().insert(step.to_owned());
        }
    }
}

impl Session {
    pub(crate) fn context_mut(&mut self, agent_id: &str) -> &mut Context {
        Arc::make_mut(self.contexts.entry(agent_id.to_owned()).or_default())
    }

    pub(crate) fn observe(&mut self, record: &Record) {
        if let Some(cost) = record.text_cost() {
            self.context_mut(cost.agent_id).delivered_chars += cost.sent;
            self.tally.sent_chars += cost.sent;
            self.tally.saved_chars += cost.saved;
        }
        let Some(event) = record.history() else { return };
        *self.tally.by_type.entry(event.name().to_owned()).or_default() += 1;
        if let Some(milestone) = Milestone::of(record) {
            Arc::make_mut(&mut self.tally.milestones).push(milestone);
        }
        let activity = record.activity.clone().unwrap_or_default();
        match event {
            History::ActivityEntered => {
                self.visit = Visit { number: self.visit.number + 1, entered_at: record.at, ..Visit::default() };
                if self.tally.reached.contains_key(&activity) {
                    Arc::make_mut(&mut self.tally.reached).remove(&activity);
                }
                Arc::make_mut(&mut self.tally.progress).entry(activity).or_default();
            }
            History::WorkflowTriggered { session_index, .. } => self.visit.children.push(session_index.clone()),
            History::StepCompleted(mark) => self.tally.reach(activity, &mark.step_id),
            History::VariableSet(assignment) => {
                self.set_writer(&assignment.name, self.writer_for(assignment.source, &activity));
            }
            History::ProgressPublished { published } => {
                Arc::make_mut(&mut self.tally.progress).insert(activity, Some(*published));
            }
            History::ActivityOutcome(outcome) => {
                Arc::make_mut(&mut self.tally.outcomes).insert(activity, outcome.clone());
            }
            History::CheckpointReached => {
                self.visit.has_begun = true;
                self.tally.reach(activity, record.checkpoint.as_deref().unwrap_or_default());
            }
            History::CheckpointResponse(_) => {
                self.visit.answered.retain(|id| Some(id) != record.checkpoint.as_ref());
                self.visit.answered.extend(record.checkpoint.clone());
                self.tally.last_answer = Some((activity, record.at));
            }
            History::ActivityDispatched(dispatch) => {
                let context = self.context_mut(&dispatch.agent_id);
                context.dispatches += 1;
                context.dispatched_at = record.at;
                context.seen_in.insert(activity.clone());
                if dispatch.chars.is_some() {
                    self.take(&dispatch.agent_id, activity);
                }
            }
            History::TechniqueFetched(sent) | History::TechniqueBundled(sent) => {
                self.visit.has_begun = true;
                let ids = sent.step_id.iter().chain(&sent.technique_id);
                Arc::make_mut(&mut self.visit.fetched).extend(ids.map(|id| (sent.agent_id.clone(), id.clone())));
            }
            History::StepStarted(mark) => {
                let agent_id = mark.agent_id.as_deref().unwrap_or_default();
                self.context_mut(agent_id).started_steps.insert((activity, mark.step_id.clone()));
            }
            History::BatchRefused(refusal) => {
                self.context_mut(&refusal.agent_id).refusals.insert((activity, refusal.limit.clone()));
            }
            History::ActivityUsage(usage) if usage.basis == Basis::Delta => self.tally.spending.add(&activity, usage),
            _ => {}
        }
    }

    /// Who it is that writes a variable now, in this way.
    pub(crate) fn writer_for(&self, source: Source, activity: &str) -> Writer {
        match source {
            Source::VariablesChanged => Writer::Agent,
            Source::Checkpoint => {
                let checkpoint = self.visit.answered.last().cloned().unwrap_or_default();
                Writer::User { activity: activity.to_owned(), checkpoint }
            }
            Source::SetAction | Source::LoopItem | Source::Command | Source::Reset => Writer::Server,
        }
    }

    pub(super) fn set_writer(&mut self, name: &str, writer: Writer) {
        if self.writers.get(name) != Some(&writer) {
            Arc::make_mut(&mut self.writers).insert(name.to_owned(), writer);
        }
    }

    pub(super) fn take(&mut self, agent_id: &str, activity: String) {
        self.visit.has_begun = true;
        self.visit.takers.insert(agent_id.to_owned());
        Arc::make_mut(&mut self.tally.last_taker).insert(activity.clone(), agent_id.to_owned());
        self.context_mut(agent_id).activities.insert(activity);
    }
}
