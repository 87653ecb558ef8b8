//! What `add` tells the user.

use std::collections::BTreeMap;
use std::io::{Result, Write};
use std::path::Path;

use serde::Serialize;
use workflow_corpus::{CommandSource, Corpus};
use workflow_engine::jobs::{command_steps, quoted_with_env};
use workflow_service::definitions::BOOTSTRAP_PATH;

use super::plan::Plan;
use super::source::{Address, Source};
use crate::built_in;
use crate::commands::figures::counted;

#[derive(Serialize)]
pub(super) struct Summary<'a> {
    url: String,
    #[serde(rename = "ref")]
    reference: Option<&'a str>,
    commit: &'a str,
    folder: &'a Path,
    workflows: Vec<&'a str>,
    #[serde(flatten)]
    plan: &'a Plan,
    commands: Vec<Command<'a>>,
}

#[derive(Serialize)]
struct Command<'a> {
    workflow: &'a str,
    step: &'a str,
    /// One of these two.
    text: Option<&'a str>,
    project: Option<&'a str>,
    env: BTreeMap<String, String>,
}

impl<'a> Summary<'a> {
    pub(super) fn new(
        corpus: &'a Corpus,
        folder: &'a Path,
        address: &'a Address,
        source: &'a Source,
        names: impl Iterator<Item = &'a String>,
        plan: &'a Plan,
    ) -> Self {
        let workflows: Vec<_> = names.map(String::as_str).collect();
        let mut commands = Vec::new();
        for workflow in workflows.iter().filter_map(|name| corpus.workflow(name).ok()) {
            for (step, command) in command_steps(workflow) {
                let (text, project) = match &command.source {
                    CommandSource::Text(text) => (Some(text.as_str()), None),
                    CommandSource::Project { name, .. } => (None, Some(name.as_str())),
                };
                let env = command.env.clone().into_iter().collect();
                commands.push(Command { workflow: &workflow.name, step: &step.id, text, project, env });
            }
        }
        let (url, reference) = (address.public_url(), address.reference.as_deref());
        Self { url, reference, commit: &source.commit, folder, workflows, plan, commands }
    }

    pub(super) fn write(&self, out: &mut dyn Write) -> Result<()> {
        let Plan { created, updated, removed, kept, .. } = self.plan;
        let (names, commit) = (self.workflows.join(", "), &self.commit[..12]);
        let is_unchanged = created.is_empty() && updated.is_empty() && removed.is_empty();
        let verb = if is_unchanged { "Already up to date:" } else { "Added" };
        writeln!(out, "{verb} {names} from {} at {commit}.", self.url)?;
        if !created.is_empty() {
            writeln!(out, "  {} in {}", counted(created.len(), "new file"), self.folder.display())?;
        }
        for (what, paths) in [("updated", updated), ("removed", removed), ("kept your edit of", kept)] {
            for path in paths {
                writeln!(out, "  {what} {}", self.folder.join(path).display())?;
            }
        }
        for name in self.workflows.iter().filter(|name| built_in::has_workflow(name)) {
            writeln!(out, "`{name}` takes the place of the built-in workflow of that name.")?;
        }
        if created.iter().any(|path| path == BOOTSTRAP_PATH) {
            writeln!(
                out,
                "With {BOOTSTRAP_PATH} here, the server offers the classic tools unless it has --tools guided."
            )?;
        }
        self.write_commands(out)
    }

    fn write_commands(&self, out: &mut dyn Write) -> Result<()> {
        if self.commands.is_empty() {
            return writeln!(out, "\nThe server runs no command for these workflows.");
        }
        writeln!(
            out,
            "\nThe server runs each of these commands only with your consent. A run asks for it, as does `workflow-server allow`."
        )?;
        for Command { workflow, step, text, project, env } in &self.commands {
            match text {
                Some(text) => writeln!(out, "  step `{step}` of {workflow}:\n{}", quoted_with_env(text, env))?,
                None => {
                    writeln!(out, "  step `{step}` of {workflow}: your project's `{}`", project.unwrap_or_default())?
                }
            }
        }
        Ok(())
    }
}

pub(super) fn conflicts(folder: &Path, plan: &Plan) -> String {
    let lines: String =
        plan.conflicts.iter().map(|(path, why)| format!("  {} {why}\n", folder.join(path).display())).collect();
    format!(
        "error: nothing was changed, since these files would be overwritten:\n{lines}\
         To take the source's, move them away and add again. Your changes can then go in a workflow that `extends` it."
    )
}
