use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use walkdir::WalkDir;
use workflow_corpus::META;
use workflow_insight::profile::{self, Settings, Spend, Window};
use workflow_insight::transcript::CACHE_READ_PRICE;

use super::{Outcome, print_json};
use crate::environment::setting;
use crate::options::Options;

/// The activities of the reference server's `meta` workflow, for when the corpus is not at hand.
const USUAL_META_ACTIVITIES: [&str; 5] =
    ["discover-session", "initialize-session", "resolve-target", "dispatch-client-workflow", "end-workflow"];

/// Show where a Claude Code session's time and tokens went
#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true), after_help = "Examples:
  workflow-server profile --session 3f2a
  workflow-server profile --transcript run.jsonl --window full --json")]
pub(crate) struct Profile {
    /// The session's transcript
    #[arg(long, value_name = "FILE", group = "source")]
    transcript: Option<PathBuf>,
    /// The start of the session's id
    #[arg(long, value_name = "PREFIX", group = "source")]
    session: Option<String>,
    /// Where --session looks [default: ~/.claude/projects]
    #[arg(long, value_name = "DIR")]
    projects_dir: Option<PathBuf>,
    /// How much of the session to count
    #[arg(long, value_enum, default_value = "startup")]
    window: WindowName,
    /// The price of a cached token, where plain input is 1
    #[arg(long, value_name = "RATIO", default_value_t = CACHE_READ_PRICE, value_parser = ratio)]
    cache_read_price: f64,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum WindowName {
    /// Until the first piece of real work is done
    Startup,
    /// The whole session
    Full,
}

fn ratio(text: &str) -> Result<f64> {
    text.parse().ok().filter(|ratio| (0.0..=1.0).contains(ratio)).context("give a number from 0 to 1")
}

impl Profile {
    pub(super) fn run(self, options: &Options, out: &mut dyn Write) -> Result<Outcome> {
        let meta_activities = match options.definitions().compile().workflow(META) {
            Ok(meta) => meta.activities.iter().map(|activity| activity.id.clone()).collect(),
            Err(_) => USUAL_META_ACTIVITIES.map(str::to_owned).into(),
        };
        let window = match self.window {
            WindowName::Startup => Window::Startup,
            WindowName::Full => Window::Full,
        };
        let settings = Settings { window, cache_read_price: self.cache_read_price, meta_activities };
        let path = self.transcript.clone().map_or_else(|| self.find_session(), Ok);
        match path.and_then(|path| profile::Profile::of(&path, &settings)) {
            Ok(profile) if self.json => print_json(out, &profile)?,
            Ok(profile) => print(&profile, out)?,
            Err(error) => {
                eprintln!("error: {error:#}");
                return Ok(Outcome::Failure);
            }
        }
        Ok(Outcome::Success)
    }

    fn find_session(&self) -> Result<PathBuf> {
        let prefix = self.session.as_deref().unwrap_or_default();
        let settings = setting(&[], &["CLAUDE_CONFIG_DIR"]).map(PathBuf::from);
        let usual =
            settings.or_else(|| Some(std::env::home_dir()?.join(".claude"))).map(|folder| folder.join("projects"));
        let projects =
            self.projects_dir.clone().or(usual).context("cannot find your home folder. Give --projects-dir")?;
        let is_match = |name: &str| name.starts_with(prefix) && name.ends_with(".jsonl");
        let files = WalkDir::new(&projects).follow_links(true).min_depth(2).max_depth(2).sort_by_file_name();
        let found: Vec<_> =
            files.into_iter().flatten().filter(|file| is_match(&file.file_name().to_string_lossy())).collect();
        match &found[..] {
            [] => bail!("no session under {} starts with `{prefix}`. Check --projects-dir", projects.display()),
            [only] => Ok(only.path().to_owned()),
            _ => {
                let some: String = found.iter().take(10).map(|file| format!("\n  {}", file.path().display())).collect();
                bail!("{} sessions start with `{prefix}`. Give more of the id, or --transcript:{some}", found.len())
            }
        }
    }
}

fn print(profile: &profile::Profile, out: &mut dyn Write) -> Result<()> {
    let window = if profile.window == Window::Startup { "Start-up" } else { "Whole session" };
    let minutes = profile.minutes.map_or("unknown".to_owned(), |minutes| format!("{minutes:.1}"));
    writeln!(out, "{}", profile.transcript.display())?;
    writeln!(out, "{window}: {minutes} minutes, {:.1} of them waiting for the user", profile.user_wait_minutes)?;

    writeln!(out, "\n{:>9}  Milestone", "Minute")?;
    for milestone in &profile.milestones {
        writeln!(out, "{:>9.1}  {}", milestone.minutes, milestone.name)?;
    }

    let headings = ["Input", "Cache write", "Cache read", "Weighted", "Output"].map(|heading| format!("{heading:>13}"));
    writeln!(out, "\nResponses{}  Context", headings.concat())?;
    print_spend(&profile.main, "main", out)?;
    for worker in &profile.workers {
        print_spend(&worker.spend, worker.description.as_ref().unwrap_or(&worker.id), out)?;
    }
    print_spend(&profile.total, "total", out)?;
    let naive = profile.total.naive_usage;
    writeln!(
        out,
        "{:>22}{:>13}{:>13}{:>26}  (if every line were added up)",
        naive.input_tokens, naive.cache_creation_input_tokens, naive.cache_read_input_tokens, naive.output_tokens
    )?;

    writeln!(out, "\n{:>9}{:>13}  Tool", "Calls", "Result chars")?;
    for results in &profile.tools {
        writeln!(out, "{:>9}{:>13}  {}", results.calls, results.result_chars, results.tool.escape_debug())?;
    }
    for warning in &profile.warnings {
        eprintln!("warning: {warning}");
    }
    Ok(())
}

fn print_spend(spend: &Spend, context: &str, out: &mut dyn Write) -> Result<()> {
    let Spend { responses, usage, weighted_input_tokens, .. } = spend;
    let (written, read) = (usage.cache_creation_input_tokens, usage.cache_read_input_tokens);
    let cells =
        [usage.input_tokens, written, read, *weighted_input_tokens, usage.output_tokens].map(|n| format!("{n:>13}"));
    Ok(writeln!(out, "{responses:>9}{}  {}", cells.concat(), context.replace(char::is_control, " "))?)
}
