//! The engine with one run in memory, called as a client would call it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use workflow_engine::decide::{Command, execute};
use workflow_engine::guided::Rehearsal;
use workflow_engine::jobs;
use workflow_engine::machine::{AgentId, Machine};
use workflow_engine::person::{self, Asked};
use workflow_engine::questions::{Decision, Question};
use workflow_engine::{Change, Decider, Draft, Environment, Record, Refusal, Reply, Run, Timestamp};
use workflow_syntax::variables::Variables;

use crate::acts::{Acts, Lineage};

/// What any client takes.
pub(crate) const PAGE_BYTES: usize = 32_000;
const INDEX: &str = "DRYRUN";
const LEASE_HOLDER: &str = "simulation";
const FORM_MILLIS: u64 = 600_000;

/// How a checkpoint reaches the user.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Asking {
    /// An agent passes the question on.
    #[default]
    Relayed,
    /// The client shows a form.
    Direct,
}

pub(crate) struct Server<'a> {
    run: Run,
    env: Environment<'a>,
    now: Timestamp,
    pub(crate) records: Vec<Record>,
}

/// A reply with all of its pages.
#[derive(Debug, Default)]
pub(crate) struct Answer {
    pub(crate) pages: Vec<String>,
    /// The first page's.
    pub(crate) meta: Map<String, Value>,
    pub(crate) form: Option<Question>,
    /// There is no turn until a command has ended.
    pub(crate) awaits_command: bool,
}

impl<'a> Server<'a> {
    pub(crate) fn new(env: Environment<'a>, asking: Asking) -> Self {
        let env = Environment { form_millis: (asking == Asking::Direct).then_some(FORM_MILLIS), ..env };
        Self { run: Run::default(), env, now: Timestamp::default(), records: Vec::new() }
    }

    pub(crate) fn act<T>(&mut self, act: impl FnOnce(&mut Change<'_>) -> Result<T, Refusal>) -> Result<T, String> {
        // Just long enough for a person to have answered.
        self.now = self.now.plus_millis(self.env.settings.min_answer_millis);
        let mut draft = Draft::disposable(std::mem::take(&mut self.run), self.now);
        let result = act(&mut Change::new(&mut draft, INDEX, self.env)).map_err(|refusal| match refusal {
            // There is no such run to make a next call on.
            Refusal::OutOfTurn { fault, .. } => fault,
            other => other.to_string(),
        });
        let (run, records) = draft.into_parts();
        self.run = run;
        self.records.extend(records);
        result
    }

    /// Makes a call, and makes it again with each cursor that it returns.
    pub(crate) fn call(
        &mut self,
        call: impl Fn(&mut Change<'_>, Option<String>) -> Result<Reply, Refusal>,
    ) -> Result<Answer, String> {
        let cursor_of = |reply: &Reply| reply.meta.get("next_cursor").and_then(Value::as_str).map(str::to_owned);
        let first = self.act(|change| call(change, None))?;
        let mut cursor = cursor_of(&first);
        let pages = first.form.is_none().then(|| first.text()).into_iter().collect();
        let mut answer =
            Answer { pages, meta: first.meta, form: first.form, awaits_command: first.awaits_job_of.is_some() };
        while cursor.is_some() {
            let page = self.act(|change| call(change, cursor.take()))?;
            answer.pages.push(page.text());
            cursor = cursor_of(&page);
        }
        Ok(answer)
    }

    pub(crate) fn fill_in(&mut self, form: &Question, option: &str) -> Result<(), String> {
        let decision = Decision { note: note_for(form, option), ..Decision::new(option, Decider::User) };
        self.act(|change| person::answer(change, Asked::Serial(form.serial), &decision).map(drop))
    }

    /// Takes a job as a server would, and hands in an outcome without running anything.
    pub(crate) fn finish_command(&mut self, acts: &mut Acts<'_>) -> Result<(), String> {
        self.act(|change| {
            let Some(order) = jobs::claim(change, LEASE_HOLDER)? else { return Ok(()) };
            let machine = change.session().guided.clone();
            let origins = machine.and_then(|machine| Some(machine.origins(machine.job_held_by(LEASE_HOLDER)?.0)));
            let outcome = acts.outcome(&Lineage::of(&origins.unwrap_or_default()), order.expects_failure)?;
            execute(change, Command::FinishJob(LEASE_HOLDER, &outcome))
        })
    }

    fn machine(&self) -> Option<&Machine> {
        self.run.session(INDEX)?.guided.as_deref()
    }

    /// The branch of the turn that a worker has in hand, or with none named, the coordinator.
    pub(crate) fn branch_of(&self, worker: Option<&str>) -> Lineage {
        let agent = worker.and_then(AgentId::parse).unwrap_or(AgentId::Coordinator);
        let origins = self.machine().and_then(|machine| Some(machine.origins(machine.turn(agent)?.branch)));
        Lineage::of(&origins.unwrap_or_default())
    }

    pub(crate) fn question(&self) -> Result<Question, String> {
        let session = self.run.session(INDEX).ok_or("The run has not started.")?;
        let question = Question::of(session, self.env.corpus.workflow(&session.header.workflow_id)?);
        question.map_err(|refusal| refusal.to_string())?.ok_or_else(|| "No question is open.".to_owned())
    }

    pub(crate) fn failure(&self) -> Option<String> {
        Some(self.machine()?.failure()?.to_owned())
    }

    pub(crate) fn variables(&self) -> Variables {
        self.run.session(INDEX).map(|session| (*session.variables).clone()).unwrap_or_default()
    }

    pub(crate) fn activity(&self) -> String {
        self.run.session(INDEX).map(|session| session.header.current_activity.clone()).unwrap_or_default()
    }
}

/// What the user adds to an answer that needs a note.
pub(crate) fn note_for(question: &Question, option: &str) -> Option<String> {
    question.option(option).is_ok_and(|offer| offer.needs_note).then(|| Rehearsal::NOTE.to_owned())
}
