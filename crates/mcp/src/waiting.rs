//! A call may run into commands and forms, one after another, before it has a reply for the agent.

use std::sync::Arc;
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{CallToolResponse, ProgressNotificationParam};
use rmcp::service::RequestContext;
use tokio::time::Instant;
use workflow_engine::Reply;
use workflow_service::tools::ToolCall;
use workflow_service::{AfterForm, Caller, Failure, Service};

use crate::blocking::blocking;
use crate::clients::retries_for_input;
use crate::form_layout::lay_out;
use crate::wire::tool_result;
use crate::{forms, jobs};

/// How often a waiting call looks for what has happened elsewhere, perhaps on another replica.
pub(super) const POLL: Duration = Duration::from_millis(200);
pub(super) const PROGRESS_EVERY: Duration = Duration::from_secs(5);
/// A form that commands have left less time than this is not shown, and its question is relayed.
const MIN_FORM_MILLIS: u64 = 10_000;

/// Keeps a client that asked for progress from giving up on the call.
pub(super) struct Progress<'c> {
    pub(super) context: &'c RequestContext<RoleServer>,
    pub(super) began: Instant,
}

impl<'c> Progress<'c> {
    pub(super) fn new(context: &'c RequestContext<RoleServer>) -> Self {
        Self { context, began: Instant::now() }
    }

    pub(super) async fn report(&self, message: &str) {
        let Some(token) = self.context.meta.get_progress_token() else { return };
        let progress = ProgressNotificationParam::new(token, self.began.elapsed().as_secs_f64()).with_message(message);
        let sent = self.context.peer.notify_progress(progress).await;
        sent.unwrap_or_else(|error| tracing::debug!(%error, "could not report progress"));
    }
}

/// `patience` is how long the client lets a call take.
pub(super) async fn settle(
    service: &Arc<Service>,
    mut reply: Reply,
    call: &ToolCall,
    mut caller: Caller,
    patience: Duration,
    progress: &Progress<'_>,
) -> Result<CallToolResponse, Failure> {
    let (context, deadline) = (progress.context, progress.began + patience);
    loop {
        if let Some(session) = reply.awaits_job_of.take() {
            caller.waits_for_jobs = jobs::wait(service, &session, &caller, deadline, progress, context).await?;
            if !retries_for_input(context) {
                caller.form_millis = form_time_left(caller.form_millis, progress.began.elapsed(), patience);
            }
            let caller = caller.clone();
            reply = blocking(service, move |service| service.after_job(&session, &caller)).await?;
        } else if let Some(question) = reply.form.take() {
            let after = AfterForm::of(&question, &caller);
            let decision = match lay_out(&question, context) {
                Some(form) if retries_for_input(context) => {
                    return forms::hand_over(service, form, after, call, &caller).await;
                }
                Some(form) => forms::show(service, form, &after, &caller, progress, context).await,
                None => None,
            };
            let caller = caller.clone();
            reply = blocking(service, move |service| service.after_form(&after, decision.as_ref(), &caller)).await?;
        } else {
            if let Some(session) = reply.starts_jobs_of.take() {
                // The turn is on record, so it goes out either way. Whoever waits for a job starts it.
                let started = jobs::start(service, &session, &Arc::default()).await;
                started.unwrap_or_else(|error| tracing::warn!(run = session, %error, "could not start a command"));
            }
            return Ok(tool_result(reply, false));
        }
    }
}

/// A form after a command must still end before the client gives up on the call.
fn form_time_left(form_millis: Option<u64>, waited: Duration, patience: Duration) -> Option<u64> {
    let form_millis = form_millis?;
    let left = form_millis.max(patience.as_millis() as u64).saturating_sub(waited.as_millis() as u64);
    Some(left.min(form_millis)).filter(|left| *left >= MIN_FORM_MILLIS.min(form_millis))
}
