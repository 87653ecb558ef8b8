//! Lends PostgreSQL connections to blocking callers, and tells a database that is away from one that is busy.

use std::time::{Duration, Instant};

use deadpool_postgres::{Client, Manager, PoolError};
use tokio::runtime::Runtime;
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

use super::address::Address;
use super::{Failure, describe, schema};
use crate::journal::JournalError;

const MAX_CONNECTIONS: usize = 16;
/// A call that takes longer checks, this often, that the database still answers.
const PATIENCE: Duration = Duration::from_millis(500);
const PROBE_LIMIT: Duration = Duration::from_millis(1500);
/// Ends an attempt that hangs although later ones get through.
const CONNECT_LIMIT: Duration = Duration::from_secs(5);

pub(super) struct Pool {
    address: Address,
    connections: deadpool_postgres::Pool,
    /// When the last probe ended, and why the database was away if it was. Slow calls share one probe.
    last_probe: Mutex<Option<(Instant, Option<String>)>>,
    /// Drives the connections even while they are idle, so a closed one is noticed. `None` only during drop.
    runtime: Option<Runtime>,
}

impl Pool {
    pub(super) fn new(address: Address) -> Result<Pool, String> {
        let connections = deadpool_postgres::Pool::builder(Manager::new(address.config.clone(), address.tls.clone()))
            .max_size(MAX_CONNECTIONS)
            .create_timeout(Some(CONNECT_LIMIT))
            .runtime(deadpool_postgres::Runtime::Tokio1)
            .build()
            .map_err(|error| error.to_string())?;
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("postgres")
            .enable_all()
            .build()
            .map_err(|error| error.to_string())?;
        Ok(Pool { address, connections, last_probe: Mutex::default(), runtime: Some(runtime) })
    }

    /// Blocks until `work` is done. If its connection is lost, `work` runs once more, on a new one.
    pub(super) fn run<T>(&self, work: impl AsyncFn(&Client) -> Result<T, Failure>) -> Result<T, JournalError> {
        let attempts = async {
            match self.attempt(&work).await {
                Err(Failure::ConnectionLost(_)) => {
                    self.close_idle();
                    self.attempt(&work).await
                }
                result => result,
            }
        };
        let result = self.runtime.as_ref().expect("the pool is not being dropped").block_on(async {
            tokio::select! {
                biased;
                result = attempts => result,
                cause = self.until_away() => {
                    self.close_idle();
                    Err(Failure::Other(cause))
                }
            }
        });
        result.map_err(|failure| match failure {
            Failure::Journal(error) => error,
            Failure::ConnectionLost(cause) | Failure::Other(cause) => {
                JournalError::Unavailable(format!("cannot use the database at {}: {cause}", self.address.label()))
            }
        })
    }

    async fn attempt<T>(&self, work: &impl AsyncFn(&Client) -> Result<T, Failure>) -> Result<T, Failure> {
        let mut loan = Loan(None);
        let client = loan.0.insert(self.connections.get().await.map_err(|error| match error {
            PoolError::Backend(error) => Failure::Other(describe(&error)),
            error => Failure::Other(error.to_string()),
        })?);
        if Client::metrics(client).recycled.is_none() {
            schema::prepare(client).await?;
        }
        let value = work(client).await?;
        drop(loan.0.take());
        Ok(value)
    }

    /// When one connection has gone stale, so have the others.
    fn close_idle(&self) {
        self.connections.retain(|_, _| false);
    }

    /// A fixed deadline would also fail calls that only wait their turn, or read a long run.
    async fn until_away(&self) -> String {
        loop {
            sleep(PATIENCE).await;
            let mut last_probe = self.last_probe.lock().await;
            if last_probe.as_ref().is_none_or(|(ended, _)| ended.elapsed() >= PATIENCE) {
                let cause = self.probe().await;
                *last_probe = Some((Instant::now(), cause));
            }
            if let Some((_, Some(cause))) = &*last_probe {
                return cause.clone();
            }
        }
    }

    /// Why the database is away, if it is. A refusal, such as for too many connections, is still an answer.
    async fn probe(&self) -> Option<String> {
        match timeout(PROBE_LIMIT, self.address.config.connect(self.address.tls.clone())).await {
            Ok(Err(error)) if error.code().is_none() => Some(describe(&error)),
            Ok(_) => None,
            Err(_) => Some("it does not answer".into()),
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

/// Closes a connection whose work failed or was abandoned: it may be unprepared, or in the middle of a statement.
struct Loan(Option<Client>);

impl Drop for Loan {
    fn drop(&mut self) {
        drop(self.0.take().map(Client::take));
    }
}
