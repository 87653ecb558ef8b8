//! Decides what a session does next, for both tool sets.
//!
//! A call reads a [`Run`], records events in a [`Change`] and returns a [`Reply`]. The caller commits the events, or
//! drops them if the call was refused. [`Run::apply`] is the only way that state changes.
//!
//! A guided run is a state machine, in layers that each use only those before:
//!
//! | Module | Job |
//! |---|---|
//! | [`machine`] | The state, its events, and what it is waiting for |
//! | `stepping` | Gates, loops and exits: moves a branch on until it needs someone |
//! | [`decide`] | A command, such as a report or an answer, to events |
//! | `view` | An agent's turn as text |
//! | [`guided`] | The tools: decide, then show the turn |
//!
//! Invariant: no files, processes, clock or randomness here. Callers pass them in, which is why replaying a journal always
//! gives the same run, and why `simulate` can use the very same code with no store at all.

mod announcement;
mod change;
pub mod classic;
pub mod decide;
pub mod evidence;
mod fetch;
pub mod guided;
pub mod histories;
pub mod jobs;
mod json;
pub mod launch;
pub mod machine;
mod next_call;
pub mod person;
pub mod questions;
mod refusal;
mod reply;
pub mod sessions;
mod settings;
mod site;
mod situation;
mod state;
pub mod steering;
mod stepping;
pub mod surroundings;
mod time;
mod variables;
mod view;

pub use change::{Change, Draft, Environment, Finished};
pub use refusal::{Limit, Refusal};
pub use reply::Reply;
pub use settings::{PromptCache, Settings, ToolSet};
pub use site::{CommandPolicy, Imagined, Site};
pub use state::*;
pub use time::{Timestamp, duration_text};
