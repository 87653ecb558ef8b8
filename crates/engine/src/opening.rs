//! The beginning and the end of a session.

use workflow_corpus::Workflow;
use workflow_syntax::variables::Variables;

use crate::{Amendment, Call, ContextMode, History, Private, Refusal};

/// `session.json` nests each child three levels deeper, and JSON readers stop near 128.
const MAX_NESTING: usize = 16;

/// How a new session starts.
#[derive(Debug, Clone, Default)]
pub struct Opening {
    pub agent_id: String,
    /// A session of the same run.
    pub parent: Option<String>,
    pub repo: Option<String>,
    pub context_mode: Option<ContextMode>,
    pub planning_folder_path: Option<String>,
    /// They go on top of the workflow's defaults.
    pub variables: Variables,
}

impl<'a> Call<'a> {
    pub fn open(&mut self, workflow_id: &str, opening: Opening) -> Result<&'a Workflow, Refusal> {
        let (index, workflow) = (self.index, self.env.corpus.workflow(workflow_id)?);
        if let Some(parent) = &opening.parent {
            let run = self.draft.run();
            if run.session(parent).is_some_and(|parent| run.ancestors(parent).count() + 1 >= MAX_NESTING) {
                return Err(format!(
                    "Sessions nest at most {MAX_NESTING} deep. Start this one under a session nearer the top."
                )
                .into());
            }
            self.on(parent).adopt_child(&workflow.name, index);
        }
        self.draft.emit(index, Private::Opened { workflow_id: workflow.name.clone(), parent: opening.parent });
        self.emit(Amendment {
            workflow_version: Some(workflow.summary.version.clone()),
            agent_id: Some(opening.agent_id),
            planning_folder_path: opening.planning_folder_path,
            repo: opening.repo,
            context_mode: opening.context_mode,
            ..Amendment::default()
        });
        self.emit(History::WorkflowStarted);
        let mut variables = workflow.defaults();
        variables.extend(opening.variables);
        if !variables.is_empty() {
            self.emit(History::VariablesSeeded { variables });
        }
        self.check_variable_limits()?;
        Ok(workflow)
    }

    /// Records the workflow's version, and seeds the defaults of variables that the session lacks.
    pub(crate) fn move_to_version(&mut self, workflow: &Workflow) {
        let mut variables = workflow.defaults();
        variables.retain(|name, _| !self.session().variables.contains_key(name));
        self.emit(Amendment {
            workflow_version: Some(workflow.summary.version.clone()),
            variables,
            ..Amendment::default()
        });
    }

    /// Notes a session as started by this one, unless it is noted already.
    pub fn adopt_child(&mut self, workflow_id: &str, index: &str) {
        if self.session().children.iter().all(|child| child.session_index != index) {
            self.emit(History::WorkflowTriggered {
                workflow_id: workflow_id.to_owned(),
                session_index: index.to_owned(),
            });
            self.count();
        }
    }

    pub(crate) fn complete(&mut self) {
        let session = self.session();
        self.draft.emit(self.index, History::WorkflowCompleted);
        if let Some(parent) = &session.parent {
            let workflow_id = session.header.workflow_id.clone();
            self.draft.emit(parent, History::WorkflowReturned { workflow_id, session_index: session.index.clone() });
        }
    }
}
