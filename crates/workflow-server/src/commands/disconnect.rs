use std::io::Write;

use anyhow::Result;
use serde_json::json;

use super::connect::{scope, scope_folder};
use super::{Outcome, print_json};
use crate::connect::{self, Client};
use crate::options::{Options, absolute};

/// Take out of a client's files what `connect` put there. Runs and documents stay
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  workflow-server disconnect claude-code
  workflow-server disconnect codex --user --dry-run")]
pub(crate) struct Disconnect {
    client: Client,
    /// Edit your own configuration [default: the workspace's]
    #[arg(long)]
    user: bool,
    /// Show what would be removed, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

impl Disconnect {
    pub(super) fn run(self, options: &Options, out: &mut dyn Write) -> Result<Outcome> {
        let folder = scope_folder(self.user, &absolute(options.project())?)?;
        let plan = connect::disconnecting(self.client, scope(self.user, &folder), &connect::program()?)?;
        if !self.dry_run {
            plan.write()?;
        }
        if self.json {
            print_json(out, &json!({ "client": self.client, "dry_run": self.dry_run, "files": plan.changes }))?;
        } else if plan.changes.is_empty() {
            let advice = if self.user { "" } else { " For your own configuration, add --user." };
            writeln!(out, "{} is not connected in {}.{advice}", self.client.name(), folder.display())?;
        } else {
            for change in &plan.changes {
                let verb = if self.dry_run { "Would remove" } else { "Removed" };
                writeln!(out, "{verb} the {} from {}", change.holds, change.path.display())?;
            }
        }
        Ok(Outcome::Success)
    }
}
