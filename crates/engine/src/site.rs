//! The project that a run works on. The engine asks only when it needs to know, since looking costs time.

use std::collections::BTreeMap;

use workflow_syntax::ContentHash;

pub trait Site {
    /// The project's real path and its branch. `None` outside a git checkout.
    fn checkout(&self) -> Option<(String, Option<String>)> {
        None
    }

    fn commit(&self) -> Option<String> {
        None
    }

    /// A short text that is equal exactly when the project's files are the same. `None` outside a git checkout.
    fn files(&self) -> Option<String>;

    /// The paths that differ between two such marks, if that can still be told.
    fn changed_files(&self, from: &str, to: &str) -> Option<Vec<String>>;

    /// The hash of a file in a planning folder. `None` if it is missing or empty, or would lie outside the folder.
    fn document(&self, folder: &str, name: &str) -> Option<ContentHash>;

    /// The names of the files in a planning folder itself.
    fn document_names(&self, folder: &str) -> Vec<String>;

    /// The project's entry of this name under `[commands]`. The error says why the settings cannot be read.
    fn project_command(&self, name: &str) -> Result<Option<String>, String>;

    fn command_policy(&self) -> CommandPolicy;

    /// Whether the user has allowed this command for the project.
    fn is_allowed(&self, text: &str, env: &BTreeMap<String, String>) -> bool;

    /// Whether the holder of a lease is alive. `None` if it is on another machine, so that only time can tell.
    fn is_alive(&self, holder: &str) -> Option<bool>;
}

/// Which commands a server runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CommandPolicy {
    /// None: agents run them.
    Never,
    /// Those that the user has allowed.
    Allowed,
    /// Those too that a run began with.
    AllowedOrOriginal,
}

/// The project of a run that is only played through: every document is written and every command is allowed.
pub struct Imagined;

impl Site for Imagined {
    fn files(&self) -> Option<String> {
        None
    }

    fn changed_files(&self, _: &str, _: &str) -> Option<Vec<String>> {
        None
    }

    fn document(&self, _: &str, name: &str) -> Option<ContentHash> {
        Some(ContentHash::of([name]))
    }

    fn document_names(&self, _: &str) -> Vec<String> {
        Vec::new()
    }

    fn project_command(&self, name: &str) -> Result<Option<String>, String> {
        Ok(Some(format!("<the project's {name}>")))
    }

    fn command_policy(&self) -> CommandPolicy {
        CommandPolicy::Allowed
    }

    fn is_allowed(&self, _: &str, _: &BTreeMap<String, String>) -> bool {
        true
    }

    fn is_alive(&self, _: &str) -> Option<bool> {
        None
    }
}
