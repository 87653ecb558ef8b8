mod prune;
mod several;
mod show;

use std::io::Write;

use anyhow::Result;
use serde_json::json;
use workflow_engine::Decider;
use workflow_engine::machine::TurnNumber;
use workflow_engine::person::Asked;
use workflow_engine::questions::{Decision, Question};
use workflow_service::{Failure, Service};
use workflow_store::journal::Filter;

use super::{Outcome, Printout, run_index};
use crate::options::Options;

/// List runs, answer their questions and steer them
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  workflow-server runs list
  workflow-server runs answer K3F7QA approve")]
pub(crate) struct Runs {
    #[command(subcommand)]
    action: Action,
    /// Report as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// List the workspace's runs, those waiting for an answer first
    #[command(after_help = "Examples:
  workflow-server runs list
  workflow-server runs list --status running --workflow feature --json
  workflow-server runs list --status waiting --search \"csv export\"")]
    List {
        /// Only runs in this state. One that is waiting for an answer is also running
        #[arg(long, value_parser = ["waiting", "running", "completed", "failed", "aborted"])]
        status: Option<String>,
        /// Only runs of this workflow
        #[arg(long)]
        workflow: Option<String>,
        /// Only runs that have each of these words in their request, their id or their workflow's name
        #[arg(long, value_name = "WORDS", allow_hyphen_values = true)]
        search: Option<String>,
        /// List no more than this many
        #[arg(long, value_name = "N", default_value_t = 50)]
        limit: u64,
    },
    /// Show a run's position, open question, decisions and variables
    #[command(after_help = "Examples:\n  workflow-server runs show K3F7QA")]
    Show {
        #[arg(value_parser = run_index)]
        run: String,
    },
    /// Answer a run's open question, or with no option show it
    #[command(after_help = "Examples:
  workflow-server runs answer K3F7QA
  workflow-server runs answer K3F7QA revise --turn 4 --note \"Keep the old flag\"")]
    Answer {
        #[arg(value_parser = run_index)]
        run: String,
        /// The id of the option that you choose
        option: Option<String>,
        /// Answer only the question of this turn. The command printed under a question gives it
        #[arg(long, value_name = "N", requires = "option")]
        turn: Option<u64>,
        /// Words for the agent, kept with the decision
        #[arg(long, value_name = "TEXT", requires = "option", allow_hyphen_values = true)]
        note: Option<String>,
    },
    /// End runs. Their files stay
    #[command(
        after_help = "Examples:\n  workflow-server runs abort K3F7QA\n  workflow-server runs abort K3F7QA M2XW4B"
    )]
    Abort {
        #[arg(value_parser = run_index, value_name = "RUN", required = true)]
        runs: Vec<String>,
    },
    /// Send a run back to an activity that it has finished
    #[command(after_help = "Examples:\n  workflow-server runs redo K3F7QA plan")]
    Redo {
        #[arg(value_parser = run_index)]
        run: String,
        activity: String,
    },
    /// Move a guided run on to the current definitions, from its next activity
    #[command(after_help = "Examples:\n  workflow-server runs adopt K3F7QA")]
    Adopt {
        #[arg(value_parser = run_index)]
        run: String,
    },
    /// Accept a session.json that was edited, or sealed with another key, as it stands
    #[command(after_help = "Examples:
  workflow-server runs reseal K3F7QA
  workflow-server runs reseal .engineering/artifacts/planning/2026-03-02-feature-csv-export
  workflow-server runs reseal .engineering/artifacts/planning/*/")]
    Reseal {
        /// Each a run, or the path or name of its planning folder
        #[arg(value_name = "RUN|FOLDER", required = true)]
        runs: Vec<String>,
        /// Go on from the file even if that undoes steps, answers or the run's end. A copy of the run as it was is kept
        #[arg(long)]
        force: bool,
    },
    /// Remove ended runs, and definitions that no run uses, from the journal. Planning folders stay
    #[command(after_help = "Examples:
  workflow-server runs prune --older-than 30d --dry-run
  workflow-server runs prune --older-than 30d")]
    Prune {
        /// Only runs that have not changed for this long, such as 12h, 30d or 8w
        #[arg(long, value_name = "AGE", value_parser = prune::age)]
        older_than: i64,
        /// Show what would be removed, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Copy a run and its history to another database. The original stays, as a backup
    #[command(after_help = "Examples:\n  workflow-server runs move K3F7QA --to postgres://runs@localhost/runs")]
    Move {
        #[arg(value_parser = run_index)]
        run: String,
        /// A postgres:// URL or a SQLite file
        #[arg(long, value_name = "DATABASE")]
        to: String,
    },
}

impl Runs {
    pub(super) fn run(self, options: &Options, out: &mut dyn Write) -> Result<Outcome> {
        let (service, as_json) = (&options.service()?, self.json);
        let result = match self.action {
            Action::Abort { runs } => return several::each(&runs, as_json, out, |run| several::abort(service, run)),
            Action::Reseal { runs, force } => {
                return several::each(&runs, as_json, out, |run| several::reseal(service, run, force));
            }
            Action::List { status, workflow, search, limit } => {
                let filter = Filter::of_search(&status.unwrap_or_default(), &search.unwrap_or_default());
                let list = |filter| show::list(service, &Filter { workflow, limit: Some(limit), ..filter });
                filter.map_err(Failure::from).and_then(list)
            }
            Action::Show { run } => show::run(service, &run),
            Action::Answer { run, option: None, .. } => show::question(service, &run),
            Action::Answer { run, option: Some(option), turn, note } => answer(service, &run, &option, turn, note),
            Action::Redo { run, activity } => service.redo(&run, &activity).map(|()| Printout {
                text: format!("Run {run} is back at `{activity}`. The earlier attempt stays in its history."),
                json: json!({ "run": run, "activity": activity }),
            }),
            Action::Adopt { run } => service.adopt(&run).map(|is_due| {
                let news = if is_due { "takes them up at its next activity" } else { "has them already" };
                let text = format!("The current definitions: run {run} {news}.");
                Printout { json: json!({ "run": run, "changed": is_due }), text }
            }),
            Action::Prune { older_than, dry_run } => prune::prune(service, older_than, dry_run),
            Action::Move { run, to } => service.copy_run(&run, &options.storage_at(to)).map(|root| Printout {
                text: format!(
                    "Copied run {root}. Go on with it by giving the server that --database. \
                     The original stays here as a backup, and will not follow."
                ),
                json: json!({ "run": root, "source_kept": true }),
            }),
        };
        Printout::or_refusal(result, as_json, out)
    }
}

fn answer(
    service: &Service,
    run: &str,
    option: &str,
    turn: Option<u64>,
    note: Option<String>,
) -> Result<Printout, Failure> {
    let asked = turn.map_or(Asked::Open, |turn| Asked::Turn(TurnNumber(turn)));
    let question = service.answer(run, asked, &Decision { note, ..Decision::new(option, Decider::User) })?;
    let Question { checkpoint, turn, message, evidence, .. } = &question;
    let mut parts = vec![format!("Answered `{option}` to {checkpoint}, turn {turn}:\n{}", show::indented(message))];
    parts.extend(show::evidence_text(evidence));
    parts.push(format!("Run {run} goes on at its agent's next call."));
    let json = json!({
        "run": run, "answered": option, "checkpoint": checkpoint, "turn": turn, "message": message, "evidence": evidence,
    });
    Ok(Printout { json, text: parts.join("\n\n") })
}
