use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use workflow_syntax::ContentHash;

/// The pieces that one agent context was sent, and when.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Ledger {
    pieces: BTreeMap<ContentHash, Mark>,
    now: Mark,
    forgotten_at: Mark,
}

/// A moment in a ledger's life. A reply is composed against one, so it reads the same for each of its pages.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Mark(pub(crate) u32);

/// What a reply may take as already sent.
#[derive(Debug, Clone, Copy)]
pub struct Held<'a>(Option<(&'a Ledger, Mark)>);

impl Ledger {
    pub fn mark(&self) -> Mark {
        self.now
    }

    pub fn record(&mut self, pieces: &[ContentHash]) {
        self.now.0 += 1;
        for piece in pieces {
            self.pieces.entry(*piece).or_insert(self.now);
        }
    }

    /// For a context that lost its text. No earlier mark holds anything afterwards.
    pub fn forget(&mut self) {
        self.pieces.clear();
        self.now.0 += 1;
        self.forgotten_at = self.now;
    }

    /// Whether the context has lost its text since then, the first pages of a reply with it.
    pub fn has_forgotten_since(&self, mark: Mark) -> bool {
        mark < self.forgotten_at
    }

    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    pub fn holds(&self, piece: ContentHash) -> bool {
        self.pieces.contains_key(&piece)
    }

    pub fn as_of(&self, mark: Mark) -> Held<'_> {
        Held(Some((self, mark)))
    }
}

impl Held<'_> {
    pub const NOTHING: Held<'static> = Held(None);

    pub fn contains(&self, piece: ContentHash) -> bool {
        self.0.is_some_and(|(ledger, mark)| ledger.pieces.get(&piece).is_some_and(|sent| *sent <= mark))
    }
}
