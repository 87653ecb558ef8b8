//! Coordinates a guided run, so that no model has to: it starts a process for each worker, runs the commands, and has
//! the questions asked.
//!
//! A worker's client reaches this very process over a socket. So it needs no settings and no password, each call is
//! known to be that worker's, and nothing can change the run in its name once the launcher has gone.
//!
//! Invariants: the journal holds all that matters, so the launcher may be killed at any moment. It knows no client and
//! prints nothing: it is handed a [`Program`] and a [`Watcher`].

mod commands;
mod crew;
mod door;
mod drive;
mod event;
mod office;
mod process;
mod program;
mod prompt;
mod questions;
mod seat;
mod spend;
mod worker;

pub use door::{SOCKET_VARIABLE, relay};
pub use drive::{Halt, Launcher, Limits, Stop};
pub use event::{Answering, Event, Live, LiveCommand, LiveWorker, StepOutcome, Watcher};
pub use program::{Heard, Launch, Listener, Program, Trouble};
pub use spend::Spend;
pub use workflow_engine::launch::Rights;
