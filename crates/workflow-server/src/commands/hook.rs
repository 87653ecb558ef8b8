use std::io::Write;
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;
use serde_json::{Value, json};
use workflow_insight::transcript::{Role, Transcript};
use workflow_insight::worker_usage;
use workflow_store::journal::Listing;

use super::Outcome;
use crate::options::Options;
use crate::terminal::{one_line, printable};

/// The client waits for us, so we do not wait long for a database.
const PATIENCE: Duration = Duration::from_secs(5);
const RUNS_NAMED: usize = 5;

/// Handle a Claude Code hook, given as JSON on standard input
#[derive(Debug, clap::Args)]
#[command(after_help = "`connect claude-code` installs it. Examples:
  workflow-server hook --workspace ~/src/shop < event.json")]
pub(crate) struct Hook {}

#[derive(Debug, Deserialize)]
struct Input {
    cwd: Option<PathBuf>,
    #[serde(flatten)]
    event: Event,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "hook_event_name")]
enum Event {
    PreCompact,
    SessionStart {
        source: String,
    },
    SubagentStop {
        agent_id: String,
        agent_transcript_path: PathBuf,
    },
    #[serde(other)]
    Other,
}

impl Hook {
    /// It never returns an error, because to Claude Code the exit code 2 means "block".
    pub(super) fn run(self, options: &Options, out: &mut dyn Write) -> Outcome {
        let (options, (sender, receiver)) = (options.clone(), mpsc::channel());
        std::thread::spawn(move || sender.send(handle(&options)));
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

fn handle(options: &Options) -> Result<Option<Value>> {
    let input = Input::deserialize(&mut serde_json::Deserializer::from_reader(std::io::stdin().lock()))
        .context("standard input does not hold a hook's JSON")?;
    // A hook runs wherever the agent's shell has got to, while the server stays where Claude Code started.
    let project = crate::options::variable("CLAUDE_PROJECT_DIR").map(PathBuf::from).or(input.cwd);
    let service = options.with_default_workspace(project).service()?;
    match input.event {
        _ if !service.has_store() => {}
        Event::PreCompact => drop(service.forget_all()?),
        Event::SessionStart { source } if source == "compact" => return Ok(way_back(&service.forget_all()?)),
        Event::SubagentStop { agent_id, agent_transcript_path: path } => {
            let transcript =
                Transcript::read(&path, Role::Worker).with_context(|| format!("cannot read {}", path.display()))?;
            // The worker may have mistyped an id before it got one right.
            for identity in worker_usage::identities(&transcript) {
                let measure = |records: &[_]| worker_usage::unrecorded(&transcript, &agent_id, identity, records);
                if service.record_measured_usage(identity.session, measure)? {
                    break;
                }
            }
        }
        Event::SessionStart { .. } | Event::Other => {}
    }
    Ok(None)
}

/// It quotes no request, since a hook's words carry more weight with the model than a tool's.
fn way_back(running: &[Listing]) -> Option<Value> {
    let mut latest: Vec<_> = running.iter().collect();
    latest.sort_by_key(|listing| std::cmp::Reverse(listing.updated_at));
    let lines = latest.iter().take(RUNS_NAMED).map(|Listing { index, workflow, activity, guided, .. }| {
        let call = if *guided {
            format!("advance {{\"run\":\"{index}\"}}, with no `turn`; a worker adds its `agent`")
        } else {
            format!(
                "get_workflow, or as a worker get_activity, with \"session_index\":\"{index}\" and your usual arguments"
            )
        };
        one_line(&format!("- {workflow}, at {activity}: {call}"))
    });
    let context = format!(
        "If you were following one of these workflow-server runs, compaction has dropped its instructions. \
         Get them back before you go on:\n{}",
        lines.collect::<Vec<_>>().join("\n")
    );
    let reply = json!({ "hookSpecificOutput": { "hookEventName": "SessionStart", "additionalContext": context } });
    (!running.is_empty()).then_some(reply)
}
