//! One call on one session: find its run and its definitions, ask the engine, and commit.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use workflow_corpus::Corpus;
use workflow_engine::decide::{Command, execute};
use workflow_engine::{
    Change, Draft, Environment, Record, Refusal, Run, Session, Settings, Status, Timestamp, questions, sessions,
    surroundings,
};
use workflow_store::deadline::Lock;
use workflow_store::journal::Journal;
use workflow_store::key::Key;
use workflow_store::runs::{Access, Observer, Runs, StoreError, World};
use workflow_syntax::ContentHash;

use crate::answered::memos_of_answer;
use crate::caller::Caller;
use crate::config::{Config, Identity};
use crate::corpora::Corpora;
use crate::definitions::{Definitions, Version};
use crate::failure::{Failure, Stop};
use crate::host::Host;
use crate::storage::Storage;
use crate::trace::{self, Traceable};

pub struct Service {
    pub identity: Identity,
    pub settings: Settings,
    pub world: World,
    pub(crate) host: Arc<dyn Host>,
    pub(crate) definitions: Arc<dyn Definitions>,
    corpora: Arc<Corpora>,
    pub(crate) storage: Box<dyn Storage>,
    observer: Observer,
    /// Opened at first use, so that a fault in the key or the database reaches the agent as a reply.
    pub(crate) runs: OnceLock<Runs>,
    opening: Lock<()>,
    /// By run.
    scratch_folders: Mutex<HashMap<String, PathBuf>>,
    pub(crate) started: Timestamp,
}

impl Service {
    pub fn new(config: Config) -> Self {
        Self {
            started: config.world.clock.now(),
            identity: config.identity,
            settings: config.settings,
            world: config.world,
            host: config.host,
            definitions: config.definitions,
            corpora: config.corpora,
            storage: config.storage,
            observer: config.observer,
            runs: OnceLock::new(),
            opening: Lock::default(),
            scratch_folders: Mutex::default(),
        }
    }

    pub fn now(&self) -> Timestamp {
        self.world.clock.now()
    }

    pub fn runs(&self) -> Result<&Runs, StoreError> {
        if let Some(runs) = self.runs.get() {
            return Ok(runs);
        }
        let _one_at_a_time = self.opening.take()?;
        if let Some(runs) = self.runs.get() {
            return Ok(runs);
        }
        let runs = self.runs_in(self.storage.key()?, self.storage.journal()?);
        runs.gather(|path, commit| self.host.was_at(path, commit))?;
        Ok(self.runs.get_or_init(|| runs))
    }

    pub(crate) fn runs_in(&self, key: Key, journal: Box<dyn Journal>) -> Runs {
        let host = self.host.clone();
        let commits_state = move |folder: &Path| {
            let setting = host.commit_state().ok().flatten();
            setting.unwrap_or_else(|| folder.parent().is_some_and(|root| host.tracks_state(root)))
        };
        Runs::new(journal, key, &self.world).observed_by(self.observer).committing_state_if(commits_state)
    }

    /// Going on would make the folder again, empty, and run commands in it.
    pub(crate) fn check_checkout(&self, caller: &Caller) -> Result<(), Failure> {
        if caller.access == Access::Read || !self.host.has_vanished() {
            return Ok(());
        }
        let project = self.world.folders.present(self.world.folders.workspace());
        Err(format!(
            "The project {project} was removed or renamed while this server ran, so nothing was changed. Stop, and tell the \
             user to start their client again where the project is now. The run goes on from there."
        )
        .into())
    }

    /// The checkout that a session's agent works in, which may be another worktree than this server's.
    pub(crate) fn host_of(&self, run: &Run, index: &str) -> Arc<dyn Host> {
        let checkout = run.session(index).and_then(|session| session.guided.as_ref()?.checkout());
        checkout.and_then(|path| self.host.other_checkout(Path::new(path))).unwrap_or_else(|| self.host.clone())
    }

    /// The definitions that a new run would start with.
    pub fn current_corpus(&self) -> Arc<Corpus> {
        self.corpora.current(&self.definitions.current())
    }

    /// The definitions that a session goes by: those it is pinned to, else the current ones.
    pub fn corpus_of(&self, session: &Session) -> Result<Arc<Corpus>, StoreError> {
        match &session.guided {
            Some(guided) => self.pinned_corpus(guided.definitions),
            None => Ok(self.current_corpus()),
        }
    }

    fn pinned_corpus(&self, hash: ContentHash) -> Result<Arc<Corpus>, StoreError> {
        if let Some(corpus) = self.corpora.pinned_if_kept(hash) {
            return Ok(corpus);
        }
        let current = self.definitions.current();
        if current.hash == hash {
            return Ok(self.corpora.pinned(&current));
        }
        Ok(match self.runs()?.pinned_sources(hash)? {
            Some(sources) => self.corpora.pinned(&Version::of(sources)),
            // A run that came in through its folder did not bring its definitions.
            None => self.corpora.current(&current),
        })
    }

    /// Stores a corpus in the journal for a run that is to go by it, and keeps it compiled.
    pub(crate) fn pin(&self, corpus: &Corpus) -> Result<(), StoreError> {
        self.corpora.pinned_if_kept(corpus.hash);
        self.runs()?.pin(corpus.hash, &corpus.sources)
    }

    /// The same for a session that exists, and is to change over to it.
    pub(crate) fn pin_for(&self, index: &str, corpus: &Corpus) -> Result<(), StoreError> {
        self.corpora.pinned_if_kept(corpus.hash);
        self.runs()?.pin_for(index, corpus.hash, &corpus.sources)
    }

    /// Once a new session is committed, in case its corpus was pruned just before. The session stands either way.
    pub(crate) fn pin_again(&self, corpus: &Corpus) {
        self.pin(corpus).unwrap_or_else(|error| tracing::warn!(%error, "could not check a new run's definitions"));
    }

    /// Makes one call on a session and commits it. A refusal leaves nothing but its line in the trace.
    pub(crate) fn on_session<T: Traceable>(
        &self,
        index: &str,
        caller: &Caller,
        mut act: impl FnMut(&mut Change<'_>) -> Result<T, Refusal>,
    ) -> Result<T, Failure> {
        self.on_history(index, caller, false, |change, _| Ok(act(change)?))
    }

    /// The same, with the run's records if they are `wanted`. If the store fails `act`, nothing at all is committed.
    pub(crate) fn on_history<T: Traceable>(
        &self,
        index: &str,
        caller: &Caller,
        wanted: bool,
        mut act: impl FnMut(&mut Change<'_>, &[Record]) -> Result<T, Stop>,
    ) -> Result<T, Failure> {
        let (mut unsaved, mut memos) = (Vec::new(), Vec::new());
        let result = self.commit_call(index, caller, wanted, |change, records| {
            let asking = Some(change.session()).filter(|session| session.open_checkpoint().is_some());
            let result = act(change, records)?;
            memos = asking.and_then(|before| memos_of_answer(&before, change)).unwrap_or_default();
            unsaved = change.session().guided.iter().flat_map(|machine| machine.unsaved_consent()).cloned().collect();
            Ok(result)
        })?;
        self.keep_answered(index, &memos);
        if !unsaved.is_empty() && caller.access != Access::Read {
            self.save_consent(index, &unsaved);
        }
        Ok(result)
    }

    pub(crate) fn commit_call<T: Traceable>(
        &self,
        index: &str,
        caller: &Caller,
        wanted: bool,
        mut act: impl FnMut(&mut Change<'_>, &[Record]) -> Result<T, Stop>,
    ) -> Result<T, Failure> {
        self.check_checkout(caller)?;
        let started = self.now();
        let outcome = self.runs()?.update(index, caller.access, |transaction| {
            let (draft, records) = if wanted { transaction.with_records()? } else { (&mut transaction.draft, &[][..]) };
            let session = draft.run().session(index).cloned().unwrap_or_default();
            let corpus = self.corpus_of(&session)?;
            let is_running = session.header.status == Status::Running;
            if is_running && session.guided.as_ref().is_some_and(|guided| guided.definitions != corpus.hash) {
                self.pin_for(index, &corpus)?;
                // If its workflow does not load, the call itself says so.
                let _ = draft.attempt(|draft| {
                    self.engine_call(draft, index, caller, (&corpus, None), |change| {
                        execute(change, Command::ReplaceLostDefinitions)
                    })
                });
            }
            self.engine_call(draft, index, caller, (&corpus, None), |change| catch_up(change, caller));
            let next = session
                .guided
                .as_ref()
                .and_then(|guided| guided.next_definitions)
                .map(|hash| self.pinned_corpus(hash))
                .transpose()?;
            let outcome = draft.attempt(|draft| {
                match self.engine_call(draft, index, caller, (&corpus, next.as_deref()), |change| act(change, records))
                {
                    Ok(result) => Ok(Ok(result)),
                    Err(Stop::Failed(error)) => Ok(Err(error)),
                    Err(Stop::Refused(refusal)) => Err(refusal),
                }
            });
            let outcome = match outcome {
                Ok(result) => Ok(result?),
                Err(refusal) => Err(refusal),
            };
            trace::record(&self.world, draft, index, caller, started, &outcome);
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
        act: impl FnOnce(&mut Change<'_>) -> T,
    ) -> T {
        let last_duration = |workflow: &str, activity: &str| self.runs().ok()?.last_duration(workflow, activity);
        let host = if caller.is_driving() { self.host.clone() } else { self.host_of(draft.run(), index) };
        let site = host.site();
        let environment = Environment {
            corpus,
            next_corpus,
            settings: &self.settings,
            site: &*site,
            waits_for_jobs: caller.waits_for_jobs,
            page_bytes: caller.page_bytes,
            form_millis: caller.form_millis,
            approver: caller.approver.as_deref(),
            last_duration: &last_duration,
        };
        act(&mut Change::new(draft, index, environment))
    }

    /// Where a run's documents go, as the agent should see it. A run with no folder gets a temporary one.
    pub(crate) fn shown_folder(&self, run: &Run) -> String {
        if let Some(folder) = run.planning_folder() {
            return self.world.folders.present(Path::new(folder));
        }
        let scratch = self.world.folders.scratch_folder(run.root());
        lock(&self.scratch_folders).insert(run.root().to_owned(), scratch.clone());
        scratch.to_string_lossy().into_owned()
    }

    /// The same, as this process reaches it.
    pub fn real_folder(&self, run: &Run) -> PathBuf {
        run.planning_folder().map_or_else(|| self.shown_folder(run), str::to_owned).into()
    }

    pub(crate) fn remove_scratch_folder(&self, run: &str) {
        if let Some(folder) = lock(&self.scratch_folders).remove(run) {
            self.world.folders.remove_if_empty(&folder);
        }
    }

    /// Those that an agent wrote to stay.
    pub fn remove_empty_scratch_folders(&self) {
        for (_, folder) in lock(&self.scratch_folders).drain() {
            self.world.folders.remove_if_empty(&folder);
        }
    }
}

/// Records what has happened around the run since its last call. That stands even if this one is refused.
fn catch_up(change: &mut Change<'_>, caller: &Caller) {
    questions::follow_clock(change);
    sessions::follow_memory(change, caller.agent_id.as_deref(), &caller.memory);
    if caller.is_driving() {
        surroundings::follow(change);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
