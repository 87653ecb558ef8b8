//! The command line of `run`.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::builder::PossibleValuesParser;
use clap::{Args, CommandFactory};
use workflow_engine::guided::Start;
use workflow_launcher::{Halt, Limits, Stop};
use workflow_syntax::misspelt;

use super::agent::{self, Agent};
use crate::commands::{Cli, run_index};
use crate::notify::Notify;
use crate::options::Options;

const JOBS: u64 = 4;
const IDLE_MINUTES: f64 = 20.0;

/// Take a request through a workflow, starting your coding agent for each piece of work
#[derive(Debug, Args)]
#[command(after_help = "Examples:
  workflow-server run implement \"Add a --quiet flag\"
  workflow-server run code-review --agent codex --worktree
  workflow-server run fix \"It crashes on an empty file\" --unattended --allow-commands
  workflow-server run --resume K3F7QA

It exits with 0 if the run completed, 1 if it failed or was aborted, 2 if it could not run, and 4 if it can be resumed.")]
pub(crate) struct Run {
    /// The workflow to run
    #[arg(required_unless_present = "resume")]
    pub(super) workflow: Option<String>,
    /// What you want done, in quotes
    #[arg(allow_hyphen_values = true)]
    request: Option<String>,
    /// The same, for text from elsewhere: whatever it looks like, it is not taken for a flag
    #[arg(long = "request", value_name = "TEXT", allow_hyphen_values = true, conflicts_with_all = ["request", "resume"])]
    named_request: Option<String>,
    /// Go on with this run
    #[arg(long, value_name = "RUN", value_parser = run_index, conflicts_with_all = ["workflow", "input", "worktree"])]
    pub(super) resume: Option<String>,
    /// The client that does the work [default: the first one installed]
    #[arg(long, value_name = "NAME", value_parser = client_names())]
    pub(super) agent: Option<String>,
    /// Any other agent: a shell command that reads its prompt on standard input
    #[arg(long, value_name = "CMD", conflicts_with = "agent")]
    pub(super) agent_command: Option<String>,
    /// A value for one of the workflow's inputs. Lists are JSON
    #[arg(long, value_name = "NAME=VALUE", value_parser = input)]
    input: Vec<(String, String)>,
    /// Nobody is there: timed defaults are taken at once
    #[arg(long)]
    pub(super) unattended: bool,
    /// Run the commands that the run began with, without asking
    #[arg(long)]
    pub(super) allow_commands: bool,
    /// How many workers there may be at once
    #[arg(long, value_name = "N", default_value_t = JOBS, value_parser = clap::value_parser!(u64).range(1..))]
    jobs: u64,
    /// Work in a new git worktree and branch
    #[arg(long)]
    pub(super) worktree: bool,
    /// Stop, ready to resume, once workers have used this many tokens
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_tokens: Option<u64>,
    /// Stop, ready to resume, after this long
    #[arg(long, value_name = "N", value_parser = minutes)]
    max_minutes: Option<f64>,
    /// Take a worker that is silent for this long to be hung
    #[arg(long, value_name = "N", default_value_t = IDLE_MINUTES, value_parser = minutes)]
    idle_minutes: f64,
    /// With no terminal, wait for answers from the dashboard or `runs answer`
    #[arg(long)]
    pub(super) wait: bool,
    #[command(flatten)]
    pub(super) notify: Notify,
    /// Turn off the client's own permission checks
    #[arg(long)]
    pub(super) full_access: bool,
    /// Print events as JSON, one a line
    #[arg(long)]
    pub(super) json: bool,
    /// Arguments for the client
    #[arg(last = true, value_name = "ARGUMENT")]
    pub(super) agent_arguments: Vec<String>,
}

impl Run {
    pub(super) fn start(&self) -> Result<Start> {
        let mut inputs = serde_json::Map::new();
        for (name, value) in &self.input {
            ensure!(inputs.insert(name.clone(), value.as_str().into()).is_none(), "--input {name} is given twice");
        }
        Ok(Start { request: self.request()?, inputs, unattended: self.unattended, ..Start::default() })
    }

    /// A request may begin with a dash, so a slip for a flag would otherwise be taken for one.
    fn request(&self) -> Result<Option<String>> {
        let word = self.request.as_deref().filter(|request| !request.contains(char::is_whitespace));
        let Some(word) = word.and_then(|word| word.split('=').next()?.strip_prefix('-')) else {
            return Ok(self.request.clone().or_else(|| self.named_request.clone()));
        };
        let cli = Cli::command();
        let own = cli.find_subcommand("run").into_iter().flat_map(clap::Command::get_arguments);
        if let Some(flag) = misspelt(word.trim_start_matches('-'), own.filter_map(clap::Arg::get_long)) {
            bail!("there is no flag -{word}. Did you mean --{flag}?");
        }
        Ok(self.request.clone())
    }

    pub(super) fn limits(&self) -> Limits {
        let duration = |minutes| Duration::try_from_secs_f64(minutes * 60.0).ok();
        Limits {
            jobs: self.jobs as usize,
            tokens: self.max_tokens,
            time: self.max_minutes.and_then(duration),
            idle: duration(self.idle_minutes),
        }
    }

    /// This command again for a run that has begun, less the limit that stopped it.
    pub(super) fn resume_command(&self, run: &str, agent: &Agent, options: &Options, stop: Option<&Stop>) -> String {
        let halt = if let Some(Stop::Halted(halt)) = stop { Some(halt) } else { None };
        let mut words = ["workflow-server", "run", "--resume", run].map(str::to_owned).to_vec();
        words.extend(agent.flag());
        let switches = [
            ("--unattended", self.unattended),
            ("--allow-commands", self.allow_commands),
            ("--wait", self.wait),
            ("--full-access", self.full_access),
            ("--json", self.json),
        ];
        words.extend(switches.iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| flag.to_string()));
        let numbers = [
            ("--jobs", (self.jobs != JOBS).then(|| self.jobs.to_string())),
            (
                "--max-tokens",
                self.max_tokens.filter(|_| !matches!(halt, Some(Halt::TokenLimit))).map(|n| n.to_string()),
            ),
            (
                "--max-minutes",
                self.max_minutes.filter(|_| !matches!(halt, Some(Halt::TimeLimit))).map(|n| n.to_string()),
            ),
            ("--idle-minutes", (self.idle_minutes != IDLE_MINUTES).then(|| self.idle_minutes.to_string())),
        ];
        words.extend(numbers.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?])).flatten());
        words.extend(self.notify.flag_given());
        words.extend(options.flags_given());
        if !self.agent_arguments.is_empty() {
            words.extend(["--".to_owned()].into_iter().chain(self.agent_arguments.clone()));
        }
        // No argument can hold the one character that cannot be quoted.
        shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
    }
}

fn client_names() -> PossibleValuesParser {
    PossibleValuesParser::new(agent::clients().filter_map(|(client, _)| clap::ValueEnum::to_possible_value(&client)))
}

fn input(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.trim().is_empty()).ok_or("write NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

fn minutes(text: &str) -> Result<f64, &'static str> {
    text.trim().parse().ok().filter(|minutes| *minutes > 0.0).ok_or("write a number of minutes above 0")
}
