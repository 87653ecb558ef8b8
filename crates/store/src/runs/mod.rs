//! Runs, kept in a journal and mirrored in their planning folders.
//!
//! A call brings its copy of a run up to the journal's head, decides, and appends one entry if the head has not
//! moved meanwhile; if it has, the call starts again. So any number of threads and processes can share a run.

mod body;
mod chain;
mod commit;
mod error;
mod import;
mod listing;
mod memos;
mod mirror;
mod pacing;
mod pins;
mod prune;
mod refiling;
mod reseal;
mod storable;
mod sweep;

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use workflow_engine::{Draft, Private, Record, Run};
use workflow_syntax::clip;

pub use error::{Blame, StoreError};
pub use import::OldFolder;
pub use listing::{Found, Row};
pub use prune::Pruned;
pub use reseal::Resealed;

use crate::clock::Clock;
use crate::deadline::Lock;
use crate::ids::Ids;
use crate::journal::{Filter, Journal, Listing, RunKey};
use crate::key::Key;
use crate::layout::Folders;
use chain::Replica;
use commit::Committed;
use pacing::is_worth_mirroring;

/// Beyond this many, idle runs are dropped from memory.
const MAX_CACHED_RUNS: usize = 256;
/// A mistyped index is compared with those of this many sessions, the latest first.
const SESSIONS_SUGGESTED_FROM: u64 = 200;

/// What runs depend on besides their journal.
#[derive(Clone)]
pub struct World {
    pub clock: Arc<dyn Clock>,
    pub ids: Arc<dyn Ids>,
    pub folders: Arc<dyn Folders>,
}

/// The runs of one workspace.
pub struct Runs {
    journal: Box<dyn Journal>,
    key: Key,
    folders: Arc<dyn Folders>,
    clock: Arc<dyn Clock>,
    ids: Arc<dyn Ids>,
    is_key_accepted: AtomicBool,
    cache: Mutex<Cache>,
    observer: Observer,
    /// Whether the project commits the `session.json` of this folder.
    commits_state: Box<dyn Fn(&Path) -> bool + Send + Sync>,
}

/// What a call may do to its run's folder.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Access {
    /// It only takes in what the folder brings, so that git finds the project as it left it.
    Read,
    /// It asks for text again, so a file that git has rolled back stays so, unless the run moves after all.
    IfMoved,
    #[default]
    Write,
}

/// Is told of each commit once it is durable: the run before, the run after, and the records between them.
pub type Observer = fn(&Run, &Run, &[Record]);

#[derive(Default)]
struct Cache {
    /// From a session's index to its run's.
    runs_by_session: HashMap<String, String>,
    replicas: HashMap<String, Arc<Lock<Replica>>>,
}

/// One attempt at a call. What it leaves in `draft` is committed together.
pub struct Transaction<'a> {
    pub draft: Draft,
    runs: &'a Runs,
    replica: &'a mut Replica,
}

impl Transaction<'_> {
    /// The draft, and the run's committed records. Unlike the state, these grow with the run.
    pub fn with_records(&mut self) -> Result<(&mut Draft, &[Record]), StoreError> {
        Ok((&mut self.draft, self.runs.records_of(self.replica)?))
    }
}

impl Runs {
    pub fn new(journal: Box<dyn Journal>, key: Key, world: &World) -> Self {
        Self {
            journal,
            key,
            folders: world.folders.clone(),
            clock: world.clock.clone(),
            ids: world.ids.clone(),
            is_key_accepted: AtomicBool::new(false),
            cache: Mutex::default(),
            observer: |_, _, _| {},
            commits_state: Box::new(|_| true),
        }
    }

    pub fn observed_by(self, observer: Observer) -> Self {
        Self { observer, ..self }
    }

    pub fn committing_state_if(self, commits_state: impl Fn(&Path) -> bool + Send + Sync + 'static) -> Self {
        Self { commits_state: Box::new(commits_state), ..self }
    }

    pub fn key(&self) -> &Key {
        &self.key
    }

    /// Succeeds if the journal answers now and was written with this key.
    pub fn check(&self) -> Result<(), StoreError> {
        self.journal.ping()?;
        self.check_key()
    }

    fn check_key(&self) -> Result<(), StoreError> {
        if !self.is_key_accepted.load(Ordering::Relaxed) {
            let (ours, theirs) = (self.key.fingerprint(), self.journal.claim_key(&self.key.fingerprint())?);
            if ours != theirs {
                return Err(StoreError::WrongKey { ours, theirs });
            }
            self.is_key_accepted.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Starts a run. `act` is given the index for its first session, and nothing is kept if it fails.
    /// A `folder` must exist and hold no session.
    pub fn create<T, E: From<StoreError>>(
        &self,
        slug: &str,
        folder: Option<&Path>,
        mut act: impl FnMut(&mut Draft, &str) -> Result<T, E>,
    ) -> Result<T, E> {
        self.check_key()?;
        let folder = folder.map(|folder| folder.to_string_lossy().into_owned());
        loop {
            let index = self.unused_index(&folder.clone().unwrap_or_else(|| self.ids.new_id()))?;
            let mut draft = Draft::new(Run::default(), self.clock.now());
            draft.emit(&index, Private::Housed { slug: slug.to_owned(), folder: folder.clone() });
            let result = act(&mut draft, &index)?;
            let mut replica = Replica::new(&index);
            if self.commit(&mut replica, draft)? == Committed::Yes {
                self.cache().replicas.entry(index).or_insert_with(|| Arc::new(Lock::new(replica)));
                return Ok(result);
            }
        }
    }

    /// Changes the run that holds a session. `act` may be called more than once, and nothing is kept if it fails.
    pub fn update<T, E: From<StoreError>>(
        &self,
        index: &str,
        mut access: Access,
        mut act: impl FnMut(&mut Transaction<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let shared = self.replica(&self.locate(index)?);
        let replica = &mut *shared.take().map_err(StoreError::from)?;
        loop {
            self.catch_up(replica)?;
            self.reconcile(replica, access)?;
            if replica.run.session(index).is_none() {
                return Err(self.unknown(index).into());
            }
            let mut transaction =
                Transaction { draft: Draft::new(replica.run.clone(), self.clock.now()), runs: self, replica };
            let result = act(&mut transaction)?;
            let draft = transaction.draft;
            let committed = match access {
                Access::IfMoved if draft.records().iter().any(is_worth_mirroring) => {
                    access = Access::Write;
                    continue;
                }
                Access::Read | Access::IfMoved => self.append(replica, draft)?,
                Access::Write => self.commit(replica, draft)?,
            };
            if committed == Committed::Yes {
                return Ok(result);
            }
        }
    }

    /// The run that holds a session, as the journal has it. It does not look at the run's folder.
    pub fn view(&self, index: &str) -> Result<Run, StoreError> {
        self.read(index, |replica| Ok(replica.run.clone()))
    }

    /// The same, with its records.
    pub fn view_with_records(&self, index: &str) -> Result<(Run, Vec<Record>), StoreError> {
        self.read(index, |replica| Ok((replica.run.clone(), self.records_of(replica)?.clone())))
    }

    fn read<T>(&self, index: &str, read: impl FnOnce(&mut Replica) -> Result<T, StoreError>) -> Result<T, StoreError> {
        let shared = self.replica(&self.locate(index)?);
        let replica = &mut *shared.take()?;
        self.catch_up(replica)?;
        if replica.run.session(index).is_some() { read(replica) } else { Err(self.unknown(index)) }
    }

    pub fn list(&self, filter: &Filter) -> Result<Vec<Listing>, StoreError> {
        Ok(self.journal.list(self.folders.scope(), filter)?)
    }

    /// How long the activity took when it last finished in this workspace, if that can be told.
    pub fn last_duration(&self, workflow: &str, activity: &str) -> Option<u64> {
        let found = self.journal.last_duration(self.folders.scope(), workflow, activity);
        found.inspect_err(|error| tracing::warn!(%error, "could not look up an activity's duration")).ok()?
    }

    /// The index of the run that holds a session. A sealed folder that the journal lacks is imported.
    fn locate(&self, index: &str) -> Result<String, StoreError> {
        self.check_key()?;
        if let Some(run) = self.cache().runs_by_session.get(index) {
            return Ok(run.clone());
        }
        let run = match self.journal.locate(self.folders.scope(), index)? {
            Some(run) => run,
            None => {
                self.refuse_if_pruned(index)?;
                self.take_in(&self.find_folder(index)?, Access::Read)?.ok_or_else(|| self.unknown(index))?
            }
        };
        self.cache().runs_by_session.insert(index.to_owned(), run.clone());
        Ok(run)
    }

    fn replica(&self, run: &str) -> Arc<Lock<Replica>> {
        self.cache().replicas.entry(run.to_owned()).or_insert_with(|| Arc::new(Lock::new(Replica::new(run)))).clone()
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        let mut cache = lock(&self.cache);
        if cache.replicas.len() > MAX_CACHED_RUNS {
            cache.replicas.retain(|_, replica| Arc::strong_count(replica) > 1);
            cache.runs_by_session.clear();
        }
        cache
    }

    /// An index for a new child of a session, derived from its place in the run's file.
    pub fn child_index(&self, run: &Run, parent: &str) -> Result<String, StoreError> {
        let Some(session) = run.session(parent) else { return self.unused_index(&self.ids.new_id()) };
        let mut positions = vec![session.children.len()];
        let mut below = session;
        for above in run.ancestors(session) {
            positions.extend(above.children.iter().position(|child| child.session_index == below.index));
            below = above;
        }
        let steps: Vec<_> =
            positions.iter().rev().map(|position| format!("triggeredWorkflows.{position}.state")).collect();
        self.unused_index(&format!("{}:{}", run.folder.as_deref().unwrap_or(run.root()), steps.join(".")))
    }

    fn unused_index(&self, text: &str) -> Result<String, StoreError> {
        let mut index = self.key.index(text);
        while self.journal.locate(self.folders.scope(), &index)?.is_some() || self.pruned_run(&index)?.is_some() {
            index = self.key.index(&format!("{text}:{index}"));
        }
        Ok(index)
    }

    fn run_key<'a>(&'a self, run: &'a str) -> RunKey<'a> {
        RunKey { workspace: self.folders.scope(), run }
    }

    fn unknown(&self, index: &str) -> StoreError {
        let roots = self.folders.search_roots().unwrap_or_default();
        let roots: Vec<_> = roots.iter().take(5).map(|root| self.folders.present(root)).collect();
        let recent =
            self.list(&Filter { limit: Some(SESSIONS_SUGGESTED_FROM), ..Filter::default() }).unwrap_or_default();
        let close = recent
            .iter()
            .map(|listing| &listing.index)
            .filter(|known| known.chars().zip(index.chars()).filter(|(a, b)| a == b).count() >= 4);
        StoreError::Unknown {
            index: clip(index).into_owned(),
            roots: roots.join(", "),
            hint: workflow_syntax::did_you_mean(index, close),
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
