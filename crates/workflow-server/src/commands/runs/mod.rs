mod show;

use std::io::Write;

use anyhow::Result;
use serde_json::{Value, json};
use workflow_engine::Decider;
use workflow_engine::machine::TurnNumber;
use workflow_engine::person::Asked;
use workflow_engine::questions::{Decision, Question};
use workflow_service::{Failure, Service};
use workflow_store::journal::Filter;
use workflow_store::runs::Resealed;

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
    /// End a run. Its files stay
    #[command(after_help = "Examples:\n  workflow-server runs abort K3F7QA")]
    Abort {
        #[arg(value_parser = run_index)]
        run: String,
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
  workflow-server runs reseal .engineering/artifacts/planning/2026-03-02-feature-csv-export")]
    Reseal {
        /// The run, or the path or name of its planning folder
        #[arg(value_name = "RUN|FOLDER")]
        run: String,
        /// Go on from the file even if that undoes steps, answers or the run's end. A copy of the run as it was is kept
        #[arg(long)]
        force: bool,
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
        Printout::or_refusal(self.action.perform(&options.service()?), self.json, out)
    }
}

impl Action {
    fn perform(self, service: &Service) -> Result<Printout, Failure> {
        let done = |json: Value, text: String| Ok(Printout { json, text });
        match self {
            Self::List { status, workflow, search, limit } => {
                let filter = Filter::of_search(&status.unwrap_or_default(), &search.unwrap_or_default())?;
                show::list(service, &Filter { workflow, limit: Some(limit), ..filter })
            }
            Self::Show { run } => show::run(service, &run),
            Self::Answer { run, option: None, .. } => show::question(service, &run),
            Self::Answer { run, option: Some(option), turn, note } => {
                let asked = turn.map_or(Asked::Open, |turn| Asked::Turn(TurnNumber(turn)));
                let question =
                    service.answer(&run, asked, &Decision { note, ..Decision::new(&option, Decider::User) })?;
                let Question { checkpoint, turn, message, evidence, .. } = &question;
                let mut parts =
                    vec![format!("Answered `{option}` to {checkpoint}, turn {turn}:\n{}", show::indented(message))];
                parts.extend(show::evidence_text(evidence));
                parts.push(format!("Run {run} goes on at its agent's next call."));
                done(
                    json!({ "run": run, "answered": option, "checkpoint": checkpoint, "turn": turn, "message": message, "evidence": evidence }),
                    parts.join("\n\n"),
                )
            }
            Self::Abort { run } => {
                service.abort(&run)?;
                done(json!({ "run": run, "status": "aborted" }), format!("Aborted run {run}. Its files stay."))
            }
            Self::Redo { run, activity } => {
                service.redo(&run, &activity)?;
                let text = format!("Run {run} is back at `{activity}`. The earlier attempt stays in its history.");
                done(json!({ "run": run, "activity": activity }), text)
            }
            Self::Adopt { run } => {
                let is_due = service.adopt(&run)?;
                let news = if is_due { "takes them up at its next activity" } else { "has them already" };
                done(json!({ "run": run, "changed": is_due }), format!("The current definitions: run {run} {news}."))
            }
            Self::Reseal { run, force } => {
                let folder = service.folder_named(&run)?;
                let Resealed { run, copy } = service.runs()?.reseal(&folder, force)?;
                let folders = &service.world.folders;
                let (folder, copy) = (folders.present(&folder), copy.map(|copy| folders.present(&copy)));
                let kept =
                    copy.as_ref().map(|copy| format!(" The run as it was is kept as {copy}")).unwrap_or_default();
                let text = format!("Sealed session.json in {folder}. Run {run} goes on from it.{kept}");
                done(json!({ "run": run, "folder": folder, "copy": copy }), text)
            }
            Self::Move { run, to } => {
                let root = service.copy_run(&run, &to)?;
                let text = format!(
                    "Copied run {root}. Go on with it by giving the server that --database. \
                     The original stays here as a backup, and will not follow."
                );
                done(json!({ "run": root, "source_kept": true }), text)
            }
        }
    }
}
