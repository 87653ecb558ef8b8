//! `start_session` and `dispatch_child`: which run and which folder a session belongs to.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};
use workflow_corpus::{META, Workflow};
use workflow_engine::classic::{self, Resumption};
use workflow_engine::sessions::{self, Opening};
use workflow_engine::{Amendment, Change, ContextMode, Private, Refusal, Reply, Session, Status};
use workflow_store::journal::Filter;
use workflow_store::layout::{Repo, Slug};
use workflow_store::runs::StoreError;
use workflow_syntax::clip;
use workflow_syntax::variables::Variables;

use crate::caller::Caller;
use crate::failure::{Failure, Stop};
use crate::service::Service;
use crate::trace;

/// How the slug of a session that was given no name starts.
const UNNAMED: &str = "transition-";
const DEEPEST_QUIET_PARENTAGE: usize = 5;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct StartSession {
    workflow_id: Option<String>,
    planning_folder: Option<String>,
    repo: Option<String>,
    user_request: Option<String>,
    agent_id: Option<String>,
    context_mode: Option<ContextMode>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct DispatchChild {
    workflow_id: String,
    agent_id: Option<String>,
    planning_slug: Option<String>,
    repo: Option<String>,
    context_mode: Option<ContextMode>,
}

/// Tries again while another caller wins the race to a new folder, whose session is then there to be taken up.
fn until_unoccupied<T>(mut attempt: impl FnMut() -> Result<T, Failure>) -> Result<T, Failure> {
    for _ in 0..3 {
        match attempt() {
            Err(Failure::Store(StoreError::Occupied { .. })) => {}
            settled => return settled,
        }
    }
    attempt()
}

impl Service {
    pub(crate) fn start_session(&self, request: &StartSession, caller: &Caller) -> Result<Reply, Failure> {
        let folder = request.planning_folder.as_deref().filter(|folder| !folder.is_empty()).map(Path::new);
        if let Some(relative) = folder.filter(|folder| folder.is_relative()) {
            return Err(format!(
                "`planning_folder` is relative: {}. Pass an absolute path, or none.",
                clip(&relative.to_string_lossy())
            )
            .into());
        }
        let slug =
            folder.map(|folder| Slug::parse(&folder.file_name().unwrap_or_default().to_string_lossy())).transpose()?;
        let named_repo = request.repo.as_deref().filter(|repo| !repo.trim().is_empty()).map(Repo::parse).transpose()?;
        let repo = named_repo.or_else(|| self.world.folders.repo_of_folder(folder?));
        let workflow_id = request.workflow_id.as_deref().unwrap_or(META);
        until_unoccupied(|| {
            let saved = slug.as_ref().map(|slug| self.saved_folder(slug)).transpose()?.flatten();
            let is_migrated = saved.as_ref().is_some_and(|saved| self.world.folders.open(saved).stamp().is_absent());
            let index = match (&saved, &slug) {
                (Some(saved), _) => self.runs()?.open_folder(saved)?,
                (None, Some(slug)) if workflow_id == META => self.folderless_run(slug)?,
                _ => None,
            };
            match index {
                Some(index) => self.resume_session(&index, request, repo.as_ref(), is_migrated, caller),
                None => self.create_session(workflow_id, slug.as_ref(), request, repo.as_ref(), caller),
            }
        })
    }

    fn saved_folder(&self, slug: &Slug) -> Result<Option<PathBuf>, Failure> {
        let mut found = self.world.folders.find_slug(slug)?;
        if found.len() > 1 {
            let folders: Vec<_> = found.iter().map(|folder| self.world.folders.present(folder)).collect();
            return Err(
                format!("Several folders are named `{slug}`: {}. Rename all but one.", folders.join(", ")).into()
            );
        }
        Ok(found.pop())
    }

    fn folderless_run(&self, slug: &Slug) -> Result<Option<String>, Failure> {
        let runs = self.runs()?;
        let filter = Filter {
            slug: Some(slug.to_string()),
            workflow: Some(META.to_owned()),
            status: Some("running".to_owned()),
            ..Filter::default()
        };
        for listing in runs.list(&filter)?.into_iter().filter(|listing| listing.parent.is_none()) {
            if runs.view(&listing.index)?.planning_folder().is_none() {
                return Ok(Some(listing.index));
            }
        }
        Ok(None)
    }

    fn resume_session(
        &self,
        index: &str,
        request: &StartSession,
        repo: Option<&Repo>,
        is_migrated: bool,
        caller: &Caller,
    ) -> Result<Reply, Failure> {
        self.on_session(index, caller, |change| {
            let workflow = change.workflow()?;
            let resumption = Resumption {
                agent_id: request.agent_id.clone().unwrap_or_else(|| "orchestrator".to_owned()),
                planning_folder_path: change.run().folder.clone(),
                repo: repo.map(Repo::to_string),
                context_mode: request.context_mode,
                user_request: request.user_request.clone(),
            };
            classic::resume(change, resumption)?;
            self.session_started(change, workflow, is_migrated)
        })
    }

    fn create_session(
        &self,
        workflow_id: &str,
        slug: Option<&Slug>,
        request: &StartSession,
        repo: Option<&Repo>,
        caller: &Caller,
    ) -> Result<Reply, Failure> {
        // In a new process the store opens while the corpus is still compiling.
        let (started, runs, corpus) = (self.now(), self.runs()?, self.current_corpus());
        corpus.workflow(workflow_id)?;
        let slug = slug.cloned().map_or_else(|| Slug::parse(&format!("{UNNAMED}{}", self.world.ids.new_id())), Ok)?;
        let folder = (workflow_id != META).then(|| self.world.folders.create_folder(repo, &slug)).transpose()?;
        runs.create(slug.as_str(), folder.as_deref(), |draft, index| {
            let opening = Opening {
                agent_id: request.agent_id.clone().unwrap_or_else(|| "orchestrator".to_owned()),
                repo: repo.map(Repo::to_string),
                context_mode: request.context_mode,
                planning_folder_path: draft.run().folder.clone(),
                variables: request
                    .user_request
                    .iter()
                    .map(|text| ("user_request".to_owned(), text.as_str().into()))
                    .collect(),
                parent: None,
            };
            let outcome = self.engine_call(draft, index, caller, (&corpus, None), |change| {
                let workflow = sessions::open(change, workflow_id, opening)?;
                self.session_started(change, workflow, false)
            });
            trace::record(&self.world, draft, index, caller, started, &outcome);
            Ok(outcome?)
        })
    }

    fn session_started(
        &self,
        change: &mut Change<'_>,
        workflow: &Workflow,
        is_migrated: bool,
    ) -> Result<Reply, Refusal> {
        let session = change.session();
        let (header, run) = (&session.header, change.run());
        let mut body = json!({
            "workflow": { "id": workflow.summary.id, "version": workflow.summary.version, "title": workflow.summary.title, "description": workflow.description },
            "session_index": session.index,
            "planning_slug": run.slug,
            "planning_folder_path": run.folder.as_ref().map(|folder| self.world.folders.present(Path::new(folder))),
            "repo": header.repo,
            "repo_unbound": (run.folder.is_none() && header.repo.is_none()).then_some(true),
            "context_mode": header.context_mode,
            "migrated": is_migrated.then_some(true),
        });
        drop_nulls(&mut body);
        let depth = session.stored_parents().count();
        let warning =
            (depth > DEEPEST_QUIET_PARENTAGE).then(|| format!("The session has {depth} levels of stored parents."));
        classic::receipt(change, body, warning.as_slice())
    }

    pub(crate) fn dispatch_child(
        &self,
        index: &str,
        request: &DispatchChild,
        caller: &Caller,
    ) -> Result<Reply, Failure> {
        let repo = request.repo.as_deref().filter(|repo| !repo.trim().is_empty()).map(Repo::parse).transpose()?;
        until_unoccupied(|| {
            // What can be refused is refused before any folder is made.
            let run = self.runs()?.view(index)?;
            let parent = run.session(index).cloned().unwrap_or_default();
            sessions::refuse_if_aborted(&run, &parent)?;
            self.current_corpus().workflow(&request.workflow_id)?;
            parent.check_repo(repo.as_ref().map(Repo::as_str))?;
            let repo = repo.clone().or_else(|| Repo::parse(parent.header.repo.as_ref()?).ok());

            let (mut promotion, mut saved_child) = (None, None);
            if run.folder.is_none() {
                let taken_up = run.planning_folder().and_then(|folder| Path::new(folder).file_name()?.to_str());
                let named = taken_up
                    .or(request.planning_slug.as_deref())
                    .or(Some(run.slug.as_str()).filter(|slug| !slug.starts_with(UNNAMED)));
                let slug = named.map_or_else(
                    || self.unused_slug(&self.folder_name(&request.workflow_id, ""), repo.as_ref()),
                    |named| Ok(Slug::parse(named)?),
                )?;
                let folder = self
                    .saved_folder(&slug)?
                    .map_or_else(|| self.world.folders.create_folder(repo.as_ref(), &slug), Ok)?;
                if let Some(saved) = self.runs()?.open_folder(&folder)?.filter(|saved| saved != run.root()) {
                    saved_child = Some(self.take_up_saved_run(&saved, &parent, request, repo.as_ref(), caller)?);
                }
                promotion = Some((slug.to_string(), folder.to_string_lossy().into_owned()));
            }
            self.on_history(index, caller, false, |change, _| {
                classic::bind_repo(change, repo.as_ref().map(Repo::to_string))?;
                let promotion = promotion.clone().filter(|_| change.run().folder.is_none());
                if let Some((slug, folder)) = &promotion {
                    let root = change.run().root().to_owned();
                    change
                        .draft
                        .emit(&root, Amendment { planning_folder_path: Some(folder.clone()), ..Amendment::default() });
                    if saved_child.is_none() {
                        change.draft.emit(&root, Private::Housed { slug: slug.clone(), folder: Some(folder.clone()) });
                    }
                }
                let child =
                    saved_child.clone().map_or_else(|| self.open_child(change, &change.session(), request), Ok)?;
                sessions::note_child(change, &request.workflow_id, &child);
                Ok(self.child_dispatched(change, &child, request, promotion.map(|(slug, _)| slug))?)
            })
        })
        .inspect(|_| self.remove_scratch_folder(index))
    }

    /// The saved run's unfinished session of the workflow, for choice one that has begun, else a new child in it.
    fn take_up_saved_run(
        &self,
        root: &str,
        parent: &Session,
        request: &DispatchChild,
        repo: Option<&Repo>,
        caller: &Caller,
    ) -> Result<String, Failure> {
        self.on_history(root, &Caller { tool: None, ..caller.clone() }, false, |change, _| {
            classic::bind_repo(change, repo.map(Repo::to_string))?;
            let is_unfinished = |session: &&std::sync::Arc<Session>| {
                session.header.workflow_id == request.workflow_id
                    && session.header.status == Status::Running
                    && session.guided.is_none()
            };
            let nearest =
                change.run().sessions.values().rev().filter(is_unfinished).min_by_key(|session| {
                    (session.current_activity().is_none(), session.parent.as_deref() != Some(root))
                });
            match nearest.map(|session| (session.index.clone(), session.header.agent_id.clone())) {
                Some((index, agent_id)) => {
                    // Whoever takes it up is a new context, whatever id it goes by.
                    sessions::forget(&mut change.on(&index), None);
                    classic::take_up_version(&mut change.on(&index))?;
                    let agent_id = Some(request.agent_id.clone().unwrap_or(agent_id));
                    change.draft.emit(
                        &index,
                        Amendment { agent_id, context_mode: request.context_mode, ..Amendment::default() },
                    );
                    Ok(index)
                }
                None => self.open_child(change, parent, request),
            }
        })
    }

    /// Opens a child of the call's session, with the request that `asker` holds.
    fn open_child(&self, change: &mut Change<'_>, asker: &Session, request: &DispatchChild) -> Result<String, Stop> {
        let parent = change.session();
        let index = self.runs()?.child_index(change.run(), &parent.index)?;
        let opening = Opening {
            agent_id: request.agent_id.clone().unwrap_or_else(|| "worker".to_owned()),
            parent: Some(parent.index.clone()),
            repo: parent.header.repo.clone(),
            context_mode: request.context_mode,
            planning_folder_path: None,
            variables: asker
                .variables
                .iter()
                .filter(|(name, _)| *name == "user_request")
                .map(|(name, value)| (name.clone(), value.clone()))
                .collect::<Variables>(),
        };
        sessions::open(&mut change.on(&index), &request.workflow_id, opening)?;
        Ok(index)
    }

    fn child_dispatched(
        &self,
        change: &mut Change<'_>,
        child: &str,
        request: &DispatchChild,
        slug: Option<String>,
    ) -> Result<Reply, Refusal> {
        let corpus = self.current_corpus();
        let workflow = corpus.workflow(&request.workflow_id)?;
        let initial = workflow.initial_activity.as_ref().map(|id| &id.value);
        let mut body = json!({
            "session_index": child,
            "workflow": { "id": workflow.summary.id, "version": workflow.summary.version, "initialActivity": initial },
            "planning_slug": slug,
            "planning_folder_path": self.shown_folder(change.run()),
        });
        drop_nulls(&mut body);
        Ok(classic::receipt(change, body, &[])?.with("session_index", child))
    }
}

fn drop_nulls(value: &mut Value) {
    if let Some(members) = value.as_object_mut() {
        members.retain(|_, member| !member.is_null());
        for member in members.values_mut() {
            drop_nulls(member);
        }
    }
}
