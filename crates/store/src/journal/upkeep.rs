//! What takes things out of a journal, which no call on a run ever does.

use super::{JournalError, RunKey};

pub trait Upkeep {
    /// Of every workspace.
    fn inventory(&self) -> Result<Inventory, JournalError>;

    /// Removes the run and stores `texts`, both or neither. False if its head is no longer `head`. Only the head stays,
    /// one higher, so that no process's copy of the run fits the journal again.
    fn remove_run(&self, run: RunKey<'_>, head: u64, texts: &[(&str, &str)]) -> Result<bool, JournalError>;

    /// False, with nothing removed, if sessions or texts have come or gone since `basis` was taken.
    fn remove_texts(&self, names: &[&str], basis: &Inventory) -> Result<bool, JournalError>;

    /// Frees the space of what was removed.
    fn compact(&self) -> Result<(), JournalError>;

    /// On disk.
    fn bytes(&self) -> Result<u64, JournalError>;
}

/// The texts are listed first, so the session that one was stored for is never missing.
#[derive(Debug)]
pub struct Inventory {
    pub texts: Vec<StoredText>,
    pub sessions: Vec<StoredSession>,
}

#[derive(Debug)]
pub struct StoredText {
    pub name: String,
    /// Whether it starts as the list of a version's definition files does.
    pub is_manifest: bool,
}

#[derive(Debug)]
pub struct StoredSession {
    pub index: String,
    pub workspace: String,
    pub run: String,
    /// Of its run.
    pub head: u64,
}

impl Inventory {
    /// As [`COUNTS`] gives them.
    pub(super) fn counts(&self) -> (u64, u64) {
        (self.texts.len() as u64, self.sessions.len() as u64)
    }
}

pub(super) const TEXTS: &str = r#"SELECT hash, substr(body, 1, 10) = '{"format":' FROM texts"#;

pub(super) const SESSIONS: &str =
    "SELECT session, workspace, run, coalesce(head, 0) FROM sessions LEFT JOIN runs USING (workspace, run)";

pub(super) const COUNTS: &str = "SELECT (SELECT count(*) FROM texts), (SELECT count(*) FROM sessions)";

pub(super) const REMOVE_RUN: &str =
    "UPDATE runs SET head = head + 1 WHERE workspace = $1 AND run = $2 AND head = $3 RETURNING run";

/// What follows [`REMOVE_RUN`], with its first two parameters.
pub(super) const REMOVE_PARTS: [&str; 3] = [
    "DELETE FROM entries WHERE workspace = $1 AND run = $2",
    "DELETE FROM snapshots WHERE workspace = $1 AND run = $2",
    "DELETE FROM sessions WHERE workspace = $1 AND run = $2",
];
