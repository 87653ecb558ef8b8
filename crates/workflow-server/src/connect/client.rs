//! What differs between clients.

use std::path::{Path, PathBuf};

use super::headless::{self, Headless};
use super::{Scope, json, toml};
use crate::environment::path_setting;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Client {
    ClaudeCode,
    Cursor,
    Codex,
    Vscode,
    Gemini,
    Opencode,
}

const COPILOT_RULE: &str = "instructions/workflow-server.instructions.md";

impl Client {
    pub(crate) fn name(self) -> String {
        clap::ValueEnum::to_possible_value(&self).map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    /// How it does one task with nobody at it. `None` for an editor.
    pub(crate) fn headless(self) -> Option<&'static Headless> {
        match self {
            Self::ClaudeCode => Some(&headless::claude_code::CLIENT),
            Self::Codex => Some(&headless::codex::CLIENT),
            Self::Gemini => Some(&headless::gemini::CLIENT),
            Self::Opencode => Some(&headless::opencode::CLIENT),
            Self::Cursor | Self::Vscode => None,
        }
    }

    /// The folder of its settings.
    pub(crate) fn folder(self, scope: Scope<'_>) -> PathBuf {
        let moved = |variable| path_setting(&[], &[variable]);
        let home = match scope {
            Scope::Project(root) => {
                return root.join(match self {
                    Self::ClaudeCode => ".claude",
                    Self::Cursor => ".cursor",
                    Self::Codex => ".codex",
                    Self::Vscode => ".vscode",
                    Self::Gemini => ".gemini",
                    Self::Opencode => ".opencode",
                });
            }
            Scope::User { home } => home,
        };
        let config_home = || moved("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config"));
        match self {
            Self::ClaudeCode => moved("CLAUDE_CONFIG_DIR").unwrap_or_else(|| home.join(".claude")),
            Self::Cursor => home.join(".cursor"),
            Self::Codex => moved("CODEX_HOME").unwrap_or_else(|| home.join(".codex")),
            Self::Vscode if cfg!(target_os = "macos") => home.join("Library/Application Support/Code/User"),
            Self::Vscode => config_home().join("Code/User"),
            Self::Gemini => moved("GEMINI_CLI_HOME").unwrap_or_else(|| home.to_owned()).join(".gemini"),
            Self::Opencode => moved("OPENCODE_CONFIG_DIR").unwrap_or_else(|| config_home().join("opencode")),
        }
    }

    pub(crate) fn servers_file(self, scope: Scope<'_>) -> PathBuf {
        let folder = self.folder(scope);
        match (self, scope) {
            (Self::ClaudeCode, Scope::Project(root)) => root.join(".mcp.json"),
            (Self::ClaudeCode, Scope::User { home }) => {
                path_setting(&[], &["CLAUDE_CONFIG_DIR"]).unwrap_or_else(|| home.to_owned()).join(".claude.json")
            }
            (Self::Cursor | Self::Vscode, _) => folder.join("mcp.json"),
            (Self::Codex, _) => folder.join("config.toml"),
            (Self::Gemini, _) => folder.join("settings.json"),
            (Self::Opencode, _) => {
                let folder = self.beside_rule(scope);
                Some(folder.join("opencode.jsonc"))
                    .filter(|file| file.is_file())
                    .unwrap_or(folder.join("opencode.json"))
            }
        }
    }

    /// `None` if it keeps the user's rules in no file.
    pub(crate) fn rule_file(self, scope: Scope<'_>) -> Option<PathBuf> {
        let (folder, top) = (self.folder(scope), self.beside_rule(scope));
        Some(match (self, scope) {
            (Self::ClaudeCode, _) => folder.join("rules/workflow-server.md"),
            (Self::Cursor, Scope::Project(_)) => folder.join("rules/workflow-server.mdc"),
            (Self::Cursor, Scope::User { .. }) => return None,
            (Self::Codex, _) => {
                // It reads only the first of these that has any text.
                let mut names = vec!["AGENTS.override.md".to_owned(), "AGENTS.md".to_owned()];
                names.extend(self.setting(scope, toml::fallback_names).into_iter().flatten());
                let has_text = |file: &PathBuf| file.metadata().is_ok_and(|file| file.len() > 0);
                names.iter().map(|name| top.join(name)).find(has_text).unwrap_or(top.join("AGENTS.md"))
            }
            (Self::Vscode, Scope::Project(root)) => root.join(".github").join(COPILOT_RULE),
            (Self::Vscode, Scope::User { home }) => {
                path_setting(&[], &["COPILOT_HOME"]).unwrap_or_else(|| home.join(".copilot")).join(COPILOT_RULE)
            }
            (Self::Gemini, _) => {
                let names = self.setting(scope, |text| json::texts_at(text, "/context/fileName")).unwrap_or_default();
                let name = names.iter().find(|name| *name == "GEMINI.md").or(names.first());
                top.join(name.map_or("GEMINI.md", String::as_str))
            }
            // A new AGENTS.md would hide the CLAUDE.md that it otherwise reads.
            (Self::Opencode, _) => folder.join("workflow-server.md"),
        })
    }

    pub(crate) fn hooks_file(self, scope: Scope<'_>) -> Option<PathBuf> {
        match self {
            Self::ClaudeCode | Self::Gemini => Some(self.folder(scope).join("settings.json")),
            Self::Codex => Some(self.folder(scope).join("hooks.json")),
            Self::Cursor | Self::Vscode | Self::Opencode => None,
        }
    }

    /// Where it looks for files that are not hidden.
    fn beside_rule(self, scope: Scope<'_>) -> PathBuf {
        if let Scope::Project(root) = scope { root.to_owned() } else { self.folder(scope) }
    }

    /// One of its own settings: the project's, else the user's.
    fn setting<T>(self, scope: Scope<'_>, read: impl Fn(&str) -> Option<T>) -> Option<T> {
        let home = std::env::home_dir();
        let user = home.as_deref().map(|home: &Path| Scope::User { home });
        [scope].into_iter().chain(user).find_map(|scope| read(&super::file::text_of(&self.servers_file(scope))))
    }

    /// What makes a new rule file apply to every request.
    pub(super) fn rule_front_matter(self) -> &'static str {
        match self {
            Self::Cursor => "---\nalwaysApply: true\n---\n",
            Self::Vscode => "---\napplyTo: \"**\"\n---\n",
            Self::ClaudeCode | Self::Codex | Self::Gemini | Self::Opencode => "",
        }
    }

    /// How an editor names the open project in an entry. Terminal clients start servers inside it.
    pub(crate) fn workspace_placeholder(self) -> Option<&'static str> {
        matches!(self, Self::Cursor | Self::Vscode).then_some("${workspaceFolder}")
    }

    pub(crate) fn next_step(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Restart Claude Code, and trust the folder if it asks; `/mcp` shows the server.",
            Self::Cursor => "Turn the server on in Cursor's MCP settings.",
            Self::Codex => {
                "Restart Codex, trust the project, and trust its hooks in `/hooks`. Until then it skips them."
            }
            Self::Vscode => "In VS Code, run `MCP: List Servers` and start it.",
            Self::Gemini => "Restart Gemini CLI in a trusted folder; `/mcp` shows the server.",
            Self::Opencode => "Restart opencode; `opencode mcp list` shows the server.",
        }
    }
}
