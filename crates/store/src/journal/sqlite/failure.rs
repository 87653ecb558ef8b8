use std::path::Path;

use rusqlite::ErrorCode;

use crate::deadline::{self, GaveUp};
use crate::journal::JournalError;

const WAY_OUT: &str = "If that is the right file, it is damaged. Stop the servers, and move it aside with its -wal and \
                       -shm files. Then restore a backup, or do without: each run goes on from its planning folder";

/// An error before the file's name is put to it. Each member of a failed group gets a copy.
#[derive(Clone)]
pub(super) enum Failure {
    Storage(String),
    Journal(JournalError),
}

impl Failure {
    pub(super) fn at(self, path: Option<&Path>) -> JournalError {
        let place = path.unwrap_or(Path::new("in memory")).display();
        match self {
            Failure::Storage(cause) => JournalError::Unavailable(format!("cannot use the journal {place}: {cause}")),
            Failure::Journal(error) => error,
        }
    }
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Failure {
        match (error.sqlite_error_code(), deadline::check()) {
            (Some(ErrorCode::DatabaseBusy), Err(gave_up)) => gave_up.into(),
            (Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase), _) => {
                Failure::Storage(format!("{error}. {WAY_OUT}"))
            }
            _ => Failure::Storage(error.to_string()),
        }
    }
}

impl From<GaveUp> for Failure {
    fn from(gave_up: GaveUp) -> Failure {
        Failure::Storage(gave_up.to_string())
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Failure {
        Failure::Storage(error.to_string())
    }
}

impl From<JournalError> for Failure {
    fn from(error: JournalError) -> Failure {
        Failure::Journal(error)
    }
}
