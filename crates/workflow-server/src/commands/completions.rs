use std::io::Write;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::{Generator, Shell};

use super::Outcome;

/// Print a shell's completion script
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  workflow-server completions bash > ~/.local/share/bash-completion/completions/workflow-server
  workflow-server completions zsh > \"${fpath[1]}/_workflow-server\"
  workflow-server completions fish > ~/.config/fish/completions/workflow-server.fish")]
pub(crate) struct Completions {
    shell: Shell,
}

impl Completions {
    pub(super) fn run(self, out: &mut dyn Write) -> Result<Outcome> {
        let mut command = super::Cli::command().bin_name(env!("CARGO_PKG_NAME"));
        command.build();
        self.shell.try_generate(&command, out)?;
        Ok(Outcome::Success)
    }
}
