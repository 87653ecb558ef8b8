//! The variables as they will stand partway through a turn that has not been reported yet.

use std::borrow::Cow;
use std::collections::BTreeSet;

use workflow_corpus::Action;
use workflow_syntax::template;
use workflow_syntax::variables::{Variables, root};

use super::script::Script;
use crate::json::byte_size;
use crate::machine::Item;
use crate::refusal::Limit;
use crate::variables::{SetFault, Write};

/// The most that the server writes to variables in one call. All of it goes into one entry of the journal.
pub(super) const MAX_WRITTEN_BYTES: usize = 4 * Limit::BYTES;

pub(crate) struct Scratch<'v> {
    /// Without the unsettled ones.
    pub(crate) variables: Cow<'v, Variables>,
    /// Variables whose value hangs on the agent's report.
    unsettled: BTreeSet<String>,
    /// Those of them that a `set` has read.
    awaited: BTreeSet<String>,
    /// Variables that no longer hold what the session has stored.
    rewritten: BTreeSet<String>,
    /// The size of `variables`, once a `set` has made it matter.
    bytes: Option<usize>,
    written_bytes: usize,
}

impl<'v> Scratch<'v> {
    pub(crate) fn new(variables: &'v Variables) -> Self {
        Self {
            variables: Cow::Borrowed(variables),
            unsettled: BTreeSet::new(),
            awaited: BTreeSet::new(),
            rewritten: BTreeSet::new(),
            bytes: None,
            written_bytes: 0,
        }
    }

    pub(crate) fn is_unsettled(&self, path: &str) -> bool {
        self.unsettled.contains(root(path))
    }

    pub(super) fn is_awaited(&self, name: &str) -> bool {
        self.awaited.contains(name)
    }

    pub(super) fn is_rewritten(&self, name: &str) -> bool {
        self.rewritten.contains(name)
    }

    pub(super) fn has_written_too_much(&self) -> bool {
        self.written_bytes > MAX_WRITTEN_BYTES
    }

    /// The unsettled variables that a `set` reads. A dotted target reads the rest of its object.
    pub(crate) fn awaited_by<'s>(&self, set: &'s Action) -> impl Iterator<Item = &'s str> {
        let partial_target = set.target.as_deref().filter(|target| target.contains('.'));
        let reads = set.value.iter().flat_map(template::reads).chain(partial_target);
        reads.filter(|path| self.is_unsettled(path)).map(root)
    }

    /// Goes past an item, unless it is a `set` that would break a limit.
    pub(crate) fn pass(&mut self, script: &Script<'_>, item: &Item) -> Result<(), Limit> {
        let mut unsettled = script.produced_by(item);
        let set = script.action(item).filter(|_| matches!(item, Item::Set { .. }));
        let awaited: Vec<_> = set.into_iter().flat_map(|set| self.awaited_by(set)).map(str::to_owned).collect();
        if awaited.is_empty() {
            match script.written_by(item, &self.variables) {
                Some(Ok(write)) => self.write(write, set.is_some() || matches!(item, Item::Collected { .. }))?,
                Some(Err(SetFault::OverLimit(limit))) => return Err(limit),
                Some(Err(SetFault::NoValue)) | None => {}
            }
        } else {
            self.awaited.extend(awaited);
            unsettled.extend(set.and_then(Action::sets));
        }
        for name in unsettled {
            if self.variables.contains_key(name) {
                self.variables.to_mut().swap_remove(name);
                self.bytes = None;
            }
            self.unsettled.insert(name.to_owned());
            self.rewritten.insert(name.to_owned());
        }
        Ok(())
    }

    fn write(&mut self, write: Write, is_set: bool) -> Result<(), Limit> {
        let old_bytes = || self.variables.get(write.name()).map_or(0, byte_size);
        let (added, removed) = match &write {
            Write::Assign(_, value) => (byte_size(value), old_bytes()),
            Write::Extend(_, items) => (byte_size(items) - 1, 0),
            Write::Clear(_) => (0, old_bytes()),
        };
        let before = self.bytes.or_else(|| is_set.then(|| byte_size(&*self.variables)));
        let after = before.map(|before| (before + added).saturating_sub(removed));
        if is_set && added > removed && after > Some(Limit::BYTES) {
            return Err(Limit::Size);
        }
        self.bytes = after;
        self.written_bytes += added;
        self.unsettled.remove(write.name());
        self.rewritten.insert(write.name().to_owned());
        write.apply_to(self.variables.to_mut());
        Ok(())
    }
}
