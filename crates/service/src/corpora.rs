//! Compiled versions of the definitions: the current one, and those that runs are pinned to.
//!
//! Invariant: nothing compiles under the table's lock, so a call waits only for the version that it needs.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use workflow_corpus::Corpus;
use workflow_syntax::ContentHash;

use crate::definitions::Version;

const DEFAULT_SOURCE_BYTES: usize = 48 << 20;

/// Keeps what was used last, up to a size of source text.
pub struct Corpora {
    max_source_bytes: usize,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    slots: HashMap<ContentHash, Slot>,
    /// Counts lookups.
    time: u64,
}

struct Slot {
    entry: Arc<Entry>,
    source_bytes: usize,
    last_used: u64,
    /// Without a run on it, a version is of no use once the files have changed.
    is_pinned: bool,
}

struct Entry {
    version: Arc<Version>,
    corpus: OnceLock<Arc<Corpus>>,
}

impl Default for Corpora {
    fn default() -> Self {
        Self::with_capacity(DEFAULT_SOURCE_BYTES)
    }
}

impl Corpora {
    pub fn with_capacity(max_source_bytes: usize) -> Self {
        Self { max_source_bytes, table: Mutex::default() }
    }

    /// The version that is on disk now.
    pub fn current(&self, version: &Arc<Version>) -> Arc<Corpus> {
        self.entry(version, false).compiled()
    }

    /// A version that a run goes by.
    pub fn pinned(&self, version: &Arc<Version>) -> Arc<Corpus> {
        self.entry(version, true).compiled()
    }

    /// The same, if its files are still at hand.
    pub fn pinned_if_kept(&self, hash: ContentHash) -> Option<Arc<Corpus>> {
        let entry = self.table().touch(hash, true)?;
        Some(entry.compiled())
    }

    fn entry(&self, version: &Arc<Version>, is_pinned: bool) -> Arc<Entry> {
        let mut table = self.table();
        if let Some(entry) = table.touch(version.hash, is_pinned) {
            return entry;
        }
        if !is_pinned {
            table.slots.retain(|_, slot| slot.is_pinned);
        }
        let source_bytes = version.sources.files().map(|file| file.text.len()).sum();
        table.shrink_to(self.max_source_bytes.saturating_sub(source_bytes));
        let entry = Arc::new(Entry { version: version.clone(), corpus: OnceLock::new() });
        let slot = Slot { entry: entry.clone(), source_bytes, last_used: table.time, is_pinned };
        table.slots.insert(version.hash, slot);
        entry
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Table {
    fn touch(&mut self, hash: ContentHash, is_pinned: bool) -> Option<Arc<Entry>> {
        self.time += 1;
        let slot = self.slots.get_mut(&hash)?;
        slot.last_used = self.time;
        slot.is_pinned |= is_pinned;
        Some(slot.entry.clone())
    }

    fn shrink_to(&mut self, source_bytes: usize) {
        while self.slots.values().map(|slot| slot.source_bytes).sum::<usize>() > source_bytes {
            let oldest = self.slots.values().map(|slot| slot.last_used).min();
            self.slots.retain(|_, slot| Some(slot.last_used) != oldest);
        }
    }
}

impl Entry {
    /// Those who ask meanwhile wait for the first.
    fn compiled(&self) -> Arc<Corpus> {
        self.corpus.get_or_init(|| Arc::new(Corpus::compile(self.version.sources.clone()))).clone()
    }
}
