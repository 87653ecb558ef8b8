//! Which context of which conversation is acting as each agent of a project's runs, and when each user last spoke.
//!
//! Losing this file loses nothing of a run, so one that does not read counts as empty.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use workflow_checkout::disk;
use workflow_engine::Timestamp;

const FOLDER: &str = "conversations-1";
/// Of seats and of conversations, the latest this many are kept.
const KEPT: usize = 200;

/// One context window: a conversation's own, or that of one of its sub-agents.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Context {
    pub(super) conversation: String,
    /// Empty for the conversation's own.
    pub(super) sub_agent: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Seat {
    pub(super) session: String,
    pub(super) agent: String,
    pub(super) holder: Context,
    /// Another context has fetched as this agent since the holder last called.
    pub(super) is_lent: bool,
    pub(super) called_at: Timestamp,
    /// The turn at which it was last told not to quit.
    pub(super) reminded_at: Option<u64>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Seats {
    /// The latest last.
    seats: Vec<Seat>,
    /// Each conversation that has been heard from, with the last time that its user spoke.
    conversations: IndexMap<String, Option<Timestamp>>,
}

pub(super) struct SeatsFile(PathBuf);

impl Seats {
    /// The latest first.
    pub(super) fn held_by<'s>(&'s self, context: &'s Context) -> impl Iterator<Item = &'s Seat> {
        self.in_conversation(&context.conversation).filter(move |seat| seat.holder == *context)
    }

    pub(super) fn in_conversation<'s>(&'s self, conversation: &'s str) -> impl Iterator<Item = &'s Seat> {
        self.seats.iter().rev().filter(move |seat| seat.holder.conversation == conversation)
    }

    pub(super) fn knows(&self, conversation: &str) -> bool {
        self.conversations.contains_key(conversation)
    }

    pub(super) fn has_user_spoken(&self, conversation: &str, since: Timestamp) -> bool {
        self.conversations.get(conversation).is_some_and(|spoke_at| *spoke_at > Some(since))
    }

    pub(super) fn hear_from(&mut self, conversation: &str, spoke_at: Option<Timestamp>) {
        let earlier = self.conversations.shift_remove(conversation).flatten();
        self.conversations.insert(conversation.to_owned(), spoke_at.or(earlier));
        self.conversations.drain(..self.conversations.len().saturating_sub(KEPT));
    }

    /// Notes a fetch, which anyone may make. Returns whether the text sent so far may have gone to another context.
    pub(super) fn lend(&mut self, session: &str, agent: &str, reader: &Context) -> bool {
        let Some(seat) = self.seats.iter_mut().find(|seat| seat.session == session && seat.agent == agent) else {
            return false;
        };
        let is_other = seat.holder != *reader;
        std::mem::replace(&mut seat.is_lent, is_other) || is_other
    }

    /// Returns the same.
    pub(super) fn take(&mut self, mut seat: Seat) -> bool {
        let is_same = |known: &mut Seat| known.session == seat.session && known.agent == seat.agent;
        let earlier = self.seats.extract_if(.., is_same).last();
        let has_changed_hands = earlier.as_ref().is_some_and(|earlier| earlier.holder != seat.holder);
        let was_lent = earlier.as_ref().is_some_and(|earlier| earlier.is_lent);
        seat.reminded_at =
            seat.reminded_at.or(earlier.filter(|_| !has_changed_hands).and_then(|seat| seat.reminded_at));
        self.hear_from(&seat.holder.conversation, None);
        self.seats.push(seat);
        self.seats.drain(..self.seats.len().saturating_sub(KEPT));
        has_changed_hands || was_lent
    }
}

impl SeatsFile {
    pub(super) fn new(state_dir: &Path, scope: &str) -> Self {
        Self(state_dir.join(FOLDER).join(format!("{}.json", disk::digest(scope.as_bytes()))))
    }

    pub(super) fn read(&self) -> Seats {
        fs::read(&self.0).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    pub(super) fn change<T>(&self, change: impl FnOnce(&mut Seats) -> T) -> io::Result<T> {
        let folder = self.0.with_file_name("");
        disk::create_private_dir(&folder)?;
        let _lock = disk::lock_dir(&folder)?;
        let mut seats = self.read();
        let result = change(&mut seats);
        disk::replace(&self.0, &serde_json::to_vec(&seats)?, Permissions::from_mode(0o600))?;
        Ok(result)
    }
}
