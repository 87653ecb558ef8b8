//! Turns a run's records into stretches of time: visits to activities, workers at work, commands, and waits for an answer.

use serde::Serialize;
use workflow_corpus::ModelSize;
use workflow_engine::machine::{BranchId, Finding, MachineEvent};
use workflow_engine::{DispatchKind, Event, History, Private, Record, Response, Timestamp};

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Span {
    pub started_at: Timestamp,
    pub ended_at: Timestamp,
}

#[derive(Debug, Default, Serialize)]
pub struct Spans {
    pub visits: Vec<Visit>,
    pub dispatches: Vec<Dispatch>,
    pub waits: Vec<Wait>,
    pub command_runs: Vec<CommandRun>,
}

#[derive(Debug, Serialize)]
pub struct Visit {
    pub run: String,
    pub activity: String,
    #[serde(flatten)]
    pub span: Span,
    pub is_open: bool,
    /// The run was aborted, or failed, before the activity was done.
    pub is_stopped: bool,
}

/// One try of a command by the server, up to the last that was heard of it.
#[derive(Debug, Serialize)]
pub struct CommandRun {
    pub run: String,
    pub activity: String,
    pub step: String,
    #[serde(skip)]
    branch_id: BranchId,
    #[serde(flatten)]
    pub span: Span,
    pub is_open: bool,
    /// `None` while it runs, and if it was cut short.
    pub is_ok: Option<bool>,
}

/// From a worker's start or return to the last that was heard of it.
#[derive(Debug, Serialize)]
pub struct Dispatch {
    pub run: String,
    pub activity: String,
    pub agent: String,
    pub kind: DispatchKind,
    /// The name of its branch, unless that is the run's main line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(skip)]
    pub(super) branch_id: BranchId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<ModelSize>,
    #[serde(flatten)]
    pub span: Span,
    pub is_open: bool,
    pub has_usage: bool,
}

#[derive(Debug, Serialize)]
pub struct Wait {
    pub run: String,
    pub activity: String,
    pub checkpoint: String,
    #[serde(skip)]
    pub(super) branch_id: BranchId,
    #[serde(flatten)]
    pub span: Span,
    pub is_open: bool,
    /// `None` while it is open, and if the question was withdrawn.
    pub answer: Option<Response>,
}

impl Span {
    fn at(time: Timestamp) -> Self {
        Self { started_at: time, ended_at: time }
    }

    pub fn millis(&self) -> u64 {
        self.ended_at.millis_since(self.started_at)
    }

    pub fn overlap(self, other: Self) -> u64 {
        self.ended_at.min(other.ended_at).millis_since(self.started_at.max(other.started_at))
    }
}

impl Spans {
    /// `records` are in order of time. What a running session has open lasts until `now`.
    pub(super) fn of(records: &[&Record], is_running: impl Fn(&str) -> bool, now: Timestamp) -> Self {
        let mut spans = Self::default();
        for (place, record) in records.iter().enumerate() {
            spans.follow_commands(record, records.get(place + 1).copied());
            spans.follow_activities(record);
            spans.follow_workers(record);
            spans.follow_questions(record);
        }
        let visits = spans.visits.iter_mut().map(|it| (&it.run, &mut it.is_open, &mut it.span));
        let dispatches = spans.dispatches.iter_mut().map(|it| (&it.run, &mut it.is_open, &mut it.span));
        let waits = spans.waits.iter_mut().map(|it| (&it.run, &mut it.is_open, &mut it.span));
        let commands = spans.command_runs.iter_mut().map(|it| (&it.run, &mut it.is_open, &mut it.span));
        for (run, is_open, span) in visits.chain(dispatches).chain(waits).chain(commands) {
            *is_open &= is_running(run);
            span.ended_at = if *is_open { now } else { span.ended_at };
        }
        spans
    }

    /// When any question was open, in order and with no overlap.
    pub fn waiting(&self) -> Vec<Span> {
        let mut merged: Vec<Span> = Vec::new();
        for span in self.waits.iter().map(|wait| wait.span) {
            match merged.last_mut().filter(|last| last.ended_at >= span.started_at) {
                Some(last) => last.ended_at = last.ended_at.max(span.ended_at),
                None => merged.push(span),
            }
        }
        merged
    }

    fn follow_activities(&mut self, record: &Record) {
        if let Event::Machine(MachineEvent::Found(Finding::PassedOver(_))) = record.event {
            self.visits.retain(|visit| !(visit.is_open && visit.run == record.session));
        }
        let Some(event) = record.history().filter(|event| ends_visit(event)) else { return };
        if let Some(visit) = self.visits.iter_mut().rfind(|visit| visit.run == record.session && visit.is_open) {
            (visit.span.ended_at, visit.is_open) = (record.at, false);
            visit.is_stopped = matches!(event, History::WorkflowAborted);
        }
        if let History::ActivityEntered = event {
            let (run, activity) = place(record);
            self.visits.push(Visit { run, activity, span: Span::at(record.at), is_open: true, is_stopped: false });
        }
    }

    fn follow_commands(&mut self, record: &Record, next: Option<&Record>) {
        let is_ours = |command: &&mut CommandRun| command.is_open && command.run == record.session;
        let mut open = self.command_runs.iter_mut().filter(is_ours);
        let in_branch = |command: &&mut CommandRun| command.branch_id == record.branch;
        match &record.event {
            Event::Machine(MachineEvent::Found(Finding::Command(finding))) => {
                // The finding just before a lease says that the command has begun. Any other is a result.
                let is_start = next.is_some_and(|next| matches!(next.event, Event::Machine(MachineEvent::Leased(_))));
                if let Some(command) = open.find(in_branch) {
                    command.is_open = false;
                    if !is_start && finding.is_observed {
                        (command.span.ended_at, command.is_ok) = (record.at, Some(finding.is_ok));
                    }
                }
                self.command_runs.extend(is_start.then(|| CommandRun {
                    run: record.session.clone(),
                    activity: finding.activity.clone(),
                    step: finding.step.clone(),
                    branch_id: record.branch,
                    span: Span::at(record.at),
                    is_open: true,
                    is_ok: None,
                }));
            }
            Event::Machine(MachineEvent::LeaseRenewed(_)) => {
                if let Some(command) = open.find(in_branch) {
                    command.span.ended_at = record.at;
                }
            }
            Event::History(History::CheckpointReached) => {
                if let Some(command) = open.find(in_branch) {
                    command.is_open = false;
                }
            }
            Event::History(event) if ends_visit(event) => {
                for command in open {
                    (command.span.ended_at, command.is_open) = (record.at, false);
                }
            }
            _ => {}
        }
    }

    fn follow_workers(&mut self, record: &Record) {
        let mut ours = self.dispatches.iter_mut().filter(|dispatch| dispatch.run == record.session);
        match record.history() {
            Some(History::ActivityDispatched(sent)) => {
                for earlier in ours.filter(|earlier| earlier.branch == sent.branch) {
                    earlier.is_open = false;
                }
                let (run, activity) = place(record);
                self.dispatches.push(Dispatch {
                    run,
                    activity,
                    agent: sent.agent_id.clone(),
                    kind: sent.dispatch,
                    branch: sent.branch.clone(),
                    branch_id: record.branch,
                    model: sent.model,
                    span: Span::at(record.at),
                    is_open: true,
                    has_usage: false,
                });
            }
            Some(event) if ends_visit(event) || matches!(event, History::CheckpointReached) => {
                let is_stopped = |dispatch: &Dispatch| ends_visit(event) || dispatch.branch_id == record.branch;
                for dispatch in ours.filter(|dispatch| dispatch.is_open && is_stopped(dispatch)) {
                    (dispatch.span.ended_at, dispatch.is_open) = (record.at, false);
                }
            }
            _ => {
                let Some(dispatch) = ours.rfind(|dispatch| Some(&*dispatch.agent) == agent_of(record)) else { return };
                dispatch.span.ended_at = record.at;
                dispatch.is_open = match &record.event {
                    Event::Private(Private::TurnSent(turn)) => turn.is_work,
                    Event::History(History::StepCompleted(_)) => dispatch.is_open,
                    _ => true,
                };
            }
        }
    }

    fn follow_questions(&mut self, record: &Record) {
        let answer = match &record.event {
            Event::History(History::CheckpointResponse(response)) => Some(response.clone()),
            Event::History(History::CheckpointReached) | Event::Private(Private::GateWithdrawn) => None,
            Event::History(event) if ends_visit(event) => None,
            _ => return,
        };
        let new = |is_open, answer| {
            let ((run, activity), checkpoint) = (place(record), record.checkpoint.clone().unwrap_or_default());
            Wait { run, activity, checkpoint, branch_id: record.branch, span: Span::at(record.at), is_open, answer }
        };
        match self.waits.iter_mut().rfind(|wait| wait.run == record.session && wait.is_open) {
            Some(wait) => (wait.span.ended_at, wait.is_open, wait.answer) = (record.at, false, answer),
            // A default taken at once was never asked.
            None if answer.is_some() => self.waits.push(new(false, answer)),
            None => {}
        }
        if let Some(History::CheckpointReached) = record.history() {
            self.waits.push(new(true, None));
        }
    }
}

/// The agent that a record shows at work. Usage is reported afterwards, so it shows nobody.
pub fn agent_of(record: &Record) -> Option<&str> {
    match &record.event {
        Event::History(History::ActivityUsage(_)) => None,
        Event::History(event) => event.agent_id(),
        Event::Private(_) | Event::Machine(_) => record.text_cost().map(|cost| cost.agent_id),
    }
}

fn ends_visit(event: &History) -> bool {
    use History::*;
    matches!(event, ActivityEntered | ActivityExited | WorkflowCompleted | WorkflowAborted)
}

fn place(record: &Record) -> (String, String) {
    (record.session.clone(), record.activity.clone().unwrap_or_default())
}
