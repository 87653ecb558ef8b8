//! The database behind the runs: an append-only list of entries per run, and a few lookup tables.
//!
//! A journal never looks inside an entry. Chaining, decoding and replay are the same for every database,
//! so they live above this trait.

mod postgres;
mod sql;
mod sqlite;
mod upkeep;
mod words;

use std::collections::BTreeSet;
use std::ops::Not;

use serde::{Deserialize, Serialize};

pub use postgres::{Environment, PostgresJournal};
pub use sqlite::SqliteJournal;
pub use upkeep::{Inventory, StoredSession, StoredText, Upkeep};
pub use words::words_of;

/// Opens the journal at a `postgres://` or `postgresql://` URL, or else in the SQLite file at that path.
pub fn open(location: &str, environment: &Environment) -> Result<Box<dyn Journal>, JournalError> {
    let is_setting = |word: &str| ["host=", "dbname=", "user=", "password="].iter().any(|key| word.starts_with(key));
    match location.split_once("://") {
        Some(("postgres" | "postgresql", _)) => Ok(Box::new(PostgresJournal::connect(location, environment)?)),
        None if !location.split_whitespace().any(is_setting) => Ok(Box::new(SqliteJournal::open(location)?)),
        // Taken for a path, a mistyped URL or libpq's list of settings would put its password in a file name.
        _ => {
            Err(JournalError::Unavailable("the database must be a postgres:// URL or the path of a SQLite file".into()))
        }
    }
}

/// Storage that any number of threads and processes may use at once. A wait for another ends at a
/// [deadline](crate::deadline), and what was given up is never committed later.
pub trait Journal: Send + Sync {
    /// The run that holds the session with this index.
    fn locate(&self, workspace: &str, session: &str) -> Result<Option<String>, JournalError>;

    /// The run's head and its entries numbered above `after`, from one consistent view. `None` if there is no such run.
    fn read(&self, run: RunKey<'_>, after: u64) -> Result<Option<Tail>, JournalError>;

    /// The newest snapshot. Its `number` is that of the last entry it includes.
    fn snapshot(&self, run: RunKey<'_>) -> Result<Option<Entry>, JournalError>;

    /// Commits everything in `append` or nothing. `Committed` means that it survives a power cut.
    fn append(&self, append: &Append<'_>) -> Result<Appended, JournalError>;

    /// Sessions of the workspace: those waiting for an answer first, then the most recently changed.
    fn list(&self, workspace: &str, filter: &Filter) -> Result<Vec<Listing>, JournalError>;

    /// A little about every session that the filter finds, whatever its limit and offset, in no order.
    fn hits(&self, workspace: &str, filter: &Filter) -> Result<Vec<Hit>, JournalError>;

    /// How long the activity took, in milliseconds, when it last finished in this workspace.
    fn last_duration(&self, workspace: &str, workflow: &str, activity: &str) -> Result<Option<u64>, JournalError>;

    /// Stores texts under their content hashes or other names, durably. Those already present are left alone.
    fn put_texts(&self, texts: &[(&str, &str)]) -> Result<(), JournalError>;

    /// The text for each hash, in the order asked.
    fn texts(&self, hashes: &[&str]) -> Result<Vec<Option<String>>, JournalError>;

    /// Records `fingerprint` if the journal has none yet, and returns the one on record.
    fn claim_key(&self, fingerprint: &str) -> Result<String, JournalError>;

    /// Puts `fingerprint` on record in place of another. A database that machines share keeps the one it has, so that
    /// one of them with the wrong key cannot lock out the rest.
    fn replace_key(&self, _fingerprint: &str) -> Result<(), JournalError> {
        Ok(())
    }

    /// Files the runs of one workspace under another, but for any whose index that one has already.
    fn refile(&self, from: &str, to: &str) -> Result<(), JournalError>;

    /// Every workspace that has runs, if they are all known to be on this machine. Else none.
    fn local_workspaces(&self) -> Result<Vec<String>, JournalError> {
        Ok(Vec::new())
    }

    /// Succeeds if the database answers now, and would let a writer in.
    fn ping(&self) -> Result<(), JournalError>;

    fn upkeep(&self) -> &dyn Upkeep;
}

/// Names a run: the index of its top-level session, within a workspace.
#[derive(Debug, Clone, Copy)]
pub struct RunKey<'a> {
    pub workspace: &'a str,
    pub run: &'a str,
}

/// What one call wrote, or a snapshot.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    /// Counts from 1, with no gaps.
    pub number: u64,
    /// The version of the format of `body`.
    pub format: u32,
    pub body: String,
    pub mac: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tail {
    /// The number of the last entry committed. It is stored apart from the entries, so a lost row shows.
    pub head: u64,
    pub entries: Vec<Entry>,
}

#[derive(Debug)]
pub struct Append<'a> {
    pub run: RunKey<'a>,
    /// One or more, numbered on from the head. A first entry numbered 1 creates the run.
    pub entries: &'a [Entry],
    /// Replaces the run's snapshot.
    pub snapshot: Option<&'a Entry>,
    /// Added or replaced, by index.
    pub listings: &'a [Listing],
    pub durations: &'a [ActivityDuration],
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Appended {
    Committed,
    /// Another writer moved the head, or created the run, first.
    Conflict,
    /// A session of another run of this workspace has this index.
    IndexTaken(String),
}

/// A session as run lists show it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listing {
    pub index: String,
    /// The index of its run's top-level session.
    pub run: String,
    pub parent: Option<String>,
    pub workflow: String,
    /// `running`, `completed`, `failed` or `aborted`.
    pub status: String,
    pub activity: String,
    /// The id of the open checkpoint.
    pub waiting: Option<String>,
    pub guided: bool,
    pub slug: String,
    /// The start of the user's request.
    pub request: String,
    /// The git checkout that a guided run was last driven from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkout: Option<String>,
    /// The commit that it began at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// Milliseconds since the epoch.
    pub started_at: i64,
    pub updated_at: i64,
    /// `None` in the first format, which has none of the fields after this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<u32>,
    /// Of the open question.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub serial: Option<u64>,
    /// It goes no further until its agent calls.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub awaits_agent: bool,
    /// If no agent coordinates it, the time after which no launcher does either.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub driven_until: Option<i64>,
    /// The user cancelled it, by an option that leads to `completed`.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub cancelled: bool,
    /// What a search looks in. Only the database reads it, and counts on its being last.
    #[serde(skip_deserializing, skip_serializing_if = "String::is_empty")]
    pub words: String,
}

#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub status: Option<String>,
    pub workflow: Option<String>,
    pub slug: Option<String>,
    pub only_guided: bool,
    pub only_waiting: bool,
    pub only_children: bool,
    /// Only these sessions, unless it is empty.
    pub indexes: Vec<String>,
    /// From [`words_of`]. Each must be part of a word of the session's request, index or workflow.
    pub words: BTreeSet<String>,
    pub offset: u64,
    /// `None` lists them all.
    pub limit: Option<u64>,
}

/// Enough of a session to count it and to place it in a list.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hit {
    pub index: String,
    pub status: String,
    pub is_waiting: bool,
    pub updated_at: i64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ActivityDuration {
    pub workflow: String,
    pub activity: String,
    pub millis: u64,
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum JournalError {
    /// The database is away, full or unwritable. The message names it, without any password.
    #[error("{0}")]
    Unavailable(String),
    #[error(
        "the journal has schema version {found}, and this workflow-server knows up to {known}. \
         Upgrade workflow-server; nothing was changed"
    )]
    Newer { found: u32, known: u32 },
}
