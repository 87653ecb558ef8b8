mod survey;
mod text;

use std::io::{IsTerminal, Write};

use anyhow::{Error, Result};
use serde_json::json;
use workflow_checkout::consent::Consents;
use workflow_engine::Decider;
use workflow_engine::jobs::visible;
use workflow_engine::person::Asked;
use workflow_engine::questions::{ALLOW, Decision};
use workflow_store::layout::Folders;

use super::{Outcome, print_json};
use crate::options::Options;
use survey::Survey;

/// Let the server run this project's commands, or see and withdraw what is allowed
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  workflow-server allow                       Show what is not allowed yet, and allow it
  workflow-server allow release               The same, for one workflow
  workflow-server allow --list
  workflow-server allow --revoke 'make test'")]
pub(crate) struct Allow {
    /// Only this workflow's commands
    #[arg(conflicts_with_all = ["list", "revoke"])]
    workflow: Option<String>,
    /// Show what is allowed
    #[arg(long, conflicts_with = "revoke")]
    list: bool,
    /// Withdraw the command with this text, or with no text every command
    #[arg(long, value_name = "TEXT")]
    revoke: Option<Option<String>>,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

impl Allow {
    pub(super) fn run(self, options: &Options, out: &mut dyn Write) -> Result<Outcome> {
        let consents = Consents::new(&options.state_dir(), options.layout()?.workspace());
        match &self.revoke {
            Some(text) => self.revoke(&consents, text.as_deref(), out),
            None if self.list => self.list(&consents, out),
            None => self.allow(options, &consents, out),
        }
    }

    fn allow(&self, options: &Options, consents: &Consents, out: &mut dyn Write) -> Result<Outcome> {
        let service = options.service()?;
        let survey = Survey::take(&service, consents, self.workflow.as_deref())?;
        if !survey.is_empty() {
            let shown = text::request(&survey);
            let is_person_there = std::io::stdin().is_terminal();
            // Whoever is asked must see the commands, wherever the output goes.
            if is_person_there {
                eprintln!("{shown}\n");
            } else if !self.json {
                writeln!(out, "{shown}\n")?;
            }
            if is_person_there && !confirm()? {
                eprintln!("Nothing was allowed.");
                return Ok(Outcome::Failure);
            }
        }

        let allowed: Vec<_> = survey.commands.into_keys().collect();
        if !allowed.is_empty() {
            consents.allow(&allowed).map_err(Error::msg)?;
        }
        let mut answered = Vec::new();
        for (run, turn) in survey.questions {
            // By its turn, since the run may have moved on to a question that was not shown here.
            match service.answer(&run, Asked::Turn(turn), &Decision::new(ALLOW, Decider::User)) {
                Ok(_) => answered.push(run),
                Err(failure) => eprintln!("warning: run {run} was not answered. {}", visible(&failure.to_string())),
            }
        }
        if self.json {
            print_json(out, &json!({ "allowed": allowed, "answered": answered }))?;
        } else {
            writeln!(out, "{}", text::result(allowed.len(), &answered))?;
        }
        Ok(Outcome::Success)
    }

    fn list(&self, consents: &Consents, out: &mut dyn Write) -> Result<Outcome> {
        let allowed = consents.list().map_err(Error::msg)?;
        if self.json {
            print_json(out, &json!({ "allowed": allowed }))?;
        } else {
            writeln!(out, "{}", text::list(&allowed))?;
        }
        Ok(Outcome::Success)
    }

    fn revoke(&self, consents: &Consents, text: Option<&str>, out: &mut dyn Write) -> Result<Outcome> {
        // The line break that ends a YAML block is not shown, so nobody would type it.
        let revoked = consents.revoke(|allowed| text.is_none_or(|text| allowed.text.trim() == text.trim()));
        let revoked = revoked.map_err(Error::msg)?;
        if let Some(text) = text
            && revoked == 0
        {
            eprintln!("error: `{}` is not among the allowed commands. See workflow-server allow --list", visible(text));
            return Ok(Outcome::Failure);
        }
        if self.json {
            print_json(out, &json!({ "revoked": revoked }))?;
        } else {
            writeln!(out, "Withdrew {}.", text::count(revoked))?;
        }
        Ok(Outcome::Success)
    }
}

fn confirm() -> Result<bool> {
    eprint!("Allow? [y/N] ");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
