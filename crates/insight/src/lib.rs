//! What can be told from a run's records, a workflow or a client's transcript: reports, profiles and pictures.
//!
//! Invariant: it only reads. Nothing here changes a run or knows the store, and the time is passed in.

pub mod graph;
pub mod profile;
pub mod report;
pub mod transcript;
pub mod worker_usage;
