//! The commands. Each parses its flags, calls a library and prints.
//!
//! Invariant: flags and environment variables are read only here, and reach the libraries as plain values.

mod built_in;
mod commands;
mod connect;
mod environment;
mod hook;
mod http_options;
mod logging;
mod notify;
mod options;
mod project;
mod schemas;
mod terminal;

use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use workflow_service::Failure;

use commands::{Cli, Command};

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
    if let Some(limit) = environment::lock_limit() {
        workflow_store::deadline::set_limit(limit);
    }
    if cli.command.changes_real_runs() {
        workflow_telemetry::start_traces();
    }
    let run = AssertUnwindSafe(|| cli.command.run(&cli.options, &mut std::io::stdout()));
    let result = catch_unwind(run).unwrap_or_else(|_| Err(Failure::Panicked.into()));
    workflow_telemetry::flush_traces();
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
