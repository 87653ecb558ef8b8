//! The parts that classic replies share: warnings, the way back, and `_meta`.

use serde_json::{Value, json};
use workflow_delivery::Composer;

use crate::change::Change;
use crate::refusal::Refusal;
use crate::reply::Reply;

/// The most warnings, and the longest, that one reply spells out.
const MAX_WARNINGS: usize = 20;
const MAX_WARNING_BYTES: usize = 900;

/// A JSON reply. Warnings go in its text too, because models do not see `_meta`.
pub fn json_reply(
    change: &Change<'_>,
    mut body: Value,
    warnings: &[String],
    cursor: Option<&str>,
) -> Result<Reply, Refusal> {
    if !warnings.is_empty() {
        body["warnings"] = json!(abridged(warnings));
    }
    Ok(stamped(change, Reply::json(&body, change.env.page_bytes, cursor)?, warnings))
}

/// The JSON reply of a call that changes the session. It cannot be made twice, so it has no further pages.
pub fn receipt(change: &Change<'_>, body: Value, warnings: &[String]) -> Result<Reply, Refusal> {
    let reply = json_reply(change, body.clone(), warnings, None)?;
    match warnings {
        [kept @ .., _] if reply.meta.contains_key("next_cursor") => {
            Ok(stamped(change, receipt(change, body, kept)?, warnings))
        }
        _ if reply.meta.contains_key("next_cursor") => Ok(stamped(change, Reply::json(&body, 0, None)?, warnings)),
        _ => Ok(reply),
    }
}

pub(super) fn stamped(change: &Change<'_>, reply: Reply, warnings: &[String]) -> Reply {
    let status = if warnings.is_empty() { "valid" } else { "warning" };
    reply.with("session_index", change.index).with("validation", json!({ "status": status, "warnings": warnings }))
}

pub(super) fn abridged(warnings: &[String]) -> Vec<String> {
    let shorten = |warning: &String| match warning.floor_char_boundary(MAX_WARNING_BYTES) {
        end if end < warning.len() => format!("{}…", &warning[..end]),
        _ => warning.clone(),
    };
    let rest =
        warnings.len().checked_sub(MAX_WARNINGS).filter(|rest| *rest > 0).map(|rest| format!("And {rest} more."));
    warnings.iter().take(MAX_WARNINGS).map(shorten).chain(rest).collect()
}

pub(super) fn write_warnings(composer: &mut Composer<'_>, warnings: &[String]) {
    if !warnings.is_empty() {
        composer.heading("warnings:", "");
        for warning in abridged(warnings) {
            composer.line(format!("- {warning}"));
        }
    }
}

/// Tells a reader who was sent less than everything how to get the rest.
pub(super) fn write_way_back(composer: &mut Composer<'_>, argument: &str) {
    if composer.relies_on_ledger() {
        composer.gap();
        composer.name_held_contracts();
        composer.line(format!("If you lack anything marked unchanged, call again with {argument}."));
    }
}

/// The line that parts instructions from the YAML after them.
pub(super) fn write_separator(composer: &mut Composer<'_>) {
    composer.gap();
    composer.line("---\n");
}
