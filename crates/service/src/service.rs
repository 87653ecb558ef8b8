//! One call on one session: find its run and its definitions, ask the engine, and commit.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use workflow_corpus::Corpus;
use workflow_engine::{Call, Draft, Environment, Record, Refusal, Run, Session, Settings, Status};
use workflow_store::journal;
use workflow_store::key::Key;
use workflow_store::layout::Layout;
use workflow_store::runs::{Observer, Runs, StoreError};
use workflow_syntax::ContentHash;

use crate::caller::Caller;
use crate::config::{Config, Identity};
use crate::definitions::Definitions;
use crate::failure::Failure;
use crate::tool_set::ToolSet;
use crate::trace::{self, Traceable};

/// Earlier versions of the corpus that are kept compiled for the runs pinned to them.
const MAX_EARLIER_CORPORA: usize = 4;

pub struct Service {
    pub identity: Identity,
    pub tools: ToolSet,
    pub definitions: Definitions,
    pub settings: Settings,
    pub layout: Layout,
    pub(crate) key_dir: PathBuf,
    pub(crate) database: String,
    observer: Observer,
    /// Opened at first use, so that a fault in the key or the database reaches the agent as a reply.
    pub(crate) runs: OnceLock<Runs>,
    opening: Mutex<()>,
    earlier_corpora: Mutex<HashMap<ContentHash, Arc<Corpus>>>,
    scratch_folders: Mutex<HashSet<PathBuf>>,
    pub(crate) started: Instant,
}

impl Service {
    pub fn new(config: Config) -> Self {
        Self {
            identity: config.identity,
            tools: config.tools,
            definitions: Definitions::new(config.definitions),
            settings: config.settings,
            layout: config.layout,
            key_dir: config.key_dir,
            database: config.database,
            observer: config.observer,
            runs: OnceLock::new(),
            opening: Mutex::default(),
            earlier_corpora: Mutex::default(),
            scratch_folders: Mutex::default(),
            started: Instant::now(),
        }
    }

    pub fn runs(&self) -> Result<&Runs, StoreError> {
        let _one_at_a_time = self.runs.get().is_none().then(|| lock(&self.opening));
        match self.runs.get() {
            Some(runs) => Ok(runs),
            None => self.open_store(&self.database).map(|runs| self.runs.get_or_init(|| runs)),
        }
    }

    /// This workspace's runs in any database.
    pub fn open_store(&self, database: &str) -> Result<Runs, StoreError> {
        let key = Key::load_or_create(&self.key_dir)?;
        Ok(Runs::new(journal::open(database)?, key, self.layout.clone()).observed_by(self.observer))
    }

    /// The definitions that a session goes by: those it is pinned to, else the current ones.
    pub fn corpus_of(&self, session: &Session) -> Result<Arc<Corpus>, StoreError> {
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
    pub(crate) fn on_history<T: Traceable>(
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

    pub(crate) fn engine_call<T>(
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

    /// Where a run's documents go, as the agent should see it. A run with no folder gets a temporary one.
    pub(crate) fn shown_folder(&self, run: &Run) -> String {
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

    pub(crate) fn remove_scratch_folder(&self, run: &str) {
        if let Some(folder) = lock(&self.scratch_folders).take(&scratch_folder(run)) {
            drop(std::fs::remove_dir(folder));
        }
    }

    /// Those that an agent wrote to stay.
    pub fn remove_empty_scratch_folders(&self) {
        for folder in lock(&self.scratch_folders).drain() {
            drop(std::fs::remove_dir(folder));
        }
    }
}

fn scratch_folder(run: &str) -> PathBuf {
    std::env::temp_dir().join(format!("workflow-server-transient-{run}"))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
