//! Finds the commands that a project would run and that are not allowed yet.

use anyhow::{Error, Result};
use indexmap::{IndexMap, IndexSet};
use workflow_checkout::consent::{Allowed, Consents};
use workflow_checkout::settings_file;
use workflow_corpus::{CommandSource, Workflow};
use workflow_engine::jobs::command_steps;
use workflow_engine::machine::TurnNumber;
use workflow_engine::questions::CONSENT;
use workflow_service::Service;
use workflow_store::journal::Filter;

use crate::built_in;

#[derive(Default)]
pub(super) struct Survey {
    /// Each with the places that it comes from.
    pub(super) commands: IndexMap<Allowed, IndexSet<String>>,
    /// What else allowing would agree to: an agent's word that the project lacks a command.
    pub(super) skips: Vec<String>,
    /// The runs that wait for consent, each with the turn of its question.
    pub(super) questions: Vec<(String, TurnNumber)>,
    already_allowed: Vec<Allowed>,
}

impl Survey {
    pub(super) fn take(service: &Service, consents: &Consents, only_workflow: Option<&str>) -> Result<Self> {
        let mut survey = Self { already_allowed: consents.list().map_err(Error::msg)?, ..Self::default() };
        let corpus = service.current_corpus();
        let named = only_workflow.map(|name| corpus.workflow(name)).transpose().map_err(Error::msg)?;
        let mut workflows = Vec::from_iter(named);
        if named.is_none() {
            for name in corpus.workflows.keys() {
                match corpus.workflow(name) {
                    Ok(workflow) if is_no_concern_of_the_project(workflow) => {}
                    Ok(workflow) => workflows.push(workflow),
                    Err(_) => eprintln!("warning: workflow {name:?} does not load. See workflow-server check"),
                }
            }
        }
        for (command, place) in service.named_commands(&workflows, named.is_none()).map_err(Error::msg)? {
            survey.add_if_new(command, place);
        }
        survey.add_questions(service, named.map(|workflow| workflow.summary.id.clone()))?;
        Ok(survey)
    }

    /// Whether there is nothing new for the user to agree to.
    pub(super) fn is_empty(&self) -> bool {
        self.commands.is_empty() && self.skips.is_empty()
    }

    fn add_questions(&mut self, service: &Service, workflow: Option<String>) -> Result<()> {
        let runs = service.runs()?;
        let filter = Filter { status: Some("running".into()), workflow, only_guided: true, ..Filter::default() };
        for listing in runs.list(&filter)?.into_iter().filter(|listing| listing.waiting.as_deref() == Some(CONSENT)) {
            let (run, view) = (&listing.index, runs.view(&listing.index)?);
            let question = view.session(run).and_then(|session| session.guided.as_ref()?.open_consent());
            let Some((turn, requests)) = question else { continue };
            for request in requests {
                let command = request.text.clone().map(|text| Allowed { text, env: request.env.clone() });
                match (command, &request.proposed_for) {
                    (Some(command), None) => self.add_if_new(command, format!("run {run}")),
                    // Even if the text is allowed, that it is this project command is only the agent's word.
                    (Some(command), Some(name)) => {
                        let file = settings_file::FILE;
                        let place = format!("run {run}, proposed by the agent, to be saved as `{name}` in {file}");
                        self.commands.entry(command).or_default().insert(place);
                    }
                    (None, name) => self.skips.push(format!(
                        "For run {run}, the agent says that the project has no `{}` command. It would be skipped.",
                        name.as_deref().unwrap_or_default()
                    )),
                }
            }
            self.questions.push((run.clone(), turn));
        }
        Ok(())
    }

    fn add_if_new(&mut self, command: Allowed, place: String) {
        if !self.already_allowed.contains(&command) {
            self.commands.entry(command).or_default().insert(place);
        }
    }
}

/// A built-in workflow that runs none of the project's commands. Its own are asked about when it is named, or run.
fn is_no_concern_of_the_project(workflow: &Workflow) -> bool {
    built_in::SOURCES.files().any(|file| *file == workflow.file)
        && command_steps(workflow).all(|(_, command)| matches!(command.source, CommandSource::Text(_)))
}
