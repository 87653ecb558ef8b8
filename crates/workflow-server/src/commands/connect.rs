use std::io::Write;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Parser;
use serde_json::json;

use super::{Command, Outcome, print_json};
use crate::connect::{self, Change, Client, Launch, RULE, Scope, Status};
use crate::options::{Options, absolute};

/// Register this server with an AI client
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  workflow-server connect claude-code
  workflow-server connect cursor --workflow-dir ../team-workflows --dry-run
  workflow-server connect codex --user -- --tools all")]
pub(crate) struct Connect {
    client: Client,
    /// Edit your own configuration, for every project [default: the workspace's]
    #[arg(long)]
    user: bool,
    /// Show what would be written, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Report as JSON
    #[arg(long)]
    json: bool,
    /// Further flags for the server, passed on as they are
    #[arg(last = true, value_name = "SERVER_FLAGS")]
    server_options: Vec<String>,
}

impl Connect {
    pub(super) fn run(self, options: &Options, out: &mut dyn Write) -> Result<Outcome> {
        let workspace = absolute(options.workspace().unwrap_or_else(|| ".".into()))?;
        let launch = self.launch(options, &workspace)?;
        let home = std::env::home_dir();
        let scope = if self.user {
            Scope::User { home: home.as_deref().context("cannot find your home folder. Set HOME")? }
        } else {
            Scope::Project(workspace.as_ref())
        };
        let changes = connect::plan(self.client, scope, &launch)?;
        if !self.dry_run {
            connect::write_all(&changes)?;
        }
        let mut next = self.client.next_step().to_owned();
        if !changes.iter().any(|change| change.holds == "rule") {
            next += &format!("\nThis client keeps your own rules in its settings, not in a file. Add there:\n\n{RULE}");
        }
        if self.json {
            print_json(
                out,
                &json!({ "client": self.client, "dry_run": self.dry_run, "files": changes, "next": next }),
            )?;
        } else {
            for change in &changes {
                self.print(change, out)?;
            }
            writeln!(out, "\n{}", if self.dry_run { "Nothing was written." } else { &next })?;
        }
        Ok(Outcome::Success)
    }

    fn launch(&self, options: &Options, workspace: &str) -> Result<Launch> {
        ensure!(
            std::path::Path::new(workspace).is_dir(),
            "the workspace {workspace} is not a folder. Check --workspace"
        );
        let location = options.definitions();
        let is_found = location.serves_built_in || location.folder.is_dir();
        ensure!(is_found, "{} is not a folder. Check --workflow-dir", location.folder.display());

        let mut arguments = options.to_arguments()?;
        let implied = if self.user { self.client.workspace_placeholder() } else { Some(workspace) };
        if let Some(workspace) = implied.filter(|_| options.workspace().is_none()) {
            arguments.splice(..0, ["--workspace".to_owned(), workspace.to_owned()]);
        }
        // A client shows little of why a server did not start, so a mistyped flag is caught here.
        if !self.server_options.is_empty() {
            let flags = self.server_options.iter().map(String::as_str);
            let server = super::Cli::try_parse_from(["workflow-server", "serve"].into_iter().chain(flags))
                .map_err(|error| anyhow!("the server would not start with these flags:\n{error}"))?;
            ensure!(
                server.options.to_arguments()? == Options::default().to_arguments()?,
                "flags that say where things are apply to the hook too. Put them before `--`"
            );
            if let Command::Serve(serve) = server.command {
                serve.check_for_stdio()?;
            }
        }
        let program = absolute(std::env::current_exe().context("cannot find this program's path")?)?;
        Ok(Launch { program, options: arguments, server_options: self.server_options.clone() })
    }

    fn print(&self, change: &Change, out: &mut dyn Write) -> Result<()> {
        let verb = match (change.status, self.dry_run) {
            (Status::Unchanged, _) => "Up to date",
            (Status::Created, false) => "Created",
            (Status::Updated, false) => "Updated",
            (Status::Created, true) => "Would create",
            (Status::Updated, true) => "Would update",
        };
        writeln!(out, "{verb} {} ({})", change.path.display(), change.holds)?;
        if self.dry_run {
            for line in change.ours.lines() {
                writeln!(out, "    {line}")?;
            }
        }
        Ok(())
    }
}
