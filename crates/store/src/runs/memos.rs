//! Texts that the journal keeps beside the runs. No run depends on one, and the first under a name stays.

use super::{Runs, StoreError};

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
    format!("memo-1 {name}")
}
