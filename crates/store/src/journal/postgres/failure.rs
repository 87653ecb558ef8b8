use std::error::Error;

use tokio_postgres::error::{Severity, SqlState};

use crate::journal::JournalError;

/// An error before the database's name is put to it.
pub(super) enum Failure {
    ConnectionLost(String),
    Other(String),
    Journal(JournalError),
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Failure {
        let is_lost = error.is_closed()
            || error.source().is_some_and(|source| source.is::<std::io::Error>())
            || error.as_db_error().is_some_and(|error| error.parsed_severity() == Some(Severity::Fatal));
        let advice = match error.code() {
            Some(&SqlState::DATA_CORRUPTED) => {
                ". Restore it from a backup, or name a new database: each run then goes on from its planning folder"
            }
            Some(&SqlState::INDEX_CORRUPTED) => ". Run REINDEX DATABASE on it",
            _ => "",
        };
        if is_lost { Failure::ConnectionLost(describe(&error)) } else { Failure::Other(describe(&error) + advice) }
    }
}

impl From<JournalError> for Failure {
    fn from(error: JournalError) -> Failure {
        Failure::Journal(error)
    }
}

/// The driver's own text is only a category. The server's details are left out, because they quote rows.
pub(super) fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(error), _) => error.message().to_owned(),
        (None, Some(source)) => format!("{error}: {source}"),
        (None, None) => error.to_string(),
    }
}
