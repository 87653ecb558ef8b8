//! Accepts connections, closes those that nobody uses, and drains them all on a signal.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;
use tokio::task::{Id, JoinSet};
use tokio::time::{sleep, timeout};
use workflow_telemetry::metrics;

use super::limits::Limits;

/// How long a connection that is told to close may take over its request.
const DRAIN_LIMIT: Duration = Duration::from_secs(10);
const MAX_HEAD_BYTES: usize = 64 << 10;
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

struct Connection {
    last_used: Mutex<Instant>,
    close: Notify,
}

pub(super) async fn serve(listener: TcpListener, router: Router, limits: Limits) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let address = listener.local_addr()?;
    tracing::info!(%address, url = format!("http://{address}/mcp"), "listening");
    let (mut tasks, mut open) = (JoinSet::new(), HashMap::new());
    loop {
        tokio::select! {
            biased;
            _ = terminate.recv() => break,
            _ = interrupt.recv() => break,
            Some(ended) = tasks.join_next_with_id() => {
                open.remove(&ended.map_or_else(|error| error.id(), |(id, _)| id));
            }
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => {
                    if open.len() >= limits.connections {
                        close_longest_unused(&mut open);
                    }
                    let connection = Arc::new(Connection { last_used: Instant::now().into(), close: Notify::new() });
                    let task = tasks.spawn(connection.clone().serve(stream, router.clone(), limits.idle));
                    open.insert(task.id(), connection);
                }
                Err(error) => {
                    tracing::warn!(%error, "could not accept a connection");
                    close_longest_unused(&mut open);
                    sleep(ACCEPT_PAUSE).await;
                }
            },
        }
        metrics::connections(tasks.len());
    }
    drop(listener);
    for connection in open.values() {
        connection.close.notify_one();
    }
    tracing::info!(connections = tasks.len(), "draining");
    let is_drained = tasks.join_all().await.into_iter().all(|is_finished| is_finished);
    is_drained.then_some(()).with_context(|| format!("requests were still under way after {DRAIN_LIMIT:?}"))
}

fn close_longest_unused(open: &mut HashMap<Id, Arc<Connection>>) {
    let oldest = open.iter().min_by_key(|(_, connection)| *connection.last_used()).map(|(id, _)| *id);
    if let Some(connection) = oldest.and_then(|id| open.remove(&id)) {
        connection.close.notify_one();
    }
}

impl Connection {
    /// False if a request had to be cut off.
    async fn serve(self: Arc<Self>, stream: TcpStream, router: Router, idle: Duration) -> bool {
        stream.set_nodelay(true).unwrap_or_else(|error| tracing::debug!(%error, "could not set TCP_NODELAY"));
        let (router, opened) = (TowerToHyperService::new(router), *self.last_used());
        let service = service_fn(|request| {
            *self.last_used() = Instant::now();
            router.call(request)
        });
        // The wait for a head includes the time between requests.
        let mut serving = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(idle)
                .max_buf_size(MAX_HEAD_BYTES)
                .serve_connection(TokioIo::new(stream), service)
        );
        tokio::select! {
            biased;
            _ = &mut serving => return true,
            () = self.close.notified() => serving.as_mut().graceful_shutdown(),
        }
        // A first head that never ends would otherwise be waited for.
        let is_unused = *self.last_used() == opened;
        is_unused || timeout(DRAIN_LIMIT, serving).await.is_ok()
    }

    fn last_used(&self) -> MutexGuard<'_, Instant> {
        self.last_used.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
