//! How each client is started as a worker, and what its output means. A file holds all that is particular to one.
//!
//! Invariant: the server and the permissions are added for one process. None of the user's settings is written.

pub(super) mod claude_code;
pub(super) mod codex;
pub(super) mod gemini;
pub(super) mod opencode;

use std::io;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use workflow_launcher::{Launch, Listener, Rights, SOCKET_VARIABLE};

use super::entry::servers_key;
use super::{Client, NAME};

pub(crate) const FULL_ACCESS: &str = "--full-access";

pub(crate) struct Headless {
    pub(crate) program: &'static str,
    /// Its maker's, on npm.
    pub(crate) package: &'static str,
    /// The command that signs in.
    pub(crate) sign_in: &'static str,
    /// Its own lasting names for a small, a medium and a large model, if it has any.
    pub(crate) models: Option<[&'static str; 3]>,
    /// Adds the arguments and variables of one start.
    pub(crate) prepare: fn(&mut Command, &Start<'_>) -> io::Result<()>,
    pub(crate) listener: fn(&Launch<'_>) -> Box<dyn Listener>,
}

/// `launch.rights` is `None` if the user has turned the client's checks off.
pub(crate) struct Start<'s> {
    pub(crate) launch: &'s Launch<'s>,
    /// This program's path.
    pub(crate) server: &'s str,
    /// The model, and then the user's own arguments.
    pub(crate) arguments: &'s [String],
}

impl Start<'_> {
    fn environment(&self) -> Value {
        json!({ SOCKET_VARIABLE: self.launch.socket })
    }

    fn entry(&self) -> Value {
        json!({ "command": self.server, "args": ["serve"], "env": self.environment() })
    }

    /// A file in the form that most clients take, with only this server.
    pub(crate) fn write_servers_file(&self) -> io::Result<PathBuf> {
        self.write("servers.json", &json!({ servers_key(Client::ClaudeCode): { NAME: self.entry() } }).to_string())
    }

    fn write(&self, name: &str, text: &str) -> io::Result<PathBuf> {
        let path = self.launch.scratch.join(name);
        std::fs::write(&path, text)?;
        Ok(path)
    }
}

/// The commands, and each one's parts between `&&`, `||`, `;`, `|` and lines, since clients judge those one by one.
fn command_parts(rights: &Rights) -> Vec<&str> {
    let mut parts = Vec::new();
    for command in &rights.commands {
        parts.push(command.trim());
        let mut start = 0;
        for (end, _) in command.match_indices(['&', '|', ';', '\n']).chain([(command.len(), "")]) {
            let part = &command[start..end];
            let is_redirection = part.ends_with(['>', '<']);
            // It does not split while a quotation is open.
            if shlex::split(part).is_some() && !is_redirection {
                parts.push(part.trim());
                start = end + 1;
            }
        }
    }
    parts.retain(|part| !part.is_empty());
    parts.sort_unstable();
    parts.dedup();
    parts
}

/// Where a pattern has wildcards and no way to escape them, a command that holds one is left out, never widened.
fn literal_command_parts(rights: &Rights) -> impl Iterator<Item = &str> {
    command_parts(rights).into_iter().filter(|part| !part.contains(['*', '?', '\n']))
}

/// What to add to `workflow-server run` for the client to be given these arguments.
fn passed_on(arguments: &[&str]) -> String {
    shlex::try_join(["--"].iter().chain(arguments).copied()).unwrap_or_else(|_| FULL_ACCESS.to_owned())
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

/// A tool with the argument that says most about its use.
fn tool_use(name: &str, input: &Value) -> String {
    let subject = ["command", "file_path", "filePath", "url"].iter().find_map(|key| input[key].as_str());
    subject.map_or(name.to_owned(), |subject| format!("{name}({subject})"))
}
