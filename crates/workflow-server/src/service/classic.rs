//! The classic tools that need more of the world than their own session.

use std::path::Path;

use serde_json::json;
use workflow_engine::Reply;
use workflow_engine::classic::{GetWorkflow, Inspect, NextActivity, Surroundings};
use workflow_store::folder::Folder;
use workflow_syntax::yaml;

use super::{Caller, Failure, Service, trace};
use crate::mcp::{BOOTSTRAP_PATH, server_identity};

impl Service {
    pub(crate) fn discover(&self, cursor: Option<&str>, caller: &Caller) -> Result<Reply, Failure> {
        let (name, version) = server_identity();
        let mut text = format!(
            "server: {name}\nversion: {version}\nrepo_binding: required. Pass `repo` to start_session as owner/repo, taken from \
             the git origin of the outermost superproject. Use a name from prose only if git gives none."
        );
        match self.definitions.current().sources.get(BOOTSTRAP_PATH) {
            Some(Ok(file)) => text.extend(["\n\n", &file.text]),
            Some(Err(fault)) => return Err(fault.to_string().into()),
            None => {}
        }
        Ok(Reply::plain(text, caller.page_bytes, cursor)?)
    }

    pub(crate) fn list_workflows(&self, cursor: Option<&str>, caller: &Caller) -> Result<Reply, Failure> {
        let corpus = self.definitions.current();
        let workflows: Vec<_> = corpus.listing.iter().flatten().collect();
        let faults = corpus.listing.iter().filter_map(|entry| entry.as_ref().err());
        let errors: Vec<_> = faults.map(|fault| json!({ "file": fault.file, "error": fault.to_string() })).collect();
        let listing =
            if errors.is_empty() { json!(workflows) } else { json!({ "workflows": workflows, "load_errors": errors }) };
        Ok(Reply::plain(yaml::emit(&listing), caller.page_bytes, cursor)?)
    }

    pub(crate) fn health_check(&self) -> Result<Reply, Failure> {
        let (name, version) = server_identity();
        let health = json!({
            "status": "healthy",
            "server": name,
            "version": version,
            "workflows_available": self.definitions.current().listing.iter().flatten().count(),
            "uptime_seconds": self.started.elapsed().as_secs(),
            "repo_binding": "required_on_start_session",
        });
        Ok(Reply::json(&health, 0, None)?)
    }

    pub(crate) fn get_workflow(&self, index: &str, request: &GetWorkflow, caller: &Caller) -> Result<Reply, Failure> {
        self.on_session(index, caller, |call| {
            let folder = self.shown_folder(call.draft().run());
            call.get_workflow(request, &folder)
        })
    }

    pub(crate) fn next_activity(&self, index: &str, request: &NextActivity, caller: &Caller) -> Result<Reply, Failure> {
        let key = self.runs()?.key();
        self.on_history(index, caller, true, |call, records| {
            let folder = call.draft().run().planning_folder().map(Folder::new);
            // The files feed only a warning, which a folder that has gone need not give.
            let files = folder.as_ref().and_then(|folder| folder.file_names().ok()).unwrap_or_default();
            let shown = folder.map(|folder| self.layout.present(folder.path()));
            let reply = call.next_activity(request, shown.as_deref(), &files)?;
            Ok(match trace::hand_over(call, records, key) {
                Some(token) => reply.with("trace_token", token),
                None => reply,
            })
        })
    }

    pub(crate) fn inspect_session(&self, index: &str, request: &Inspect, caller: &Caller) -> Result<Reply, Failure> {
        let viewed = self.on_session(index, caller, |call| call.inspected(request))?;
        let (runs, present) = (self.runs()?, |folder: &str| self.layout.present(Path::new(folder)));
        let run = runs.view(&viewed)?;
        let children =
            run.session(&viewed).into_iter().flat_map(|session| &session.children).map(|child| &child.session_index);
        let elsewhere = children
            .filter(|child| run.session(child).is_none())
            .filter_map(|child| runs.view(child).ok()?.session(child).cloned());
        let elsewhere: Vec<_> = elsewhere.collect();
        let reply = self.on_history(&viewed, caller, request.needs_records(), |call, records| {
            call.inspect_session(request, &Surroundings { records, elsewhere: &elsewhere, present: &present })
        });
        Ok(reply?.with("session_index", index))
    }
}
