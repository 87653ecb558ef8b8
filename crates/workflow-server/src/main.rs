//! The rim: MCP tools, HTTP, the dashboard and the commands. Each parses, calls the engine and renders.

mod commands;
mod connect;
mod definitions;
mod graph;
mod options;
mod profile;
mod schemas;
mod transcript;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::Parser;

use commands::Command;
use options::Options;

/// An MCP server that takes AI agents through long, declared workflows
#[derive(Debug, Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    match cli.command.run(&cli.options, &mut std::io::stdout()) {
        Ok(outcome) => ExitCode::from(outcome as u8),
        Err(error) if error.downcast_ref::<std::io::Error>().is_some_and(|io| io.kind() == ErrorKind::BrokenPipe) => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}
