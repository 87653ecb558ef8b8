//! Keeps runs: the journal that is their truth, and the sealed `session.json` beside their plans.
//!
//! Invariants: what was committed can be read back. [`runs`] reaches the clock, ids, folders and the journal only
//! through the traits that it is handed, so a test can stand in for all four.

pub mod canonical;
pub mod clock;
pub mod deadline;
mod files;
pub mod folder;
pub mod ids;
pub mod journal;
pub mod key;
pub mod layout;
pub mod legacy;
pub mod runs;
