//! The rim: MCP tools, HTTP, the dashboard and the commands. Each parses, calls the engine and renders.

mod commands;
mod connect;
mod dashboard;
mod definitions;
mod graph;
mod http;
mod logging;
mod mcp;
mod options;
mod profile;
mod report;
mod schemas;
mod service;
mod telemetry;
mod terminal;
mod transcript;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use commands::Command;
use options::Options;

const EXAMPLES: &str = "With no command it serves. Examples:
  workflow-server simulate feature       See a run, with no model
  workflow-server connect claude-code    Register the server with your agent
  workflow-server dashboard              Watch runs and answer their questions
  workflow-server init release           Write a workflow of your own";

/// An MCP server that takes AI agents through long, declared workflows
#[derive(Debug, Parser)]
#[command(version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    let arguments = commands::serve::as_default_command(std::env::args_os().collect(), &Cli::command());
    let cli = match Cli::try_parse_from(&arguments) {
        Ok(cli) => cli,
        // To Claude Code, a hook's exit code 2 means "block".
        Err(error) if error.use_stderr() && arguments.get(1).is_some_and(|command| command == "hook") => {
            eprint!("{error}");
            return ExitCode::FAILURE;
        }
        Err(error) => error.exit(),
    };
    let is_serving = matches!(cli.command, Command::Serve(_));
    logging::start(is_serving);
    if cli.command.changes_real_runs() {
        telemetry::start_traces();
    }
    let result = cli.command.run(&cli.options, &mut std::io::stdout());
    telemetry::flush_traces();
    match result {
        Ok(outcome) => ExitCode::from(outcome as u8),
        Err(error) if error.downcast_ref::<std::io::Error>().is_some_and(|io| io.kind() == ErrorKind::BrokenPipe) => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            // The reference server exits with 1 when it cannot start, and its supervisors know that.
            ExitCode::from(if is_serving { 1 } else { 2 })
        }
    }
}
