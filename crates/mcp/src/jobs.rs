//! Has commands run, and waits for one within the call that reached it.

use std::sync::Arc;
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::service::RequestContext;
use tokio::sync::Notify;
use tokio::time::{Instant, interval_at, sleep_until};
use workflow_service::{Caller, Claim, Failure, Service};

use crate::blocking::blocking;
use crate::waiting::{POLL, PROGRESS_EVERY, Progress};

/// Starts each of the session's jobs that nobody is running. `finished` hears of the end of each.
pub(super) async fn start(service: &Arc<Service>, session: &str, finished: &Arc<Notify>) -> Result<(), Failure> {
    let (index, runner, finished) = (session.to_owned(), service.clone(), finished.clone());
    // Started here and not after the await, so that a call which is dropped leaves no job claimed and never run.
    blocking(service, move |_| start_all(&runner, &index, &finished)).await
}

fn start_all(service: &Arc<Service>, index: &str, finished: &Arc<Notify>) -> Result<(), Failure> {
    while let Claim::Taken(job) = service.claim_job(index)? {
        let (service, finished) = (service.clone(), finished.clone());
        std::thread::spawn(move || {
            service.run_job(&job);
            finished.notify_one();
        });
    }
    Ok(())
}

/// Returns whether the caller's wait is over with time to spare. If it is not, the job goes on without this call.
pub(super) async fn wait(
    service: &Arc<Service>,
    session: &str,
    caller: &Caller,
    deadline: Instant,
    progress: &Progress<'_>,
    context: &RequestContext<RoleServer>,
) -> Result<bool, Failure> {
    let mut reports = interval_at(Instant::now() + Duration::from_secs(1), PROGRESS_EVERY);
    let finished = Arc::default();
    loop {
        start(service, session, &finished).await?;
        let (index, caller) = (session.to_owned(), caller.clone());
        if !blocking(service, move |service| service.is_waiting_for_job(&index, &caller)).await? {
            return Ok(Instant::now() < deadline);
        }
        tokio::select! {
            biased;
            () = finished.notified() => {}
            () = context.ct.cancelled() => return Ok(false),
            () = sleep_until(deadline) => return Ok(false),
            _ = reports.tick() => progress.report("Waiting for a command to finish").await,
            // Another call or process may have the job.
            () = tokio::time::sleep(POLL) => {}
        }
    }
}
