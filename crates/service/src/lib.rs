//! Joins the engine to the world: definitions, runs in the store, and the tools that act on them.
//!
//! MCP, the dashboard and the commands all go through [`Service`]. [`Service::call_tool`] makes a tool call by name.
//!
//! Invariants: everything here blocks, and nothing knows a transport. No environment variable or flag is read: the
//! settings, the clock, ids, folders, the host and the journal arrive in a [`Config`].
//! A refused call leaves nothing but its line in the trace.

mod answered;
mod caller;
mod changes;
mod classic;
mod config;
mod control;
mod corpora;
pub mod definitions;
mod failure;
mod folder_names;
mod forms;
mod guided;
mod hook;
mod host;
mod jobs;
mod launch;
mod named_commands;
mod notify;
pub mod planning_folder;
mod readiness;
mod service;
mod sessions;
mod storage;
pub mod tools;
mod trace;

pub use answered::{AnswerKey, Answered};
pub use caller::Caller;
pub use changes::Changes;
pub use config::{Config, Identity};
pub use corpora::Corpora;
pub use failure::Failure;
pub use forms::AfterForm;
pub use host::{Checkout, HIDDEN_ENV, Host};
pub use jobs::{Claim, ClaimedJob};
pub use launch::Wheel;
pub use notify::Notifier;
pub use readiness::Readiness;
pub use service::Service;
pub use storage::{Database, Storage};
