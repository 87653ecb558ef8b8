//! Writing one call's events: the journal first, then `session.json` if agents will look at it.

use std::sync::Arc;

use workflow_engine::{Draft, Event, Private, Session, document};

use super::body;
use super::chain::{Replica, is_read_back};
use super::listing::listing;
use super::pacing::LastSnapshot;
use super::{Runs, StoreError, storable};
use crate::canonical;
use crate::folder::{Folder, FolderLock};
use crate::journal::{ActivityDuration, Append, Appended};

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Committed {
    Yes,
    /// Someone else got there first. Nothing was written.
    Again,
}

impl Runs {
    pub(super) fn commit(&self, replica: &mut Replica, mut draft: Draft) -> Result<Committed, StoreError> {
        let Some(path) = draft.run().folder.as_ref().filter(|_| self.is_mirror_due(replica, &draft)) else {
            return self.append(replica, draft);
        };
        let folder = self.folders.open(path.as_ref());
        let held = match self.lock_folder(&folder) {
            Ok(held) => held,
            Err(StoreError::Folder(error)) if error.is_timed_out() => return Err(error.into()),
            Err(error) => {
                tracing::warn!(%error, "session.json was not written; the journal has the run");
                replica.stamp = None;
                replica.owes_mirror = true;
                // By the seal, any later process can tell that the file is behind, though this call be the run's last.
                self.seal(replica, &mut draft)?;
                return self.append(replica, draft);
            }
        };
        let stamp = folder.stamp();
        if replica.run.folder.as_ref() != Some(path) && !stamp.is_absent() {
            return Err(StoreError::Occupied { folder: self.folders.present(folder.path()) });
        }
        if !stamp.is_absent() && replica.stamp.as_ref() != Some(&stamp) {
            return Ok(Committed::Again);
        }
        self.append_and_mirror(replica, draft, &folder, &held)
    }

    /// A folder that was deleted under a live run is made again.
    fn lock_folder(&self, folder: &Folder<'_>) -> Result<FolderLock, StoreError> {
        self.folders.restore_folder(folder.path())?;
        Ok(folder.lock()?)
    }

    /// The seal goes into the journal before the files are touched, so a kill between them leaves a pair that is
    /// known for what it is.
    pub(super) fn append_and_mirror(
        &self,
        replica: &mut Replica,
        mut draft: Draft,
        folder: &Folder<'_>,
        _held: &FolderLock,
    ) -> Result<Committed, StoreError> {
        let (bytes, seal) = self.seal(replica, &mut draft)?;
        let committed = self.append(replica, draft)?;
        if committed == Committed::Yes {
            let is_guided = replica.run.sessions.first().is_some_and(|(_, root)| root.guided.is_some());
            let is_hidden = is_guided && folder.stamp().is_absent() && !(self.commits_state)(folder.path());
            let hidden = if is_hidden { folder.hide_from_git() } else { Ok(()) };
            let written = hidden.and_then(|()| folder.write(&bytes, &seal));
            (replica.stamp, replica.owes_mirror) = (Some(folder.stamp()), written.is_err());
            if let Err(error) = written {
                tracing::warn!(%error, "session.json was not written; the journal has the run");
            }
        }
        Ok(committed)
    }

    /// Returns `session.json` as the draft leaves it, and its seal, which the draft now records.
    pub(super) fn seal(&self, replica: &mut Replica, draft: &mut Draft) -> Result<(Vec<u8>, String), StoreError> {
        let records = self.records_of(replica)?;
        let bytes = canonical::to_bytes(&document::write(draft.run(), records.iter().chain(draft.records())));
        let seal = self.key.sign(&bytes);
        draft.emit(&replica.id, Private::Sealed { seal: seal.clone() });
        Ok((bytes, seal))
    }

    pub(super) fn append(&self, replica: &mut Replica, draft: Draft) -> Result<Committed, StoreError> {
        if draft.records().is_empty() {
            return Ok(Committed::Yes);
        }
        let entry = self.encode(&replica.id, &replica.mac, replica.head + 1, &body::grouped(draft.records()));
        storable::check(&entry.body, &draft)?;
        let is_rebuilt = replica.base > 0 && replica.base == replica.head;
        let is_due = is_rebuilt || replica.snapshot.is_outgrown_at(entry.number);
        let snapshot = if is_due { self.encode_snapshot(replica, draft.run(), &entry)? } else { None };
        let is_changed = |session: &&Arc<Session>| {
            let before = replica.run.session(&session.index).filter(|_| replica.run.slug == draft.run().slug);
            before.is_none_or(|before| !Arc::ptr_eq(before, session))
        };
        let listings: Vec<_> = draft
            .run()
            .sessions
            .values()
            .filter(is_changed)
            .map(|session| listing(draft.run(), session, draft.now()))
            .collect();
        let durations = draft.finished().iter().map(|finished| ActivityDuration {
            workflow: finished.workflow.clone(),
            activity: finished.activity.clone(),
            millis: finished.millis,
        });
        let durations: Vec<_> = durations.collect();
        let (run, entries) = (self.run_key(&replica.id), std::slice::from_ref(&entry));
        let is_import =
            draft.records().iter().any(|record| matches!(record.event, Event::Private(Private::Imported { .. })));
        match self.journal.append(&Append {
            run,
            entries,
            snapshot: snapshot.as_ref(),
            listings: &listings,
            durations: &durations,
        })? {
            Appended::Committed => {}
            Appended::IndexTaken(index) if is_import => {
                let ours = draft.run().folder.clone().unwrap_or_default();
                return Err(StoreError::Ambiguous { index, folders: format!("{ours} and that of another run") });
            }
            Appended::Conflict | Appended::IndexTaken(_) => return Ok(Committed::Again),
        }
        let (run, records) = draft.into_parts();
        (self.observer)(&replica.run, &run, &records);
        match is_due {
            true => replica.snapshot = LastSnapshot::at(entry.number, snapshot.as_ref()),
            false => replica.snapshot.follow_with(&entry),
        }
        (replica.run, replica.head, replica.mac) = (run, entry.number, entry.mac);
        if let Some(kept) = &mut replica.records {
            kept.extend(records.into_iter().filter(is_read_back));
        }
        Ok(Committed::Yes)
    }

    /// Copies the run that holds a session, with its history and its definitions, into another store with this key.
    pub fn copy_to(&self, index: &str, other: &Runs) -> Result<(), StoreError> {
        other.check_key()?;
        let shared = self.replica(&self.locate(index)?);
        let replica = &mut *shared.take()?;
        self.catch_up(replica)?;
        self.records_of(replica)?;
        let mut entries = self.tail(&replica.id, 0)?.entries;
        entries.retain(|entry| entry.number <= replica.head);
        for guided in replica.run.sessions.values().filter_map(|session| session.guided.as_ref()) {
            for hash in [Some(guided.definitions), guided.next_definitions].into_iter().flatten() {
                if let Some(sources) = self.pinned_sources(hash)? {
                    other.pin(hash, &sources)?;
                }
            }
        }
        let snapshot = match entries.last() {
            Some(last) => self.encode_snapshot(replica, &replica.run, last)?,
            None => None,
        };
        let listings: Vec<_> =
            replica.run.sessions.values().map(|session| listing(&replica.run, session, self.clock.now())).collect();
        let append = Append {
            run: other.run_key(&replica.id),
            entries: &entries,
            snapshot: snapshot.as_ref(),
            listings: &listings,
            durations: &[],
        };
        match other.journal.append(&append)? {
            Appended::Committed => Ok(()),
            Appended::Conflict | Appended::IndexTaken(_) => Err(StoreError::AlreadyThere(replica.id.clone())),
        }
    }
}
