mod text;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow, ensure};
use serde_json::json;
use workflow_engine::ToolSet;
use workflow_simulation::cost::{self, Baseline, Mode, Tools};
use workflow_simulation::{Scenario, Simulator, obstacles};
use workflow_syntax::SourceFile;

use super::served::Served;
use super::simulate::{Script, warn_of_unused};
use super::{Outcome, print_json, print_text};
use crate::environment::{engine_settings, variable};
use crate::options::Options;
use crate::terminal::printable;
use text::View;

const TOKENIZER: &str = "o200k_base";

/// Price a simulated run in characters, tokens and calls
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  workflow-server cost implement
  workflow-server cost --save cost-baseline.json
  workflow-server cost --baseline cost-baseline.json --gate")]
pub(crate) struct Cost {
    /// The workflows to price [default: the project's own, or if it has none, all]
    workflow: Vec<String>,
    #[command(flatten)]
    script: Script,
    /// How many of the heaviest files to list
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    /// Also show the other ways to run it: both tool sets, with and without workers
    #[arg(long)]
    all_ways: bool,
    /// Write the totals and the size of each file here, as a baseline
    #[arg(long, value_name = "FILE", conflicts_with = "baseline")]
    save: Option<PathBuf>,
    /// Compare with a saved baseline
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Exit with 3 if anything has grown, or if the baseline cannot be compared
    #[arg(long, requires = "baseline")]
    gate: bool,
    /// The growth that the gate allows
    #[arg(long, value_name = "N", default_value = "1", requires = "baseline", value_parser = percentage)]
    max_regression_pct: f64,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|number: &f64| number.is_finite() && *number >= 0.0).ok_or("it must be a number of 0 or more")
}

fn read_baseline(path: &Path) -> Result<Baseline> {
    let read = std::fs::read_to_string(path).map_err(|error| error.to_string());
    read.and_then(|text| Baseline::read(&SourceFile::new("", &text).text))
        .map_err(|message| anyhow!("cannot read {}: {message}", path.display()))
}

fn count_tokens(text: &str) -> usize {
    tiktoken_rs::o200k_base_singleton().encode_ordinary(text).len()
}

impl Cost {
    pub(super) fn run(self, options: &Options, out: &mut dyn Write) -> Result<Outcome> {
        let earlier = self.baseline.as_deref().map(read_baseline).transpose()?;
        let served = Served::read(options);
        let (mut costs, now) = self.price(&served, &self.names(&served, earlier.as_ref()))?;
        if let Some(path) = &self.save {
            std::fs::write(path, serde_json::to_string_pretty(&now)? + "\n")
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        let comparison = earlier.map(|earlier| now.compare(&earlier, self.max_regression_pct));
        if comparison.as_ref().is_some_and(|comparison| !comparison.is_same_corpus) {
            eprintln!("warning: the baseline is of another corpus revision, so the definitions have changed since");
        }
        if self.json {
            for cost in &mut costs {
                cost.heaviest.truncate(self.top);
            }
            let revision = now.corpus_revision;
            print_json(
                out,
                &json!({ "mode": now.mode, "corpus_revision": revision, "workflows": costs, "comparison": comparison }),
            )?;
        } else {
            let named = variable("WORKFLOW_TOOLS");
            let is_classic = named.map_or(options.usual_tools() == ToolSet::Classic, |tools| tools == "classic");
            let tools = if is_classic { Tools::Classic } else { Tools::Guided };
            let view = View { tools, all_ways: self.all_ways, top: self.top };
            print_text(out, |text| match (&comparison, costs.as_slice()) {
                (Some(comparison), _) => view.write_comparison(text, comparison, &costs),
                (None, [cost]) => view.write_cost(text, cost),
                (None, costs) => view.write_summary(text, costs),
            })?;
        }
        let fails = self.gate && comparison.is_some_and(|comparison| !comparison.passed);
        Ok(if fails { Outcome::GateFailed } else { Outcome::Success })
    }

    /// A project with no workflows of its own may guard the built-in ones, and a release may add to those.
    fn names(&self, served: &Served, earlier: Option<&Baseline>) -> Vec<String> {
        let mut saved = served.names();
        saved.retain(|name| earlier.is_some_and(|earlier| earlier.has_workflow(name)));
        let choices = [self.workflow.clone(), served.own_names(), saved];
        choices.into_iter().find(|names| !names.is_empty()).unwrap_or_else(|| served.names())
    }

    fn price(&self, served: &Served, names: &[String]) -> Result<(Vec<cost::Cost>, Baseline)> {
        let (settings, asking) = (engine_settings(), self.script.asking());
        let workflows = served.workflows(names)?;
        let obstacles: Vec<_> = workflows.iter().flat_map(|workflow| obstacles(workflow)).collect();
        ensure!(obstacles.is_empty(), "a broken workflow has no price. {}", printable(&obstacles.join("\n")));

        let simulators: Vec<_> = workflows.iter().map(|it| Simulator::new(&served.corpus, it, &settings)).collect();
        let (mut costs, mut scenario) = (Vec::new(), Scenario::default());
        for simulator in &simulators {
            scenario = self.script.scenario(simulator)?;
            let route = simulator.route(&scenario).map_err(Error::msg)?;
            warn_of_unused(&route);
            costs.push(route.cost(asking, &count_tokens).map_err(Error::msg)?);
        }
        let mut baseline =
            Baseline::new(Mode::new(TOKENIZER, asking, &scenario, &settings), served.corpus.hash, &costs);
        if self.save.is_none() && self.baseline.is_none() {
            return Ok((costs, baseline));
        }
        let cases = served.cases_for(names);
        for (workflow, simulator) in workflows.iter().zip(&simulators) {
            baseline.add_files(simulator.file_sizes());
            for case in cases.iter().filter(|case| case.workflow.as_ref() == Ok(&workflow.name)) {
                let total = case.scenario(simulator).and_then(|scenario| {
                    simulator.route(&scenario)?.total(scenario.expected_status(), asking, &count_tokens)
                });
                let total = total.map_err(|why| anyhow!("cannot price {}: {}", case.shown(), printable(&why)))?;
                baseline.add_scenario(&workflow.name, &case.path, total);
            }
        }
        Ok((costs, baseline))
    }
}
