//! Branches that part from another and join it again, and the variables that each has to itself meanwhile.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use workflow_syntax::variables::Variables;

use super::ids::{BranchId, StepIndex};
use crate::json::byte_size;
use crate::state::Writer;

/// The branches of one step. Their parent waits until all have ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fork {
    pub step: StepIndex,
    pub kind: ForkKind,
    /// For passes, the list as it was on entry.
    pub items: Arc<[Value]>,
    /// How many branches it may start.
    pub allowed: usize,
    pub started: usize,
    /// What each branch that has ended wrote, by its ordinal.
    pub finished: Arc<BTreeMap<usize, Arc<Writes>>>,
    pub finished_bytes: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ForkKind {
    /// One branch, for a step that is `fresh`.
    Fresh,
    /// One for each entry of a `parallel`.
    Entries,
    /// One for each item of a loop.
    Passes,
}

/// Where a branch came from.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub parent: BranchId,
    pub kind: ForkKind,
    /// The step that it does, or the loop of which it does one pass.
    pub step: StepIndex,
    /// Its place among its siblings, from 0.
    pub ordinal: usize,
}

/// By variable.
pub type Writes = BTreeMap<String, Local>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Local {
    pub edit: Edit,
    pub writer: Writer,
    pub times_written: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edit {
    Assigned(Value),
    /// To the end of a list. Kept apart from that list, the additions of several branches can all count.
    Added(Vec<Value>),
    Cleared,
}

/// What a branch has written since it began.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Locals {
    pub writes: Arc<Writes>,
    /// The parent's variables with these on top. The parent's do not change while it waits, so only a write voids this.
    #[serde(skip)]
    pub(crate) merged: OnceLock<Merged>,
}

#[derive(Debug, Clone)]
pub(crate) struct Merged {
    pub(crate) variables: Arc<Variables>,
    pub(crate) writers: Arc<BTreeMap<String, Writer>>,
    pub(crate) revisions: Arc<BTreeMap<String, u64>>,
}

impl Fork {
    pub(crate) fn new(step: StepIndex, kind: ForkKind, items: Arc<[Value]>, allowed: usize) -> Self {
        Self { step, kind, items, allowed, started: 0, finished: Arc::default(), finished_bytes: 0 }
    }

    pub(super) fn finish(&mut self, ordinal: usize, writes: Arc<Writes>) {
        self.finished_bytes += byte_size(&writes);
        Arc::make_mut(&mut self.finished).insert(ordinal, writes);
    }
}

/// Adds one edit to those before it.
pub(crate) fn add_edit(writes: &mut Writes, name: &str, edit: &Edit, writer: &Writer) {
    let local = writes.entry(name.to_owned()).or_insert_with(|| Local {
        edit: Edit::Added(Vec::new()),
        writer: writer.clone(),
        times_written: 0,
    });
    match (&mut local.edit, edit) {
        (Edit::Added(list) | Edit::Assigned(Value::Array(list)), Edit::Added(items)) => list.extend_from_slice(items),
        (earlier, edit) => earlier.clone_from(edit),
    }
    local.writer.clone_from(writer);
    local.times_written += 1;
}

impl Locals {
    pub(crate) fn is_empty(&self) -> bool {
        self.writes.is_empty()
    }

    pub(super) fn write(&mut self, name: &str, edit: &Edit, writer: &Writer) {
        add_edit(Arc::make_mut(&mut self.writes), name, edit, writer);
        self.merged.take();
    }

    pub(crate) fn on_top_of(&self, mut merged: Merged, branch: BranchId) -> Merged {
        for (name, local) in self.writes.iter() {
            let variables = Arc::make_mut(&mut merged.variables);
            match (&local.edit, variables.get_mut(name)) {
                (Edit::Assigned(value), _) => drop(variables.insert(name.clone(), value.clone())),
                (Edit::Added(items), Some(Value::Array(list))) => list.extend_from_slice(items),
                (Edit::Added(_), _) => {}
                (Edit::Cleared, _) => drop(variables.shift_remove(name)),
            }
            Arc::make_mut(&mut merged.writers).insert(name.clone(), local.writer.clone());
            // One agent may do several branches in turn, and must not take one's value for another's.
            Arc::make_mut(&mut merged.revisions).insert(name.clone(), (branch.0 << 32) + local.times_written);
        }
        merged
    }
}

impl PartialEq for Locals {
    fn eq(&self, other: &Self) -> bool {
        self.writes == other.writes
    }
}
