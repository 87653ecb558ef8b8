mod checks;
mod trial;

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;
use serde_json::json;

use super::{Outcome, print_json};
use crate::connect::{Client, Entry, Scope};
use crate::options::{Options, absolute};
use crate::terminal::one_line;
use checks::{Examination, Finding};

/// Start the server from each client's entry, and say what is wrong and how to mend it
#[derive(Debug, clap::Args)]
#[command(after_help = "It exits with 1 if anything is wrong. Examples:
  workflow-server doctor
  workflow-server doctor codex --json")]
pub(crate) struct Doctor {
    /// Only this client [default: each that is connected]
    client: Option<Client>,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    client: Client,
    path: PathBuf,
    findings: Vec<Finding>,
}

impl Doctor {
    pub(super) fn run(self, options: &Options, out: &mut dyn Write) -> Result<Outcome> {
        let (project, home) = (PathBuf::from(absolute(options.project())?), std::env::home_dir());
        let user = home.as_deref().filter(|home| *home != project).map(|home| Scope::User { home });
        let mut reports = Vec::new();
        for &client in Client::value_variants().iter().filter(|client| self.client.is_none_or(|only| only == **client))
        {
            for scope in [Scope::Project(&project)].into_iter().chain(user) {
                let findings = match Entry::read(client, scope) {
                    Ok(None) => continue,
                    Ok(Some(entry)) => Examination { client, scope, entry, project: &project }.findings(),
                    Err(error) => vec![Finding::fault(format!("{error:#}"), "Correct the file.")],
                };
                reports.push(Report { client, path: client.servers_file(scope), findings });
            }
        }
        let is_well =
            !reports.is_empty() && reports.iter().flat_map(|report| &report.findings).all(|finding| finding.ok);
        if self.json {
            print_json(out, &json!({ "ok": is_well, "project": project, "entries": reports }))?;
        } else if reports.is_empty() {
            let client = self.client.map_or("CLIENT".to_owned(), Client::name);
            writeln!(out, "Nothing is connected for {}. Run `workflow-server connect {client}`.", project.display())?;
        } else {
            for report in &reports {
                report.print(out)?;
            }
        }
        Ok(if is_well { Outcome::Success } else { Outcome::Failure })
    }
}

impl Report {
    fn print(&self, out: &mut dyn Write) -> Result<()> {
        writeln!(out, "{}: {}", self.client.name(), self.path.display())?;
        for finding in &self.findings {
            writeln!(out, "  {:<5} {}", if finding.ok { "ok" } else { "wrong" }, one_line(&finding.text))?;
            if let Some(advice) = &finding.advice {
                writeln!(out, "        {}", one_line(advice))?;
            }
        }
        Ok(())
    }
}
