//! When a run is written out whole, as `session.json` or as a snapshot.
//!
//! Invariant: a large run is written whole only once it has grown by a share of its size, so the bytes written stay in
//! proportion to what has happened.

use workflow_engine::machine::{Finding, MachineEvent};
use workflow_engine::{Draft, Event, History, Private, Record, Status};

use super::Runs;
use super::chain::Replica;
use crate::folder::Stamp;
use crate::journal::Entry;

/// Up to this size, `session.json` is written whenever that is worth it.
const SMALL_FILE_BYTES: u64 = 256 << 10;
/// A larger one lacks at most one part in this many of the run.
const FILE_LAG: u64 = 8;
const ENTRIES_PER_SNAPSHOT: u64 = 128;
/// Entries of a snapshot's size over this are replayed sooner than it is read.
const SNAPSHOT_LAG: usize = 2;

#[derive(Default)]
pub(super) struct LastSnapshot {
    number: u64,
    bytes: usize,
    /// Of the entries after it.
    bytes_since: usize,
}

impl LastSnapshot {
    pub(super) fn at(number: u64, snapshot: Option<&Entry>) -> Self {
        Self { number, bytes: snapshot.map_or(0, |snapshot| snapshot.body.len()), bytes_since: 0 }
    }

    pub(super) fn follow_with(&mut self, entry: &Entry) {
        self.bytes_since += entry.body.len();
    }

    pub(super) fn is_outgrown_at(&self, number: u64) -> bool {
        number - self.number >= ENTRIES_PER_SNAPSHOT && self.bytes_since >= self.bytes / SNAPSHOT_LAG
    }
}

impl Runs {
    pub(super) fn is_mirror_due(&self, replica: &Replica, draft: &Draft) -> bool {
        if !draft.records().iter().any(|record| replica.owes_mirror || is_worth_mirroring(record)) {
            return false;
        }
        let (before, after) = (&replica.run, draft.run());
        let is_small = replica.stamp.as_ref().map_or(0, Stamp::length) <= SMALL_FILE_BYTES;
        if is_small || replica.owes_mirror || before.folder != after.folder {
            return true;
        }
        let has_grown = after.progress() >= before.sealed_progress + before.sealed_progress / FILE_LAG;
        // Whether the first session is at work, and whether any is: a child may outlast its parent.
        let life = |run: &workflow_engine::Run| {
            let running = || run.sessions.values().map(|session| session.header.status == Status::Running);
            (running().next(), running().any(|is_running| is_running))
        };
        // It is while a run waits that people carry it to another machine.
        let may_travel = || {
            let is_asked = |record: &Record| matches!(record.event, Event::History(History::CheckpointReached));
            draft.records().iter().any(is_asked)
                && after.sessions.values().any(|session| session.open_checkpoint().is_some())
                && after.folder.as_ref().is_some_and(|folder| (self.commits_state)(folder.as_ref()))
        };
        has_grown || life(before) != life(after) || may_travel()
    }
}

/// A start, a transition, a checkpoint, a note from the user, or a command, which no copy of the run may repeat unasked.
pub(super) fn is_worth_mirroring(record: &Record) -> bool {
    use History::*;
    match &record.event {
        Event::History(event) => {
            matches!(
                event,
                WorkflowStarted
                    | WorkflowCompleted
                    | WorkflowAborted
                    | WorkflowTriggered { .. }
                    | ActivityEntered
                    | CheckpointReached
                    | CheckpointResponse(_)
            )
        }
        // A resumed session, or a transition reported again, perhaps with other variables.
        Event::Private(Private::Amended(amendment)) => amendment.agent_id.is_some() || amendment.condition.is_some(),
        Event::Private(event) => matches!(event, Private::Housed { .. }),
        Event::Machine(event) => matches!(event, MachineEvent::Noted(_) | MachineEvent::Found(Finding::Command(_))),
    }
}
