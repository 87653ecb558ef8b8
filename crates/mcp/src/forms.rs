//! Asks the user a checkpoint's question in a form, within the call that reached it.

use std::sync::Arc;
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{CallToolResponse, InputRequiredResult, InputResponses};
use rmcp::service::{PeerRequestOptions, RequestContext};
use serde_json::{Value, json};
use tokio::time::{Instant, interval};
use workflow_engine::questions::{Decision, Question};
use workflow_engine::{Decider, Reply};
use workflow_service::tools::ToolCall;
use workflow_service::{AfterForm, Caller, Failure, Service};

use crate::blocking::blocking;
use crate::waiting::{POLL, PROGRESS_EVERY, Progress};
use crate::wire::wire;

const INPUT_NAME: &str = "checkpoint";
const MAX_NOTE_CHARS: usize = 20_000;

/// Returns the form as the call's result. The client shows it, and makes the call again.
pub(super) async fn hand_over(
    service: &Arc<Service>,
    question: &Question,
    after: AfterForm,
    call: &ToolCall,
    caller: &Caller,
) -> Result<CallToolResponse, Failure> {
    let (call, caller) = (call.clone(), caller.clone());
    let state = blocking(service, move |service| service.form_state(after, &call, &caller)).await?;
    Ok(InputRequiredResult::new(Some(wire(json!({ INPUT_NAME: elicitation(question) }))), Some(state)).into())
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
    question: &Question,
    after: &AfterForm,
    caller: &Caller,
    progress: &Progress<'_>,
    context: &RequestContext<RoleServer>,
) -> Option<Decision> {
    let patience = Duration::from_millis(caller.form_millis.unwrap_or_default());
    let sent =
        context.peer.send_cancellable_request(wire(elicitation(question)), PeerRequestOptions::no_options()).await;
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

/// The option has no default: some clients accept a form unseen, and that must not pass for an answer.
fn elicitation(question: &Question) -> Value {
    let described = question
        .options
        .iter()
        .filter_map(|offer| Some(format!("\n- {}: {}", offer.label, offer.description.as_ref()?)));
    let described: String = described.collect();
    let evidence: String = question.evidence.iter().map(|line| format!("\n* {line}")).collect();
    let evidence = if evidence.is_empty() { evidence } else { format!("\n\nEvidence from the server:{evidence}") };
    let (ids, labels): (Vec<_>, Vec<_>) = question.options.iter().map(|offer| (&offer.id, &offer.label)).unzip();
    json!({
        "method": "elicitation/create",
        "params": {
            "mode": "form",
            "message": format!("{}\n{described}", question.message).trim_end().to_owned() + &evidence,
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
