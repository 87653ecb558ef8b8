//! Lends PostgreSQL connections to blocking callers, and ends a wait when the database is away or the time is up.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use deadpool::managed::{self, Metrics, Object, PoolError, RecycleError, RecycleResult};
use tokio::runtime::Runtime;
use tokio::sync::Mutex;
use tokio::time::sleep;
use tokio_postgres::Client;

use super::connector::{Connection, Connector, Unreached};
use super::failure::Failure;
use super::schema;
use crate::deadline::{self, GaveUp};
use crate::journal::JournalError;

const MAX_CONNECTIONS: usize = 16;
/// A call that takes longer checks, this often, that the database still answers.
const PATIENCE: Duration = Duration::from_millis(500);
const PROBE_LIMIT: Duration = Duration::from_millis(1500);

/// Whatever the server's defaults, a commit must be durable and a writer must wait for another, not fail. A replica
/// that freezes before it commits must not keep its locks. Nothing outlasts the transaction, as a pooler requires.
///
/// A server that waits for a lock does not notice that its client has gone, so it gets a limit of its own, just after
/// ours. The driver's request to cancel would crash PgBouncer 1.18.
pub(super) fn begin() -> String {
    format!(
        "BEGIN ISOLATION LEVEL READ COMMITTED;
        SET LOCAL idle_in_transaction_session_timeout = '10s';
        SET LOCAL statement_timeout = {};
        SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'",
        deadline::limit().saturating_add(PATIENCE).as_millis().min(i32::MAX as u128)
    )
}

pub(super) struct Pool {
    connections: managed::Pool<Manager>,
    /// When the last probe ended, and why the database was away if it was. Slow calls share one probe.
    last_probe: Mutex<Option<(Instant, Option<String>)>>,
    /// The last call failed, perhaps on a lock. Until one succeeds, reads too run in a transaction, for its limit.
    is_stalled: AtomicBool,
    /// Drives the connections even while they are idle, so a closed one is noticed. `None` only during drop.
    runtime: Option<Runtime>,
}

impl Pool {
    pub(super) fn new(connector: Connector) -> Result<Pool, String> {
        let connections = managed::Pool::builder(Manager(connector)).max_size(MAX_CONNECTIONS).build();
        let connections = connections.map_err(|error| error.to_string())?;
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("postgres")
            .enable_all()
            .build()
            .map_err(|error| error.to_string())?;
        Ok(Pool {
            connections,
            last_probe: Mutex::default(),
            is_stalled: AtomicBool::default(),
            runtime: Some(runtime),
        })
    }

    /// Blocks until `work` is done. If its connection is lost, `work` runs once more, on a new one.
    pub(super) fn read<T>(&self, work: impl AsyncFn(&Client) -> Result<T, Failure>) -> Result<T, JournalError> {
        if self.is_stalled.load(Ordering::Relaxed) { self.write(work) } else { self.without_transaction(work) }
    }

    pub(super) fn without_transaction<T>(
        &self,
        work: impl AsyncFn(&Client) -> Result<T, Failure>,
    ) -> Result<T, JournalError> {
        self.run(work, &Cell::new(false))
    }

    /// The same in a transaction. The commit takes a round trip of its own, so work that is given up never commits.
    pub(super) fn write<T>(&self, work: impl AsyncFn(&Client) -> Result<T, Failure>) -> Result<T, JournalError> {
        let (is_committing, begin) = (Cell::new(false), begin());
        let transaction = async |client: &Client| {
            let (begun, value) = tokio::join!(biased; client.batch_execute(&begin), work(client));
            begun?;
            let value = value?;
            deadline::check_cancellation().map_err(|cancelled| Failure::Other(cancelled.to_string()))?;
            is_committing.set(true);
            client.batch_execute("COMMIT").await?;
            Ok(value)
        };
        self.run(transaction, &is_committing)
    }

    fn run<T>(
        &self,
        work: impl AsyncFn(&Client) -> Result<T, Failure>,
        is_committing: &Cell<bool>,
    ) -> Result<T, JournalError> {
        let attempts = async {
            let mut result = self.attempt(&work).await;
            if let Err(Failure::ConnectionLost(_)) = result {
                self.close_idle();
                if !is_committing.get() {
                    result = self.attempt(&work).await;
                }
            }
            result
        };
        let bounded = async {
            tokio::select! {
                biased;
                result = attempts => result,
                gave_up = until_given_up(is_committing) => Err(Failure::Other(gave_up.to_string())),
                cause = self.until_away() => {
                    self.close_idle();
                    Err(Failure::Other(cause))
                }
            }
        };
        let runtime = self.runtime.as_ref().expect("the pool is not being dropped");
        let result = deadline::waiting(|| runtime.block_on(bounded));
        self.is_stalled.store(result.is_err(), Ordering::Relaxed);
        result.map_err(|failure| match failure {
            Failure::Journal(error) => error,
            Failure::ConnectionLost(cause) | Failure::Other(cause) => {
                let doubt = ". That was during a write, which may have been recorded. Check the run's status";
                let (label, doubt) = (self.connector().label(), if is_committing.get() { doubt } else { "" });
                JournalError::Unavailable(format!("cannot use the database at {label}: {cause}{doubt}"))
            }
        })
    }

    async fn attempt<T>(&self, work: &impl AsyncFn(&Client) -> Result<T, Failure>) -> Result<T, Failure> {
        let connection = self.connections.get().await.map_err(|error| match error {
            PoolError::Backend(cause) => Failure::Other(cause),
            error => Failure::Other(error.to_string()),
        })?;
        let is_new = Object::metrics(&connection).recycled.is_none();
        let mut loan = Loan(Some(connection));
        let client = &loan.0.as_ref().expect("it was just lent").client;
        if is_new {
            schema::prepare(client).await?;
        }
        work(client).await.inspect(|_| drop(loan.0.take()))
    }

    fn connector(&self) -> &Connector {
        &self.connections.manager().0
    }

    /// When one connection has gone stale, so have the others.
    fn close_idle(&self) {
        self.connections.retain(|_, _| false);
    }

    /// Long before the deadline, this tells a database that is away from one that is busy.
    async fn until_away(&self) -> String {
        loop {
            sleep(PATIENCE).await;
            let mut last_probe = self.last_probe.lock().await;
            if last_probe.as_ref().is_none_or(|(ended, _)| ended.elapsed() >= PATIENCE) {
                let unreached = self.connector().connect_within(PROBE_LIMIT).await.err();
                *last_probe = Some((Instant::now(), unreached.filter(|it| it.is_away).map(|it| it.cause)));
            }
            if let Some((_, Some(cause))) = &*last_probe {
                return cause.clone();
            }
        }
    }
}

/// A commit that has been sent cannot be called back, so it is waited for even by a cancelled call.
async fn until_given_up(is_committing: &Cell<bool>) -> GaveUp {
    loop {
        sleep(deadline::GLANCE).await;
        if let Err(gave_up) = if is_committing.get() { deadline::check_time() } else { deadline::check() } {
            return gave_up;
        }
    }
}

impl Drop for Pool {
    /// Dropping a runtime waits for its threads, which panics inside another runtime.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

struct Manager(Connector);

impl managed::Manager for Manager {
    type Type = Connection;
    type Error = String;

    async fn create(&self) -> Result<Connection, String> {
        self.0.connect().await.map_err(|Unreached { cause, .. }| cause)
    }

    async fn recycle(&self, connection: &mut Connection, _: &Metrics) -> RecycleResult<String> {
        if connection.client.is_closed() { Err(RecycleError::message("it was closed")) } else { Ok(()) }
    }
}

/// Closes a connection whose work failed or was given up: it may be unprepared, or in a transaction.
struct Loan(Option<Object<Manager>>);

impl Drop for Loan {
    fn drop(&mut self) {
        drop(self.0.take().map(Object::take));
    }
}
