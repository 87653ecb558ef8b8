//! Texts that the journal keeps beside the runs. No run depends on one, and the first under a name stays.
//!
//! The second word of a name says what the memo is about, and so how long it is kept.

use super::{Runs, StoreError, sweep};

const PREFIX: &str = "memo-1 ";

pub(super) enum Subject<'a> {
    /// Kept as long as the session with this index.
    Session(&'a str),
    /// Kept as long as a session's memo holds this hash.
    Content(&'a str),
}

impl Runs {
    /// Each is a name and its text.
    pub fn keep_memos(&self, memos: &[(String, String)]) -> Result<(), StoreError> {
        let names: Vec<_> = memos.iter().map(|(name, _)| stored_name(name)).collect();
        let texts: Vec<_> = names.iter().zip(memos).map(|(name, (_, text))| (name.as_str(), text.as_str())).collect();
        Ok(self.journal.put_texts(&texts)?)
    }

    /// The text for each name, in the order asked.
    pub fn memos(&self, names: &[String]) -> Result<Vec<Option<String>>, StoreError> {
        let names: Vec<_> = names.iter().map(|name| stored_name(name)).collect();
        Ok(self.journal.texts(&names.iter().map(String::as_str).collect::<Vec<_>>())?)
    }
}

/// Definitions share the table, under their hashes.
fn stored_name(name: &str) -> String {
    format!("{PREFIX}{name}")
}

/// `None` if the text with this name is not a memo.
pub(super) fn subject(stored_name: &str) -> Option<Subject<'_>> {
    let word = stored_name.strip_prefix(PREFIX)?.split(' ').nth(1)?;
    Some(if sweep::hash(word).is_some() { Subject::Content(word) } else { Subject::Session(word) })
}
