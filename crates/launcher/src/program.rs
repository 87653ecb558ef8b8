//! The agent program that does a worker's work, as far as the launcher needs to know it.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use workflow_corpus::ModelSize;
use workflow_engine::launch::Rights;
use workflow_engine::machine::AgentId;

use crate::spend::Spend;

pub trait Program {
    /// One start of it. The prompt goes to its standard input.
    fn command(&self, launch: &Launch<'_>) -> io::Result<Command>;

    /// `None` if its output has no known form.
    fn listener(&self, launch: &Launch<'_>) -> Option<Box<dyn Listener>>;

    /// Whether a process is held to the rights that it started with.
    fn is_restricted(&self) -> bool;

    /// The model that stands for a size. `None` leaves it to the program.
    fn model(&self, size: ModelSize) -> Option<String>;

    /// How long it may take to exit once it has been told to stop.
    fn grace(&self) -> Duration;
}

/// What one start of the program is for.
#[derive(Debug)]
pub struct Launch<'l> {
    pub run: &'l str,
    pub agent: AgentId,
    pub model: Option<&'l str>,
    /// `None` if the program is not restricted.
    pub rights: Option<&'l Rights>,
    /// The conversation to go on with, and what that has used so far.
    pub resumes: Option<(&'l str, Spend)>,
    pub planning_folder: &'l Path,
    /// Where its tools are served.
    pub socket: &'l Path,
    /// A private folder of the worker's own, for as long as the launcher runs.
    pub scratch: &'l Path,
}

/// Makes sense of what one process prints, a JSON object a line.
pub trait Listener: Send {
    fn hear(&mut self, line: &serde_json::Value) -> Vec<Heard>;
}

#[derive(Debug, Clone, PartialEq)]
pub enum Heard {
    /// The id by which it can be resumed.
    Conversation(String),
    /// All that this process has used so far.
    Spent(Spend),
    Said(String),
    /// `flag` is what would allow it.
    Denied {
        tool: String,
        flag: String,
    },
    /// It has replaced its context with a summary.
    Compacted,
    /// A request failed, and it is trying again by itself.
    Retrying(String),
    /// It has given up, whatever its exit code will be.
    Failed(String),
}

/// A worker's process went wrong.
#[derive(Debug, Clone)]
pub struct Trouble {
    pub agent: AgentId,
    /// Completes "The program …".
    pub what: String,
    pub is_hung: bool,
    /// If it was stopped for being refused again and again.
    pub last_refusal: Option<String>,
    pub last_words: Vec<String>,
    pub log: Option<PathBuf>,
}
