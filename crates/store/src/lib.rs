//! Keeps runs: the journal that is their truth, and the sealed `session.json` beside their plans.

pub mod journal;
