use std::sync::Arc;

use serde_json::Value;

use super::answer_key;
use crate::{Amendment, Answer, Child, Event, History, Private, Record, Run, Session, Status, document};

/// Enough for every process that could be between its commit and its write of `session.json`.
const SEALS_KEPT: usize = 16;

impl Run {
    pub fn apply(&mut self, record: &Record) {
        match &record.event {
            Event::Private(Private::Housed { slug, folder }) => {
                (self.slug, self.folder) = (slug.clone(), folder.clone())
            }
            Event::Private(Private::Imported { document }) => {
                // An import is checked before it is recorded, so its text always reads.
                let imported = document::read(document).map(|imported| imported.sessions);
                self.sessions = imported.unwrap_or_else(|_| std::mem::take(&mut self.sessions));
            }
            Event::Private(Private::Sealed { seal }) => {
                self.seals.push(seal.clone());
                self.seals.drain(..self.seals.len().saturating_sub(SEALS_KEPT));
                self.sealed_progress = self.progress();
            }
            event => {
                let session = Arc::make_mut(self.sessions.entry(record.session.clone()).or_default());
                match event {
                    Event::History(event) => session.apply_history(event, record),
                    Event::Private(event) => session.apply_private(event, record),
                }
                session.observe(record);
            }
        }
    }
}

impl Session {
    fn apply_history(&mut self, event: &History, record: &Record) {
        let activity = record.activity.clone().unwrap_or_default();
        let header = &mut self.header;
        match event {
            History::WorkflowCompleted => header.status = Status::Completed,
            History::WorkflowAborted => header.status = Status::Aborted,
            History::ActivityEntered => header.current_activity = activity,
            History::ActivityExited => add_once(&mut header.completed_activities, activity),
            History::ActivitySkipped => add_once(&mut header.skipped_activities, activity),
            History::VariablesSeeded { variables } => {
                variables.iter().for_each(|(name, value)| self.write(name, Some(value)))
            }
            History::VariableSet(assignment) => self.write(&assignment.name, Some(&assignment.value)),
            History::WorkflowTriggered { workflow_id, session_index } => self.children.push(Child {
                workflow_id: workflow_id.clone(),
                session_index: session_index.clone(),
                triggered_at: record.at,
                triggered_from: [("activityId".to_owned(), activity.into())].into_iter().collect(),
                status: Status::Running,
                completed_at: None,
                unknown: Default::default(),
            }),
            History::WorkflowReturned { session_index, .. } => {
                for child in self.children.iter_mut().filter(|child| child.session_index == *session_index) {
                    (child.status, child.completed_at) = (Status::Completed, Some(record.at));
                }
            }
            History::CheckpointResponse(response) => {
                header.active_checkpoint = None;
                let answer = Answer {
                    option_id: response.option_id.clone(),
                    responded_at: record.at,
                    effects: response.effects.clone(),
                    decided_by: response.decided_by,
                    approver: response.approver.clone(),
                    note: response.note.clone(),
                    unknown: Default::default(),
                };
                let key = answer_key(&activity, record.checkpoint.as_deref().unwrap_or_default());
                Arc::make_mut(&mut self.answers).insert(key, answer);
            }
            _ => {}
        }
    }

    fn apply_private(&mut self, event: &Private, record: &Record) {
        match event {
            Private::Opened { workflow_id, parent } => {
                (self.index, self.parent) = (record.session.clone(), parent.clone());
                self.header.workflow_id = workflow_id.clone();
                (self.header.started_at, self.header.ts) = (record.at, record.at.seconds());
            }
            Private::Amended(amendment) => self.amend(amendment),
            Private::Counted => (self.header.seq, self.header.ts) = (self.header.seq + 1, record.at.seconds()),
            Private::Traced(_) => self.tally.traced_calls += 1,
            Private::TraceHandedOver { calls } => self.tally.handed_over_calls = *calls,
            Private::VariableCleared { name } => self.write(name, None),
            Private::Sent { agent_id, pieces } => self.context_mut(agent_id).ledger.record(pieces),
            Private::Offered { agent_id, turn, pieces } => {
                let offered = &mut self.context_mut(agent_id).offered;
                if offered.0 != *turn {
                    *offered = (*turn, Vec::new());
                }
                offered.1.extend(pieces);
            }
            Private::Cited { agent_id, turn } => {
                let context = self.context_mut(agent_id);
                let (offered_with, pieces) = std::mem::take(&mut context.offered);
                context.ledger.record(if offered_with == *turn { &pieces } else { &[] });
            }
            Private::Forgotten { agent_id } => {
                let context = self.context_mut(agent_id);
                context.ledger.forget();
                context.offered = Default::default();
            }
            Private::GateOpened(open) => {
                let own = open.adhoc.iter().map(|adhoc| (open.checkpoint_id.clone(), adhoc.message.clone()));
                self.visit.own_questions.extend(own);
                self.header.active_checkpoint = Some((**open).clone());
            }
            Private::FormChanged { form } => {
                self.header.active_checkpoint.iter_mut().for_each(|open| open.form = Some(*form))
            }
            Private::GateWithdrawn => self.header.active_checkpoint = None,
            Private::Stepped(guided) => self.guided = Some(Arc::new((**guided).clone())),
            Private::TurnSent(turn) if turn.is_work => {
                self.take(&turn.agent_id, record.activity.clone().unwrap_or_default())
            }
            Private::Unskipped => self.header.skipped_activities.retain(|id| Some(id) != record.activity.as_ref()),
            Private::Redone => {
                self.header.status = Status::Running;
                let completed = &mut self.header.completed_activities;
                completed.truncate(
                    completed.iter().position(|id| Some(id) == record.activity.as_ref()).unwrap_or(completed.len()),
                );
            }
            Private::TurnSent(_) | Private::Housed { .. } | Private::Imported { .. } | Private::Sealed { .. } => {}
        }
    }

    fn amend(&mut self, amendment: &Amendment) {
        let (header, amendment) = (&mut self.header, amendment.clone());
        let texts = [
            (&mut header.workflow_version, amendment.workflow_version),
            (&mut header.agent_id, amendment.agent_id),
            (&mut header.condition, amendment.condition),
            (&mut header.current_technique, amendment.current_technique),
        ];
        for (field, value) in texts {
            value.into_iter().for_each(|value| *field = value);
        }
        header.planning_folder_path = amendment.planning_folder_path.or(header.planning_folder_path.take());
        header.repo = amendment.repo.or(header.repo.take());
        header.context_mode = amendment.context_mode.or(header.context_mode);
        for artifact in amendment.artifacts {
            match header.declared_artifacts.iter_mut().find(|known| known.id == artifact.id) {
                Some(known) => (known.name, known.path) = (artifact.name, artifact.path.or(known.path.take())),
                None => header.declared_artifacts.push(artifact),
            }
        }
        amendment.variables.iter().for_each(|(name, value)| self.write(name, Some(value)));
    }

    fn write(&mut self, name: &str, value: Option<&Value>) {
        if self.variables.get(name) == value {
            return;
        }
        *Arc::make_mut(&mut self.revisions).entry(name.to_owned()).or_default() += 1;
        match value {
            Some(value) => Arc::make_mut(&mut self.variables).insert(name.to_owned(), value.clone()),
            None => Arc::make_mut(&mut self.variables).shift_remove(name),
        };
    }
}

fn add_once(list: &mut Vec<String>, id: String) {
    if !list.contains(&id) {
        list.push(id);
    }
}
