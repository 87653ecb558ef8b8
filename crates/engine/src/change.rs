//! The events of one call, from when they are decided until they are committed.

use std::sync::Arc;

use workflow_corpus::{Corpus, Workflow};

use crate::machine::{Branch, BranchId, Machine};
use crate::refusal::Refusal;
use crate::settings::{Settings, ToolSet};
use crate::site::Site;
use crate::state::{Event, History, Private, Record, Run, Session};
use crate::time::Timestamp;

/// Events that are not committed yet, and the run as they leave it.
#[derive(Debug)]
pub struct Draft {
    run: Run,
    now: Timestamp,
    records: Vec<Record>,
    finished: Vec<Finished>,
    is_disposable: bool,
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
        Self { run, now, records: Vec::new(), finished: Vec::new(), is_disposable: false }
    }

    /// For a run that is given up at its first refusal. A refused command leaves it empty, and none has to copy it.
    pub fn disposable(run: Run, now: Timestamp) -> Self {
        Self { is_disposable: true, ..Self::new(run, now) }
    }

    /// A draft that begins where this one ends.
    pub(crate) fn sequel(&mut self) -> Self {
        Self::new(if self.is_disposable { std::mem::take(&mut self.run) } else { self.run.clone() }, self.now)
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
            branch: BranchId::TRUNK,
            event: event.into(),
        });
    }

    fn push(&mut self, record: Record) {
        if let Some(History::ActivityExited) = record.history()
            && let Some(session) = self.run.session(&record.session).filter(|session| session.visit.has_begun)
        {
            self.finished.push(Finished {
                workflow: session.header.workflow_id.clone(),
                activity: session.header.current_activity.clone(),
                millis: record.at.millis_since(session.visit.entered_at),
            });
        }
        self.run.apply(&record);
        self.records.push(record);
    }

    /// Takes on the events of a draft that began where this one ends.
    pub(crate) fn append(&mut self, later: Self) {
        self.run = later.run;
        self.records.extend(later.records);
        self.finished.extend(later.finished);
    }

    /// Runs `act`. If it is refused, the draft is as it was, but for an event that the refusal itself records.
    pub fn attempt<T>(&mut self, act: impl FnOnce(&mut Self) -> Result<T, Refusal>) -> Result<T, Refusal> {
        let mut trial = Self::new(self.run.clone(), self.now);
        let outcome = act(&mut trial);
        match &outcome {
            Ok(_) => self.append(trial),
            Err(Refusal::BatchBound { record: Some(record), .. }) => self.push((**record).clone()),
            Err(_) => {}
        }
        outcome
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
    pub site: &'a dyn Site,
    /// The most that the client takes in one reply. 0 is unlimited.
    pub page_bytes: usize,
    /// For how many milliseconds the client can show the user a form, if it can at all.
    pub form_millis: Option<u64>,
    /// Whether the caller waits for a command that is running, and so needs no turn that says to.
    pub waits_for_jobs: bool,
    /// The name on the caller's access token, if that is an approver's. It goes on the answers that the call gives.
    pub approver: Option<&'a str>,
    /// How long a workflow's activity took the last time.
    pub last_duration: &'a dyn Fn(&str, &str) -> Option<u64>,
}

/// A draft as one branch of one session sees it. It only reads and records: what to record is for the functions that take it.
pub struct Change<'a> {
    pub draft: &'a mut Draft,
    pub index: &'a str,
    pub env: Environment<'a>,
    pub(crate) branch: BranchId,
}

impl<'a> Change<'a> {
    pub fn new(draft: &'a mut Draft, index: &'a str, env: Environment<'a>) -> Self {
        Self { draft, index, env, branch: BranchId::TRUNK }
    }

    /// The same change, as another session of the run sees it.
    pub fn on<'b>(&'b mut self, index: &'b str) -> Change<'b> {
        Change::new(self.draft, index, self.env)
    }

    /// The same change, as another branch of the session sees it.
    pub(crate) fn in_branch(&mut self, branch: BranchId) -> Change<'_> {
        Change { draft: self.draft, index: self.index, env: self.env, branch }
    }

    pub fn run(&self) -> &Run {
        &self.draft.run
    }

    pub fn now(&self) -> Timestamp {
        self.draft.now
    }

    /// The session as it is now, with the branch's variables. Later events do not show in it.
    pub fn session(&self) -> Arc<Session> {
        self.run().session(self.index).map(|session| session.seen_from(self.branch)).unwrap_or_default()
    }

    /// The same for the branch.
    pub(crate) fn branch(&self) -> Result<Arc<Branch>, Refusal> {
        let branch = self.machine()?.branch(self.branch).cloned();
        branch.ok_or_else(|| "The run has moved on from that work. Call advance without `turn`.".into())
    }

    /// The same for its machine, which only a guided run has.
    pub(crate) fn machine(&self) -> Result<Arc<Machine>, Refusal> {
        let machine = self.run().session(self.index).and_then(|session| session.guided.clone());
        machine.ok_or_else(|| {
            let way_on = match self.env.settings.tools {
                ToolSet::Guided => {
                    "the classic tools, which this server does not offer. Tell the user that it needs `--tools all`"
                }
                ToolSet::Classic | ToolSet::All => "next_activity and the other classic tools",
            };
            format!("Session {} is stepped by its agent, with {way_on}.", self.index).into()
        })
    }

    /// The definitions that the session goes by now, which may be ones that it adopted during this change.
    pub(crate) fn corpus(&self) -> &'a Corpus {
        let pinned = self.run().session(self.index).and_then(|session| Some(session.guided.as_ref()?.definitions));
        self.env.next_corpus.filter(|next| Some(next.hash) == pinned).unwrap_or(self.env.corpus)
    }

    pub fn workflow(&self) -> Result<&'a Workflow, Refusal> {
        let session = self.run().session(self.index);
        Ok(self.corpus().workflow(session.map_or("", |session| &session.header.workflow_id))?)
    }

    /// A record of something that happens in the current activity.
    pub(crate) fn record(&self, event: impl Into<Event>) -> Record {
        let activity = self.run().session(self.index).and_then(|session| session.current_activity()).map(str::to_owned);
        let (session, branch) = (self.index.to_owned(), self.branch);
        Record { session, at: self.now(), activity, checkpoint: None, branch, event: event.into() }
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
        self.emit(Private::Counted);
    }
}
