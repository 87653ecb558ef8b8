use std::sync::Arc;

use workflow_corpus::{Corpus, Workflow};

use crate::guided::Trail;
use crate::{Event, History, Private, Record, Refusal, Run, Session, Settings, Timestamp};

/// A run, with the events of one call applied but not yet committed.
#[derive(Debug)]
pub struct Draft {
    run: Run,
    now: Timestamp,
    records: Vec<Record>,
    finished: Vec<Finished>,
    /// Only a rehearsal keeps one.
    pub(crate) trail: Option<Trail>,
}

/// An activity that a draft finished.
#[derive(Debug, Clone)]
pub struct Finished {
    pub workflow: String,
    pub activity: String,
    pub millis: u64,
}

impl Draft {
    pub fn new(run: Run, now: Timestamp) -> Self {
        Self { run, now, records: Vec::new(), finished: Vec::new(), trail: None }
    }

    pub fn run(&self) -> &Run {
        &self.run
    }

    pub fn now(&self) -> Timestamp {
        self.now
    }

    pub fn records(&self) -> &[Record] {
        &self.records
    }

    pub fn finished(&self) -> &[Finished] {
        &self.finished
    }

    pub fn into_parts(self) -> (Run, Vec<Record>) {
        (self.run, self.records)
    }

    /// Records something that belongs to no activity.
    pub fn emit(&mut self, session: &str, event: impl Into<Event>) {
        self.push(Record {
            session: session.to_owned(),
            at: self.now,
            activity: None,
            checkpoint: None,
            event: event.into(),
        });
    }

    fn push(&mut self, record: Record) {
        if let (Some(History::ActivityExited), Some(session)) = (record.history(), self.run.session(&record.session)) {
            self.finished.extend(session.visit.has_begun.then(|| Finished {
                workflow: session.header.workflow_id.clone(),
                activity: session.header.current_activity.clone(),
                millis: record.at.millis_since(session.visit.entered_at),
            }));
        }
        self.run.apply(&record);
        self.records.push(record);
    }

    /// Runs `act`. If it is refused, the draft is as it was, but for an event that the refusal itself records.
    pub fn attempt<T>(&mut self, act: impl FnOnce(&mut Self) -> Result<T, Refusal>) -> Result<T, Refusal> {
        let (run, records, finished) = (self.run.clone(), self.records.len(), self.finished.len());
        act(self).map_err(|mut refusal| {
            self.run = run;
            self.records.truncate(records);
            self.finished.truncate(finished);
            refusal.record.take().into_iter().for_each(|record| self.push(*record));
            refusal
        })
    }
}

/// What a call needs from outside the run.
#[derive(Clone, Copy)]
pub struct Environment<'a> {
    /// For a guided run, the definitions that it is pinned to.
    pub corpus: &'a Corpus,
    /// The definitions that a guided run moves on to at its next activity, if it was told to.
    pub next_corpus: Option<&'a Corpus>,
    pub settings: &'a Settings,
    /// The most that the client takes in one reply. 0 is unlimited.
    pub page_bytes: usize,
    /// For how many milliseconds the client can show the user a form, if it can at all.
    pub form_millis: Option<u64>,
    /// The name on the caller's access token, if that is an approver's. It goes on the answers that the call gives.
    pub approver: Option<&'a str>,
    /// How long a workflow's activity took the last time.
    pub last_duration: &'a dyn Fn(&str, &str) -> Option<u64>,
}

/// One call on one session.
pub struct Call<'a> {
    pub(crate) draft: &'a mut Draft,
    pub(crate) index: &'a str,
    pub(crate) env: Environment<'a>,
}

impl<'a> Call<'a> {
    pub fn new(draft: &'a mut Draft, index: &'a str, env: Environment<'a>) -> Self {
        Self { draft, index, env }
    }

    /// The session as it is now. Later events do not show in it.
    pub fn session(&self) -> Arc<Session> {
        self.draft.run.session(self.index).cloned().unwrap_or_default()
    }

    /// The same call, on another session of the run.
    pub fn on<'b>(&'b mut self, index: &'b str) -> Call<'b> {
        Call { draft: self.draft, index, env: self.env }
    }

    pub fn draft(&mut self) -> &mut Draft {
        self.draft
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.draft.now
    }

    pub fn workflow(&self) -> Result<&'a Workflow, Refusal> {
        Ok(self.env.corpus.workflow(&self.session().header.workflow_id)?)
    }

    /// A record of something that happens in the current activity.
    pub(crate) fn record(&self, event: impl Into<Event>) -> Record {
        let activity = self.session().current_activity().map(str::to_owned);
        Record { session: self.index.to_owned(), at: self.now(), activity, checkpoint: None, event: event.into() }
    }

    /// Records something that happens in the current activity.
    pub(crate) fn emit(&mut self, event: impl Into<Event>) {
        self.draft.push(self.record(event));
    }

    pub(crate) fn emit_about(&mut self, activity: &str, event: impl Into<Event>) {
        self.draft.push(Record { activity: Some(activity.to_owned()), ..self.record(event) });
    }

    pub(crate) fn emit_at_checkpoint(&mut self, checkpoint: &str, event: History) {
        self.draft.push(Record { checkpoint: Some(checkpoint.to_owned()), ..self.record(event) });
    }

    /// Counts the call in the session's `seq`.
    pub(crate) fn count(&mut self) {
        self.draft.emit(self.index, Private::Counted);
    }
}
