//! What a person sees of a run and does to it, from the command line or the dashboard.

use std::path::{Path, PathBuf};

use workflow_engine::decide::{Command, execute};
use workflow_engine::person::{self, Asked};
use workflow_engine::questions::{Decision, Question};
use workflow_engine::steering::{self, Steering};
use workflow_engine::{Draft, Record, Run, Session, evidence, guided};
use workflow_store::layout::Slug;
use workflow_store::runs::StoreError;

use crate::caller::Caller;
use crate::failure::Failure;
use crate::service::Service;
use crate::storage::Storage;

impl Service {
    /// A run as the journal has it, with its records. If its folder has moved, as with the project, it is found first.
    pub fn view_in_place(&self, index: &str) -> Result<(Run, Vec<Record>), Failure> {
        let (run, records) = self.runs()?.view_with_records(index)?;
        let is_gone = run.planning_folder().is_some_and(|folder| !Path::new(folder).exists());
        // Any call looks for it. One that is refused over what it finds still leaves the run to be shown.
        if is_gone && self.status(index).is_ok() {
            return Ok(self.runs()?.view_with_records(index)?);
        }
        Ok((run, records))
    }

    /// The open question, with the evidence as it is now: the agent may have gone on working since it was asked.
    pub fn question(&self, run: &Run, session: &Session) -> Result<Option<Question>, Failure> {
        if session.open_checkpoint().is_none() {
            return Ok(None);
        }
        let corpus = self.corpus_of(session)?;
        let Some(question) = Question::of(session, corpus.workflow(&session.header.workflow_id)?)? else {
            return Ok(None);
        };
        let mut draft = Draft::new(run.clone(), self.now());
        let evidence = self.engine_call(&mut draft, &session.index, &Caller::default(), (&corpus, None), |change| {
            evidence::current(change)
        });
        Ok(Some(Question { evidence, ..question }))
    }

    /// Returns the question that was answered, with the evidence as it is now.
    pub fn answer(&self, index: &str, asked: Asked, decision: &Decision) -> Result<Question, Failure> {
        self.on_session(index, &Caller::default(), |change| {
            let evidence = evidence::current(change);
            Ok(Question { evidence, ..person::answer(change, asked, decision)? })
        })
    }

    /// What `run_status` reports.
    pub fn status(&self, index: &str) -> Result<serde_json::Value, Failure> {
        self.on_session(index, &Caller::reading(), |change| Ok(guided::status(change)))
    }

    pub fn abort(&self, index: &str) -> Result<(), Failure> {
        self.on_session(index, &Caller::default(), person::abort)
    }

    /// Sends a run back to an activity that it has finished.
    pub fn redo(&self, index: &str, activity: &str) -> Result<(), Failure> {
        self.on_session(index, &Caller::default(), |change| person::redo(change, activity))
    }

    /// Adds a note, which may be blank, and goes back or stops if `steering` says so.
    pub fn steer(&self, index: &str, steering: Steering<'_>, note: &str) -> Result<(), Failure> {
        self.on_session(index, &Caller::default(), |change| steering::steer(change, steering, note))
    }

    /// What [`Steering::Back`] may name.
    pub fn ways_back(&self, run: &Run, session: &Session) -> Result<Vec<String>, Failure> {
        let (corpus, mut draft) = (self.corpus_of(session)?, Draft::new(run.clone(), self.now()));
        Ok(self.engine_call(&mut draft, &session.index, &Caller::default(), (&corpus, None), |change| {
            steering::ways_back(change)
        }))
    }

    /// False if the run has the current definitions already.
    pub fn adopt(&self, index: &str) -> Result<bool, Failure> {
        let corpus = self.current_corpus();
        self.pin_for(index, &corpus)?;
        self.on_session(index, &Caller::default(), |change| {
            execute(change, Command::Adopt(&corpus))?;
            Ok(change.session().guided.as_ref().is_some_and(|machine| machine.next_definitions.is_some()))
        })
    }

    /// Copies the run that holds a session into another journal, and returns the run's index.
    pub fn copy_run(&self, index: &str, other: &dyn Storage) -> Result<String, Failure> {
        // Opening a SQLite file creates it, so a mistyped run is refused first.
        let root = self.runs()?.view(index)?.root().to_owned();
        let other = self.runs_in(self.runs()?.key().clone(), other.journal().map_err(StoreError::from)?);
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
