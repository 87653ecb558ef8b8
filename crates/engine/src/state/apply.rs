use std::sync::Arc;

use serde_json::Value;

use super::{
    Amendment, Answer, Child, ClosedQuestion, Decider, Event, Form, History, Private, Record, Run, Session, Status,
    Writer, answer_key,
};
use crate::machine::{BranchId, MachineEvent};
use crate::time::Timestamp;

/// Enough for every process that could be between its commit and its write of `session.json`.
const SEALS_KEPT: usize = 16;
const CLOSED_QUESTIONS_KEPT: usize = 32;

impl Run {
    pub fn apply(&mut self, record: &Record) {
        match &record.event {
            Event::Private(Private::Housed { slug, folder }) => {
                self.slug.clone_from(slug);
                self.folder.clone_from(folder);
            }
            Event::Private(Private::Imported { document }) => self.sessions = document.run().sessions,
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
                    Event::Machine(event) => session.apply_to_machine(event, record.branch),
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
            History::ActivityExited => add_once(Arc::make_mut(&mut header.completed_activities), activity),
            History::ActivitySkipped => add_once(&mut header.skipped_activities, activity),
            History::VariablesSeeded { variables } => {
                for (name, value) in variables {
                    self.write(name, Some(value));
                }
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
                    child.status = Status::Completed;
                    child.completed_at = Some(record.at);
                }
            }
            History::CheckpointResponse(response) => {
                self.close_question(Some((response.option_id.clone(), response.decided_by)));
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

    fn apply_to_machine(&mut self, event: &MachineEvent, branch: BranchId) {
        if let MachineEvent::BranchCollected = event {
            self.drop_context_of(branch);
        }
        match (&mut self.guided, event) {
            (Some(machine), event) => Arc::make_mut(machine).apply(branch, event),
            (None, MachineEvent::Started(machine)) => self.guided = Some(Arc::new((**machine).clone())),
            (None, _) => {}
        }
    }

    /// A long loop has a worker for each item, and no call may cost more for those that came before.
    fn drop_context_of(&mut self, branch: BranchId) {
        if let Some(worker) = self.guided.as_ref().and_then(|machine| machine.branch(branch)?.worker.as_ref()) {
            let id = worker.id.to_string();
            self.contexts.remove(&id);
            self.visit.takers.remove(&id);
            if self.visit.fetched.iter().any(|(agent, _)| *agent == id) {
                Arc::make_mut(&mut self.visit.fetched).retain(|(agent, _)| *agent != id);
            }
        }
    }

    fn apply_private(&mut self, event: &Private, record: &Record) {
        match event {
            Private::Opened { workflow_id, parent } => {
                self.index.clone_from(&record.session);
                self.parent.clone_from(parent);
                self.header.workflow_id = workflow_id.clone();
                self.header.started_at = record.at;
                self.header.ts = record.at.seconds();
            }
            Private::Amended(amendment) => self.amend(amendment),
            Private::Counted => {
                self.header.seq += 1;
                self.header.ts = record.at.seconds();
            }
            Private::Traced(_) => self.tally.traced_calls += 1,
            Private::TraceHandedOver { calls } => self.tally.handed_over_calls = *calls,
            Private::VariableCleared { name } => {
                self.write(name, None);
                self.set_writer(name, Writer::Server);
            }
            Private::ApprovalsInherited { writers } => Arc::make_mut(&mut self.writers).extend(writers.clone()),
            Private::VariableExtended { name, items } => self.extend(name, items),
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
            Private::WindowSeen { agent_id, window } => self.context_mut(agent_id).window = Some(window.clone()),
            Private::SerialsSkipped { count } => self.tally.skipped_serials = *count,
            Private::GateOpened(open) => {
                let own = open.adhoc.iter().map(|adhoc| (open.checkpoint_id.clone(), adhoc.message.clone()));
                self.visit.own_questions.extend(own);
                self.header.active_checkpoint = Some((**open).clone());
            }
            Private::FormChanged { form } => {
                if let Some(open) = &mut self.header.active_checkpoint {
                    open.form = Some(*form);
                }
            }
            Private::GateWithdrawn => self.close_question(None),
            Private::ClockSetBack => self.restart_timer(record.at),
            Private::TurnSent(turn) if turn.is_work => {
                self.take(&turn.agent_id, record.activity.clone().unwrap_or_default())
            }
            Private::Unskipped => self.header.skipped_activities.retain(|id| Some(id) != record.activity.as_ref()),
            Private::Failed => self.header.status = Status::Failed,
            Private::Redone => {
                self.header.status = Status::Running;
                let completed = Arc::make_mut(&mut self.header.completed_activities);
                completed.truncate(
                    completed.iter().position(|id| Some(id) == record.activity.as_ref()).unwrap_or(completed.len()),
                );
            }
            Private::TurnSent(_) | Private::Housed { .. } | Private::Imported { .. } | Private::Sealed { .. } => {}
        }
    }

    fn close_question(&mut self, answer: Option<(String, Option<Decider>)>) {
        let names = self.open_serial().zip(self.question_turns());
        let open = self.header.active_checkpoint.take();
        // A default that was taken at once had no turn, and nobody saw the question.
        let (Some(open), Some((serial, turns))) = (open, names) else { return };
        let closed = Arc::make_mut(&mut self.closed_questions);
        if closed.len() == CLOSED_QUESTIONS_KEPT {
            closed.pop_front();
        }
        closed.push_back(ClosedQuestion { serial, turns, checkpoint: open.checkpoint_id, answer });
    }

    fn restart_timer(&mut self, now: Timestamp) {
        let Some(open) = &mut self.header.active_checkpoint else { return };
        if let Some(Form::OpenUntil(end)) = open.form {
            open.form = Some(Form::OpenUntil(now.plus_millis(end.millis_since(open.timed_from()))));
        }
        open.clock_set_back_to = Some(now);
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
            if let Some(value) = value {
                *field = value;
            }
        }
        header.planning_folder_path = amendment.planning_folder_path.or(header.planning_folder_path.take());
        header.repo = amendment.repo.or(header.repo.take());
        header.context_mode = amendment.context_mode.or(header.context_mode);
        for artifact in amendment.artifacts {
            match header.declared_artifacts.iter_mut().find(|known| known.id == artifact.id) {
                Some(known) => {
                    known.name = artifact.name;
                    known.path = artifact.path.or(known.path.take());
                }
                None => header.declared_artifacts.push(artifact),
            }
        }
        for (name, value) in &amendment.variables {
            self.write(name, Some(value));
        }
    }

    fn write(&mut self, name: &str, value: Option<&Value>) {
        if self.variables.get(name) == value {
            return;
        }
        self.note_new_value(name);
        match value {
            Some(value) => Arc::make_mut(&mut self.variables).insert(name.to_owned(), value.clone()),
            None => Arc::make_mut(&mut self.variables).shift_remove(name),
        };
    }

    fn extend(&mut self, name: &str, items: &[Value]) {
        self.note_new_value(name);
        self.set_writer(name, Writer::Server);
        if let Some(Value::Array(list)) = Arc::make_mut(&mut self.variables).get_mut(name) {
            list.extend_from_slice(items);
        }
    }

    fn note_new_value(&mut self, name: &str) {
        *Arc::make_mut(&mut self.revisions).entry(name.to_owned()).or_default() += 1;
        if let Some(machine) = self.guided.as_mut().filter(|machine| machine.has_asked_for_member_of(name)) {
            Arc::make_mut(machine).forget_members_of(name);
        }
    }
}

fn add_once(list: &mut Vec<String>, id: String) {
    if !list.contains(&id) {
        list.push(id);
    }
}
