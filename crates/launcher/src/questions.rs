//! Puts the open question to the watcher, and records its answer or its default. Any other answer may come first.

use std::collections::{HashMap, HashSet};

use workflow_engine::person::Asked;
use workflow_engine::questions::{Decision, Question};
use workflow_engine::{Decider, Run, Session, Status, Timestamp};
use workflow_service::{Failure, Wheel};

use crate::event::{Answering, Event, Watcher};
use crate::office::{Mail, Office};

/// Who there is to answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Audience {
    /// The watcher asks a person.
    Present,
    Away,
    /// Nobody will come, so a default is not waited for.
    Unattended,
}

pub(crate) struct Questions {
    audience: Audience,
    /// Its `due_at` is when we take the default.
    pub(crate) open: Option<Question>,
    /// By session, the serial of the latest question that is known to be closed.
    closed: HashMap<String, u64>,
    /// The defaults that are known to have been taken unasked: session, answer and time.
    presets: HashSet<(String, String, i64)>,
}

impl Questions {
    pub(crate) fn new(run: &Run, wheel: &Wheel, audience: Audience) -> Self {
        let mut questions = Self { audience, open: None, closed: HashMap::new(), presets: HashSet::new() };
        // A run may take a default as it starts, which is news.
        for session in run.family(&wheel.run).filter(|_| !wheel.is_first) {
            questions.new_answers(session);
        }
        questions
    }

    fn new_answers(&mut self, session: &Session) -> Vec<Event> {
        let (known, mut events) = (self.closed.get(&session.index).copied(), Vec::new());
        for closed in session.closed_questions.iter().filter(|closed| Some(closed.serial) > known) {
            self.closed.insert(session.index.clone(), closed.serial);
            let (option, decided_by) = closed.answer.clone().map_or((None, None), |(option, by)| (Some(option), by));
            if decided_by != Some(Decider::Preset) {
                events.push(Event::Answered { checkpoint: closed.checkpoint.clone(), option, decided_by });
            }
        }
        // Most of these were never open, so they are not among the closed.
        for (key, answer) in session.answers.iter().filter(|(_, answer)| answer.decided_by == Some(Decider::Preset)) {
            if self.presets.insert((session.index.clone(), key.clone(), answer.responded_at.0)) {
                let names =
                    session.tally.reached.keys().filter_map(|id| key.strip_prefix(id.as_str())?.strip_prefix('-'));
                let checkpoint = names.min_by_key(|name| name.len()).unwrap_or(key).to_owned();
                let (option, decided_by) = (Some(answer.option_id.clone()), answer.decided_by);
                events.push(Event::Answered { checkpoint, option, decided_by });
            }
        }
        events
    }

    /// Tells of the questions that have been closed, wherever that was.
    pub(crate) fn note_answers(&mut self, office: &Office, run: &Run, watcher: &mut dyn Watcher) {
        for session in run.family(&office.run) {
            for event in self.new_answers(session) {
                watcher.event(&event);
            }
        }
        self.open.take_if(|open| run.session(&open.session).and_then(|it| it.open_serial()) != Some(open.serial));
    }

    pub(crate) fn ask(&mut self, office: &Office, run: &Run, watcher: &mut dyn Watcher) -> Result<(), Failure> {
        let is_asking = |session: &Session| session.header.status == Status::Running && session.open_serial().is_some();
        let asking = run.family(&office.run).find(|session| is_asking(session));
        let Some(session) = asking.filter(|_| self.open.is_none()) else { return Ok(()) };
        let Some(mut question) = office.service.question(run, session)? else { return Ok(()) };
        let now = office.service.now();
        question.due_at = question.due_at.map(|due_at| self.due_at(due_at, question.asked_at, now));
        let default_in_ms = question.due_at.map(|due_at| due_at.millis_since(now));
        watcher.event(&Event::Asked { question: Box::new(question.clone()), default_in_ms });
        self.open = Some(question);
        Ok(())
    }

    fn due_at(&self, due_at: Timestamp, asked_at: Timestamp, now: Timestamp) -> Timestamp {
        match self.audience {
            // They have not seen it before, however long it has been open.
            Audience::Present => now.plus_millis(due_at.millis_since(asked_at)),
            Audience::Away => due_at,
            Audience::Unattended => now,
        }
    }

    /// Returns whether the question is settled.
    pub(crate) fn answer(&mut self, office: &Office, watcher: &mut dyn Watcher) -> Result<bool, Failure> {
        let Some(question) = &mut self.open else { return Ok(false) };
        let is_due = question.due_at.is_some_and(|due_at| due_at <= office.service.now());
        let decision = match (watcher.answer(), &question.default_option) {
            (Answering::Given(decision), _) => decision,
            (Answering::NotYet, Some(default)) if is_due => Decision::new(
                default,
                if self.audience == Audience::Unattended { Decider::Preset } else { Decider::Timer },
            ),
            _ => return Ok(false),
        };
        office.send(Mail::Moved);
        match office.service.answer(&question.session, Asked::Serial(question.serial), &decision) {
            Ok(_) => Ok(true),
            Err(refusal) => {
                question.due_at = None;
                watcher.event(&Event::AnswerRefused { reason: refusal.to_string() });
                Ok(false)
            }
        }
    }
}
