//! What each client takes: how long a reply, how long a wait, and whether it keeps what it was sent.

use std::time::Duration;

use http::request::Parts;
use rmcp::RoleServer;
use rmcp::model::ProtocolVersion;
use rmcp::service::RequestContext;
use workflow_delivery::MIN_PAGE_BYTES;
use workflow_engine::Reply;
use workflow_engine::sessions::Memory;
use workflow_service::tools::Tool;
use workflow_syntax::clip;

const DEFAULT_PAGE_BYTES: usize = 32_000;
/// Claude Code takes this much from a tool that declares it in `tools/list`, and 50,000 characters from any other.
pub(super) const CLAUDE_CODE_PAGE_BYTES: usize = 120_000;
/// A refusal is one block, and never has further pages.
const MAX_REFUSAL_BYTES: usize = 4000;

/// Most clients give up on a call after a minute.
const DEFAULT_WAIT_SECONDS: u64 = 50;
const PATIENT_WAIT_SECONDS: u64 = 600;
/// Gemini CLI gives up after ten minutes, whatever progress it is sent.
const GEMINI_WAIT_SECONDS: u64 = 540;

/// The operator's settings, which beat what is known of a client.
#[derive(Debug, Clone, Copy)]
pub struct Overrides {
    pub page_bytes: Option<usize>,
    pub form_millis: Option<u64>,
    pub command_wait_millis: Option<u64>,
}

/// What the HTTP layer knows of a request, left in its extensions.
#[derive(Debug, Clone)]
pub struct Sender {
    /// The name on the token, if that is an approver's.
    pub approver: Option<String>,
    /// Carries the request's id into the log.
    pub span: tracing::Span,
}

/// `None` on stdio.
pub(super) fn sender(context: &RequestContext<RoleServer>) -> Option<&Sender> {
    context.extensions.get::<Parts>()?.extensions.get()
}

/// The clients whose ways are known.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Client {
    ClaudeCode,
    Codex,
    Cursor,
    Gemini,
    Opencode,
    VsCode,
    Other,
}

impl Client {
    pub(super) fn of(context: &RequestContext<RoleServer>) -> Self {
        match context.client_info().map(|client| client.name.to_lowercase()).unwrap_or_default().as_str() {
            "claude-code" => Self::ClaudeCode,
            "opencode" => Self::Opencode,
            name if name.starts_with("codex") => Self::Codex,
            name if name.starts_with("cursor") => Self::Cursor,
            name if name.starts_with("gemini-cli") => Self::Gemini,
            name if name.contains("visual studio code") => Self::VsCode,
            _ => Self::Other,
        }
    }
}

pub(super) fn memory(context: &RequestContext<RoleServer>) -> Memory {
    match (Client::of(context), context.meta.get("windowId").and_then(|window| window.as_str())) {
        (Client::Codex, Some(window)) => Memory::Window(clip(window).into_owned()),
        (Client::Cursor | Client::Gemini | Client::Opencode | Client::VsCode, _) => Memory::Unreliable,
        _ => Memory::Kept,
    }
}

fn waits_on_progress(context: &RequestContext<RoleServer>) -> bool {
    matches!(Client::of(context), Client::ClaudeCode | Client::VsCode)
}

pub(super) fn speaks_since(context: &RequestContext<RoleServer>, revision: &ProtocolVersion) -> bool {
    context.protocol_version().is_some_and(|version| version.as_str() >= revision.as_str())
}

/// Whether a form goes back as the call's result, with the call made again to bring the answer.
pub(super) fn retries_for_input(context: &RequestContext<RoleServer>) -> bool {
    speaks_since(context, &ProtocolVersion::V_2026_07_28)
}

impl Overrides {
    pub(super) fn page_bytes(&self, context: &RequestContext<RoleServer>, tool: &Tool) -> usize {
        self.page_bytes.unwrap_or_else(|| match Client::of(context) {
            Client::ClaudeCode if tool.delivers() => CLAUDE_CODE_PAGE_BYTES,
            Client::ClaudeCode => 48_000,
            _ => DEFAULT_PAGE_BYTES,
        })
    }

    /// `None` if the client cannot show a form.
    pub(super) fn form_millis(&self, context: &RequestContext<RoleServer>) -> Option<u64> {
        // Over HTTP, the answer to a request of ours would come on another connection, perhaps to another replica.
        if sender(context).is_some() && !retries_for_input(context) {
            return None;
        }
        let elicitation = context.client_capabilities()?.elicitation?;
        let is_patient = retries_for_input(context) || waits_on_progress(context);
        let millis =
            self.form_millis.unwrap_or(1000 * if is_patient { PATIENT_WAIT_SECONDS } else { DEFAULT_WAIT_SECONDS });
        (elicitation.form.is_some() || elicitation.url.is_none()).then_some(millis).filter(|millis| *millis > 0)
    }

    /// For how long one call may wait for commands.
    pub(super) fn patience(&self, context: &RequestContext<RoleServer>) -> Duration {
        let seconds = match sender(context) {
            // A proxy may give up sooner than the client would.
            Some(_) => DEFAULT_WAIT_SECONDS,
            None if waits_on_progress(context) => PATIENT_WAIT_SECONDS,
            None if Client::of(context) == Client::Gemini => GEMINI_WAIT_SECONDS,
            None => DEFAULT_WAIT_SECONDS,
        };
        Duration::from_millis(self.command_wait_millis.unwrap_or(1000 * seconds))
    }

    pub(super) fn refusal(&self, mut message: String) -> Reply {
        let limit = self
            .page_bytes
            .filter(|bytes| *bytes > 0)
            .map_or(MAX_REFUSAL_BYTES, |bytes| bytes.clamp(MIN_PAGE_BYTES, MAX_REFUSAL_BYTES));
        if message.len() > limit {
            message.truncate(message.floor_char_boundary(limit - '…'.len_utf8()));
            message.push('…');
        }
        Reply { blocks: vec![message], ..Reply::default() }
    }
}
