//! Has a command run, and waits for it within the call that reached it.

use std::sync::Arc;
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::service::RequestContext;
use tokio::sync::oneshot;
use tokio::time::{Instant, interval_at, sleep_until};
use workflow_service::{Claim, Failure, Service};

use crate::blocking::blocking;
use crate::waiting::{POLL, PROGRESS_EVERY, Progress};

/// Returns whether the job is over with time to spare. If it is not over, it goes on without this call.
pub(super) async fn wait(
    service: &Arc<Service>,
    session: &str,
    deadline: Instant,
    progress: &Progress<'_>,
    context: &RequestContext<RoleServer>,
) -> Result<bool, Failure> {
    let mut reports = interval_at(Instant::now() + Duration::from_secs(1), PROGRESS_EVERY);
    loop {
        let index = session.to_owned();
        let (finished, mut has_finished) = oneshot::channel();
        // Started here and not after the await, so that a call which is dropped leaves no job claimed and never run.
        let runner = service.clone();
        let is_over = blocking(service, move |service| {
            let claim = service.claim_job(&index)?;
            let is_over = matches!(claim, Claim::Over);
            if let Claim::Taken(job) = claim {
                std::thread::spawn(move || {
                    runner.run_job(&job);
                    finished.send(())
                });
            }
            Ok(is_over)
        });
        if is_over.await? {
            return Ok(Instant::now() < deadline);
        }
        let mut next_look = None;
        loop {
            tokio::select! {
                biased;
                ran = &mut has_finished, if next_look.is_none() => match ran {
                    Ok(()) => break,
                    // Another call or process has the job.
                    Err(_) => next_look = Some(Instant::now() + POLL),
                },
                () = context.ct.cancelled() => return Ok(false),
                () = sleep_until(deadline) => return Ok(false),
                () = sleep_until(next_look.unwrap_or(deadline)) => break,
                _ = reports.tick() => progress.report("Waiting for a command to finish").await,
            }
        }
    }
}
