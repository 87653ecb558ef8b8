pub(super) mod text;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use workflow_corpus::Workflow;
use workflow_simulation::{Asking, Route, Scenario, Setup, Simulator, obstacles};
use workflow_syntax::SourceFile;

use super::served::Served;
use super::{Outcome, print_json, print_text};
use crate::environment::engine_settings;
use crate::options::Options;
use crate::terminal::{one_line, printable};

/// Walk through a run with no model, changing nothing
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  workflow-server simulate implement
  workflow-server simulate implement --choose plan-approval=revise --show
  workflow-server simulate --coverage")]
pub(crate) struct Simulate {
    /// The workflow's name
    #[arg(required_unless_present = "coverage")]
    workflow: Option<String>,
    /// Print what the agent would read
    #[arg(long)]
    show: bool,
    /// Hand the work to workers
    #[arg(long)]
    delegate: bool,
    #[command(flatten)]
    script: Script,
    /// List the steps and options that no run reaches, in every workflow unless one is named
    #[arg(long, conflicts_with_all = ["show", "delegate", "Script"])]
    coverage: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// What happens in a simulated run.
#[derive(Debug, clap::Args)]
pub(super) struct Script {
    /// What the user asked for
    #[arg(long, value_name = "TEXT")]
    request: Option<String>,
    /// Inputs, answers, outputs and the results of commands, as YAML or JSON
    #[arg(long, value_name = "FILE", requires = "workflow")]
    scenario: Option<PathBuf>,
    /// Give this answer once. Repeat it for more
    #[arg(long, value_name = "CHECKPOINT=OPTION", requires = "workflow")]
    choose: Vec<String>,
    /// Ask the user directly, as a client that shows forms does
    #[arg(long)]
    direct: bool,
}

impl Script {
    pub(super) fn scenario(&self, simulator: &Simulator<'_>) -> Result<Scenario> {
        let mut scenario = Scenario::default();
        if let Some(path) = &self.scenario {
            let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
            let file = SourceFile::new(path.to_string_lossy(), &text);
            scenario = simulator.read_scenario(&file).map_err(anyhow::Error::msg)?;
        }
        for choice in &self.choose {
            let (checkpoint, option) = choice
                .split_once('=')
                .with_context(|| format!("`--choose {choice}` names no option. Write it as CHECKPOINT=OPTION"))?;
            simulator.choose(&mut scenario, checkpoint.trim(), option.trim()).map_err(anyhow::Error::msg)?;
        }
        scenario.request = self.request.clone().or(scenario.request);
        Ok(scenario)
    }

    pub(super) fn asking(&self) -> Asking {
        if self.direct { Asking::Direct } else { Asking::Relayed }
    }
}

pub(super) fn warn_of_unused(route: &Route<'_, '_>) {
    for unused in &route.unused {
        eprintln!("warning: the run had no use for {}", one_line(unused));
    }
}

impl Simulate {
    pub(super) fn run(self, options: &Options, out: &mut dyn Write) -> Result<Outcome> {
        let (served, settings) = (Served::read(options), engine_settings());
        let workflows = served.workflows(&self.workflow.clone().map_or_else(|| served.names(), |name| vec![name]))?;
        let study = |workflow| Simulator::new(&served.corpus, workflow, &settings);
        let is_success = match self.coverage {
            true => self.cover(&workflows, &study, out)?,
            false => self.walk(workflows[0], &study(workflows[0]), out)?,
        };
        let obstacles: Vec<_> = workflows.iter().flat_map(|workflow| obstacles(workflow)).collect();
        for obstacle in &obstacles {
            eprintln!("error: {}", printable(obstacle));
        }
        Ok(if is_success && obstacles.is_empty() { Outcome::Success } else { Outcome::Failure })
    }

    fn walk(&self, workflow: &Workflow, simulator: &Simulator<'_>, out: &mut dyn Write) -> Result<bool> {
        let scenario = self.script.scenario(simulator)?;
        let route = simulator.route(&scenario).map_err(anyhow::Error::msg)?;
        let mut played = route.play(Setup {
            delegate: self.delegate.then_some(true),
            asking: self.script.asking(),
            ..Setup::default()
        });
        if !self.show {
            for turn in &mut played.turns {
                turn.text.clear();
            }
        }
        match self.json {
            true => print_json(out, &played)?,
            false => print_text(out, |text| text::write_run(text, workflow, &played))?,
        }
        if !scenario.has_expectations() {
            warn_of_unused(&route);
            return Ok(played.status == "completed");
        }
        let failures = scenario.failures(&played);
        for failure in &failures {
            eprintln!("not as expected: {}", printable(failure));
        }
        Ok(failures.is_empty())
    }

    fn cover<'a>(
        &self,
        workflows: &[&'a Workflow],
        study: &(impl Fn(&'a Workflow) -> Simulator<'a> + Sync),
        out: &mut dyn Write,
    ) -> Result<bool> {
        let all: Vec<_> = std::thread::scope(|scope| {
            let searches: Vec<_> =
                workflows.iter().map(|workflow| scope.spawn(|| study(workflow).coverage())).collect();
            searches
                .into_iter()
                .map(|search| search.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        });
        match self.json {
            true => print_json(out, &serde_json::json!({ "workflows": all }))?,
            false => print_text(out, |text| text::write_coverage(text, &all))?,
        }
        Ok(all.iter().all(|coverage| coverage.unreached.is_empty()))
    }
}
