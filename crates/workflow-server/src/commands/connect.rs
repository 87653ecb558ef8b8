use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Parser;
use serde_json::json;

use super::{Command, Outcome, print_json};
use crate::connect::{self, Change, Client, Entry, Launch, NAME, RULE, Scope, Status};
use crate::environment::{find_program, home};
use crate::options::{Options, absolute};
use crate::terminal::one_line;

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
    /// Leave out the hooks that hold the agent to its run
    #[arg(long)]
    no_guards: bool,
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
        let project = absolute(options.project())?;
        let launch = self.launch(options, &project)?;
        let folder = scope_folder(self.user, &project)?;
        let plan = connect::connecting(self.client, scope(self.user, &folder), &launch)?;
        let earlier = Entry::read(self.client, scope(self.user, &folder))?.unwrap_or_default().words;
        let is_dropped = |word: &&String| {
            word.starts_with("--")
                && *word != "--workspace"
                && !launch.options.contains(word)
                && !self.server_options.contains(word)
        };
        for flag in earlier.iter().filter(is_dropped).filter_map(|word| word.split('=').next()) {
            eprintln!(
                "warning: the entry had {}, and loses it. To keep it, give it to `connect` again",
                one_line(flag)
            );
        }
        if !self.dry_run {
            plan.write()?;
        }
        let mut next = self.client.next_step().to_owned();
        if !plan.changes.iter().any(|change| change.holds == "rule") {
            next += &format!("\nThis client keeps your own rules in its settings, not in a file. Add there:\n\n{RULE}");
        }
        if self.json {
            return print_json(
                out,
                &json!({ "client": self.client, "dry_run": self.dry_run, "files": plan.changes, "next": next }),
            )
            .map(|()| Outcome::Success);
        }
        for change in &plan.changes {
            self.print(change, out)?;
        }
        if !self.user && launch.program != NAME {
            writeln!(
                out,
                "This program is not on your PATH, so the entry has this machine's paths. Do not commit it."
            )?;
        }
        writeln!(out, "\n{}", if self.dry_run { "Nothing was written." } else { &next })?;
        Ok(Outcome::Success)
    }

    fn launch(&self, options: &Options, project: &str) -> Result<Launch> {
        let location = options.definitions();
        let is_found = location.serves_built_in || location.folder.is_dir();
        ensure!(is_found, "{} is not a folder. Check --workflow-dir", location.folder.display());
        self.check_server_options()?;

        let (program, mut arguments) = (connect::program()?, options.to_arguments()?);
        let is_on_path = is_on_path(Path::new(&program));
        let is_portable = is_on_path && !self.user;
        if is_portable {
            arguments =
                arguments.chunks(2).filter_map(|pair| portable(&pair[0], &pair[1], project)).flatten().collect();
        }
        let implied = if self.user || is_portable { self.client.workspace_placeholder() } else { Some(project) };
        if let Some(workspace) = implied.filter(|_| is_portable || options.workspace().is_none()) {
            arguments.splice(..0, ["--workspace".to_owned(), workspace.to_owned()]);
        }
        Ok(Launch {
            program: if is_on_path { NAME.to_owned() } else { program },
            options: arguments,
            server_options: self.server_options.clone(),
            has_guards: !self.no_guards,
        })
    }

    /// A client shows little of why a server did not start, so a mistyped flag is caught here.
    fn check_server_options(&self) -> Result<()> {
        if self.server_options.is_empty() {
            return Ok(());
        }
        let flags = self.server_options.iter().map(String::as_str);
        let server = super::Cli::try_parse_from([NAME, "serve"].into_iter().chain(flags))
            .map_err(|error| anyhow!("the server would not start with these flags:\n{error}"))?;
        ensure!(
            server.options.to_arguments()? == Options::default().to_arguments()?,
            "flags that say where things are apply to the hook too. Put them before `--`"
        );
        if let Command::Serve(serve) = server.command { serve.check_for_stdio() } else { Ok(()) }
    }

    fn print(&self, change: &Change, out: &mut dyn Write) -> Result<()> {
        let verb = match (change.status, self.dry_run) {
            (Status::Unchanged, _) => "Up to date",
            (Status::Created, false) => "Created",
            (Status::Created, true) => "Would create",
            (_, false) => "Updated",
            (_, true) => "Would update",
        };
        writeln!(out, "{verb} {} ({})", change.path.display(), change.holds)?;
        if change.holds == "permission" && change.status != Status::Unchanged {
            writeln!(out, "    {}, so that the agent may call this server's tools without asking you", change.ours)?;
        } else if self.dry_run && change.holds != "permission" {
            for line in change.ours.lines() {
                writeln!(out, "    {line}")?;
            }
        }
        Ok(())
    }
}

pub(super) fn scope_folder(is_user: bool, project: &str) -> Result<PathBuf> {
    if is_user { std::env::home_dir().context("cannot find your home folder. Set HOME") } else { Ok(project.into()) }
}

pub(super) fn scope(is_user: bool, folder: &Path) -> Scope<'_> {
    if is_user { Scope::User { home: folder } } else { Scope::Project(folder) }
}

/// Whether our name alone starts this very program, and will when a client does it.
fn is_on_path(program: &Path) -> bool {
    // A virtual environment, such as that of `uvx`, is on the PATH only for now.
    let is_lasting = |found: &PathBuf| found.is_absolute() && !found.with_file_name("../pyvenv.cfg").exists();
    find_program(NAME).filter(is_lasting).and_then(|found| found.canonicalize().ok()).as_deref() == Some(program)
}

/// A flag and its value as they hold in every clone of the project.
fn portable(flag: &str, value: &str, project: &str) -> Option<[String; 2]> {
    let path = Path::new(value);
    let value = match (flag, path.strip_prefix(project), path.strip_prefix(home())) {
        ("--workspace", ..) => return None,
        ("--workflow-dir", Ok(within), _) => Path::new(".").join(within),
        (_, _, Ok(within)) if path.is_absolute() => Path::new("~").join(within),
        _ => path.to_owned(),
    };
    Some([flag.to_owned(), value.to_string_lossy().into_owned()])
}
