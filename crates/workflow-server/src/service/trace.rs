//! A line in the journal for every call, and the signed tokens that carry those lines.

use std::time::Instant;

use data_encoding::BASE64URL_NOPAD;
use serde::Deserialize;
use serde_json::{Value, json};
use workflow_engine::{Call, Draft, Event, Private, Record, Refusal, Reply, TraceEvent};
use workflow_store::key::{Key, random_id};
use workflow_syntax::clip;

use super::{Caller, Failure, Service, Traceable};

/// A token carries the latest calls up to this many. The stored trace has them all.
const MAX_TOKEN_EVENTS: u64 = 1000;
const MAX_TRACED_WARNINGS: usize = 20;
const MAX_TRACED_WARNING_BYTES: usize = 1000;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct GetTrace {
    trace_tokens: Vec<String>,
    agent_id: Option<String>,
    cursor: Option<String>,
}

pub(super) fn record<T: Traceable>(
    draft: &mut Draft,
    index: &str,
    caller: &Caller,
    started: Instant,
    outcome: &Result<T, Refusal>,
) {
    caller.place.note(draft.run(), index, caller.agent_id.as_deref());
    let (Some(tool), Some(session)) = (caller.tool, draft.run().session(index)) else { return };
    let parents: Vec<_> = session.stored_parents().filter(|_| tool == "start_session").collect();
    let psid = parents.first().and_then(|parent| Some(parent["sessionIndex"].as_str()?.to_owned()));
    let shorten = |mut warning: String| {
        warning.truncate(warning.floor_char_boundary(MAX_TRACED_WARNING_BYTES));
        warning
    };
    let event = TraceEvent {
        trace_id: index.to_owned(),
        span_id: random_id(),
        name: tool.to_owned(),
        ts: draft.now().seconds(),
        ms: started.elapsed().as_millis() as u64,
        s: if outcome.is_ok() { "ok" } else { "error" }.to_owned(),
        wf: session.header.workflow_id.clone(),
        act: session.header.current_activity.clone(),
        aid: caller.agent_id.clone().unwrap_or_else(|| session.header.agent_id.clone()),
        err: outcome.as_ref().err().map(|refusal| clip(&refusal.message).into_owned()),
        vw: outcome.iter().flat_map(Traceable::warnings).take(MAX_TRACED_WARNINGS).map(shorten).collect(),
        pdepth: psid.as_ref().map(|_| parents.len()),
        psid,
    };
    draft.emit(index, Private::Traced(Box::new(event)));
}

fn calls<'r>(records: &'r [Record], index: &'r str) -> impl DoubleEndedIterator<Item = &'r TraceEvent> {
    records.iter().filter(move |record| record.session == index).filter_map(|record| match &record.event {
        Event::Private(Private::Traced(event)) => Some(&**event),
        _ => None,
    })
}

/// A token for the calls since the last one, if there were any.
pub(super) fn hand_over(call: &mut Call<'_>, records: &[Record], key: &Key) -> Option<String> {
    let session = call.session();
    let to = session.tally.traced_calls;
    let count = (to - session.tally.handed_over_calls).min(MAX_TOKEN_EVENTS);
    let mut events: Vec<_> = calls(records, &session.index).rev().take(count as usize).collect();
    events.reverse();
    let payload = json!({
        "sid": session.index,
        "act": session.header.current_activity,
        "from": to - count,
        "to": to,
        "n": events.len(),
        "t0": events.first()?.ts,
        "t1": events.last()?.ts,
        "ts": call.draft().now().seconds(),
        "events": events,
    });
    call.draft().emit(&session.index, Private::TraceHandedOver { calls: to });
    Some(sign(key, &payload))
}

/// `payload.signature`, which only a holder of the key can make.
pub(crate) fn sign(key: &Key, payload: &Value) -> String {
    let payload = BASE64URL_NOPAD.encode(payload.to_string().as_bytes());
    format!("{payload}.{}", key.sign(payload.as_bytes()))
}

pub(crate) fn verify(key: &Key, token: &str) -> Result<Value, &'static str> {
    let (payload, signature) = token.split_once('.').ok_or("is malformed")?;
    if !key.verify(payload.as_bytes(), signature) {
        return Err("has a signature that does not match");
    }
    BASE64URL_NOPAD
        .decode(payload.as_bytes())
        .ok()
        .and_then(|json| serde_json::from_slice(&json).ok())
        .ok_or("is malformed")
}

impl Service {
    pub(crate) fn get_trace(&self, index: &str, request: &GetTrace, caller: &Caller) -> Result<Reply, Failure> {
        let (key, is_stored) = (self.runs()?.key(), request.trace_tokens.is_empty());
        self.on_history(index, caller, is_stored, |call, records| {
            let mut events: Vec<_> = calls(records, index).map(|event| json!(event)).collect();
            let mut errors = Vec::new();
            for (position, token) in request.trace_tokens.iter().enumerate() {
                match verify(key, token) {
                    Ok(payload) => events.extend(payload["events"].as_array().into_iter().flatten().cloned()),
                    Err(fault) => errors.push(format!("Token {position} {fault}.")),
                }
            }
            events.retain(|event| request.agent_id.as_ref().is_none_or(|agent_id| event["aid"] == **agent_id));
            // The reference server calls its own trace `memory`, and programs test for that word.
            let mut body = json!({ "traceId": index, "source": if is_stored { "memory" } else { "tokens" } });
            if is_stored {
                body["tracing_enabled"] = true.into();
            }
            body["event_count"] = events.len().into();
            body["events"] = events.into();
            body["session_index"] = index.into();
            if !errors.is_empty() {
                body["token_errors"] = errors.into();
            }
            call.draft().emit(index, Private::Counted);
            call.json_reply(body, &[], request.cursor.as_deref())
        })
    }
}
