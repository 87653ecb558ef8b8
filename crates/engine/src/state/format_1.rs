//! Reads stored format 1, which saved a guided run's whole position at every step.
//!
//! Invariant: the upgrade is pure and needs no definitions. Nothing is rewritten: old entries are upgraded as they are read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use workflow_delivery::Mark;
use workflow_syntax::ContentHash;

use super::{History, Record, Run, Session, Writer, answer_key};
use crate::machine::{
    self, Agent, AgentId, Attendance, Branch, Briefing, Item, Machine, MachineEvent, Next, Setup, TurnKind, TurnNumber,
    Wait, WorkerState,
};

/// Format 1 told an answer from a notice by this.
const ANSWER_OPENING: &str = "Question: ";

/// The records of an entry.
pub fn records(mut body: Vec<Value>) -> serde_json::Result<Vec<Record>> {
    for record in &mut body {
        if record.pointer("/event/private/type").is_some_and(|name| name == "stepped") {
            let position: Guided = serde_json::from_value(record["event"]["private"]["data"].take())?;
            record["event"] = json!({ "machine": MachineEvent::Started(Box::new(position.upgrade())) });
        }
    }
    serde_json::from_value(body.into())
}

/// The run of a snapshot.
pub fn run(mut body: Value) -> serde_json::Result<Run> {
    let mut positions = Vec::new();
    for session in body.get_mut("sessions").and_then(Value::as_object_mut).into_iter().flat_map(|all| all.values_mut())
    {
        let position = session.get_mut("guided").map(Value::take).unwrap_or_default();
        positions.push(serde_json::from_value::<Option<Guided>>(position)?);
    }
    let mut run: Run = serde_json::from_value(body)?;
    for (session, position) in run.sessions.values_mut().map(Arc::make_mut).zip(positions) {
        if let Some(position) = position {
            for name in &position.results {
                session.set_writer(name, Writer::Agent);
            }
            session.guided = Some(Arc::new(position.upgrade()));
        }
        infer_approvals(session);
        let since_entry = session.children.iter().filter(|child| child.triggered_at >= session.visit.entered_at);
        session.visit.children = since_entry.map(|child| child.session_index.clone()).collect();
    }
    Ok(run)
}

/// A snapshot did not say who wrote a variable. One that still holds what an answer set is taken to be the user's.
fn infer_approvals(session: &mut Session) {
    let (milestones, answers) = (session.tally.milestones.clone(), session.answers.clone());
    let response = History::CheckpointResponse(Default::default());
    for milestone in milestones.iter().filter(|milestone| milestone.name == response.name()) {
        let (Some(activity), Some(checkpoint)) = (&milestone.activity, &milestone.checkpoint) else { continue };
        let effects = answers.get(&answer_key(activity, checkpoint)).and_then(|answer| answer.effects.as_ref());
        let writer = Writer::User { activity: activity.clone(), checkpoint: checkpoint.clone() };
        for (name, value) in effects.iter().flat_map(|effects| &effects.variables_set) {
            if session.variables.get(name) == Some(value) {
                session.set_writer(name, writer.clone());
            }
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Guided {
    definitions: ContentHash,
    next_definitions: Option<ContentHash>,
    delegate: bool,
    unattended: bool,
    context_tokens: u64,
    phase: Phase,
    serial: u64,
    place: Place,
    #[serde(default)]
    activity_text: Option<ContentHash>,
    entries: BTreeMap<String, u64>,
    owed: Vec<String>,
    asked: BTreeSet<String>,
    news: Vec<String>,
    #[serde(default)]
    results: BTreeSet<String>,
    messages: Vec<String>,
    #[serde(default)]
    untold: Vec<String>,
    turns: TurnNumber,
    coordinator: Seat,
    worker: Option<Worker>,
    workers_started: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Phase {
    Entering(String),
    Moving,
    Working(Plan),
    Asking(Reason),
    Ended,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reason {
    Checkpoint,
    Blocked(Plan),
    Entry(String),
}

#[derive(Deserialize)]
struct Place {
    frames: Vec<Frame>,
    leaving: Option<String>,
}

#[derive(Deserialize)]
struct Frame {
    step: usize,
    action: Option<usize>,
    passes: u64,
    items: Arc<[Value]>,
}

#[derive(Deserialize)]
struct Plan {
    items: Vec<Item>,
    after: Place,
    steps: Vec<String>,
    expects: Vec<String>,
    welcome: Vec<String>,
}

#[derive(Deserialize)]
struct Seat {
    turn: Option<Turn>,
    leads: Vec<TurnNumber>,
}

#[derive(Deserialize)]
struct Turn {
    number: TurnNumber,
    kind: TurnKind,
    serial: u64,
    mark: Mark,
    is_sent: bool,
    messages: Vec<String>,
}

#[derive(Deserialize)]
struct Worker {
    id: AgentId,
    seat: Seat,
    state: WorkerState,
    visit: u64,
    #[serde(default)]
    news_read: usize,
}

impl Guided {
    pub(super) fn upgrade(self) -> Machine {
        let mut agents = BTreeMap::from([(AgentId::Coordinator, self.coordinator.upgrade(self.serial))]);
        let mut worker = None;
        if let Some(Worker { id, seat, state, visit, news_read }) = self.worker {
            agents.insert(id, seat.upgrade(self.serial));
            worker = Some(machine::Worker { id, state, visit, briefings_read: news_read });
        }
        let current_turns =
            agents.values().filter_map(|agent| agent.turn.as_ref()).filter(|turn| !turn.has_branch_moved);
        let question_turn = current_turns.map(|turn| turn.number).min().unwrap_or(self.turns.next());
        let (wait, place) = self.phase.upgrade(self.place, question_turn);
        let frames = place.frames.iter().map(|&Frame { step, action, passes, .. }| machine::Frame {
            step,
            action,
            passes,
            ..Default::default()
        });
        let briefings = self.news.into_iter().map(|text| match text.starts_with(ANSWER_OPENING) {
            true => Briefing::Answer { text, note: None },
            false => Briefing::Notice(text),
        });
        let branch = Branch {
            wait,
            lists: place.frames.iter().skip(1).map(|frame| frame.items.clone()).collect(),
            place: machine::Place { frames: frames.collect(), leaving: place.leaving, ..Default::default() },
            activity_text: self.activity_text,
            arrivals: self.entries.into(),
            missing_inputs: self.owed,
            asked_for: self.asked,
            briefings: briefings.collect(),
            worker,
            ..Branch::default()
        };
        let attendance = if self.unattended { Attendance::Unattended } else { Attendance::Attended };
        let setup = Setup { delegate: self.delegate, is_solo: false, attendance, context_tokens: self.context_tokens };
        Machine {
            next_definitions: self.next_definitions,
            agents,
            workers_started: self.workers_started,
            last_turn: self.turns,
            messages_to_relay: self.messages,
            messages_unshown: self.untold,
            ..Machine::new(self.definitions, setup, branch)
        }
    }
}

impl Phase {
    /// A plan used to hold the place after it, which is now the branch's own.
    fn upgrade(self, place: Place, turn: TurnNumber) -> (Wait, Place) {
        let asking = |reason| Wait::Answer { turn, reason };
        match self {
            Self::Entering(activity) => (Wait::Ready(Next::Enter(activity)), place),
            Self::Moving => (Wait::Ready(Next::Walk), place),
            Self::Working(plan) => {
                let (plan, after) = plan.upgrade();
                (Wait::Report(plan), after)
            }
            Self::Asking(Reason::Blocked(plan)) => {
                let (plan, after) = plan.upgrade();
                (asking(machine::Reason::Blocked(plan)), after)
            }
            Self::Asking(Reason::Checkpoint) => (asking(machine::Reason::Checkpoint), place),
            Self::Asking(Reason::Entry(activity)) => (asking(machine::Reason::Entry(activity)), place),
            Self::Ended => (Wait::Ended, place),
        }
    }
}

impl Plan {
    fn upgrade(self) -> (machine::Plan, Place) {
        let Self { items, after, steps, expects, welcome } = self;
        (machine::Plan { items, steps, expects, optional_outputs: welcome, ..machine::Plan::default() }, after)
    }
}

impl Seat {
    /// What was said in citing a turn was not kept, so any call that cites it again passes for a resend.
    fn upgrade(self, serial: u64) -> Agent {
        let turn = self.turn.map(|turn| machine::Turn {
            number: turn.number,
            kind: turn.kind,
            branch: Default::default(),
            mark: turn.mark,
            note_count: 0,
            messages: turn.messages,
            is_sent: turn.is_sent,
            has_branch_moved: turn.serial != serial,
        });
        Agent { turn, last_cited: None, replaced_turns: self.leads }
    }
}
