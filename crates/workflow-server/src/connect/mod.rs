//! Registers the server with a client by editing that client's files.
//!
//! Invariant: every edit is worked out before any file is written, and what is not ours stays as it was.

mod client;
mod file;
mod json;
mod rule;
mod toml;

use std::path::{Path, PathBuf};

use anyhow::Result;

use client::Format;

pub(crate) use client::Client;
pub(crate) use file::{Change, Status, write_all};
pub(crate) use rule::RULE;

/// What clients call us.
const NAME: &str = "workflow-server";

/// Whose configuration to edit.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Scope<'a> {
    Project(&'a Path),
    User { home: &'a Path },
}

/// How a client starts us.
#[derive(Debug)]
pub(crate) struct Launch {
    pub(crate) program: String,
    /// For the server and the hook alike.
    pub(crate) options: Vec<String>,
    pub(crate) server_options: Vec<String>,
}

impl Launch {
    fn server_arguments(&self) -> Vec<String> {
        [&self.options[..], &self.server_options].concat()
    }

    fn hook_command(&self) -> Result<String> {
        Ok(shlex::try_join([&*self.program, "hook"].into_iter().chain(self.options.iter().map(String::as_str)))?)
    }
}

pub(crate) fn plan(client: Client, scope: Scope<'_>, launch: &Launch) -> Result<Vec<Change>> {
    let files = client.files(scope);
    let entry = shlex::try_join([launch.program.clone()].iter().chain(&launch.server_arguments()).map(String::as_str))?;
    let register = |text: &str| match client.format() {
        Format::Json { key, typed } => json::with_server(text, key, typed, launch),
        Format::Toml => toml::with_server(text, launch),
    };
    let mut changes = vec![Change::plan(files.servers, "server", entry, register)?];
    if let Some(path) = files.rule {
        let add_rule = |text: &str| rule::with_rule(text, client.rule_front_matter());
        changes.push(Change::plan(path, "rule", RULE.to_owned(), add_rule)?);
    }
    if let Some(path) = files.hooks {
        changes.push(Change::plan(path, "hooks", launch.hook_command()?, |text| json::with_hooks(text, launch))?);
    }
    Ok(changes)
}

/// A client's files in one scope.
struct Files {
    servers: PathBuf,
    rule: Option<PathBuf>,
    hooks: Option<PathBuf>,
}

/// An entry cannot be both remote and local, and its address and credentials are not ours to drop.
fn already_remote() -> anyhow::Error {
    anyhow::anyhow!("`{NAME}` is registered there with a URL. Rename or remove that entry")
}
