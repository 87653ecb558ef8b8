//! The classic tools that need more of the world than their own session.

use std::path::Path;

use serde::Deserialize;
use serde_json::json;
use workflow_engine::classic::{self, GetWorkflow, Inspect, NextActivity, Surroundings};
use workflow_engine::{Private, Reply};
use workflow_syntax::yaml;

use crate::caller::Caller;
use crate::config::Identity;
use crate::definitions::BOOTSTRAP_PATH;
use crate::failure::Failure;
use crate::service::Service;
use crate::trace;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct GetTrace {
    trace_tokens: Vec<String>,
    agent_id: Option<String>,
    cursor: Option<String>,
}

impl Service {
    pub(crate) fn discover(&self, cursor: Option<&str>, caller: &Caller) -> Result<Reply, Failure> {
        let Identity { name, version } = &self.identity;
        let mut text = format!(
            "server: {name}\nversion: {version}\nrepo_binding: required. Pass `repo` to start_session as owner/repo, taken from \
             the git origin of the outermost superproject. Use a name from prose only if git gives none."
        );
        match self.current_corpus().sources.get(BOOTSTRAP_PATH) {
            Some(Ok(file)) => text.extend(["\n\n", &file.text]),
            Some(Err(fault)) => return Err(fault.to_string().into()),
            None => {}
        }
        Ok(Reply::plain(text, caller.page_bytes, cursor)?)
    }

    pub(crate) fn list_workflows(&self, cursor: Option<&str>, caller: &Caller) -> Result<Reply, Failure> {
        let corpus = self.current_corpus();
        let workflows: Vec<_> = corpus.listing().flatten().map(|listed| listed.summary).collect();
        let faults = corpus.listing().filter_map(Result::err);
        let errors: Vec<_> = faults.map(|fault| json!({ "file": fault.file, "error": fault.to_string() })).collect();
        let listing =
            if errors.is_empty() { json!(workflows) } else { json!({ "workflows": workflows, "load_errors": errors }) };
        Ok(Reply::plain(yaml::emit(&listing), caller.page_bytes, cursor)?)
    }

    pub(crate) fn health_check(&self) -> Result<Reply, Failure> {
        let Identity { name, version } = &self.identity;
        let health = json!({
            "status": "healthy",
            "server": name,
            "version": version,
            "workflows_available": self.current_corpus().listing().flatten().count(),
            "uptime_seconds": self.now().millis_since(self.started) / 1000,
            "repo_binding": "required_on_start_session",
        });
        Ok(Reply::json(&health, 0, None)?)
    }

    pub(crate) fn get_workflow(&self, index: &str, request: &GetWorkflow, caller: &Caller) -> Result<Reply, Failure> {
        self.on_session(index, caller, |change| {
            let folder = self.shown_folder(change.run());
            classic::get_workflow(change, request, &folder)
        })
    }

    pub(crate) fn next_activity(&self, index: &str, request: &NextActivity, caller: &Caller) -> Result<Reply, Failure> {
        let key = self.runs()?.key();
        self.on_history(index, caller, true, |change, records| {
            let folder = change.run().planning_folder().map(|path| self.world.folders.open(path.as_ref()));
            // The files feed only a warning, which a folder that has gone need not give.
            let files = folder.as_ref().and_then(|folder| folder.file_names().ok()).unwrap_or_default();
            let shown = folder.map(|folder| self.world.folders.present(folder.path()));
            let reply = classic::next_activity(change, request, shown.as_deref(), &files)?;
            Ok(match trace::hand_over(change, records, key) {
                Some(token) => reply.with("trace_token", token),
                None => reply,
            })
        })
    }

    pub(crate) fn inspect_session(&self, index: &str, request: &Inspect, caller: &Caller) -> Result<Reply, Failure> {
        let viewed = self.on_session(index, caller, |change| classic::inspected(change, request))?;
        let (runs, present) = (self.runs()?, |folder: &str| self.world.folders.present(Path::new(folder)));
        let run = runs.view(&viewed)?;
        let children =
            run.session(&viewed).into_iter().flat_map(|session| &session.children).map(|child| &child.session_index);
        let elsewhere = children
            .filter(|child| run.session(child).is_none())
            .filter_map(|child| runs.view(child).ok()?.session(child).cloned());
        let elsewhere: Vec<_> = elsewhere.collect();
        let reply = self.on_history(&viewed, caller, request.needs_records(), |change, records| {
            Ok(classic::inspect_session(
                change,
                request,
                &Surroundings { records, elsewhere: &elsewhere, present: &present },
            )?)
        });
        Ok(reply?.with("session_index", index))
    }

    pub(crate) fn get_trace(&self, index: &str, request: &GetTrace, caller: &Caller) -> Result<Reply, Failure> {
        let (key, is_stored) = (self.runs()?.key(), request.trace_tokens.is_empty());
        self.on_history(index, caller, is_stored, |change, records| {
            let mut events: Vec<_> = trace::calls(records, index).map(|event| json!(event)).collect();
            let mut errors = Vec::new();
            for (position, token) in request.trace_tokens.iter().enumerate() {
                match trace::verify(key, token) {
                    Ok(payload) => events.extend(payload["events"].as_array().into_iter().flatten().cloned()),
                    Err(fault) => errors.push(format!("Token {position} {fault}.")),
                }
            }
            events.retain(|event| request.agent_id.as_ref().is_none_or(|agent_id| event["aid"] == **agent_id));
            // The reference server calls its own trace `memory`, and programs test for that word.
            let mut body = json!({ "traceId": index, "source": if is_stored { "memory" } else { "tokens" } });
            if is_stored {
                body["tracing_enabled"] = true.into();
            }
            body["event_count"] = events.len().into();
            body["events"] = events.into();
            body["session_index"] = index.into();
            if !errors.is_empty() {
                body["token_errors"] = errors.into();
            }
            change.draft.emit(index, Private::Counted);
            Ok(classic::json_reply(change, body, &[], request.cursor.as_deref())?)
        })
    }
}
