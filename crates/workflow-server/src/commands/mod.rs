//! The subcommands, a file each. An error from one means that it could not run.

mod add;
mod allow;
mod check;
mod completions;
mod connect;
mod cost;
mod dashboard;
mod disconnect;
mod doctor;
mod explain;
mod figures;
mod git;
mod graph;
mod hook;
mod init;
mod install;
mod new;
mod profile;
mod report;
mod run;
mod runs;
mod scaffold;
mod schema;
pub(crate) mod serve;
mod served;
mod simulate;
mod test;

use std::io::Write;

use anyhow::Result;
use workflow_service::Failure;
use workflow_store::runs::{Blame, StoreError};

use crate::options::Options;
use crate::terminal::{printable, printable_json};

const EXAMPLES: &str = "With no command it serves. Examples:
  workflow-server simulate implement     See a run, with no model
  workflow-server run fix \"It crashes\"   Have your agent make a real one
  workflow-server connect claude-code    Register the server with your agent
  workflow-server dashboard              Watch runs and answer their questions
  workflow-server new upgrade            Write a workflow of your own";

/// An MCP server that takes AI agents through declared workflows
#[derive(Debug, clap::Parser)]
#[command(version, after_help = EXAMPLES)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) options: Options,
}

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    Serve(Box<serve::Serve>),
    Run(Box<run::Run>),
    Connect(connect::Connect),
    Disconnect(disconnect::Disconnect),
    Doctor(doctor::Doctor),
    Dashboard(dashboard::Dashboard),
    Runs(runs::Runs),
    Allow(allow::Allow),
    Report(report::Report),
    Profile(profile::Profile),
    Hook(hook::Hook),
    New(new::New),
    Init(init::Init),
    Add(add::Add),
    Check(check::Check),
    Explain(explain::Explain),
    Simulate(simulate::Simulate),
    Test(test::Test),
    Cost(cost::Cost),
    Graph(graph::Graph),
    Schema(schema::Schema),
    Completions(completions::Completions),
}

/// How a command that ran turned out. The number is the exit code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    Success = 0,
    Failure = 1,
    GateFailed = 3,
    Resumable = 4,
}

impl Command {
    pub(crate) fn changes_real_runs(&self) -> bool {
        matches!(self, Self::Serve(_) | Self::Run(_) | Self::Dashboard(_) | Self::Runs(_) | Self::Allow(_))
    }

    pub(crate) fn run(self, options: &Options, out: &mut dyn Write) -> Result<Outcome> {
        // These two check for themselves.
        if !matches!(self, Self::Serve(_) | Self::Hook(_)) {
            options.check_paths()?;
            options.check_workspace()?;
        }
        match self {
            Self::Serve(command) => command.run(options),
            Self::Run(command) => command.run(options),
            Self::Connect(command) => command.run(options, out),
            Self::Disconnect(command) => command.run(options, out),
            Self::Doctor(command) => command.run(options, out),
            Self::Dashboard(command) => command.run(options, out),
            Self::Report(command) => command.run(options, out),
            Self::Runs(command) => command.run(options, out),
            Self::Allow(command) => command.run(options, out),
            Self::Profile(command) => command.run(options, out),
            Self::Hook(command) => Ok(command.run(options, out)),
            Self::New(command) => command.run(options, out),
            Self::Init(command) => command.run(options, out),
            Self::Add(command) => command.run(options, out),
            Self::Check(command) => command.run(options, out),
            Self::Explain(command) => command.run(out),
            Self::Simulate(command) => command.run(options, out),
            Self::Test(command) => command.run(options, out),
            Self::Cost(command) => command.run(options, out),
            Self::Graph(command) => command.run(options, out),
            Self::Schema(command) => command.run(out),
            Self::Completions(command) => command.run(out),
        }
    }
}

fn print_json(out: &mut dyn Write, value: &impl serde::Serialize) -> Result<()> {
    Ok(writeln!(out, "{}", printable_json(&serde_json::to_string_pretty(value)?))?)
}

/// Definitions may come from anyone, so their control characters stay off the terminal.
fn print_text(out: &mut dyn Write, write: impl FnOnce(&mut dyn Write) -> std::io::Result<()>) -> Result<()> {
    let mut text = Vec::new();
    write(&mut text)?;
    Ok(writeln!(out, "{}", printable(&String::from_utf8(text)?))?)
}

/// What a command about runs has to say, in both forms.
struct Printout {
    json: serde_json::Value,
    text: String,
}

impl Printout {
    fn or_refusal(result: Result<Self, Failure>, as_json: bool, out: &mut dyn Write) -> Result<Outcome> {
        match result {
            Ok(printout) if as_json => print_json(out, &printout.json)?,
            Ok(printout) => writeln!(out, "{}", printable(&printout.text))?,
            Err(fault) if fault.blame() == Blame::Server => anyhow::bail!("{}", printable(&fault.to_string())),
            Err(refusal) => {
                eprintln!("error: {}", printable(&refusal.to_string()));
                return Ok(Outcome::Failure);
            }
        }
        Ok(Outcome::Success)
    }
}

/// Prints each as a warning, and returns their texts.
fn warn_of(faults: &[StoreError]) -> Vec<String> {
    let texts = faults.iter().map(ToString::to_string);
    texts.inspect(|text| eprintln!("warning: {}", printable(text))).collect()
}

/// An index has only capitals and digits, however it was typed.
fn run_index(text: &str) -> Result<String, std::convert::Infallible> {
    Ok(text.trim().to_ascii_uppercase())
}
