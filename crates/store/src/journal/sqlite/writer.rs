//! Group commit. Writers that queue behind one another share a transaction, and so one flush to disk.
//!
//! Invariant: a transaction is left open only while another writer is queued to take it over, and no writer
//! returns before the transaction that it joined has ended.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};
use rusqlite::Connection;

use super::{Failure, connection};
use crate::deadline::{self, GaveUp};

pub(super) struct Writer {
    state: Mutex<State>,
    queued: AtomicUsize,
    /// No transaction is open, and the writer in front is waiting for another process to let it begin one.
    is_shut_out: AtomicBool,
    max_group: usize,
}

struct State {
    connection: Connection,
    /// How many writers have joined the open transaction, and where they learn how it ended.
    members: usize,
    outcome: Arc<OnceLock<Result<(), Failure>>>,
}

impl Writer {
    pub(super) fn new(connection: Connection, max_group: usize) -> Writer {
        let state = State { connection, members: 0, outcome: Arc::default() };
        Writer { state: Mutex::new(state), queued: AtomicUsize::new(0), is_shut_out: AtomicBool::new(false), max_group }
    }

    /// Returns once `work` is durable. If any member of a group fails, all do, and nothing of theirs is kept.
    pub(super) fn write<T>(&self, work: impl FnOnce(&Connection) -> Result<T, Failure>) -> Result<T, Failure> {
        let mut state = self.queue()?;
        let outcome = Arc::clone(&state.outcome);
        self.is_shut_out.store(state.members == 0, Ordering::SeqCst);
        let joined = state.join();
        self.is_shut_out.store(false, Ordering::SeqCst);
        // A cancelled member writes nothing, and does not fail the others.
        let result = joined.and_then(|()| match deadline::check_cancellation() {
            Ok(()) => work(&state.connection).map(Ok),
            Err(cancelled) => Ok(Err(cancelled)),
        });
        if let Err(failure) = &result {
            state.end(Err(failure.clone()));
        } else if state.members >= self.max_group || self.queued.load(Ordering::SeqCst) == 0 {
            let committed = state.execute("COMMIT");
            state.end(committed);
        }
        drop(state);
        Ok(outcome.wait().clone().and(result)??)
    }

    /// Reads on the writing connection. It sees only committed rows if groups are of one.
    pub(super) fn read<T>(&self, work: impl FnOnce(&Connection) -> T) -> T {
        work(&self.state.lock().connection)
    }

    fn queue(&self) -> Result<MutexGuard<'_, State>, GaveUp> {
        loop {
            self.queued.fetch_add(1, Ordering::SeqCst);
            let state = self.state.try_lock_for(deadline::GLANCE);
            self.queued.fetch_sub(1, Ordering::SeqCst);
            match state {
                Some(state) => return Ok(state),
                // At any other time, a transaction may have been left open for this writer.
                None if self.is_shut_out.load(Ordering::SeqCst) => deadline::check()?,
                None => {}
            }
        }
    }
}

impl State {
    fn join(&mut self) -> Result<(), Failure> {
        self.members += 1;
        if self.members == 1 {
            self.execute("BEGIN IMMEDIATE")?;
            // A newer program may have migrated the file since this one opened it.
            connection::pending_migrations(&self.connection)?;
        }
        Ok(())
    }

    fn end(&mut self, outcome: Result<(), Failure>) {
        if !self.connection.is_autocommit() {
            // The first failure is the one to report. If this fails too, the next BEGIN does, and it is tried again.
            let _ = self.execute("ROLLBACK");
        }
        self.members = 0;
        std::mem::take(&mut self.outcome).get_or_init(|| outcome);
    }

    fn execute(&self, statement: &str) -> Result<(), Failure> {
        self.connection.prepare_cached(statement)?.execute([])?;
        Ok(())
    }
}
