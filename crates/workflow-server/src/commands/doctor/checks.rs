//! All that must hold for one entry to work.

use std::path::Path;

use serde::Serialize;
use serde_json::Value;
use workflow_checkout::git;

use super::trial;
use crate::connect::{self, Client, Entry, Scope, text_of};
use crate::environment::{VARIABLES, find_program, home, variable};

#[derive(Serialize)]
pub(super) struct Finding {
    pub(super) ok: bool,
    pub(super) text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) advice: Option<String>,
}

impl Finding {
    fn fine(text: impl Into<String>) -> Self {
        Self { ok: true, text: text.into(), advice: None }
    }

    pub(super) fn fault(text: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { ok: false, text: text.into(), advice: Some(advice.into()) }
    }
}

pub(super) struct Examination<'e> {
    pub(super) client: Client,
    pub(super) scope: Scope<'e>,
    pub(super) entry: Entry,
    pub(super) project: &'e Path,
}

impl Examination<'_> {
    pub(super) fn findings(&self) -> Vec<Finding> {
        if self.entry.words.is_empty() {
            return vec![Finding::fine("The entry has a URL, so the client starts nothing, and it was not tried.")];
        }
        let switch = self
            .entry
            .is_switched_off
            .then(|| Finding::fault("The entry is switched off.", "Switch it on in that file."));
        let others = [
            switch,
            self.veto(),
            self.workspace(),
            self.trust(),
            self.variables(),
            self.permission(),
            self.rule(),
            self.hooks(),
        ];
        [self.server()].into_iter().chain(others.into_iter().flatten()).collect()
    }

    fn connect_again(&self) -> String {
        let user = if matches!(self.scope, Scope::User { .. }) { " --user" } else { "" };
        format!("Run `workflow-server connect {}{user}` again, with any flags that you gave it.", self.client.name())
    }

    /// A text of the entry, with the variables that its client would fill in.
    fn expanded(&self, text: &str) -> String {
        match text.strip_prefix('$').map(|name| name.trim_matches(['{', '}'])) {
            Some("workspaceFolder") if self.client.workspace_placeholder().is_some() => {
                self.project.display().to_string()
            }
            Some(name) if VARIABLES.contains(&name) => variable(name).unwrap_or_default(),
            _ => text.to_owned(),
        }
    }

    fn server(&self) -> Finding {
        let name = &self.entry.words[0];
        let in_project = name.contains('/').then(|| self.project.join(name).display().to_string());
        let Some(program) = find_program(in_project.as_ref().unwrap_or(name)) else {
            return Finding::fault(
                format!("There is no program `{name}`, or it is not on the PATH."),
                self.connect_again(),
            );
        };
        let mut command = std::process::Command::new(program);
        command.args(self.entry.words[1..].iter().map(|word| self.expanded(word))).current_dir(self.project);
        for name in self.withheld() {
            command.env_remove(name);
        }
        command.envs(self.entry.env.iter().map(|(name, value)| (name, self.expanded(value))));
        match trial::run(command) {
            Ok(served) if served.broken_workflows.is_empty() => {
                Finding::fine(format!("The server starts: version {}, with {} tools.", served.version, served.tools))
            }
            Ok(served) => Finding::fault(
                format!("The server starts, but these workflows do not load: {}.", served.broken_workflows.join(", ")),
                "`workflow-server check` says why.",
            ),
            Err(fault) => Finding::fault(fault, format!("Mend what it says, or else: {}", self.connect_again())),
        }
    }

    fn workspace(&self) -> Option<Finding> {
        let named =
            self.entry.words.windows(2).find(|pair| pair[0] == "--workspace").map(|pair| Path::new(&pair[1]))?;
        let is_another = named.is_absolute() && git::home_of(named) != git::home_of(self.project);
        (is_another && matches!(self.scope, Scope::Project(_))).then(|| {
            Finding::fault(format!("The entry is for another project, {}.", named.display()), self.connect_again())
        })
    }

    /// Any one of Claude Code's settings files can undo what another allows.
    fn veto(&self) -> Option<Finding> {
        let home = Some(home()).filter(|_| self.client == Client::ClaudeCode)?;
        let folders =
            [Scope::Project(self.project), Scope::User { home: &home }].map(|scope| self.client.folder(scope));
        let mut files =
            folders.iter().flat_map(|folder| ["settings.json", "settings.local.json"].map(|name| folder.join(name)));
        files.find_map(|file| {
            let settings = connect::read_json(&text_of(&file)).ok()?;
            let names_us = |list: &Value| {
                list.as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(Value::as_str)
                    .any(|item| item.trim_start_matches("mcp__").split("__").next() == Some(connect::NAME))
            };
            let vetoes = [
                (
                    "disabledMcpjsonServers",
                    names_us(&settings["disabledMcpjsonServers"]),
                    "keeps the server from starting",
                ),
                ("permissions.deny", names_us(&settings["permissions"]["deny"]), "refuses its tools"),
                ("disableAllHooks", settings["disableAllHooks"] == true, "switches its hooks off"),
            ];
            let (key, _, effect) = vetoes.into_iter().find(|(_, is_set, _)| *is_set)?;
            Some(Finding::fault(
                format!("`{key}` in {} {effect}.", file.display()),
                "Take that out, unless you mean it.",
            ))
        })
    }

    /// Codex and Gemini CLI pass over a project's settings until the user has trusted it.
    fn trust(&self) -> Option<Finding> {
        let (Scope::Project(_), home) = (self.scope, home()) else { return None };
        let user = Scope::User { home: &home };
        let folders = [self.project.to_owned(), git::home_of(self.project)];
        let mut folders = folders.iter().flat_map(|folder| folder.ancestors()).filter_map(Path::to_str);
        let is_trusted = match self.client {
            Client::Codex => {
                let settings: Value = toml::from_str(&text_of(&self.client.servers_file(user))).ok()?;
                folders.any(|folder| settings["projects"][folder]["trust_level"] == "trusted")
            }
            Client::Gemini => {
                let read = |name| connect::read_json(&text_of(&self.client.folder(user).join(name))).ok();
                let (trusted, settings) = (read("trustedFolders.json")?, read("settings.json")?);
                let is_trust = |level: &Value| level.as_str().is_some_and(|level| level.starts_with("TRUST_"));
                settings["security"]["folderTrust"]["enabled"] == false
                    || folders.any(|folder| is_trust(&trusted[folder]))
            }
            _ => true,
        };
        (!is_trusted).then(|| {
            Finding::fault(
                "The client does not trust this folder, so it ignores the entry.",
                "Start it here, and say that you do.",
            )
        })
    }

    /// Our variables that are set here, and that the client would not pass on.
    fn withheld(&self) -> Vec<&'static str> {
        let is_withheld = |name: &&str| match self.client {
            Client::Codex => self.entry.passed_on.iter().all(|passed| passed != name),
            Client::Gemini => name.contains("KEY"),
            _ => false,
        };
        let set =
            VARIABLES.iter().copied().filter(|name| variable(name).is_some() && !self.entry.env.contains_key(*name));
        set.filter(is_withheld).collect()
    }

    fn variables(&self) -> Option<Finding> {
        let names = Some(self.withheld()).filter(|names| !names.is_empty())?.join(", ");
        Some(Finding::fault(
            format!("These are set here, but would not reach the server: {names}."),
            self.connect_again(),
        ))
    }

    fn permission(&self) -> Option<Finding> {
        let setting = connect::is_granted(self.client, self.scope).err()?;
        let text = "The agent must ask before each call, and a headless one is refused.";
        Some(Finding::fault(text, format!("It needs {setting}. {}", self.connect_again())))
    }

    fn rule(&self) -> Option<Finding> {
        let path = self.client.rule_file(self.scope).filter(|path| !connect::has_rule(&text_of(path)))?;
        Some(Finding::fault(
            format!("{} lacks the rule that has the agent follow a run.", path.display()),
            self.connect_again(),
        ))
    }

    fn hooks(&self) -> Option<Finding> {
        let hooks = match connect::installed_hooks(self.client, self.scope, &self.entry.words[0]) {
            Ok(hooks) => hooks?,
            Err(error) => return Some(Finding::fault(format!("{error:#}"), "Correct the file.")),
        };
        if let Some(program) = hooks.words.first().filter(|program| find_program(program).is_none()) {
            return Some(Finding::fault(
                format!("The hooks run `{program}`, which is not there."),
                self.connect_again(),
            ));
        }
        if !hooks.missing_events.is_empty() {
            return Some(Finding::fault(
                format!("It has no hook for {}.", hooks.missing_events.join(", ")),
                self.connect_again(),
            ));
        }
        let mut finding =
            Finding::fine(if hooks.has_guards { "The hooks are in place." } else { "These hooks have no guards." });
        if self.client == Client::Codex {
            finding.advice =
                Some("Codex skips hooks until you have trusted them in `/hooks`. That was not checked.".to_owned());
        }
        Some(finding)
    }
}
