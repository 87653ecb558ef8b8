use std::io::Write;

use anyhow::{Error, Result};
use serde_json::{Value, json};
use workflow_lint::{RULES, Rule};

use super::{Outcome, print_json};

/// Say what a rule of `check` looks for, and why
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  workflow-server explain checkpoint-entry")]
pub(crate) struct Explain {
    /// A rule, or one of its checks [default: list the rules]
    rule: Option<String>,
    /// Print the whole manual of rules, as Markdown
    #[arg(long, conflicts_with = "rule")]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Explain {
    pub(super) fn run(self, out: &mut dyn Write) -> Result<Outcome> {
        let rules = match &self.rule {
            Some(name) => workflow_lint::rules_named(name).map_err(Error::msg)?,
            None => RULES.iter().collect(),
        };
        if self.json {
            print_json(out, &json!({ "rules": rules.into_iter().map(describe).collect::<Vec<_>>() }))?;
        } else if self.all {
            write!(out, "{}", workflow_lint::rules_page())?;
        } else if self.rule.is_some() {
            write!(out, "{}", rules.into_iter().map(Rule::manual).collect::<Vec<_>>().join("\n"))?;
        } else {
            let width = rules.iter().map(|rule| rule.id.len()).max().unwrap_or(0);
            for rule in &rules {
                writeln!(out, "{:width$}  {}", rule.id, rule.summary)?;
            }
        }
        Ok(Outcome::Success)
    }
}

fn describe(rule: &Rule) -> Value {
    let checks = rule.checks.iter().map(|check| {
        json!({
            "check": check.name,
            "severity": check.severity,
            "house_style": check.is_house_style,
            "finds": check.finds,
            "help": check.help,
        })
    });
    json!({ "guard": rule.id, "summary": rule.summary, "explanation": rule.explanation, "checks": checks.collect::<Vec<_>>() })
}
