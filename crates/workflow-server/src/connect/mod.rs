//! Registers the server with a client by editing that client's files, and takes it out again. `headless` starts a
//! client with the server added, and edits nothing.
//!
//! Invariant: every edit is worked out before any file is written, and what is not ours stays as it was.

mod client;
mod entry;
mod file;
pub(crate) mod headless;
mod hooks;
mod json;
mod permission;
mod rule;
mod toml;

use std::path::Path;

use anyhow::{Context, Result};
use clap::ValueEnum;
use workflow_checkout::disk::real_path;

pub(crate) use client::Client;
pub(crate) use entry::Entry;
pub(crate) use file::{Change, Plan, Status, text_of};
pub(crate) use hooks::installed as installed_hooks;
pub(crate) use json::value as read_json;
pub(crate) use permission::is_granted;
pub(crate) use rule::{RULE, has_rule};

/// What clients call us.
pub(crate) const NAME: &str = "workflow-server";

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
    pub(crate) has_guards: bool,
}

impl Launch {
    fn server_arguments(&self) -> Vec<String> {
        [&self.options[..], &self.server_options].concat()
    }

    fn hook_command(&self) -> Result<String> {
        let flags = self.options.iter().map(String::as_str).chain((!self.has_guards).then_some("--no-guards"));
        Ok(shlex::try_join([&*self.program, "hook"].into_iter().chain(flags))?)
    }
}

pub(crate) fn connecting(client: Client, scope: Scope<'_>, launch: &Launch) -> Result<Plan> {
    let mut plan = Plan::default();
    let command =
        shlex::try_join([launch.program.clone()].iter().chain(&launch.server_arguments()).map(String::as_str))?;
    plan.edit(client.servers_file(scope), "server", command, |text| entry::add(text, client, scope, launch))?;
    if let Some(path) = client.rule_file(scope) {
        plan.edit(path, "rule", RULE.to_owned(), |text| rule::add(text, client.rule_front_matter()))?;
    }
    if let Some(path) = client.hooks_file(scope) {
        plan.edit(path, "hooks", launch.hook_command()?, |text| hooks::add(text, client, launch))?;
    }
    if let Some((path, setting)) = permission::place(client, scope) {
        plan.edit(path, "permission", setting, |text| permission::add(text, client, scope))?;
    }
    Ok(plan)
}

pub(crate) fn disconnecting(client: Client, scope: Scope<'_>, program: &str) -> Result<Plan> {
    let mut plan = Plan::default();
    plan.remove(client.servers_file(scope), "server", |text| entry::remove(text, client, scope))?;
    let is_shared = |path: &Path| {
        let mut others = Client::value_variants().iter().filter(|other| **other != client);
        others.any(|other| {
            other.rule_file(scope).is_some_and(|theirs| real_path(&theirs) == real_path(path))
                && Entry::read(*other, scope).is_ok_and(|entry| entry.is_some())
        })
    };
    if let Some(path) = client.rule_file(scope).filter(|path| !is_shared(path)) {
        plan.remove(path, "rule", |text| rule::remove(text, client.rule_front_matter()))?;
    }
    if let Some(path) = client.hooks_file(scope) {
        plan.remove(path, "hooks", |text| hooks::remove(text, program))?;
    }
    // The others' permissions are part of their entries.
    if let Some((path, _)) = permission::place(client, scope).filter(|_| client == Client::ClaudeCode) {
        plan.remove(path, "permission", permission::remove_from_claude_code)?;
    }
    Ok(plan)
}

/// Whether some client's file in this folder names us, and has this text in it.
pub(crate) fn has_entry_with(folder: &Path, text: &str) -> bool {
    let mut files = Client::value_variants().iter().map(|client| text_of(&client.servers_file(Scope::Project(folder))));
    files.any(|file| file.contains(NAME) && file.contains(text))
}

/// The absolute path of this program.
pub(crate) fn program() -> Result<String> {
    crate::options::absolute(std::env::current_exe().context("cannot find this program's path")?)
}

/// An entry cannot be both remote and local, and its address and credentials are not ours to drop.
fn already_remote() -> anyhow::Error {
    anyhow::anyhow!("`{NAME}` is registered there with a URL. Rename or remove that entry")
}
