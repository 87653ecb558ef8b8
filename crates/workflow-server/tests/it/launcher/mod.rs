//! `workflow-server run`, with the test playing each worker. The real clients are in `tests/outside`.

mod client_output;
mod crashes;
mod faults;
mod flow;
mod questions;
mod steering;
mod support;
mod terminal;
mod worktrees;
