//! Joins the engine to the world: definitions from disk, runs from the store, and the clock.
//!
//! Everything here blocks. The MCP handler, the dashboard and the commands all go through it.

mod classic;
mod control;
mod guided;
mod hook;
mod readiness;
mod sessions;
mod trace;

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use workflow_corpus::Corpus;
use workflow_engine::checkpoint::Decision;
use workflow_engine::{Call, Draft, Environment, Record, Refusal, Reply, Run, Session, Settings, Status};
use workflow_store::journal;
use workflow_store::key::Key;
use workflow_store::layout::{Layout, LayoutError};
use workflow_store::runs::{Runs, StoreError};
use workflow_syntax::ContentHash;

pub(crate) use readiness::Readiness;
pub(crate) use trace::{sign, verify};

use crate::definitions::Definitions;
use crate::options::{self, Options};
use crate::telemetry;

/// Earlier versions of the corpus that are kept compiled for the runs pinned to them.
const MAX_EARLIER_CORPORA: usize = 4;

pub(crate) struct Service {
    pub(crate) definitions: Definitions,
    pub(crate) settings: Settings,
    pub(crate) layout: Layout,
    pub(crate) key_dir: PathBuf,
    database: String,
    /// Opened at first use, so that a fault in the key or the database reaches the agent as a reply.
    runs: OnceLock<Runs>,
    opening: Mutex<()>,
    earlier_corpora: Mutex<HashMap<ContentHash, Arc<Corpus>>>,
    scratch_folders: Mutex<HashSet<PathBuf>>,
    started: Instant,
}

/// Who is calling, as far as it changes the reply.
#[derive(Debug, Clone, Default)]
pub(crate) struct Caller {
    /// The tool, for the trace. Calls that have none are not traced.
    pub(crate) tool: Option<&'static str>,
    pub(crate) agent_id: Option<String>,
    /// 0 is unlimited.
    pub(crate) page_bytes: usize,
    /// For how long it can show the user a form.
    pub(crate) form_millis: Option<u64>,
    /// The name on its access token, if that is an approver's.
    pub(crate) approver: Option<String>,
    pub(crate) place: telemetry::Place,
}

/// Why a call did nothing.
#[derive(Debug)]
pub(crate) enum Failure {
    /// The call was wrong. The message says what to do instead.
    Refused(String),
    Store(StoreError),
}

/// What to do once a form has been answered or closed.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct AfterForm {
    pub(crate) session: String,
    pub(crate) serial: u64,
    pub(crate) checkpoint: String,
    pub(crate) agent: Option<String>,
}

impl Service {
    pub(crate) fn new(options: &Options) -> anyhow::Result<Self> {
        Ok(Self {
            definitions: Definitions::new(options.definitions()),
            settings: options::engine_settings(),
            layout: options.layout()?,
            key_dir: options.key_dir(),
            database: options.database(),
            runs: OnceLock::new(),
            opening: Mutex::default(),
            earlier_corpora: Mutex::default(),
            scratch_folders: Mutex::default(),
            started: Instant::now(),
        })
    }

    pub(crate) fn runs(&self) -> Result<&Runs, StoreError> {
        let _one_at_a_time = self.runs.get().is_none().then(|| lock(&self.opening));
        match self.runs.get() {
            Some(runs) => Ok(runs),
            None => self.open_store(&self.database).map(|runs| self.runs.get_or_init(|| runs)),
        }
    }

    /// This workspace's runs in any database.
    pub(crate) fn open_store(&self, database: &str) -> Result<Runs, StoreError> {
        let key = Key::load_or_create(&self.key_dir)?;
        Ok(Runs::new(journal::open(database)?, key, self.layout.clone()).observed_by(telemetry::committed))
    }

    /// The definitions that a session goes by: those it is pinned to, else the current ones.
    pub(crate) fn corpus_of(&self, session: &Session) -> Result<Arc<Corpus>, StoreError> {
        session
            .guided
            .as_ref()
            .map_or_else(|| Ok(self.definitions.current()), |guided| self.pinned_corpus(guided.definitions))
    }

    fn pinned_corpus(&self, hash: ContentHash) -> Result<Arc<Corpus>, StoreError> {
        let current = self.definitions.current();
        if current.hash == hash {
            return Ok(current);
        }
        let mut earlier = lock(&self.earlier_corpora);
        if let Some(corpus) = earlier.get(&hash) {
            return Ok(corpus.clone());
        }
        // A run that came in through its folder did not bring its definitions.
        let Some(sources) = self.runs()?.pinned_sources(hash)? else { return Ok(current) };
        if earlier.len() == MAX_EARLIER_CORPORA {
            earlier.clear();
        }
        Ok(earlier.entry(hash).or_insert_with(|| Arc::new(Corpus::compile(sources))).clone())
    }

    /// Makes one call on a session and commits it. A refusal leaves nothing but its line in the trace.
    pub(crate) fn on_session<T: Traceable>(
        &self,
        index: &str,
        caller: &Caller,
        mut act: impl FnMut(&mut Call<'_>) -> Result<T, Refusal>,
    ) -> Result<T, Failure> {
        self.on_history(index, caller, false, |call, _| act(call))
    }

    /// The same, with the run's records if they are `wanted`.
    fn on_history<T: Traceable>(
        &self,
        index: &str,
        caller: &Caller,
        wanted: bool,
        mut act: impl FnMut(&mut Call<'_>, &[Record]) -> Result<T, Refusal>,
    ) -> Result<T, Failure> {
        let started = Instant::now();
        let outcome = self.runs()?.update(index, |transaction| {
            let (draft, records) = if wanted { transaction.with_records()? } else { (&mut transaction.draft, &[][..]) };
            let session = draft.run().session(index).cloned().unwrap_or_default();
            let corpus = self.corpus_of(&session)?;
            let is_running = session.header.status == Status::Running;
            if is_running && session.guided.as_ref().is_some_and(|guided| guided.definitions != corpus.hash) {
                self.runs()?.pin(corpus.hash, &corpus.sources)?;
                // If its workflow does not load, the call itself says so.
                let _ = draft.attempt(|draft| {
                    self.engine_call(draft, index, caller, (&corpus, None), |call| call.replace_lost_definitions())
                });
            }
            let next = session
                .guided
                .as_ref()
                .and_then(|guided| guided.next_definitions)
                .map(|hash| self.pinned_corpus(hash))
                .transpose()?;
            let outcome = draft.attempt(|draft| {
                self.engine_call(draft, index, caller, (&corpus, next.as_deref()), |call| act(call, records))
            });
            trace::record(draft, index, caller, started, &outcome);
            Ok::<_, StoreError>(outcome)
        });
        Ok(outcome??)
    }

    fn engine_call<T>(
        &self,
        draft: &mut Draft,
        index: &str,
        caller: &Caller,
        (corpus, next_corpus): (&Corpus, Option<&Corpus>),
        act: impl FnOnce(&mut Call<'_>) -> T,
    ) -> T {
        let last_duration = |workflow: &str, activity: &str| self.runs().ok()?.last_duration(workflow, activity);
        let environment = Environment {
            corpus,
            next_corpus,
            settings: &self.settings,
            page_bytes: caller.page_bytes,
            form_millis: caller.form_millis,
            approver: caller.approver.as_deref(),
            last_duration: &last_duration,
        };
        act(&mut Call::new(draft, index, environment))
    }

    /// Records what came of a form, and returns the reply that the call which opened it was waiting to give.
    pub(crate) fn after_form(
        &self,
        after: &AfterForm,
        decision: Option<&Decision>,
        caller: &Caller,
    ) -> Result<Reply, Failure> {
        self.on_session(&after.session, caller, |call| {
            // An answer that names no option, or that came second, counts as none.
            if decision.is_none_or(|decision| call.decide(Some(after.serial), decision.clone()).is_err()) {
                call.close_form(after.serial);
            }
            if call.session().guided.is_some() {
                call.carry_on(after.agent.as_deref())
            } else {
                call.yield_outcome(&after.checkpoint)
            }
        })
    }

    /// Where a run's documents go, as the agent should see it. A run with no folder gets a temporary one.
    fn shown_folder(&self, run: &Run) -> String {
        if let Some(folder) = run.planning_folder() {
            return self.layout.present(Path::new(folder));
        }
        let scratch = scratch_folder(run.root());
        match std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&scratch) {
            Ok(()) => drop(lock(&self.scratch_folders).insert(scratch.clone())),
            Err(error) => tracing::warn!(%error, "could not make a temporary planning folder"),
        }
        scratch.to_string_lossy().into_owned()
    }

    fn remove_scratch_folder(&self, run: &str) {
        lock(&self.scratch_folders)
            .take(&scratch_folder(run))
            .into_iter()
            .for_each(|folder| drop(std::fs::remove_dir(folder)));
    }

    /// Those that an agent wrote to stay.
    pub(crate) fn remove_empty_scratch_folders(&self) {
        lock(&self.scratch_folders).drain().for_each(|folder| drop(std::fs::remove_dir(folder)));
    }
}

/// A result that may have warnings for the trace.
pub(crate) trait Traceable {
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }
}

impl Traceable for Reply {
    fn warnings(&self) -> Vec<String> {
        let warnings = self.meta.get("validation").and_then(|validation| validation["warnings"].as_array());
        warnings.into_iter().flatten().filter_map(|warning| Some(warning.as_str()?.to_owned())).collect()
    }
}

impl Traceable for () {}
impl Traceable for bool {}
impl Traceable for String {}
impl Traceable for serde_json::Value {}

fn scratch_folder(run: &str) -> PathBuf {
    std::env::temp_dir().join(format!("workflow-server-transient-{run}"))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For a fault met inside an engine call, which can only be refused.
fn refusal(error: impl std::fmt::Display) -> Refusal {
    error.to_string().into()
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal.message)
    }
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::Refused(message)
    }
}

impl From<LayoutError> for Failure {
    fn from(error: LayoutError) -> Self {
        Self::Refused(error.to_string())
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Refused(message) => f.write_str(message),
            Self::Store(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Failure {}
