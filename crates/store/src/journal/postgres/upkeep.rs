use std::time::Duration;

use super::statement::query;
use super::{PostgresJournal, column, insert_texts, text, unsigned};
use crate::deadline;
use crate::journal::{Inventory, JournalError, RunKey, StoredSession, StoredText, Upkeep, sql, upkeep};

const TABLES: &str = "runs, entries, snapshots, sessions, texts";
/// A vacuum waits for no lock, and keeps nobody waiting.
const VACUUM_LIMIT: Duration = Duration::from_secs(3600);

impl Upkeep for PostgresJournal {
    fn inventory(&self) -> Result<Inventory, JournalError> {
        let texts =
            self.rows(upkeep::TEXTS, &[], |row| Ok(StoredText { name: text(row, 0)?, is_manifest: row.try_get(1)? }))?;
        let sessions = self.rows(upkeep::SESSIONS, &[], |row| {
            let (index, workspace, run) = (text(row, 0)?, text(row, 1)?, text(row, 2)?);
            Ok(StoredSession { index, workspace, run, head: unsigned(row, 3)? })
        })?;
        Ok(Inventory { texts, sessions })
    }

    fn remove_run(&self, run: RunKey<'_>, head: u64, texts: &[(&str, &str)]) -> Result<bool, JournalError> {
        let (workspace, run) = (run.workspace.as_bytes(), run.run.as_bytes());
        self.pool.write(async |client| {
            if query(client, upkeep::REMOVE_RUN, &[&workspace, &run, &sql::integer(head)]).await?.is_empty() {
                return Ok(false);
            }
            for statement in upkeep::REMOVE_PARTS {
                query(client, statement, &[&workspace, &run]).await?;
            }
            insert_texts(client, texts).await.map(|()| true)
        })
    }

    fn remove_texts(&self, names: &[&str], basis: &Inventory) -> Result<bool, JournalError> {
        self.pool.write(async |client| {
            query(client, "LOCK TABLE sessions, texts IN SHARE ROW EXCLUSIVE MODE", &[]).await?;
            let row = client.query_typed_one(upkeep::COUNTS, &[]).await?;
            let counts = (unsigned(&row, 0)?, unsigned(&row, 1)?);
            if basis.counts() != counts {
                return Ok(false);
            }
            query(client, "DELETE FROM texts WHERE hash = ANY ($1)", &[&column(names, |name| name.as_bytes())]).await?;
            Ok(true)
        })
    }

    /// Not `FULL`, which would stop every replica for as long as it took.
    fn compact(&self) -> Result<(), JournalError> {
        let statement = format!("VACUUM (SKIP_LOCKED) {TABLES}");
        deadline::with_limit(VACUUM_LIMIT, || {
            self.pool.without_transaction(async |client| Ok(client.batch_execute(&statement).await?))
        })
    }

    fn bytes(&self) -> Result<u64, JournalError> {
        let statement = format!("SELECT pg_total_relation_size(name) FROM unnest('{{{TABLES}}}'::regclass[]) name");
        Ok(self.rows(&statement, &[], |row| unsigned(row, 0))?.into_iter().sum())
    }
}
