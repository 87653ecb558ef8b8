//! Refuses, before it is committed, what could be written and then not read.
//!
//! A value in an entry ends up in a snapshot and in `session.json` too. Those are written later, when it is too late to
//! refuse it, so the entry is held to what all three can take.

use workflow_engine::{Draft, Record};

use super::body::{Body, FORMAT};
use super::error::StoreError;

/// serde_json reads no deeper.
const READABLE_DEPTH: usize = 127;
/// At most how much deeper a value lies in a snapshot or a top-level session's `session.json` than in its entry.
const DEPTH_RESERVE: usize = 8;
/// In `session.json` a child lies under `triggeredWorkflows`, its place in that list, and `state`.
const DEPTH_PER_ANCESTOR: usize = 3;
/// serde_json takes an object that starts with this key for something else, and sorting would put it first.
const RESERVED_KEY: &str = "\"$serde_json::private::RawValue\":";

/// `body` is the draft's records as JSON.
pub(super) fn check(body: &str, draft: &Draft) -> Result<(), StoreError> {
    let run = draft.run();
    let sessions = draft.records().iter().filter_map(|record| run.session(&record.session));
    let ancestors = sessions.map(|session| run.ancestors(session).count()).max().unwrap_or(0);
    if depth(body) + DEPTH_RESERVE + ancestors * DEPTH_PER_ANCESTOR > READABLE_DEPTH {
        let reason = "it is nested too deeply. Use flatter values, and fewer levels of children";
        return Err(StoreError::Unstorable(reason.to_owned()));
    }
    if body.contains(RESERVED_KEY) {
        let key = RESERVED_KEY.trim_end_matches(':');
        return Err(StoreError::Unstorable(format!("the key {key} is reserved. Send the call again without it")));
    }
    match Vec::<Record>::read(FORMAT, body) {
        Ok(_) => Ok(()),
        Err(error) => Err(StoreError::Unstorable(workflow_syntax::clip(&error.to_string()).into_owned())),
    }
}

/// The deepest nesting of arrays and objects in valid JSON.
fn depth(json: &str) -> usize {
    let mut bytes = json.bytes();
    let mut is_in_string = false;
    let mut open = 0;
    let mut deepest = 0;
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => is_in_string = !is_in_string,
            b'[' | b'{' if !is_in_string => {
                open += 1;
                deepest = deepest.max(open);
            }
            b']' | b'}' if !is_in_string => open -= 1,
            _ => {}
        }
    }
    deepest
}
