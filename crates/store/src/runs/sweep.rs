//! Removes the texts that no run of any workspace leads to: definitions, and memos.
//!
//! A text is in use if its hash is written anywhere in a run, in a run's memo, or in a manifest that is in use. So a
//! run need not be readable to keep its definitions. See [`Runs::pin`] for one that is starting meanwhile.

use std::collections::{HashMap, HashSet};

use super::memos::{Subject, subject};
use super::{Runs, StoreError};
use crate::journal::{Inventory, JournalError, RunKey, StoredText};

/// Each try after the first reads only what is new.
const MAX_TRIES: usize = 50;
const TEXTS_READ_AT_ONCE: usize = 200;

/// The hashes found so far, and where they have been looked for.
#[derive(Default)]
struct Mentions {
    hashes: HashSet<u64>,
    heads_read: HashMap<(String, String), u64>,
    texts_read: HashSet<String>,
}

impl Runs {
    /// Returns how many versions of the definitions that was. `ignored` are runs of this workspace.
    pub(super) fn sweep_texts(&self, ignored: &HashSet<&str>, is_dry_run: bool) -> Result<usize, StoreError> {
        let (upkeep, mut mentions) = (self.journal.upkeep(), Mentions::default());
        for _ in 0..MAX_TRIES {
            let mut inventory = upkeep.inventory()?;
            inventory.sessions.retain(|it| it.workspace != self.folders.scope() || !ignored.contains(&*it.run));
            let unused = self.unused(&inventory, &mut mentions)?;
            let names: Vec<_> = unused.iter().map(|text| text.name.as_str()).collect();
            if is_dry_run || names.is_empty() || upkeep.remove_texts(&names, &inventory)? {
                return Ok(unused.iter().filter(|text| text.is_manifest && hash(&text.name).is_some()).count());
            }
        }
        let busy = "the runs were pruned, but new ones kept starting, so no definitions were. Prune again later";
        Err(JournalError::Unavailable(busy.to_owned()).into())
    }

    fn unused<'i>(&self, inventory: &'i Inventory, mentions: &mut Mentions) -> Result<Vec<&'i StoredText>, StoreError> {
        for session in &inventory.sessions {
            let read = mentions.heads_read.entry((session.workspace.clone(), session.run.clone())).or_default();
            if session.head > *read {
                let tail = self.journal.read(RunKey { workspace: &session.workspace, run: &session.run }, *read)?;
                *read = session.head;
                mentions.hashes.extend(tail.iter().flat_map(|tail| &tail.entries).flat_map(|it| hashes_in(&it.body)));
            }
        }
        let sessions: HashSet<_> = inventory.sessions.iter().map(|session| session.index.as_str()).collect();
        let is_live_memo = |text: &StoredText| matches!(subject(&text.name), Some(Subject::Session(index)) if sessions.contains(index));
        self.read_texts(inventory.texts.iter().filter(|text| is_live_memo(text)).collect(), mentions)?;
        let manifests =
            inventory.texts.iter().filter(|text| text.is_manifest && mentions.has(&text.name) == Some(true));
        self.read_texts(manifests.collect(), mentions)?;

        // A name of no known form, such as the mark of a pruned run, stays.
        let is_unused = |text: &&StoredText| match subject(&text.name) {
            Some(Subject::Session(index)) => !sessions.contains(index),
            Some(Subject::Content(name)) => mentions.has(name) == Some(false),
            None => mentions.has(&text.name) == Some(false),
        };
        Ok(inventory.texts.iter().filter(is_unused).collect())
    }

    fn read_texts(&self, texts: Vec<&StoredText>, mentions: &mut Mentions) -> Result<(), StoreError> {
        let names = texts.iter().map(|text| text.name.as_str());
        let names: Vec<_> = names.filter(|name| mentions.texts_read.insert(name.to_string())).collect();
        for names in names.chunks(TEXTS_READ_AT_ONCE) {
            mentions.hashes.extend(self.journal.texts(names)?.iter().flatten().flat_map(|text| hashes_in(text)));
        }
        Ok(())
    }
}

impl Mentions {
    /// `None` if the name is not a hash.
    fn has(&self, name: &str) -> Option<bool> {
        hash(name).map(|hash| self.hashes.contains(&hash))
    }
}

fn hashes_in(text: &str) -> impl Iterator<Item = u64> {
    text.split(|character: char| !character.is_ascii_hexdigit()).filter_map(hash)
}

/// A content hash is written as 16 hex digits.
pub(super) fn hash(word: &str) -> Option<u64> {
    (word.len() == 16).then(|| u64::from_str_radix(word, 16).ok())?
}
