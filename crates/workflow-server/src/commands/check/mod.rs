mod render;
mod revision;
mod target;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Error, Result};
use workflow_lint::{CONFIG_FILE, Config, Findings, Selection, Severity, TRIAGE_FILE};
use workflow_syntax::SourceFile;

use super::Outcome;
use crate::options::Options;
use render::{Format, Printer};
use revision::Revision;
use target::{Compiled, Target};

/// Find faults in workflow definitions before a run does
#[derive(Debug, clap::Args)]
#[command(after_help = "Exit status: 0 no errors, 1 errors, 2 could not check.\n\n\
    Examples:\n  workflow-server check\n  workflow-server check --since origin/main --format github")]
pub(crate) struct Check {
    /// A folder of workflows, or one workflow's file or folder [env: WORKFLOW_DIR, WORKFLOWS_DIR] [default: ./workflows]
    dir: Option<PathBuf>,
    /// Run just these rules or checks; `explain` lists them
    #[arg(long, value_name = "RULE,...", value_delimiter = ',')]
    only: Vec<String>,
    /// Also run the house-style checks
    #[arg(long)]
    house_style: bool,
    /// Report only what is new since this git revision's merge base with HEAD
    #[arg(long, value_name = "REV")]
    since: Option<String>,
    /// Exit 1 on warnings too
    #[arg(long)]
    strict: bool,
    /// Also list suppressed findings, with their verdicts
    #[arg(long)]
    show_suppressed: bool,
    /// The settings to use [default: workflow-server.toml among the workflows]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// How to print findings
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Short for --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

impl Check {
    pub(super) fn run(self, options: &Options, out: &mut dyn Write) -> Result<Outcome> {
        let target = Target::new(self.dir.clone().unwrap_or_else(|| options.authored_definitions()), options)?;
        let config = self.config(|name| target.read(name))?;
        let compiled = target.compile()?;
        let mut findings = self.findings(&compiled, &config)?;
        let fixed = match &self.since {
            Some(name) => Some(findings.subtract(&self.findings_at(&target, name)?)),
            None => None,
        };
        let printer =
            Printer { target: &target, compiled: &compiled, config: &config, show_suppressed: self.show_suppressed };
        printer.print(if self.json { Format::Json } else { self.format }, &findings, fixed, out)?;
        let has_failed = findings.reported.iter().any(|finding| self.strict || finding.severity == Severity::Error);
        Ok(if has_failed { Outcome::Failure } else { Outcome::Success })
    }

    /// `read` gives the text of a file in the corpus root, or none if it is absent.
    fn config(&self, read: impl Fn(&str) -> Result<String>) -> Result<Config> {
        let settings = match &self.config {
            Some(path) => {
                let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
                SourceFile::new(std::path::absolute(path)?.to_string_lossy(), &text)
            }
            None => SourceFile::new(CONFIG_FILE, &read(CONFIG_FILE)?),
        };
        Config::parse(settings, SourceFile::new(TRIAGE_FILE, &read(TRIAGE_FILE)?)).map_err(Error::msg)
    }

    fn findings(&self, compiled: &Compiled, config: &Config) -> Result<Findings> {
        let selection = Selection::new(config, &self.only, self.house_style).map_err(Error::msg)?;
        let mut findings = workflow_lint::check(&compiled.corpus, config, &selection).map_err(Error::msg)?;
        let is_wanted = compiled.filter();
        findings.reported.retain(|finding| is_wanted(&finding.at.file));
        findings.suppressed.retain(|finding| is_wanted(&finding.at.file));
        findings.unloaded.retain(|file| is_wanted(file));
        Ok(findings)
    }

    fn findings_at(&self, target: &Target, name: &str) -> Result<Findings> {
        let base = Revision::read(&target.root, name)?;
        let config = self.config(|name| Ok(base.text(name)));
        // Where the base could not have been checked, nothing was known, so every finding is new.
        Ok(config.and_then(|config| self.findings(&target.compile_from(base.sources()), &config)).unwrap_or_default())
    }
}
