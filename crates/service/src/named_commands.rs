//! The commands that a project's workflows and settings name, and so the ones that there are to allow.

use std::collections::BTreeSet;

use workflow_checkout::consent::Allowed;
use workflow_checkout::settings_file;
use workflow_corpus::{CommandSource, Workflow};
use workflow_engine::jobs::command_steps;

use crate::service::Service;

impl Service {
    /// Each with the place that names it, so one may come more than once. `with_unused` adds the project commands that
    /// none of these workflows uses.
    pub fn named_commands(&self, workflows: &[&Workflow], with_unused: bool) -> Result<Vec<(Allowed, String)>, String> {
        let entries = settings_file::commands(self.world.folders.workspace())?;
        let (mut named, mut used) = (Vec::new(), BTreeSet::new());
        for workflow in workflows {
            for (step, command) in command_steps(workflow) {
                let text = match &command.source {
                    CommandSource::Text(text) => Some(text),
                    CommandSource::Project { name, .. } => {
                        used.insert(name);
                        entries.get(name)
                    }
                };
                if let Some(text) = text {
                    let command = Allowed { text: text.clone(), env: command.env.clone().into_iter().collect() };
                    named.push((command, format!("step `{}` of {}", step.id, workflow.summary.id)));
                }
            }
        }
        for (name, text) in entries.iter().filter(|(name, _)| with_unused && !used.contains(name)) {
            let command = Allowed { text: text.clone(), env: Default::default() };
            named.push((command, format!("`{name}` in {}", settings_file::FILE)));
        }
        Ok(named)
    }
}
