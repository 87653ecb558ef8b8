//! Deterministic fault simulation of the service and the store. It holds only tests.
//!
//! Several services share one journal and one set of folders, all in memory. Agents and a person take generated
//! workflows through them while processes crash, replies go missing and calls overlap. An oracle that shares no code
//! with the engine then says whether what they were told could be true.
//!
//! Invariants: a schedule depends on its seed alone, and runs on one thread. The server is driven only by tool calls
//! and by what a person can do, and judged only by its replies.

#![cfg(test)]

mod branches;
mod call;
mod cast;
mod fleet;
mod jobs;
mod oracle;
mod outside;
mod process;
mod schedule;
mod sweep;
mod weather;
mod workflow;
