//! The Model Context Protocol: tools, prompts and resources, for any transport and either revision.
//!
//! Invariants: the protocol's types go no further in than this crate, which only translates for the service. Nothing
//! about a run is kept on a connection, so any process can serve any call.

mod answers;
mod blocking;
mod catalog;
mod clients;
mod form_layout;
mod forms;
mod handler;
mod jobs;
mod prompt_watch;
mod seat;
mod spans;
mod stdio;
mod waiting;
mod wire;

pub use catalog::Schemas;
pub use clients::{Overrides, Sender};
pub use handler::{Ask, Handler};
pub use seat::{Patience, Seat};
pub use stdio::{serve_connection, serve_stdio};
