//! `advance` with `wait`: the call is held until someone has answered the open question elsewhere.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{interval_at, sleep, sleep_until};
use workflow_service::tools::ToolCall;
use workflow_service::{Failure, Service};

use crate::blocking::blocking;
use crate::waiting::{POLL, PROGRESS_EVERY, Progress};

/// Returns once the call has something new to say, or the client's patience is at an end.
pub(super) async fn wait_if_asked(
    service: &Arc<Service>,
    call: &ToolCall,
    patience: Duration,
    progress: &Progress<'_>,
) -> Result<(), Failure> {
    // What else the call brings must not be held up.
    let only_waits = ["agent", "outputs", "blocked", "note", "cursor"].iter().all(|name| call.argument(name).is_null());
    let Some(run) = call.session().filter(|_| *call.argument("wait") == true && only_waits) else { return Ok(()) };
    let mut reports = interval_at(progress.began + Duration::from_secs(1), PROGRESS_EVERY);
    loop {
        let (run, turn) = (run.to_owned(), call.argument("turn").as_u64());
        // If the run cannot be read, the call itself says why.
        if !blocking(service, move |service| service.is_waiting_for_answer(&run, turn)).await.unwrap_or(false) {
            return Ok(());
        }
        tokio::select! {
            biased;
            () = progress.context.ct.cancelled() => return Err("The call was cancelled.".to_owned().into()),
            () = sleep_until(progress.began + patience) => return Ok(()),
            _ = reports.tick() => progress.report("Waiting for an answer").await,
            () = sleep(POLL) => {}
        }
    }
}
