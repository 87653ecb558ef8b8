//! Taking up a session that exists already.

use super::guards::check_steppable;
use crate::change::Change;
use crate::refusal::Refusal;
use crate::state::{Amendment, ContextMode, Private, Session};
use crate::{sessions, variables};

/// What `start_session` brings to a session that exists already.
#[derive(Debug, Clone, Default)]
pub struct Resumption {
    pub agent_id: String,
    pub planning_folder_path: Option<String>,
    pub repo: Option<String>,
    pub context_mode: Option<ContextMode>,
    pub user_request: Option<String>,
}

pub fn resume(change: &mut Change<'_>, resumption: Resumption) -> Result<(), Refusal> {
    check_steppable(change)?;
    bind_repo(change, resumption.repo)?;
    take_up_version(change)?;
    let variables =
        resumption.user_request.into_iter().map(|request| ("user_request".to_owned(), request.into())).collect();
    if resumption.context_mode == Some(ContextMode::Fresh) {
        change.emit(Private::Forgotten { agent_id: resumption.agent_id.clone() });
    }
    // Any context could use the old id, and from here on it would pass for one worker's.
    let old_id = &change.session().header.agent_id;
    if *old_id != resumption.agent_id {
        sessions::forget(change, Some(old_id));
    }
    change.emit(Amendment {
        agent_id: Some(resumption.agent_id),
        planning_folder_path: resumption.planning_folder_path,
        context_mode: resumption.context_mode,
        variables,
        ..Amendment::default()
    });
    variables::check_limits(change)
}

/// Moves the session on to its workflow's version, if that has changed.
pub fn take_up_version(change: &mut Change<'_>) -> Result<(), Refusal> {
    let workflow = change.workflow()?;
    if change.session().header.workflow_version != workflow.summary.version {
        sessions::move_to_version(change, workflow);
    }
    Ok(())
}

/// Binds the session to a repository, unless it is bound to another.
pub fn bind_repo(change: &mut Change<'_>, repo: Option<String>) -> Result<(), Refusal> {
    change.session().check_repo(repo.as_deref())?;
    if repo.is_some() && change.session().header.repo.is_none() {
        change.emit(Amendment { repo, ..Amendment::default() });
    }
    Ok(())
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
