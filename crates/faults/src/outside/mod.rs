//! All that the processes share, and the faults that strike when they reach for it.

mod folders;
mod host;
mod journal;
mod shared;

pub(crate) use folders::MemoryFolders;
pub(crate) use host::MemoryHost;
pub(crate) use journal::MemoryJournal;
pub(crate) use shared::{Outside, Visit};
