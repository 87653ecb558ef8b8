//! The journal in one SQLite file, which any number of processes may share.

mod connection;
mod failure;
mod upkeep;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rusqlite::{CachedStatement, Connection, OptionalExtension, Params, Row, ToSql, params, params_from_iter};

use super::{Append, Appended, Entry, Filter, Hit, Journal, JournalError, Listing, RunKey, Tail, Upkeep, sql};
use crate::deadline;
use failure::Failure;
use writer::Writer;

/// Bounds how long the first writer of a group waits, and how long other processes are kept out.
const MAX_GROUP: usize = 64;
const MAX_IDLE_READERS: usize = 16;
const DIALECT: sql::Dialect<'_> = sql::Dialect {
    table: "sessions",
    older_words: r#"'"words":"' || session || ' ' || workflow || ' ' || (listing -> 'request')"#,
    brace: "'{'",
};

pub struct SqliteJournal {
    /// `None` in memory, where the writer's connection is the only one.
    path: Option<PathBuf>,
    writer: Writer,
    idle_readers: Mutex<Vec<Connection>>,
}

impl SqliteJournal {
    /// Creates the file and its directory if need be, and migrates the schema.
    pub fn open(path: impl AsRef<Path>) -> Result<SqliteJournal, JournalError> {
        let path = path.as_ref();
        let open = || {
            let path = std::path::absolute(path)?;
            connection::create_file(&path)?;
            SqliteJournal::new(connection::open(&path)?, Some(path), MAX_GROUP)
        };
        deadline::waiting(open).map_err(|failure| failure.at(Some(path)))
    }

    /// A journal that is lost when dropped.
    pub fn in_memory() -> Result<SqliteJournal, JournalError> {
        let open = || SqliteJournal::new(Connection::open_in_memory()?, None, 1);
        open().map_err(|failure| failure.at(None))
    }

    fn new(connection: Connection, path: Option<PathBuf>, max_group: usize) -> Result<SqliteJournal, Failure> {
        connection::migrate(&connection)?;
        Ok(SqliteJournal { path, writer: Writer::new(connection, max_group), idle_readers: Mutex::default() })
    }

    fn writing<T>(&self, work: impl FnOnce(&Connection) -> Result<T, Failure>) -> Result<T, JournalError> {
        deadline::waiting(|| self.writer.write(work)).map_err(|failure| failure.at(self.path.as_deref()))
    }

    fn reading<T>(&self, work: impl FnOnce(&Connection) -> Result<T, Failure>) -> Result<T, JournalError> {
        let read = || {
            let Some(path) = &self.path else { return self.writer.read(work) };
            let idle = self.idle_readers().pop();
            let reader = idle.map_or_else(|| connection::open(path), Ok)?;
            let value = work(&reader)?;
            let mut idle = self.idle_readers();
            if idle.len() < MAX_IDLE_READERS {
                idle.push(reader);
            }
            Ok(value)
        };
        deadline::waiting(read).map_err(|failure| failure.at(self.path.as_deref()))
    }

    fn idle_readers(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle_readers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Journal for SqliteJournal {
    fn locate(&self, workspace: &str, session: &str) -> Result<Option<String>, JournalError> {
        self.reading(|connection| first_row(connection, sql::LOCATE, [workspace, session], |row| text(row, 0)))
    }

    fn read(&self, run: RunKey<'_>, after: u64) -> Result<Option<Tail>, JournalError> {
        self.reading(|connection| {
            let mut statement = prepare(connection, sql::READ)?;
            let mut rows = statement.query(params![run.workspace, run.run, sql::integer(after)])?;
            let (mut head, mut entries) = (None, Vec::new());
            while let Some(row) = rows.next()? {
                head = Some(unsigned(row, 4)?);
                if row.get::<_, Option<i64>>(0)?.is_some() {
                    entries.push(entry(row)?);
                }
            }
            Ok(head.map(|head| Tail { head, entries }))
        })
    }

    fn snapshot(&self, run: RunKey<'_>) -> Result<Option<Entry>, JournalError> {
        self.reading(|connection| first_row(connection, sql::SNAPSHOT, [run.workspace, run.run], entry))
    }

    fn append(&self, append: &Append<'_>) -> Result<Appended, JournalError> {
        let (expected_head, new_head) = sql::heads(append);
        self.writing(|connection| {
            // Checking before any write leaves nothing to undo in a transaction that others share.
            if let Some(refusal) = refusal(connection, append, expected_head)? {
                return Ok(refusal);
            }
            insert_entries(connection, append, new_head)?;
            update_lookups(connection, append)?;
            Ok(Appended::Committed)
        })
    }

    fn list(&self, workspace: &str, filter: &Filter) -> Result<Vec<Listing>, JournalError> {
        let conditions = sql::conditions(filter);
        // SQLite has no statistics by which to tell that a slug is rarer than a status.
        let index = conditions.first().map_or("workspace", |(column, _)| column);
        let table = &format!("sessions INDEXED BY sessions_by_{index}");
        let query = sql::list(&sql::Dialect { table, ..DIALECT }, filter);
        let ((limit, offset), values) = (sql::limit_and_offset(filter), sql::values(filter));
        let mut parameters: Vec<&dyn ToSql> = vec![&workspace, &limit, &offset];
        parameters.extend(values.iter().map(|value| value as &dyn ToSql));
        self.reading(|connection| {
            let mut statement = prepare(connection, &query)?;
            let rows = statement.query_map(params_from_iter(parameters), |row| text(row, 0))?;
            rows.map(|json| Ok(sql::decode_listing(&json?)?)).collect()
        })
    }

    fn hits(&self, workspace: &str, filter: &Filter) -> Result<Vec<Hit>, JournalError> {
        let table = "sessions INDEXED BY sessions_by_status";
        let query = sql::hits(&sql::Dialect { table, ..DIALECT }, filter);
        let parameters = [workspace.to_owned()].into_iter().chain(sql::values(filter));
        let hit = |row: &Row<'_>| {
            Ok(Hit { index: text(row, 0)?, status: text(row, 1)?, is_waiting: row.get(2)?, updated_at: row.get(3)? })
        };
        self.reading(|connection| rows(connection, &query, params_from_iter(parameters), hit))
    }

    fn last_duration(&self, workspace: &str, workflow: &str, activity: &str) -> Result<Option<u64>, JournalError> {
        let key = [workspace, workflow, activity];
        self.reading(|connection| first_row(connection, sql::LAST_DURATION, key, |row| unsigned(row, 0)))
    }

    fn put_texts(&self, texts: &[(&str, &str)]) -> Result<(), JournalError> {
        self.writing(|connection| insert_texts(connection, texts))
    }

    fn texts(&self, hashes: &[&str]) -> Result<Vec<Option<String>>, JournalError> {
        let query = "SELECT body FROM texts WHERE hash = $1";
        self.reading(|connection| {
            hashes.iter().map(|hash| first_row(connection, query, [hash], |row| text(row, 0))).collect()
        })
    }

    fn claim_key(&self, fingerprint: &str) -> Result<String, JournalError> {
        self.writing(|connection| {
            prepare(connection, sql::CLAIM_KEY)?.execute([fingerprint])?;
            Ok(prepare(connection, sql::CLAIMED_KEY)?.query_row([], |row| text(row, 0))?)
        })
    }

    fn replace_key(&self, fingerprint: &str) -> Result<(), JournalError> {
        let query = "REPLACE INTO settings VALUES ('key_fingerprint', $1)";
        self.writing(|connection| Ok(prepare(connection, query)?.execute([fingerprint]).map(drop)?))
    }

    fn refile(&self, from: &str, to: &str) -> Result<(), JournalError> {
        self.writing(|connection| {
            for run in first_column(connection, sql::MOVABLE_RUNS, [from, to])? {
                for table in sql::TABLES_OF_RUNS {
                    let statement = format!("UPDATE {table} SET workspace = $2 WHERE workspace = $1 AND run = $3");
                    prepare(connection, &statement)?.execute([from, to, &run])?;
                }
            }
            Ok(())
        })
    }

    fn local_workspaces(&self) -> Result<Vec<String>, JournalError> {
        self.reading(|connection| first_column(connection, "SELECT DISTINCT workspace FROM runs", []))
    }

    fn upkeep(&self) -> &dyn Upkeep {
        self
    }

    fn ping(&self) -> Result<(), JournalError> {
        // Each transaction checks the schema, and one that writes nothing flushes nothing.
        self.writing(|_| Ok(()))
    }
}

fn refusal(connection: &Connection, append: &Append<'_>, expected_head: i64) -> Result<Option<Appended>, Failure> {
    let RunKey { workspace, run } = append.run;
    let query = "SELECT head FROM runs WHERE workspace = $1 AND run = $2";
    if first_row(connection, query, [workspace, run], |row| row.get(0))?.unwrap_or(0_i64) != expected_head {
        return Ok(Some(Appended::Conflict));
    }
    for listing in append.listings {
        let holder = first_row(connection, sql::LOCATE, [workspace, &listing.index], |row| text(row, 0))?;
        if holder.is_some_and(|holder| holder != run) {
            return Ok(Some(Appended::IndexTaken(listing.index.clone())));
        }
    }
    Ok(None)
}

fn insert_entries(connection: &Connection, append: &Append<'_>, new_head: i64) -> rusqlite::Result<()> {
    let RunKey { workspace, run } = append.run;
    let insert = |query, entry: &Entry| {
        let row = params![workspace, run, sql::integer(entry.number), entry.format, entry.body, entry.mac];
        prepare(connection, query)?.execute(row)
    };
    prepare(connection, "REPLACE INTO runs VALUES ($1, $2, $3)")?.execute(params![workspace, run, new_head])?;
    for entry in append.entries {
        insert("INSERT INTO entries VALUES ($1, $2, $3, $4, $5, $6)", entry)?;
    }
    if let Some(snapshot) = append.snapshot {
        insert("REPLACE INTO snapshots VALUES ($1, $2, $3, $4, $5, $6)", snapshot)?;
    }
    Ok(())
}

fn insert_texts(connection: &Connection, texts: &[(&str, &str)]) -> Result<(), Failure> {
    let mut statement = prepare(connection, "INSERT INTO texts VALUES ($1, $2) ON CONFLICT DO NOTHING")?;
    for text in texts {
        statement.execute(*text)?;
    }
    Ok(())
}

fn update_lookups(connection: &Connection, append: &Append<'_>) -> rusqlite::Result<()> {
    let RunKey { workspace, run } = append.run;
    for listing in append.listings {
        let Listing { index, status, workflow, slug, waiting, updated_at, .. } = listing;
        let json = sql::encode_listing(listing);
        let row = params![workspace, index, run, status, workflow, slug, waiting.is_some(), updated_at, json];
        prepare(connection, "REPLACE INTO sessions VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)")?.execute(row)?;
    }
    for duration in append.durations {
        let row = params![workspace, duration.workflow, duration.activity, sql::integer(duration.millis)];
        prepare(connection, "REPLACE INTO durations VALUES ($1, $2, $3, $4)")?.execute(row)?;
    }
    Ok(())
}

/// SQLite takes `$2` for a name, and numbers names as they appear. `?2` is a position.
fn prepare<'a>(connection: &'a Connection, query: &str) -> rusqlite::Result<CachedStatement<'a>> {
    connection.prepare_cached(&query.replace('$', "?"))
}

fn first_row<T>(
    connection: &Connection,
    query: &str,
    parameters: impl Params,
    decode: impl FnOnce(&Row<'_>) -> rusqlite::Result<T>,
) -> Result<Option<T>, Failure> {
    Ok(prepare(connection, query)?.query_row(parameters, decode).optional()?)
}

fn first_column(connection: &Connection, query: &str, parameters: impl Params) -> Result<Vec<String>, Failure> {
    rows(connection, query, parameters, |row| text(row, 0))
}

fn rows<T>(
    connection: &Connection,
    query: &str,
    parameters: impl Params,
    decode: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
) -> Result<Vec<T>, Failure> {
    Ok(prepare(connection, query)?.query_map(parameters, decode)?.collect::<Result<_, _>>()?)
}

fn entry(row: &Row<'_>) -> rusqlite::Result<Entry> {
    Ok(Entry { number: unsigned(row, 0)?, format: row.get(1)?, body: text(row, 2)?, mac: text(row, 3)? })
}

/// Lossy, so that a damaged row is reported by the check of its MAC, which knows the run and the entry.
fn text(row: &Row<'_>, column: usize) -> rusqlite::Result<String> {
    Ok(String::from_utf8_lossy(row.get_ref(column)?.as_bytes()?).into_owned())
}

fn unsigned(row: &Row<'_>, column: usize) -> rusqlite::Result<u64> {
    row.get(column).map(i64::cast_unsigned)
}
