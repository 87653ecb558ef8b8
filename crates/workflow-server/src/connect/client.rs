//! What differs between clients.

use std::path::{Path, PathBuf};

use super::{Files, Scope};
use crate::options::setting;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Client {
    ClaudeCode,
    Cursor,
    Codex,
    Vscode,
    Gemini,
}

pub(super) enum Format {
    /// Servers stand under `key`, and if `typed` each names its transport.
    Json {
        key: &'static str,
        typed: bool,
    },
    Toml,
}

impl Client {
    pub(super) fn format(self) -> Format {
        match self {
            Self::ClaudeCode | Self::Cursor => Format::Json { key: "mcpServers", typed: true },
            Self::Vscode => Format::Json { key: "servers", typed: true },
            Self::Gemini => Format::Json { key: "mcpServers", typed: false },
            Self::Codex => Format::Toml,
        }
    }

    pub(super) fn files(self, scope: Scope<'_>) -> Files {
        let (servers, rule) = match (self, scope) {
            (Self::ClaudeCode, _) => return claude_files(scope),
            (Self::Cursor, Scope::Project(root)) => {
                (root.join(".cursor/mcp.json"), Some(root.join(".cursor/rules/workflow-server.mdc")))
            }
            (Self::Cursor, Scope::User { home }) => (home.join(".cursor/mcp.json"), None),
            (Self::Codex, Scope::Project(root)) => (root.join(".codex/config.toml"), Some(agents_file(root))),
            (Self::Codex, Scope::User { home }) => {
                let folder = folder_in("CODEX_HOME").unwrap_or_else(|| home.join(".codex"));
                (folder.join("config.toml"), Some(agents_file(&folder)))
            }
            (Self::Vscode, Scope::Project(root)) => {
                (root.join(".vscode/mcp.json"), Some(root.join(".github").join(COPILOT_RULE)))
            }
            (Self::Vscode, Scope::User { home }) => {
                let settings = if cfg!(target_os = "macos") {
                    home.join("Library/Application Support")
                } else {
                    folder_in("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config"))
                };
                (settings.join("Code/User/mcp.json"), Some(home.join(".copilot").join(COPILOT_RULE)))
            }
            (Self::Gemini, Scope::Project(root)) => (root.join(".gemini/settings.json"), Some(root.join("GEMINI.md"))),
            (Self::Gemini, Scope::User { home }) => {
                (home.join(".gemini/settings.json"), Some(home.join(".gemini/GEMINI.md")))
            }
        };
        Files { servers, rule, hooks: None }
    }

    /// What makes a new rule file apply to every request.
    pub(super) fn rule_front_matter(self) -> &'static str {
        match self {
            Self::Cursor => "---\nalwaysApply: true\n---\n",
            Self::Vscode => "---\napplyTo: \"**\"\n---\n",
            Self::ClaudeCode | Self::Codex | Self::Gemini => "",
        }
    }

    /// How an editor names the open project in an entry. Terminal clients start servers inside it.
    pub(crate) fn workspace_placeholder(self) -> Option<&'static str> {
        matches!(self, Self::Cursor | Self::Vscode).then_some("${workspaceFolder}")
    }

    pub(crate) fn next_step(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Restart Claude Code and approve the server if it asks; `/mcp` shows it.",
            Self::Cursor => "Turn the server on in Cursor's MCP settings.",
            Self::Codex => "Restart Codex; it reads a project's configuration only once you trust the project.",
            Self::Vscode => "In VS Code, run `MCP: List Servers` and start it.",
            Self::Gemini => "Restart Gemini CLI in a trusted folder; `/mcp` shows the server.",
        }
    }
}

const COPILOT_RULE: &str = "instructions/workflow-server.instructions.md";

fn claude_files(scope: Scope<'_>) -> Files {
    let (servers, folder) = match (scope, folder_in("CLAUDE_CONFIG_DIR")) {
        (Scope::Project(root), _) => (root.join(".mcp.json"), root.join(".claude")),
        (Scope::User { .. }, Some(folder)) => (folder.join(".claude.json"), folder),
        (Scope::User { home }, None) => (home.join(".claude.json"), home.join(".claude")),
    };
    Files { servers, rule: Some(folder.join("rules/workflow-server.md")), hooks: Some(folder.join("settings.json")) }
}

/// Codex reads only the first of these that has any text.
fn agents_file(folder: &Path) -> PathBuf {
    let first = folder.join("AGENTS.override.md");
    if first.metadata().is_ok_and(|file| file.len() > 0) { first } else { folder.join("AGENTS.md") }
}

fn folder_in(variable: &str) -> Option<PathBuf> {
    setting(&[], &[variable]).map(PathBuf::from)
}
