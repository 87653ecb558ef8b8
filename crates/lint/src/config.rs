//! `workflow-server.toml`, and the triage file that corpora written for the reference server have.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;
use workflow_syntax::{SourceFile, Span};

use crate::Severity;
use crate::rules::{harness_adapter_set, prism_lens_reachability, review_mode_gating, stealth_isolation};
use crate::selection::Name;
use crate::suppress::{Suppression, Triage};

pub const CONFIG_FILE: &str = "workflow-server.toml";
pub const TRIAGE_FILE: &str = "section-framing-triage.json";

#[derive(Debug)]
pub struct Config {
    pub(crate) file: SourceFile,
    pub(crate) settings: Settings,
    pub(crate) triage_file: SourceFile,
    pub(crate) triage: Triage,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Settings {
    pub(crate) check: CheckTable,
    /// The project's commands, which the server reads when a run begins.
    #[serde(rename = "commands")]
    _commands: serde::de::IgnoredAny,
    #[serde(rename = "commit-state")]
    _commit_state: bool,
    pub(crate) suppress: Vec<Spanned<Suppression>>,
    pub(crate) review_mode_gating: Vec<Spanned<review_mode_gating::Setting>>,
    pub(crate) stealth_isolation: Vec<Spanned<stealth_isolation::Setting>>,
    pub(crate) prism_lens_reachability: Vec<Spanned<prism_lens_reachability::Setting>>,
    pub(crate) harness_adapter_set: Vec<Spanned<harness_adapter_set::Setting>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct CheckTable {
    pub(crate) house_style: bool,
    pub(crate) enable: Vec<Name>,
    pub(crate) disable: Vec<Name>,
    pub(crate) severity: BTreeMap<Name, Severity>,
}

impl Config {
    /// From the two files. One that the corpus lacks is empty.
    pub fn parse(file: SourceFile, triage_file: SourceFile) -> Result<Self, String> {
        let settings: Settings = toml::from_str(&file.text).map_err(|error| {
            let at = error.span().unwrap_or_default();
            file.diagnostic(Span::new(at.start, at.end), error.message()).to_string()
        })?;
        let triage = match triage_file.text.trim() {
            "" => Triage::default(),
            _ => serde_json::from_str(&triage_file.text).map_err(|error| format!("{}: {error}", triage_file.path))?,
        };
        let config = Self { file, settings, triage_file, triage };
        for entry in &config.settings.suppress {
            let located = |why| config.file.diagnostic(config.place(entry).1, why).to_string();
            entry.get_ref().validate().map_err(located)?;
        }
        Ok(config)
    }

    /// The files, for showing a finding that lies in one of them.
    pub fn files(&self) -> [&SourceFile; 2] {
        [&self.file, &self.triage_file]
    }

    pub(crate) fn place<T>(&self, table: &Spanned<T>) -> (&SourceFile, Span) {
        (&self.file, Span::new(table.span().start, table.span().end))
    }
}

/// A path pattern in which `*` stays inside one folder and `**` does not.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Glob(globset::GlobMatcher);

impl Glob {
    pub(crate) fn matches(&self, path: &str) -> bool {
        self.text() == path || self.0.is_match(path)
    }

    pub(crate) fn text(&self) -> &str {
        self.0.glob().glob()
    }
}

impl TryFrom<String> for Glob {
    type Error = globset::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Ok(Self(globset::GlobBuilder::new(&text).literal_separator(true).build()?.compile_matcher()))
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Pattern(pub(crate) regex::Regex);

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        regex::Regex::new(&text).map(Self)
    }
}
