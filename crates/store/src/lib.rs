//! Keeps runs: the journal that is their truth, and the sealed `session.json` beside their plans.

pub mod canonical;
mod files;
pub mod folder;
pub mod journal;
pub mod key;
pub mod layout;
pub mod legacy;
pub mod runs;
