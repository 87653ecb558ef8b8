//! Decides what a session does next, for both tool sets.
//!
//! A call reads a [`Run`], writes events to a [`Draft`] and returns a [`Reply`]. The caller commits the draft's
//! records, or drops them if the call was refused. [`Run::apply`] is the only way that state changes.
//!
//! Invariant: no files, clock or randomness here. Callers pass them in, which is why replaying a journal always
//! gives the same run, and why `simulate` can use the very same code with no store at all.

mod announcement;
mod call;
pub mod checkpoint;
pub mod classic;
pub mod document;
mod event;
mod fetch;
pub mod guided;
mod opening;
mod reply;
mod settings;
mod state;
mod time;
mod variables;

pub use call::{Call, Draft, Environment, Finished};
pub use event::*;
pub use opening::Opening;
pub use reply::{Refusal, Reply};
pub use settings::{PromptCache, Settings};
pub use state::*;
pub use time::{Timestamp, duration_text};
