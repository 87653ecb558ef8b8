//! Reading a run back: each entry's MAC covers the one before, so no row can change, move or go missing unseen.

use serde::Serialize;
use workflow_engine::machine::{Finding, MachineEvent, Wait};
use workflow_engine::{Event, Private, Record, Run};
use workflow_syntax::clip;

use super::body::{Body, FORMAT, Snapshot};
use super::pacing::LastSnapshot;
use super::{Runs, StoreError};
use crate::folder::Stamp;
use crate::journal::{Entry, Tail};

/// This process's copy of a run.
pub(super) struct Replica {
    pub(super) id: String,
    pub(super) run: Run,
    /// The number and MAC of the last entry applied.
    pub(super) head: u64,
    pub(super) mac: String,
    /// The entry after which the chain starts: 0, unless the run was rebuilt from its folder.
    pub(super) base: u64,
    pub(super) snapshot: LastSnapshot,
    /// Read when first needed, and kept up from then on.
    pub(super) records: Option<Vec<Record>>,
    /// The folder's files when they were last found to hold nothing that the journal lacks.
    pub(super) stamp: Option<Stamp>,
    /// `session.json` could not be written, so the next commit of any kind tries again.
    pub(super) owes_mirror: bool,
}

impl Replica {
    pub(super) fn new(id: &str) -> Self {
        Self {
            id: id.to_owned(),
            run: Run::default(),
            head: 0,
            mac: String::new(),
            base: 0,
            snapshot: LastSnapshot::default(),
            records: None,
            stamp: None,
            owes_mirror: false,
        }
    }
}

/// Whether anything reads a record apart from replay. The bulky ones matter only to the state.
pub(super) fn is_read_back(record: &Record) -> bool {
    match &record.event {
        // A report counts and times commands from these, and leaves out the steps that were passed over.
        Event::Machine(
            MachineEvent::Waiting(Wait::Job(_))
            | MachineEvent::Leased(_)
            | MachineEvent::LeaseRenewed(_)
            | MachineEvent::Found(Finding::Command(_) | Finding::PassedOver(_)),
        ) => true,
        Event::Machine(_) | Event::Private(Private::Sent { .. } | Private::Offered { .. } | Private::Counted) => false,
        Event::History(_) | Event::Private(_) => true,
    }
}

fn signed_text(run: &str, previous: &str, entry: &Entry) -> Vec<u8> {
    format!("{run}\n{}\n{}\n{previous}\n{}", entry.number, entry.format, entry.body).into_bytes()
}

/// Stands where an entry has the MAC before it, so that neither can pass for the other.
const SNAPSHOT_LINK: &str = "snapshot";

impl Runs {
    pub(super) fn encode(&self, run: &str, previous: &str, number: u64, body: &impl Serialize) -> Entry {
        let body = serde_json::to_string(body).expect("stored types have only string keys");
        let mut entry = Entry { number, format: FORMAT, body, mac: String::new() };
        entry.mac = self.key.sign(&signed_text(run, previous, &entry));
        entry
    }

    /// The run as it stands after `entry`. `None` if that would not read back, so that the entries are replayed instead.
    pub(super) fn encode_snapshot(
        &self,
        replica: &Replica,
        run: &Run,
        entry: &Entry,
    ) -> Result<Option<Entry>, StoreError> {
        let snapshot = Snapshot { base: replica.base, mac: entry.mac.clone(), run: run.clone() };
        let snapshot = self.encode(&replica.id, SNAPSHOT_LINK, entry.number, &snapshot);
        match Snapshot::read(FORMAT, &snapshot.body) {
            Ok(_) => Ok(Some(snapshot)),
            // A rebuilt run can be opened only from a snapshot.
            Err(error) if replica.base > 0 => Err(StoreError::Unstorable(error.to_string())),
            Err(error) => {
                tracing::warn!(%error, run = replica.id, "no snapshot was taken, since it would not read back");
                Ok(None)
            }
        }
    }

    fn decode<T: Body>(&self, run: &str, previous: &str, entry: &Entry) -> Result<T, StoreError> {
        if entry.format > FORMAT {
            return Err(StoreError::Newer { run: run.to_owned(), found: entry.format, known: FORMAT });
        }
        let what = if previous == SNAPSHOT_LINK { "the snapshot at entry" } else { "entry" };
        if !self.key.verify(&signed_text(run, previous, entry), &entry.mac) {
            let fault = format!("{what} {} fails its signature", entry.number);
            return Err(StoreError::Tampered { run: run.to_owned(), fault });
        }
        // Only a holder of the key can have written it, and no version commits what it cannot read itself.
        T::read(entry.format, &entry.body).map_err(|error| StoreError::NewerContent {
            what: format!("{what} {} of run {run}", entry.number),
            reason: clip(&error.to_string()).into_owned(),
        })
    }

    /// Applies whatever others have appended.
    pub(super) fn catch_up(&self, replica: &mut Replica) -> Result<(), StoreError> {
        // A copy that no longer fits the journal may only be older than a restore or a rebuild.
        if replica.head > 0 {
            match self.apply_tail(replica) {
                Err(StoreError::Tampered { .. }) => *replica = Replica::new(&replica.id),
                caught_up => return caught_up,
            }
        }
        if let Some(entry) = self.journal.snapshot(self.run_key(&replica.id))? {
            let Snapshot { base, mac, run } = self.decode(&replica.id, SNAPSHOT_LINK, &entry)?;
            let snapshot = LastSnapshot::at(entry.number, Some(&entry));
            *replica = Replica { run, head: entry.number, mac, base, snapshot, ..Replica::new(&replica.id) };
        }
        match self.apply_tail(replica) {
            Err(misfit @ StoreError::Tampered { .. }) => self.refuse_if_pruned(&replica.id).and(Err(misfit)),
            caught_up => caught_up,
        }
    }

    fn apply_tail(&self, replica: &mut Replica) -> Result<(), StoreError> {
        for entry in self.tail(&replica.id, replica.head)?.entries {
            let records: Vec<Record> = self.decode(&replica.id, &replica.mac, &entry)?;
            for record in &records {
                replica.run.apply(record);
            }
            replica.snapshot.follow_with(&entry);
            (replica.head, replica.mac) = (entry.number, entry.mac);
            if let Some(kept) = &mut replica.records {
                kept.extend(records.into_iter().filter(is_read_back));
            }
        }
        Ok(())
    }

    pub(super) fn tail(&self, run: &str, after: u64) -> Result<Tail, StoreError> {
        let tail = self.journal.read(self.run_key(run), after)?.unwrap_or(Tail { head: 0, entries: Vec::new() });
        if tail.head != after + tail.entries.len() as u64 {
            return Err(StoreError::Tampered {
                run: run.to_owned(),
                fault: format!("it should end at entry {}, and entries are missing", tail.head.max(after)),
            });
        }
        Ok(tail)
    }

    pub(super) fn records_of<'r>(&self, replica: &'r mut Replica) -> Result<&'r mut Vec<Record>, StoreError> {
        if replica.records.is_none() && replica.head > replica.base {
            let (mut records, mut previous) = (Vec::new(), String::new());
            for entry in self
                .tail(&replica.id, replica.base)?
                .entries
                .into_iter()
                .take_while(|entry| entry.number <= replica.head)
            {
                records.extend(
                    self.decode::<Vec<Record>>(&replica.id, &previous, &entry)?.into_iter().filter(is_read_back),
                );
                previous = entry.mac;
            }
            replica.records = Some(records);
        }
        Ok(replica.records.get_or_insert_default())
    }
}
