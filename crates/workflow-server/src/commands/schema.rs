use std::io::Write;

use anyhow::{Context, Result};
use workflow_mcp::Schemas;

use super::{Outcome, print_json};
use crate::schemas::SCHEMAS;

/// Print a JSON Schema, for editors and validators
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  workflow-server schema short > short.schema.json")]
pub(crate) struct Schema {
    /// Which one [default: all of them, in one object]
    #[arg(value_parser = SCHEMAS.map(|(name, _)| name))]
    name: Option<String>,
    /// The output is always JSON
    #[arg(long, hide = true)]
    json: bool,
}

impl Schema {
    pub(super) fn run(self, out: &mut dyn Write) -> Result<Outcome> {
        print_json(out, &Schemas(&SCHEMAS).get(self.name.as_deref()).context("no such schema")?)?;
        Ok(Outcome::Success)
    }
}
