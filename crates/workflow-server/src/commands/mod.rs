//! The subcommands, a file each. An error from one means that it could not run.

mod check;
mod completions;
mod connect;
mod explain;
mod graph;
mod init;
mod profile;
mod schema;
pub(crate) mod serve;

use std::io::Write;

use anyhow::Result;

use crate::options::Options;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    Serve(serve::Serve),
    Connect(connect::Connect),
    Profile(profile::Profile),
    Init(init::Init),
    Check(check::Check),
    Explain(explain::Explain),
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
}

impl Command {
    pub(crate) fn run(self, options: &Options, out: &mut dyn Write) -> Result<Outcome> {
        match self {
            Self::Serve(command) => command.run(options),
            Self::Connect(command) => command.run(options, out),
            Self::Profile(command) => command.run(options, out),
            Self::Init(command) => command.run(options, out),
            Self::Check(command) => command.run(options, out),
            Self::Explain(command) => command.run(out),
            Self::Graph(command) => command.run(options, out),
            Self::Schema(command) => command.run(out),
            Self::Completions(command) => command.run(out),
        }
    }
}

fn print_json(out: &mut dyn Write, value: &impl serde::Serialize) -> Result<()> {
    Ok(writeln!(out, "{}", serde_json::to_string_pretty(value)?)?)
}
