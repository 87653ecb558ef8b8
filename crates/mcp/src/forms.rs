//! Asks the user a checkpoint's question in a form, within the call that reached it.

use std::sync::Arc;
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{CallToolResponse, InputRequiredResult, InputResponses, ProgressNotificationParam};
use rmcp::service::{PeerRequestOptions, RequestContext};
use serde_json::{Value, json};
use tokio::time::{Instant, interval};
use workflow_engine::questions::{Decision, Question};
use workflow_engine::{Decider, Reply};
use workflow_service::tools::ToolCall;
use workflow_service::{AfterForm, Caller, Failure, Service};

use crate::blocking::blocking;
use crate::clients::retries_for_input;
use crate::wire::{tool_result, wire};

/// How often a waiting call looks for an answer given elsewhere, perhaps on another replica.
const POLL: Duration = Duration::from_millis(200);
const PROGRESS_EVERY: Duration = Duration::from_secs(5);
const INPUT_NAME: &str = "checkpoint";
const MAX_NOTE_CHARS: usize = 20_000;

/// Shows each form that the call runs into, until it has a reply for the agent.
pub(super) async fn settle(
    service: &Arc<Service>,
    mut reply: Reply,
    call: &ToolCall,
    caller: &Caller,
    context: &RequestContext<RoleServer>,
) -> Result<CallToolResponse, Failure> {
    while let Some(question) = reply.form.take() {
        let request = elicitation(&question);
        let after = AfterForm::of(&question, caller);
        if retries_for_input(context) {
            let (call, caller) = (call.clone(), caller.clone());
            let state = blocking(service, move |service| service.form_state(after, &call, &caller)).await?;
            return Ok(InputRequiredResult::new(Some(wire(json!({ INPUT_NAME: request }))), Some(state)).into());
        }
        let patience = Duration::from_millis(caller.form_millis.unwrap_or_default());
        let decision = wait_for_answer(service, request, &after, patience, context).await;
        let caller = caller.clone();
        reply = blocking(service, move |service| service.after_form(&after, decision.as_ref(), &caller)).await?;
    }
    Ok(tool_result(reply, false))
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

async fn wait_for_answer(
    service: &Arc<Service>,
    request: Value,
    after: &AfterForm,
    patience: Duration,
    context: &RequestContext<RoleServer>,
) -> Option<Decision> {
    let sent = context.peer.send_cancellable_request(wire(request), PeerRequestOptions::no_options()).await;
    let mut form = sent.inspect_err(|error| tracing::warn!(%error, "could not show a form")).ok()?;
    let (opened, mut poll, mut progress) = (Instant::now(), interval(POLL), interval(PROGRESS_EVERY));
    loop {
        tokio::select! {
            biased;
            result = &mut form.rx => return decision(&json!(result.ok()?.ok()?)),
            () = context.ct.cancelled() => break,
            () = tokio::time::sleep_until(opened + patience) => break,
            _ = progress.tick() => report_waiting(context, opened.elapsed()).await,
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

/// Keeps a client that asked for progress from giving up on the call.
async fn report_waiting(context: &RequestContext<RoleServer>, waited: Duration) {
    let Some(token) = context.meta.get_progress_token() else { return };
    let progress =
        ProgressNotificationParam::new(token, waited.as_secs_f64()).with_message("Waiting for the user's answer");
    context
        .peer
        .notify_progress(progress)
        .await
        .unwrap_or_else(|error| tracing::debug!(%error, "could not report progress"));
}

/// The option has no default: some clients accept a form unseen, and that must not pass for an answer.
fn elicitation(question: &Question) -> Value {
    let described = question
        .options
        .iter()
        .filter_map(|offer| Some(format!("\n- {}: {}", offer.label, offer.description.as_ref()?)));
    let described: String = described.collect();
    let (ids, labels): (Vec<_>, Vec<_>) = question.options.iter().map(|offer| (&offer.id, &offer.label)).unzip();
    json!({
        "method": "elicitation/create",
        "params": {
            "mode": "form",
            "message": format!("{}\n{described}", question.message).trim_end(),
            "requestedSchema": {
                "type": "object",
                "properties": {
                    "option": { "type": "string", "title": "Your choice", "enum": ids, "enumNames": labels },
                    "note": { "type": "string", "title": "Note", "description": "Anything the agent should know or change", "maxLength": MAX_NOTE_CHARS },
                },
                "required": ["option"],
            },
        },
    })
}

fn decision(result: &Value) -> Option<Decision> {
    let option = result["content"]["option"].as_str().filter(|_| result["action"] == "accept")?;
    let note = result["content"]["note"].as_str().map(str::to_owned);
    Some(Decision { note, ..Decision::new(option, Decider::User) })
}
