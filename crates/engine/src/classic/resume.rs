use crate::{Amendment, Call, ContextMode, Private, Refusal, Session};

/// What `start_session` brings to a session that exists already.
#[derive(Debug, Clone, Default)]
pub struct Resumption {
    pub agent_id: String,
    pub planning_folder_path: Option<String>,
    pub repo: Option<String>,
    pub context_mode: Option<ContextMode>,
    pub user_request: Option<String>,
}

impl Call<'_> {
    pub fn resume(&mut self, resumption: Resumption) -> Result<(), Refusal> {
        self.refuse_if_guided()?;
        self.bind_repo(resumption.repo)?;
        self.take_up_version()?;
        let variables =
            resumption.user_request.into_iter().map(|request| ("user_request".to_owned(), request.into())).collect();
        if resumption.context_mode == Some(ContextMode::Fresh) {
            self.emit(Private::Forgotten { agent_id: resumption.agent_id.clone() });
        }
        // Any context could use the old id, and from here on it would pass for one worker's.
        let old_id = &self.session().header.agent_id;
        if *old_id != resumption.agent_id {
            self.forget(Some(old_id));
        }
        self.emit(Amendment {
            agent_id: Some(resumption.agent_id),
            planning_folder_path: resumption.planning_folder_path,
            context_mode: resumption.context_mode,
            variables,
            ..Amendment::default()
        });
        self.check_variable_limits()
    }

    /// Moves the session on to its workflow's version, if that has changed.
    pub fn take_up_version(&mut self) -> Result<(), Refusal> {
        let workflow = self.workflow()?;
        if self.session().header.workflow_version != workflow.summary.version {
            self.move_to_version(workflow);
        }
        Ok(())
    }

    /// Binds the session to a repository, unless it is bound to another.
    pub fn bind_repo(&mut self, repo: Option<String>) -> Result<(), Refusal> {
        self.session().check_repo(repo.as_deref())?;
        if repo.is_some() && self.session().header.repo.is_none() {
            self.emit(Amendment { repo, ..Amendment::default() });
        }
        Ok(())
    }

    /// Empties the ledgers of contexts that may have lost their text: one agent's, or with `None` everyone's.
    pub fn forget(&mut self, agent_id: Option<&str>) {
        for (id, context) in &self.session().contexts {
            if agent_id.is_none_or(|agent_id| agent_id == id)
                && !(context.ledger.is_empty() && context.offered.1.is_empty())
            {
                self.emit(Private::Forgotten { agent_id: id.clone() });
            }
        }
    }
}

impl Session {
    pub fn check_repo(&self, repo: Option<&str>) -> Result<(), Refusal> {
        match self.header.repo.as_deref().zip(repo).filter(|(bound, repo)| bound != repo) {
            Some((bound, repo)) => {
                Err(format!("Session {} is bound to repo {bound}, not {repo}. Pass that one, or none.", self.index)
                    .into())
            }
            None => Ok(()),
        }
    }
}
