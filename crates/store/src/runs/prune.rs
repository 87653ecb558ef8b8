//! Takes ended runs out of the journal. Their planning folders stay, so it leaves a mark that keeps each from being
//! imported again.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use workflow_engine::{Run, Status, Timestamp};

use super::chain::Replica;
use super::{Access, Runs, StoreError};
use crate::journal::{Filter, Listing};

#[derive(Debug)]
pub struct Pruned {
    /// The top-level session of each.
    pub runs: Vec<Listing>,
    /// Versions of the definitions that no run uses any more.
    pub definitions: usize,
    /// What is wrong with the old runs that were kept because they cannot be read.
    pub faults: Vec<StoreError>,
    pub bytes_before: u64,
    pub bytes_after: u64,
}

impl Runs {
    /// Removes the runs in which every session has ended, and none has changed after `cutoff`.
    pub fn prune(&self, cutoff: Timestamp, is_dry_run: bool) -> Result<Pruned, StoreError> {
        self.check_key()?;
        let upkeep = self.journal.upkeep();
        let (bytes_before, mut runs, mut faults) = (upkeep.bytes()?, Vec::new(), Vec::new());
        for listing in self.ended_by(cutoff)? {
            match self.remove_if_ended(&listing.run, cutoff, is_dry_run) {
                Ok(true) => runs.push(listing),
                Ok(false) | Err(StoreError::Pruned { .. }) => {}
                Err(error @ StoreError::Journal(_)) => return Err(error),
                Err(fault) => faults.push(fault),
            }
        }
        let as_good_as_gone = runs.iter().filter(|_| is_dry_run).map(|listing| listing.run.as_str()).collect();
        let definitions = self.sweep_texts(&as_good_as_gone, is_dry_run)?;
        if !is_dry_run {
            upkeep.compact()?;
        }
        Ok(Pruned { runs, definitions, faults, bytes_before, bytes_after: upkeep.bytes()? })
    }

    /// The oldest first.
    fn ended_by(&self, cutoff: Timestamp) -> Result<Vec<Listing>, StoreError> {
        let listings = self.list(&Filter::default())?;
        let is_live = |listing: &&Listing| listing.status == Status::Running.name() || listing.updated_at > cutoff.0;
        let live: HashSet<_> = listings.iter().filter(is_live).map(|listing| listing.run.clone()).collect();
        Ok(listings.into_iter().rev().filter(|it| it.index == it.run && !live.contains(&it.run)).collect())
    }

    /// It may have been sent back to work since it was listed, or be about to.
    fn remove_if_ended(&self, run: &str, cutoff: Timestamp, is_dry_run: bool) -> Result<bool, StoreError> {
        let shared = self.replica(run);
        let replica = &mut *shared.take()?;
        self.catch_up(replica)?;
        if !has_ended_by(replica, cutoff) {
            return Ok(false);
        }
        if !is_dry_run {
            // The folder is about to be the only record, and git may have put an earlier one there.
            self.reconcile(replica, Access::Write)?;
            if replica.owes_mirror {
                return Err(StoreError::Unmirrored { run: run.to_owned() });
            }
            if replica.run.sessions.values().any(|session| session.header.status == Status::Running) {
                return Ok(false);
            }
        }
        let marks = marks(&replica.run);
        let texts: Vec<_> = marks.iter().map(|name| (name.as_str(), run)).collect();
        Ok(is_dry_run || self.journal.upkeep().remove_run(self.run_key(run), replica.head, &texts)?)
    }

    /// The run that held this session, if that was pruned.
    pub(super) fn pruned_run(&self, index: &str) -> Result<Option<String>, StoreError> {
        Ok(self.journal.texts(&[&mark(index)])?.pop().flatten())
    }

    /// A mark holds for every workspace, but only the one that pruned the run has a head with nothing under it.
    pub(super) fn refuse_if_pruned(&self, index: &str) -> Result<(), StoreError> {
        let Some(run) = self.pruned_run(index)? else { return Ok(()) };
        match self.journal.read(self.run_key(&run), 0)? {
            Some(tail) if tail.entries.is_empty() => Err(StoreError::Pruned { run }),
            _ => Ok(()),
        }
    }

    /// Leaves out the folders that are as a pruned run left them. Only their seals are read.
    pub(super) fn without_pruned(&self, folders: Vec<PathBuf>) -> Result<Vec<PathBuf>, StoreError> {
        let seal = |path: &PathBuf| self.folders.open(path).read_seal().ok().flatten().unwrap_or_default();
        let marks: BTreeMap<_, _> = folders.into_iter().map(|path| (path.clone(), mark(&seal(&path)))).collect();
        let found = self.journal.texts(&marks.values().map(String::as_str).collect::<Vec<_>>())?;
        Ok(marks.into_keys().zip(found).filter(|(_, mark)| mark.is_none()).map(|(path, _)| path).collect())
    }
}

fn has_ended_by(replica: &Replica, cutoff: Timestamp) -> bool {
    let mut headers = replica.run.sessions.values().map(|session| &session.header);
    headers.all(|header| header.status != Status::Running && header.ts <= cutoff.seconds())
}

/// Each session's index, so that none is given out again, and the seal of the last `session.json`.
fn marks(run: &Run) -> Vec<String> {
    run.sessions.keys().chain(run.seals.last()).map(|name| mark(name)).collect()
}

/// The name of a text, with its format's version. It has no workspace, so it holds after the project is renamed.
fn mark(index_or_seal: &str) -> String {
    format!("pruned-1 {index_or_seal}")
}
