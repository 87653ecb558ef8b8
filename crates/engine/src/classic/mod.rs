//! The reference server's tools: the agent steps through the workflow, and the server delivers and advises.

mod activity;
mod checkpoints;
mod fetches;
mod gates;
mod inspect;
mod overview;
mod resume;
mod transition;
mod usage;
mod warnings;

use serde::Deserialize;
use serde_json::{Value, json};
use workflow_corpus::{Activity, TERMINAL, Workflow};
use workflow_delivery::Composer;

pub use activity::GetActivity;
pub use checkpoints::{RespondCheckpoint, YieldCheckpoint};
pub use fetches::{GetResource, GetTechnique};
pub use inspect::{Inspect, Surroundings, View};
pub use overview::GetWorkflow;
pub use resume::Resumption;
pub use transition::{ActivityReport, NextActivity, StepReport};
pub use usage::RecordUsage;

use crate::fetch::Reader;
use crate::{Call, ContextMode, Dispatch, DispatchKind, History, Refusal, Reply};

/// The most warnings, and the longest, that one reply spells out.
const MAX_WARNINGS: usize = 20;
const MAX_WARNING_BYTES: usize = 900;

/// The arguments that say who is reading, shared by the three delivery tools.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Audience {
    pub agent_id: Option<String>,
    pub bundle: Option<BundleMode>,
    pub full: bool,
    pub cursor: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BundleMode {
    Reference,
    Full,
}

impl<'a> Call<'a> {
    /// Whether the caller says that it is one context that keeps what it is sent.
    fn is_reference_mode(&self, audience: &Audience) -> bool {
        let is_persistent = self.session().header.context_mode == Some(ContextMode::Persistent);
        !audience.full && audience.bundle.map_or(is_persistent, |bundle| bundle == BundleMode::Reference)
    }

    fn reader(&self, audience: &Audience) -> Result<Reader, Refusal> {
        let session = self.session();
        let agent_id = audience.agent_id.as_deref().unwrap_or(&session.header.agent_id);
        if let Some(open) = session.open_checkpoint().filter(|open| open.agent_id.as_deref() == Some(agent_id)) {
            return Err(format!(
                "Checkpoint `{}` in activity `{}` is waiting for an answer. Stop until the orchestrator has called respond_checkpoint.",
                open.checkpoint_id, open.activity_id
            )
            .into());
        }
        // Any context can turn up under the session's own id, so that name alone proves nothing.
        let is_one_context = agent_id != session.header.agent_id || self.is_reference_mode(audience);
        let wants_all = audience.full || audience.bundle == Some(BundleMode::Full);
        Reader::new(session.clone(), agent_id, is_one_context && !wants_all, audience.cursor.as_deref())
    }

    /// A worker that nobody announced shows itself by its first fetch.
    fn note_first_sight(&mut self, reader: &Reader) {
        let dispatch =
            Dispatch { agent_id: reader.agent_id.clone(), dispatch: DispatchKind::Fresh, ..Dispatch::default() };
        let is_unseen = reader.session.context(&reader.agent_id).dispatches == 0;
        self.emit_on_first_page(reader, is_unseen.then_some(History::ActivityDispatched(dispatch)));
    }

    fn current_activity(&self, workflow: &'a Workflow) -> Result<&'a Activity, Refusal> {
        match self.session().current_activity() {
            None => Err("No activity is current. The orchestrator enters one with next_activity.".into()),
            Some(TERMINAL) => Err("The workflow is complete, so there is no activity to work on.".into()),
            Some(id) => Ok(workflow.activity(id)?),
        }
    }

    fn refuse_if_guided(&self) -> Result<(), Refusal> {
        if self.session().guided.is_none() {
            return Ok(());
        }
        Err(format!(
            "The server steps run {0} itself. Call advance {{\"run\":\"{0}\"}} for its current turn.",
            self.index
        )
        .into())
    }

    fn version_warning(&self, workflow: &Workflow) -> Vec<String> {
        let (started, now) = (&self.session().header.workflow_version, &workflow.summary.version);
        let warning = format!(
            "The session is on version {started} of `{}`, whose definition is now version {now}.",
            workflow.name
        );
        (started != now).then_some(warning).into_iter().collect()
    }

    /// A JSON reply. Warnings go in its text too, because models do not see `_meta`.
    pub fn json_reply(&self, mut body: Value, warnings: &[String], cursor: Option<&str>) -> Result<Reply, Refusal> {
        if !warnings.is_empty() {
            body["warnings"] = json!(abridged(warnings));
        }
        Ok(self.stamped(Reply::json(&body, self.env.page_bytes, cursor)?, warnings))
    }

    /// The JSON reply of a call that changes the session. It cannot be made twice, so it has no further pages.
    pub fn receipt(&self, body: Value, warnings: &[String]) -> Result<Reply, Refusal> {
        let reply = self.json_reply(body.clone(), warnings, None)?;
        match warnings {
            [kept @ .., _] if reply.meta.contains_key("next_cursor") => {
                Ok(self.stamped(self.receipt(body, kept)?, warnings))
            }
            _ if reply.meta.contains_key("next_cursor") => Ok(self.stamped(Reply::json(&body, 0, None)?, warnings)),
            _ => Ok(reply),
        }
    }

    fn stamped(&self, reply: Reply, warnings: &[String]) -> Reply {
        let status = if warnings.is_empty() { "valid" } else { "warning" };
        reply.with("session_index", self.index).with("validation", json!({ "status": status, "warnings": warnings }))
    }
}

fn abridged(warnings: &[String]) -> Vec<String> {
    let shorten = |warning: &String| match warning.floor_char_boundary(MAX_WARNING_BYTES) {
        end if end < warning.len() => format!("{}…", &warning[..end]),
        _ => warning.clone(),
    };
    let rest =
        warnings.len().checked_sub(MAX_WARNINGS).filter(|rest| *rest > 0).map(|rest| format!("And {rest} more."));
    warnings.iter().take(MAX_WARNINGS).map(shorten).chain(rest).collect()
}

fn write_warnings(composer: &mut Composer<'_>, warnings: &[String]) {
    if !warnings.is_empty() {
        composer.heading("warnings:", "");
        abridged(warnings).iter().for_each(|warning| composer.line(format!("- {warning}")));
    }
}

/// Tells a reader who was sent less than everything how to get the rest.
fn write_way_back(composer: &mut Composer<'_>, argument: &str) {
    if composer.relies_on_ledger() {
        composer.gap();
        composer.name_held_contracts();
        composer.line(format!("If you lack anything marked unchanged, call again with {argument}."));
    }
}

/// The line that parts instructions from the YAML after them.
fn write_separator(composer: &mut Composer<'_>) {
    composer.gap();
    composer.line("---\n");
}
