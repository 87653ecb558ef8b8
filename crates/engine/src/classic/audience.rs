//! Who a delivery is for, and how far its ledger can be trusted.

use serde::Deserialize;

use crate::change::Change;
use crate::fetch::Reader;
use crate::refusal::Refusal;
use crate::state::{ContextMode, Dispatch, DispatchKind, History};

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

/// Whether the caller says that it is one context that keeps what it is sent.
pub(super) fn is_reference_mode(change: &Change<'_>, audience: &Audience) -> bool {
    let is_persistent = change.session().header.context_mode == Some(ContextMode::Persistent);
    !audience.full && audience.bundle.map_or(is_persistent, |bundle| bundle == BundleMode::Reference)
}

pub(super) fn reader(change: &Change<'_>, audience: &Audience) -> Result<Reader, Refusal> {
    let session = change.session();
    let agent_id = audience.agent_id.as_deref().unwrap_or(&session.header.agent_id);
    if let Some(open) = session.open_checkpoint().filter(|open| open.agent_id.as_deref() == Some(agent_id)) {
        return Err(format!(
            "Checkpoint `{}` in activity `{}` is waiting for an answer. Stop until the orchestrator has called respond_checkpoint.",
            open.checkpoint_id, open.activity_id
        )
        .into());
    }
    // Any context can turn up under the session's own id, so that name alone proves nothing.
    let is_one_context = agent_id != session.header.agent_id || is_reference_mode(change, audience);
    let wants_all = audience.full || audience.bundle == Some(BundleMode::Full);
    Reader::new(session.clone(), agent_id, is_one_context && !wants_all, audience.cursor.as_deref())
}

/// A worker that nobody announced shows itself by its first fetch.
pub(super) fn note_first_sight(change: &mut Change<'_>, reader: &Reader) {
    let dispatch = Dispatch { agent_id: reader.agent_id.clone(), dispatch: DispatchKind::Fresh, ..Dispatch::default() };
    let is_unseen = reader.session.context(&reader.agent_id).dispatches == 0;
    reader.emit_on_first_page(change, is_unseen.then_some(History::ActivityDispatched(dispatch)));
}
