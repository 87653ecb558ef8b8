//! Converts the format that came before `session.json`: an envelope file, a token, or both.

use std::path::PathBuf;

use data_encoding::BASE64URL_NOPAD;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::folder::{Folder, FolderError, MAX_STATE_MIB, SEAL_FILE};

pub(crate) const ENVELOPE_FILE: &str = "workflow-state.json";
/// The older format did not record when a checkpoint was answered.
const UNKNOWN_TIME: &str = "1970-01-01T00:00:00.000Z";

/// The folder's older session as a `session.json` document that lacks only `sessionIndex`. Changes no file.
///
/// `None` if the folder has a `session.json`, or has no older files.
pub fn read_legacy(folder: &Folder<'_>, now_iso: &str) -> Result<Option<Value>, LegacyError> {
    if !folder.stamp().is_absent() {
        return Ok(None);
    }
    let invalid = |file: &str, reason: String| LegacyError::Invalid { path: folder.path().join(file), reason };
    let envelope = folder.read_file(ENVELOPE_FILE, MAX_STATE_MIB)?;
    let envelope = envelope.map(|bytes| Envelope::parse(&bytes)).transpose();
    let envelope = envelope.map_err(|reason| invalid(ENVELOPE_FILE, reason))?;
    let token_text = folder.read_seal()?;
    let token = token_text.as_deref().and_then(Token::decode);
    let envelope = match envelope {
        Some(envelope) => envelope,
        None if token.is_some() => Envelope::default(),
        None if token_text.is_none() => return Ok(None),
        None => return Err(invalid(SEAL_FILE, "it holds no session, and session.json is missing".into())),
    };
    let token = token.or_else(|| envelope.session_token.as_deref().and_then(Token::decode)).unwrap_or_default();
    convert(token, envelope, now_iso).map(Some).map_err(|reason| invalid(ENVELOPE_FILE, reason))
}

/// Whether the folder has older files and no `session.json`. A seal that has lost its `session.json` is not one.
pub(crate) fn is_present(folder: &Folder<'_>) -> bool {
    folder.stamp().is_absent()
        && (folder.file_names().is_ok_and(|names| names.iter().any(|name| name == ENVELOPE_FILE))
            || folder.read_seal().is_ok_and(|seal| seal.is_some_and(|seal| is_token(&seal))))
}

/// Whether the text of the seal's file is of the older format.
pub(crate) fn is_token(text: &str) -> bool {
    Token::decode(text).is_some()
}

/// Finishes a conversion. Call it once the new pair is written, which replaces the token.
pub fn remove_envelope(folder: &Folder<'_>) -> Result<(), FolderError> {
    folder.remove_file(ENVELOPE_FILE)
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    session_token: Option<String>,
    started_at: Option<String>,
    state: Option<State>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct State {
    workflow_id: Option<String>,
    workflow_version: Option<Value>,
    current_activity: Option<String>,
    current_technique: Option<String>,
    current_skill: Option<String>,
    started_at: Option<String>,
    variables: Option<Map<String, Value>>,
    completed_activities: Option<Vec<String>>,
    skipped_activities: Option<Vec<String>>,
    checkpoint_responses: Option<Map<String, Value>>,
}

#[derive(Default, Deserialize)]
struct Token {
    wf: Option<String>,
    v: Option<Value>,
    aid: Option<String>,
    cond: Option<String>,
    act: Option<String>,
    technique: Option<String>,
    skill: Option<String>,
}

impl Envelope {
    fn parse(bytes: &[u8]) -> Result<Envelope, String> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        if !bytes.trim_ascii_start().starts_with(b"{") {
            return Err("it is not a JSON object".into());
        }
        serde_json::from_slice(bytes).map_err(|error| error.to_string())
    }
}

impl Token {
    /// A token is `<base64url JSON>.<signature>`. The signature is not checked: its key may be long gone.
    fn decode(text: &str) -> Option<Token> {
        let (payload, _signature) = text.split_once('.')?;
        serde_json::from_slice(&BASE64URL_NOPAD.decode(payload.trim_end_matches('=').as_bytes()).ok()?).ok()
    }
}

fn convert(token: Token, envelope: Envelope, now_iso: &str) -> Result<Value, String> {
    let state = envelope.state.unwrap_or_default();
    let version = token.v.or(state.workflow_version);
    let started_at = first([envelope.started_at, state.started_at], now_iso);
    let responses = state.checkpoint_responses.into_iter().flatten();
    let responses: Map<_, _> = responses.filter_map(|(key, response)| Some((key, answer(response)?))).collect();
    Ok(json!({
        "schemaVersion": 1,
        "status": "running",
        "workflowId": first([token.wf, state.workflow_id], "meta"),
        "workflowVersion": version.as_ref().and_then(Value::as_str).filter(|text| is_version(text)).unwrap_or("0.0.0"),
        "agentId": first([token.aid], "orchestrator"),
        "currentActivity": first([token.act, state.current_activity], ""),
        "currentTechnique": first([token.technique, token.skill, state.current_technique, state.current_skill], ""),
        "condition": first([token.cond], ""),
        "seq": 0,
        "ts": time(now_iso)?.as_second(),
        "startedAt": format!("{:.3}", time(&started_at)?),
        "completedActivities": state.completed_activities.unwrap_or_default(),
        "skippedActivities": state.skipped_activities.unwrap_or_default(),
        "variables": state.variables.unwrap_or_default(),
        "checkpointResponses": responses,
        "history": [{ "timestamp": now_iso, "type": "workflow_started" }],
        "triggeredWorkflows": [],
    }))
}

fn first<const N: usize>(candidates: [Option<String>; N], default: &str) -> String {
    candidates.into_iter().flatten().find(|text| !text.is_empty()).unwrap_or_else(|| default.to_owned())
}

fn time(text: &str) -> Result<Timestamp, String> {
    text.parse().map_err(|_| format!("`startedAt` must be a time such as {UNKNOWN_TIME}"))
}

fn is_version(text: &str) -> bool {
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    text.split('.').count() == 3 && text.split('.').all(is_number)
}

fn answer(response: Value) -> Option<Value> {
    match response {
        Value::String(option) => Some(json!({ "optionId": option, "respondedAt": UNKNOWN_TIME })),
        Value::Object(mut answer) if answer.get("optionId").is_some_and(Value::is_string) => {
            answer.entry("respondedAt").or_insert_with(|| UNKNOWN_TIME.into());
            Some(answer.into())
        }
        _ => None,
    }
}

#[derive(Debug, thiserror::Error)]
pub enum LegacyError {
    #[error(transparent)]
    Folder(#[from] FolderError),
    #[error(
        "cannot convert {}: {reason}. Restore the folder's files, or move this one away to start afresh",
        path.display()
    )]
    Invalid { path: PathBuf, reason: String },
}
