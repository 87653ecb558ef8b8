//! The subcommands, a file each. An error from one means that it could not run.

mod check;
mod explain;
mod schema;

use std::io::Write;

use anyhow::Result;

use crate::options::Options;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    Check(check::Check),
    Explain(explain::Explain),
    Schema(schema::Schema),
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
            Self::Check(command) => command.run(options, out),
            Self::Explain(command) => command.run(out),
            Self::Schema(command) => command.run(out),
        }
    }
}

fn print_json(out: &mut dyn Write, value: &impl serde::Serialize) -> Result<()> {
    Ok(writeln!(out, "{}", serde_json::to_string_pretty(value)?)?)
}
