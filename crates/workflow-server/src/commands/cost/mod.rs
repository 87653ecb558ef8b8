mod text;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use serde_json::json;
use workflow_simulation::cost::{Baseline, Mode};
use workflow_simulation::{Scenario, Simulator};
use workflow_syntax::SourceFile;

use super::simulate::{Script, warn_of_unused, workflows};
use super::{Outcome, print_json};
use crate::environment::engine_settings;
use crate::options::Options;

const TOKENIZER: &str = "o200k_base";

/// Price a simulated run in characters, tokens and calls
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  workflow-server cost feature
  workflow-server cost --save cost-baseline.json
  workflow-server cost --baseline cost-baseline.json --gate")]
pub(crate) struct Cost {
    /// The workflow's name [default: every workflow, in brief]
    workflow: Option<String>,
    #[command(flatten)]
    script: Script,
    /// How many of the heaviest files to list
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    /// Write the totals to this file, as a baseline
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

impl Cost {
    pub(super) fn run(self, options: &Options, out: &mut dyn Write) -> Result<Outcome> {
        let earlier = self.baseline.as_deref().map(read_baseline).transpose()?;
        let (corpus, settings, asking) = (options.definitions().compile(), engine_settings(), self.script.asking());
        let tokenizer = std::cell::LazyCell::new(tiktoken_rs::o200k_base_singleton);
        let (mut costs, mut scenario) = (Vec::new(), Scenario::default());
        for workflow in workflows(&corpus, self.workflow.as_deref())? {
            let simulator = Simulator::new(&corpus, workflow, &settings);
            scenario = self.script.scenario(&simulator)?;
            let route = simulator.route(&scenario).map_err(anyhow::Error::msg)?;
            warn_of_unused(&route);
            let mut cost =
                route.cost(asking, &|text| tokenizer.encode_ordinary(text).len()).map_err(anyhow::Error::msg)?;
            cost.heaviest.truncate(self.top);
            costs.push(cost);
        }
        let now = Baseline::new(Mode::new(TOKENIZER, asking, &scenario, &settings), corpus.hash, &costs);
        if let Some(path) = &self.save {
            std::fs::write(path, serde_json::to_string_pretty(&now)? + "\n")
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        let comparison = earlier.map(|earlier| now.compare(&earlier, self.max_regression_pct));
        if comparison.as_ref().is_some_and(|comparison| !comparison.is_same_corpus) {
            eprintln!("warning: the baseline is of another corpus revision, so the definitions have changed since");
        }
        match (&comparison, costs.as_slice()) {
            _ if self.json => {
                let revision = now.corpus_revision;
                print_json(
                    out,
                    &json!({ "mode": now.mode, "corpus_revision": revision, "workflows": costs, "comparison": comparison }),
                )?;
            }
            (Some(comparison), _) => text::write_comparison(out, comparison)?,
            (None, [cost]) => text::write_cost(out, cost)?,
            (None, costs) => text::write_summary(out, costs)?,
        }
        let fails = self.gate && comparison.is_some_and(|comparison| !comparison.passed);
        Ok(if fails { Outcome::GateFailed } else { Outcome::Success })
    }
}
