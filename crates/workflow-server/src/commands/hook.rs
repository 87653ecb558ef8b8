use std::io::Write;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::anyhow;

use super::Outcome;
use crate::environment::variable;
use crate::hook;
use crate::options::Options;
use crate::terminal::printable;

/// The client waits for us, so we do not wait long for a database.
const PATIENCE: Duration = Duration::from_secs(5);

/// Handle a client's hook, given as JSON on standard input
#[derive(Debug, clap::Args)]
#[command(after_help = "`connect` installs it for Claude Code, Codex and Gemini CLI. Examples:
  workflow-server hook --workspace ~/src/shop < event.json")]
pub(crate) struct Hook {
    /// Only keep track of what each context holds and spends, and never hold the agent to its run
    #[arg(long)]
    no_guards: bool,
}

impl Hook {
    /// It never returns an error, because to a client the exit code 2 means "block".
    pub(super) fn run(self, options: &Options, out: &mut dyn Write) -> Outcome {
        let (options, (sender, receiver)) = (options.clone(), mpsc::channel());
        // `run` holds its workers to their turns itself, and may tell one to stop with work in hand.
        let has_guards = !self.no_guards && variable(workflow_launcher::SOCKET_VARIABLE).is_none();
        std::thread::spawn(move || sender.send(hook::handle(&options, has_guards)));
        let reply = receiver.recv_timeout(PATIENCE).unwrap_or_else(|_| {
            Err(anyhow!("gave up after {} s. Is the event on standard input, and the database up?", PATIENCE.as_secs()))
        });
        match reply.and_then(|reply| Ok(reply.iter().try_for_each(|reply| writeln!(out, "{reply}"))?)) {
            Ok(()) => Outcome::Success,
            Err(error) => {
                eprintln!("error: {}", printable(&format!("{error:#}")));
                Outcome::Failure
            }
        }
    }
}
