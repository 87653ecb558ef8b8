//! A hook's JSON, whichever client sent it. A field that is missing or of another type is no error.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::environment::variable;

/// Opens what we say to an agent that quits. Gemini CLI hands that back as if the user had typed it.
pub(super) const REMINDER_OPENING: &str = "A reminder from workflow-server: ";

/// With these the agent asks the user, and gets their answer within the call.
pub(crate) const QUESTION_TOOLS: [&str; 3] = ["AskUserQuestion", "request_user_input", "ask_user"];

pub(super) struct Input(pub(super) Value);

pub(super) enum Event<'i> {
    ConversationBegan,
    UserSpoke,
    BeforeTool(Call<'i>),
    AfterTool(Call<'i>),
    Compacting,
    Compacted,
    Stopping,
    WorkerStopping,
    Other,
}

pub(super) struct Call<'i> {
    pub(super) tool: &'i str,
    pub(super) input: &'i Value,
    pub(super) response: &'i Value,
}

impl Input {
    pub(super) fn event(&self) -> Event<'_> {
        let call =
            Call { tool: self.text("tool_name"), input: &self.0["tool_input"], response: &self.0["tool_response"] };
        match self.text("hook_event_name") {
            "SessionStart" if self.text("source") == "compact" => Event::Compacted,
            "SessionStart" => Event::ConversationBegan,
            "UserPromptSubmit" | "BeforeAgent" if self.is_from_user() => Event::UserSpoke,
            "PreToolUse" | "BeforeTool" => Event::BeforeTool(call),
            "PostToolUse" | "AfterTool" if QUESTION_TOOLS.contains(&call.tool) => Event::UserSpoke,
            "PostToolUse" | "AfterTool" => Event::AfterTool(call),
            "PreCompact" => Event::Compacting,
            "Stop" | "AfterAgent" => Event::Stopping,
            "SubagentStop" => Event::WorkerStopping,
            _ => Event::Other,
        }
    }

    /// Clients also submit news of a sub-agent as a prompt, in a tag such as `<task-notification>`.
    fn is_from_user(&self) -> bool {
        let prompt = self.text("prompt").trim_start();
        let tag = prompt.strip_prefix('<').and_then(|rest| rest.split_once('>'));
        let is_news = tag.is_some_and(|(tag, _)| tag.ends_with("notification"));
        !is_news && !prompt.starts_with(REMINDER_OPENING) && self.text("agent_id").is_empty()
    }

    pub(super) fn text(&self, key: &str) -> &str {
        self.0[key].as_str().unwrap_or_default()
    }

    /// A hook runs wherever the agent's shell has got to, while the server stays where the client started.
    pub(super) fn project_folder(&self) -> PathBuf {
        let named = variable("CLAUDE_PROJECT_DIR").or_else(|| variable("GEMINI_PROJECT_DIR"));
        named.map_or_else(|| self.current_folder(), PathBuf::from)
    }

    pub(super) fn current_folder(&self) -> PathBuf {
        PathBuf::from(".").join(self.text("cwd"))
    }

    /// Whether the client has background work that will wake the agent. `None` if it does not say.
    pub(super) fn has_background_work(&self) -> Option<bool> {
        Some(!self.0["background_tasks"].as_array()?.is_empty())
    }

    pub(super) fn was_kept_going(&self) -> bool {
        self.0["stop_hook_active"] == true
    }

    /// The reply that refuses a tool call.
    pub(super) fn denial(&self, reason: &str) -> Value {
        match self.text("hook_event_name") {
            "BeforeTool" => json!({ "decision": "deny", "reason": reason }),
            event => {
                json!({ "hookSpecificOutput": { "hookEventName": event, "permissionDecision": "deny", "permissionDecisionReason": reason } })
            }
        }
    }
}

impl Call<'_> {
    /// The name of one of our tools. Each client puts its own prefix before it.
    pub(super) fn is_ours(&self, tool: &str) -> bool {
        self.tool.starts_with("mcp_") && self.tool.strip_suffix(tool).is_some_and(|prefix| prefix.ends_with('_'))
    }

    /// The first of these arguments that has any text.
    pub(super) fn argument(&self, names: &[&str]) -> Option<&str> {
        names
            .iter()
            .filter_map(|name| self.input[name].as_str())
            .map(str::trim)
            .find(|text| !["", "null"].contains(text))
    }

    pub(super) fn session(&self) -> Option<String> {
        self.argument(&["run", "session_index"]).map(str::to_ascii_uppercase)
    }
}
