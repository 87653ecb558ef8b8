//! What both databases have in common: their tables have the same shape, so most queries are the same.

use std::cmp::Reverse;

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
        WHERE ours.workspace = $1 AND theirs.workspace = $2
        UNION SELECT run FROM runs WHERE workspace = $2)";

pub(super) const TABLES_OF_RUNS: [&str; 4] = ["entries", "snapshots", "sessions", "runs"];

/// What differs between the databases in a query for sessions.
pub(super) struct Dialect<'a> {
    pub(super) table: &'a str,
    /// What stands for the `words` of a listing from before there were any: `"words":"` and what else it has, in lower case.
    pub(super) older_words: &'a str,
    /// `{`, in the type that a listing has.
    pub(super) brace: &'a str,
}

/// The columns that a list is narrowed by, most selective first, with their values.
pub(super) fn conditions(filter: &Filter) -> Vec<(&'static str, &str)> {
    let columns = [("slug", &filter.slug), ("workflow", &filter.workflow), ("status", &filter.status)];
    columns.into_iter().filter_map(|(column, value)| Some((column, value.as_deref()?))).collect()
}

/// The parameters that the filter's tests take, in order.
pub(super) fn values(filter: &Filter) -> Vec<String> {
    let pattern = |word: &String| format!(r#"%words":"%{}%"#, word.replace('%', "{%").replace('_', "{_"));
    let columns = conditions(filter).into_iter().map(|(_, value)| value.to_owned());
    // A long word is likely to be rare, and so to spare a row the other tests.
    let mut words = Vec::from_iter(&filter.words);
    words.sort_by_key(|word| Reverse(word.len()));
    columns.chain(words.into_iter().map(pattern)).chain(filter.indexes.iter().cloned()).collect()
}

/// A column of its own for `guided` or `words` would shut earlier releases out. No text in a listing can pass for
/// either key, since its quotes are escaped. A pattern that began with a quote would have many more false starts.
fn tests(dialect: &Dialect<'_>, filter: &Filter, first_parameter: usize) -> String {
    let words = format!(r#"CASE WHEN listing LIKE '%words":"%' THEN listing ELSE {} END"#, dialect.older_words);
    let (mut parameters, escape) = (first_parameter.., dialect.brace);
    let mut tests = vec!["workspace = $1".to_owned()];
    tests.extend(conditions(filter).iter().zip(&mut parameters).map(|((column, _), at)| format!("{column} = ${at}")));
    tests.extend(filter.words.iter().zip(&mut parameters).map(|(_, at)| format!("{words} LIKE ${at} ESCAPE {escape}")));
    let indexes: Vec<_> = parameters.take(filter.indexes.len()).map(|at| format!("${at}")).collect();
    tests.extend((!indexes.is_empty()).then(|| format!("session IN ({})", indexes.join(", "))));
    let flags = [
        (filter.only_guided, r#"listing LIKE '%,"guided":true,%'"#),
        (filter.only_waiting, "waiting = TRUE"),
        (filter.only_children, "session <> run"),
    ];
    tests.extend(flags.into_iter().filter(|(is_set, _)| *is_set).map(|(_, test)| test.to_owned()));
    tests.join(" AND ")
}

/// Its parameters are the workspace, the limit, the offset, and then the [`values`].
pub(super) fn list(dialect: &Dialect<'_>, filter: &Filter) -> String {
    let (table, tests) = (dialect.table, tests(dialect, filter, 4));
    format!(
        "SELECT listing FROM {table} WHERE {tests} ORDER BY waiting DESC, updated_at DESC, session LIMIT $2 OFFSET $3"
    )
}

/// Its parameters are the workspace, and then the [`values`].
pub(super) fn hits(dialect: &Dialect<'_>, filter: &Filter) -> String {
    let (table, tests) = (dialect.table, tests(dialect, filter, 2));
    format!("SELECT session, status, waiting, updated_at FROM {table} WHERE {tests}")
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
    serde_json::from_str(json).map_err(|error| {
        JournalError::Unavailable(format!(
            "the journal's list of sessions is damaged: {error}. Restore the journal from a backup, or start a new \
             one: each run then goes on from its planning folder"
        ))
    })
}

/// The migrations that a schema of version `found` still needs. A version is the count of those applied.
pub(super) fn pending<'a>(migrations: &'a [&'a str], found: u32) -> Result<&'a [&'a str], JournalError> {
    migrations.get(found as usize..).ok_or(JournalError::Newer { found, known: migrations.len() as u32 })
}
