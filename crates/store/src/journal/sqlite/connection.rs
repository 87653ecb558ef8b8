//! Opens SQLite connections and brings the schema up to date.

use std::path::Path;
use std::time::Duration;
use std::{io, thread};

use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior};

use super::Failure;
use crate::journal::sql;
use crate::{deadline, files};

/// Never edit one that has been released: add another.
const MIGRATIONS: &[&str] = &[include_str!("schema_1.sql")];
/// SQLite's own handler backs off to 100 ms, and meanwhile a busy process takes the lock again and again.
const BUSY_PAUSE: Duration = Duration::from_micros(500);
/// More than there are statements.
const CACHED_STATEMENTS: usize = 32;

/// Creates an empty private file unless one exists. SQLite gives its side files the same mode.
pub(super) fn create_file(path: &Path) -> io::Result<()> {
    if path.try_exists()? {
        return Ok(());
    }
    let directory = path.parent().unwrap_or(path);
    files::create_private_dir(directory)?;
    // Closing a descriptor drops the process's locks on that file, so it is closed before SQLite can find it.
    match tempfile::NamedTempFile::new_in(directory)?.into_temp_path().persist_noclobber(path) {
        Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => Err(failure.error),
        _ => files::sync_dir(directory),
    }
}

pub(super) fn open(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = Connection::open_with_flags(path, flags)?;
    connection.busy_handler(Some(pause))?;
    connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
    // On macOS, only `fullfsync` reaches the disk. The size limit shrinks the log after a burst.
    connection
        .execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 16777216")?;
    Ok(connection)
}

/// Takes the write lock only if there is something to do.
pub(super) fn migrate(connection: &Connection) -> Result<(), Failure> {
    let is_current = pending_migrations(connection)?.is_empty();
    use_write_ahead_log(connection)?;
    if is_current {
        return Ok(());
    }
    let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
    // Another process may have done it while this one waited for the lock.
    for migration in pending_migrations(&transaction)? {
        transaction.execute_batch(migration)?;
    }
    transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
    Ok(transaction.commit()?)
}

/// Fails if the schema is newer than this program.
pub(super) fn pending_migrations(connection: &Connection) -> Result<&'static [&'static str], Failure> {
    let found = connection.prepare_cached("PRAGMA user_version")?.query_row([], |row| row.get(0))?;
    Ok(sql::pending(MIGRATIONS, found)?)
}

/// The switch upgrades a read lock, and for that SQLite reports contention without asking the busy handler.
fn use_write_ahead_log(connection: &Connection) -> rusqlite::Result<()> {
    loop {
        match connection.execute_batch("PRAGMA journal_mode = WAL") {
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && pause(0) => {}
            switched => return switched,
        }
    }
}

/// Returns whether to try again.
fn pause(_earlier_pauses: i32) -> bool {
    thread::sleep(BUSY_PAUSE);
    deadline::check().is_ok()
}
