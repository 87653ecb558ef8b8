//! What is served over HTTP: MCP, the dashboard, probes and metrics.
//!
//! Invariants: nothing that a later request needs is kept here, so any replica can serve any request. Runs change only
//! through the service. No environment variable or flag is read.

pub mod dashboard;
pub mod http;
