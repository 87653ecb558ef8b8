use rusqlite::params;

use super::{SqliteJournal, connection, first_column, insert_texts, prepare, rows, text, unsigned};
use crate::journal::{Inventory, JournalError, RunKey, StoredSession, StoredText, Upkeep, sql, upkeep};

impl Upkeep for SqliteJournal {
    fn inventory(&self) -> Result<Inventory, JournalError> {
        self.reading(|connection| {
            let texts = rows(connection, upkeep::TEXTS, [], |row| {
                Ok(StoredText { name: text(row, 0)?, is_manifest: row.get(1)? })
            })?;
            let sessions = rows(connection, upkeep::SESSIONS, [], |row| {
                let (index, workspace, run) = (text(row, 0)?, text(row, 1)?, text(row, 2)?);
                Ok(StoredSession { index, workspace, run, head: unsigned(row, 3)? })
            })?;
            Ok(Inventory { texts, sessions })
        })
    }

    fn remove_run(&self, run: RunKey<'_>, head: u64, texts: &[(&str, &str)]) -> Result<bool, JournalError> {
        self.writing(|connection| {
            let as_seen = params![run.workspace, run.run, sql::integer(head)];
            if first_column(connection, upkeep::REMOVE_RUN, as_seen)?.is_empty() {
                return Ok(false);
            }
            for statement in upkeep::REMOVE_PARTS {
                prepare(connection, statement)?.execute([run.workspace, run.run])?;
            }
            insert_texts(connection, texts).map(|()| true)
        })
    }

    fn remove_texts(&self, names: &[&str], basis: &Inventory) -> Result<bool, JournalError> {
        self.writing(|connection| {
            let counts = connection.query_row(upkeep::COUNTS, [], |row| Ok((unsigned(row, 0)?, unsigned(row, 1)?)))?;
            if basis.counts() != counts {
                return Ok(false);
            }
            for name in names {
                prepare(connection, "DELETE FROM texts WHERE hash = $1")?.execute([name])?;
            }
            Ok(true)
        })
    }

    /// Not on the writer's connection, since it cannot be part of a transaction.
    fn compact(&self) -> Result<(), JournalError> {
        self.reading(|connection| {
            connection::pending_migrations(connection)?;
            if connection.query_row("PRAGMA freelist_count", [], |row| unsigned(row, 0))? > 0 {
                connection.execute_batch("VACUUM")?;
            }
            Ok(connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?)
        })
    }

    fn bytes(&self) -> Result<u64, JournalError> {
        let query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        self.reading(|connection| Ok(connection.query_row(query, [], |row| unsigned(row, 0))?))
    }
}
