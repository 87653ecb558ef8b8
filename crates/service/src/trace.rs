//! A line in the journal for every call, and the signed tokens that carry those lines.

use data_encoding::BASE64URL_NOPAD;
use serde_json::{Value, json};
use workflow_engine::questions::Question;
use workflow_engine::{Change, Draft, Event, Private, Record, Refusal, Reply, Timestamp, TraceEvent};
use workflow_store::key::Key;
use workflow_store::runs::World;
use workflow_syntax::clip;

use crate::caller::Caller;

/// A token carries the latest calls up to this many. The stored trace has them all.
const MAX_TOKEN_EVENTS: u64 = 1000;
const MAX_TRACED_WARNINGS: usize = 20;
const MAX_TRACED_WARNING_BYTES: usize = 1000;

/// A result that may have warnings for the trace.
pub(crate) trait Traceable {
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }
}

impl Traceable for Reply {
    fn warnings(&self) -> Vec<String> {
        let warnings = self.meta.get("validation").and_then(|validation| validation["warnings"].as_array());
        warnings.into_iter().flatten().filter_map(|warning| Some(warning.as_str()?.to_owned())).collect()
    }
}

impl Traceable for () {}
impl Traceable for bool {}
impl Traceable for String {}
impl Traceable for Question {}
impl Traceable for serde_json::Value {}
impl<T> Traceable for Option<T> {}

pub(crate) fn record<T: Traceable>(
    world: &World,
    draft: &mut Draft,
    index: &str,
    caller: &Caller,
    started: Timestamp,
    outcome: &Result<T, Refusal>,
) {
    if let Some(on_run) = &caller.on_run {
        on_run(draft.run(), index);
    }
    let (Some(tool), Some(session)) = (caller.tool, draft.run().session(index)) else { return };
    let parents: Vec<_> = session.stored_parents().filter(|_| tool == "start_session").collect();
    let psid = parents.first().and_then(|parent| Some(parent["sessionIndex"].as_str()?.to_owned()));
    let shorten = |mut warning: String| {
        warning.truncate(warning.floor_char_boundary(MAX_TRACED_WARNING_BYTES));
        warning
    };
    let event = TraceEvent {
        trace_id: index.to_owned(),
        span_id: world.ids.new_id(),
        name: tool.to_owned(),
        ts: draft.now().seconds(),
        ms: world.clock.now().millis_since(started),
        s: if outcome.is_ok() { "ok" } else { "error" }.to_owned(),
        wf: session.header.workflow_id.clone(),
        act: session.header.current_activity.clone(),
        aid: caller.agent_id.clone().unwrap_or_else(|| session.header.agent_id.clone()),
        err: outcome.as_ref().err().map(|refusal| clip(&refusal.to_string()).into_owned()),
        vw: outcome.iter().flat_map(Traceable::warnings).take(MAX_TRACED_WARNINGS).map(shorten).collect(),
        pdepth: psid.as_ref().map(|_| parents.len()),
        psid,
    };
    draft.emit(index, Private::Traced(Box::new(event)));
}

pub(crate) fn calls<'r>(records: &'r [Record], index: &'r str) -> impl DoubleEndedIterator<Item = &'r TraceEvent> {
    records.iter().filter(move |record| record.session == index).filter_map(|record| match &record.event {
        Event::Private(Private::Traced(event)) => Some(&**event),
        _ => None,
    })
}

/// A token for the calls since the last one, if there were any.
pub(crate) fn hand_over(change: &mut Change<'_>, records: &[Record], key: &Key) -> Option<String> {
    let session = change.session();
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
        "ts": change.draft.now().seconds(),
        "events": events,
    });
    change.draft.emit(&session.index, Private::TraceHandedOver { calls: to });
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
