//! Asks the user a checkpoint's question in a form, within the call that reached it.

use std::sync::Arc;
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{CallToolResponse, InputRequiredResult, InputResponses};
use rmcp::service::{PeerRequestOptions, RequestContext};
use serde_json::{Value, json};
use tokio::time::{Instant, interval};
use workflow_engine::questions::Decision;
use workflow_engine::{Decider, Reply};
use workflow_service::tools::ToolCall;
use workflow_service::{AfterForm, Caller, Failure, Service};

use crate::blocking::blocking;
use crate::form_layout::UNDECIDED;
use crate::waiting::{POLL, PROGRESS_EVERY, Progress};
use crate::wire::wire;

const INPUT_NAME: &str = "checkpoint";

/// Returns the form as the call's result. The client shows it, and makes the call again.
pub(super) async fn hand_over(
    service: &Arc<Service>,
    form: Value,
    after: AfterForm,
    call: &ToolCall,
    caller: &Caller,
) -> Result<CallToolResponse, Failure> {
    let (call, caller) = (call.clone(), caller.clone());
    let state = blocking(service, move |service| service.form_state(after, &call, &caller)).await?;
    Ok(InputRequiredResult::new(Some(wire(json!({ INPUT_NAME: form }))), Some(state)).into())
}

/// The client has made a call again, with what came of its form. Only the first answer to a question counts, so
/// using the state twice changes nothing.
pub(super) async fn resume(
    service: &Arc<Service>,
    state: String,
    responses: Option<InputResponses>,
    call: &ToolCall,
    caller: &Caller,
) -> Result<Reply, Failure> {
    let decision = responses.and_then(|responses| decision(responses.get(INPUT_NAME)?));
    let (call, caller) = (call.clone(), caller.clone());
    blocking(service, move |service| service.resume_form(&state, decision.as_ref(), &call, &caller)).await
}

/// Shows the form, and waits for its answer.
pub(super) async fn show(
    service: &Arc<Service>,
    form: Value,
    after: &AfterForm,
    caller: &Caller,
    progress: &Progress<'_>,
    context: &RequestContext<RoleServer>,
) -> Option<Decision> {
    let patience = Duration::from_millis(caller.form_millis.unwrap_or_default());
    let sent = context.peer.send_cancellable_request(wire(form), PeerRequestOptions::no_options()).await;
    let mut form = sent.inspect_err(|error| tracing::warn!(%error, "could not show a form")).ok()?;
    let (opened, mut poll, mut reports) = (Instant::now(), interval(POLL), interval(PROGRESS_EVERY));
    loop {
        tokio::select! {
            biased;
            result = &mut form.rx => return decision(&json!(result.ok()?.ok()?)),
            () = context.ct.cancelled() => break,
            () = tokio::time::sleep_until(opened + patience) => break,
            _ = reports.tick() => progress.report("Waiting for the user's answer").await,
            _ = poll.tick() => if is_settled(service, after).await { break },
        }
    }
    let closed = form.cancel(Some("The question is no longer asked here.".to_owned())).await;
    closed.unwrap_or_else(|error| tracing::debug!(%error, "could not close a form"));
    None
}

async fn is_settled(service: &Arc<Service>, after: &AfterForm) -> bool {
    let after = after.clone();
    // While the database is away, the form stays up.
    matches!(blocking(service, move |service| service.is_form_open(&after)).await, Ok(false))
}

fn decision(result: &Value) -> Option<Decision> {
    let option =
        result["content"]["option"].as_str().filter(|option| result["action"] == "accept" && *option != UNDECIDED)?;
    let note = result["content"]["note"].as_str().map(str::to_owned);
    Some(Decision { note, ..Decision::new(option, Decider::User) })
}
