//! The journal of one workspace, in memory.

use std::cmp::Reverse;
use std::sync::Arc;

use workflow_service::Storage;
use workflow_store::journal::{
    Append, Appended, Entry, Filter, Hit, Journal, JournalError, Listing, RunKey, Tail, Upkeep,
};
use workflow_store::key::{Key, KeyError};

use super::shared::{Injected, Outside, State};

#[derive(Clone)]
pub(crate) struct MemoryJournal(pub(crate) Arc<Outside>);

impl Journal for MemoryJournal {
    fn locate(&self, _: &str, session: &str) -> Result<Option<String>, JournalError> {
        Ok(self.0.look(|state| state.tables.listings.get(session).map(|listing| listing.run.clone()))?)
    }

    fn read(&self, run: RunKey<'_>, after: u64) -> Result<Option<Tail>, JournalError> {
        Ok(self.0.look(|state| {
            state.note_moment();
            let entries = state.tables.entries.get(run.run)?;
            Some(Tail { head: entries.len() as u64, entries: entries.iter().skip(after as usize).cloned().collect() })
        })?)
    }

    fn snapshot(&self, run: RunKey<'_>) -> Result<Option<Entry>, JournalError> {
        Ok(self.0.look(|state| {
            let snapshot = state.tables.snapshots.get(run.run)?.clone();
            state.dice.count("snapshot read");
            Some(snapshot)
        })?)
    }

    fn append(&self, append: &Append<'_>) -> Result<Appended, JournalError> {
        Ok(self.0.change(|state| commit(state, append))?)
    }

    fn list(&self, _: &str, filter: &Filter) -> Result<Vec<Listing>, JournalError> {
        let fits = |wanted: &Option<String>, found: &String| wanted.as_ref().is_none_or(|wanted| wanted == found);
        let mut listings: Vec<_> = self.0.look(|state| state.tables.listings.values().cloned().collect())?;
        listings.retain(|listing| {
            fits(&filter.status, &listing.status)
                && fits(&filter.workflow, &listing.workflow)
                && fits(&filter.slug, &listing.slug)
                && (listing.guided || !filter.only_guided)
        });
        listings.sort_by_key(|listing| Reverse((listing.waiting.is_some(), listing.updated_at)));
        Ok(listings.into_iter().skip(filter.offset as usize).take(filter.limit.unwrap_or(u64::MAX) as usize).collect())
    }

    fn hits(&self, _: &str, _: &Filter) -> Result<Vec<Hit>, JournalError> {
        unreachable!("a schedule opens no dashboard")
    }

    fn last_duration(&self, _: &str, _: &str, _: &str) -> Result<Option<u64>, JournalError> {
        Ok(self.0.look(|_| None)?)
    }

    fn put_texts(&self, texts: &[(&str, &str)]) -> Result<(), JournalError> {
        let texts = texts.iter().map(|(hash, text)| (hash.to_string(), text.to_string()));
        Ok(self.0.change(|state| state.tables.texts.extend(texts))?)
    }

    fn texts(&self, hashes: &[&str]) -> Result<Vec<Option<String>>, JournalError> {
        Ok(self.0.look(|state| hashes.iter().map(|hash| state.tables.texts.get(*hash).cloned()).collect())?)
    }

    fn claim_key(&self, fingerprint: &str) -> Result<String, JournalError> {
        Ok(self.0.look(|_| fingerprint.to_owned())?)
    }

    fn refile(&self, _: &str, _: &str) -> Result<(), JournalError> {
        unreachable!("a schedule has one workspace")
    }

    fn upkeep(&self) -> &dyn Upkeep {
        unreachable!("a schedule prunes nothing")
    }

    fn ping(&self) -> Result<(), JournalError> {
        Ok(())
    }
}

fn commit(state: &mut State, append: &Append<'_>) -> Appended {
    let (tables, run) = (&mut state.tables, append.run.run);
    if tables.entries.get(run).map_or(0, Vec::len) as u64 + 1 != append.entries[0].number {
        state.dice.count("conflict");
        return Appended::Conflict;
    }
    for listing in append.listings {
        if tables.listings.get(&listing.index).is_some_and(|holder| holder.run != run) {
            return Appended::IndexTaken(listing.index.clone());
        }
    }
    tables.entries.entry(run.to_owned()).or_default().extend_from_slice(append.entries);
    tables.snapshots.extend(append.snapshot.map(|snapshot| (run.to_owned(), snapshot.clone())));
    tables.listings.extend(append.listings.iter().map(|listing| (listing.index.clone(), listing.clone())));
    state.note_moment();
    state.visit().has_committed = true;
    Appended::Committed
}

impl Storage for MemoryJournal {
    fn key(&self) -> Result<Key, KeyError> {
        Ok(Key::from_bytes([7; 32]))
    }

    fn journal(&self) -> Result<Box<dyn Journal>, JournalError> {
        Ok(Box::new(self.clone()))
    }

    fn has_key(&self) -> bool {
        true
    }

    fn has_journal(&self) -> bool {
        true
    }

    fn is_key_available(&self) -> bool {
        true
    }
}

impl From<Injected> for JournalError {
    fn from(_: Injected) -> Self {
        Self::Unavailable("an injected error".to_owned())
    }
}
