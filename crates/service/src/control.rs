//! What a person sees of a run and does to it, from the command line or the dashboard.

use std::path::{Path, PathBuf};

use workflow_engine::Session;
use workflow_engine::checkpoint::{Decision, Question};
use workflow_store::journal;
use workflow_store::layout::Slug;
use workflow_store::runs::StoreError;

use crate::caller::Caller;
use crate::failure::Failure;
use crate::service::Service;

impl Service {
    pub fn question(&self, session: &Session) -> Result<Option<Question>, Failure> {
        if session.open_checkpoint().is_none() {
            return Ok(None);
        }
        Ok(session.question(self.corpus_of(session)?.workflow(&session.header.workflow_id)?)?)
    }

    /// With a `serial`, the answer is for that question alone.
    pub fn answer(&self, index: &str, serial: Option<u64>, decision: &Decision) -> Result<(), Failure> {
        self.on_session(index, &Caller::default(), |call| call.decide(serial, decision.clone()))
    }

    /// What `run_status` reports.
    pub fn status(&self, index: &str) -> Result<serde_json::Value, Failure> {
        self.on_session(index, &Caller::default(), |call| Ok(call.status()))
    }

    pub fn abort(&self, index: &str) -> Result<(), Failure> {
        self.on_session(index, &Caller::default(), |call| call.abort())
    }

    /// Sends a run back to an activity that it has finished.
    pub fn redo(&self, index: &str, activity: &str) -> Result<(), Failure> {
        self.on_session(index, &Caller::default(), |call| call.redo(activity))
    }

    /// False if the run has the current definitions already.
    pub fn adopt(&self, index: &str) -> Result<bool, Failure> {
        let corpus = self.current_corpus();
        self.pin(&corpus)?;
        self.on_session(index, &Caller::default(), |call| call.adopt(&corpus))
    }

    /// Copies the run that holds a session into another journal, and returns the run's index.
    pub fn copy_run(&self, index: &str, database: &str) -> Result<String, Failure> {
        // Opening a SQLite file creates it, so a mistyped run is refused first.
        let root = self.runs()?.view(index)?.root().to_owned();
        let other = self.runs_in(self.runs()?.key().clone(), journal::open(database).map_err(StoreError::from)?);
        self.runs()?.copy_to(index, &other)?;
        Ok(root)
    }

    /// The real path of the planning folder that a path, a folder's name or a run's index stands for.
    pub fn folder_named(&self, name: &str) -> Result<PathBuf, Failure> {
        if let Some(folder) = Path::new(name).canonicalize().ok().filter(|path| path.is_dir()) {
            return Ok(folder);
        }
        let by_slug = Slug::parse(name).ok().map(|slug| self.world.folders.find_slug(&slug)).transpose()?;
        match &by_slug.unwrap_or_default()[..] {
            [] => Ok(self.runs()?.find_folder(name)?),
            [only] => Ok(only.clone()),
            several => {
                let paths: Vec<_> = several.iter().map(|path| self.world.folders.present(path)).collect();
                Err(format!("More than one folder has that name. Give the path of one: {}.", paths.join(", ")).into())
            }
        }
    }
}
