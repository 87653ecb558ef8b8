//! What both databases have in common: their tables have the same shape, so most queries are the same.

use super::{Append, Filter, JournalError, Listing};

pub(super) const LOCATE: &str = "SELECT run FROM sessions WHERE workspace = $1 AND session = $2";

/// One statement, so one view. With no newer entries, it gives one row that holds only the head.
pub(super) const READ: &str = "
    SELECT number, format, body, mac, head FROM runs
    LEFT JOIN entries ON entries.workspace = $1 AND entries.run = $2 AND number > $3
    WHERE runs.workspace = $1 AND runs.run = $2 ORDER BY number";

pub(super) const SNAPSHOT: &str = "SELECT number, format, body, mac FROM snapshots WHERE workspace = $1 AND run = $2";

pub(super) const LAST_DURATION: &str =
    "SELECT millis FROM durations WHERE workspace = $1 AND workflow = $2 AND activity = $3";

pub(super) const CLAIM_KEY: &str = "INSERT INTO settings VALUES ('key_fingerprint', $1) ON CONFLICT DO NOTHING";

pub(super) const CLAIMED_KEY: &str = "SELECT value FROM settings WHERE name = 'key_fingerprint'";

/// The runs of workspace `$1` that have no index in common with workspace `$2`.
pub(super) const MOVABLE_RUNS: &str = "
    SELECT run FROM runs WHERE workspace = $1 AND run NOT IN (
        SELECT ours.run FROM sessions ours JOIN sessions theirs ON theirs.session = ours.session
        WHERE ours.workspace = $1 AND theirs.workspace = $2)";

pub(super) const TABLES_OF_RUNS: [&str; 4] = ["entries", "snapshots", "sessions", "runs"];

/// The columns that a list is narrowed by, most selective first, with their values.
pub(super) fn conditions(filter: &Filter) -> Vec<(&'static str, &str)> {
    let columns = [("slug", &filter.slug), ("workflow", &filter.workflow), ("status", &filter.status)];
    columns.into_iter().filter_map(|(column, value)| Some((column, value.as_deref()?))).collect()
}

/// Its parameters are the workspace, the limit, the offset, and then the value of each condition.
pub(super) fn list(table: &str, filter: &Filter) -> String {
    let mut tests = String::new();
    for ((column, _), parameter) in conditions(filter).iter().zip(4..) {
        tests += &format!(" AND {column} = ${parameter}");
    }
    if filter.only_guided {
        // A column of its own would shut earlier releases out. No text in a listing can match: its quotes are escaped.
        tests += r#" AND listing LIKE '%,"guided":true,%'"#;
    }
    format!(
        "SELECT listing FROM {table} WHERE workspace = $1{tests} \
         ORDER BY waiting DESC, updated_at DESC, session LIMIT $2 OFFSET $3"
    )
}

pub(super) fn limit_and_offset(filter: &Filter) -> (i64, i64) {
    (filter.limit.map_or(i64::MAX, integer), integer(filter.offset))
}

/// Both databases count in signed integers.
pub(super) fn integer(number: u64) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}

/// The head that `append` expects to find, and the one it leaves.
pub(super) fn heads(append: &Append<'_>) -> (i64, i64) {
    let (first, last) = append.entries.first().zip(append.entries.last()).expect("an append has at least one entry");
    (integer(first.number) - 1, integer(last.number))
}

pub(super) fn encode_listing(listing: &Listing) -> String {
    serde_json::to_string(listing).expect("a listing holds only strings and numbers")
}

pub(super) fn decode_listing(json: &str) -> Result<Listing, JournalError> {
    serde_json::from_str(json)
        .map_err(|error| JournalError::Unavailable(format!("the journal's list of sessions is damaged: {error}")))
}

/// The migrations that a schema of version `found` still needs. A version is the count of those applied.
pub(super) fn pending<'a>(migrations: &'a [&'a str], found: u32) -> Result<&'a [&'a str], JournalError> {
    migrations.get(found as usize..).ok_or(JournalError::Newer { found, known: migrations.len() as u32 })
}
