//! A saved price, and how a later one compares. The file is a stored format: add to it, never reshape it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use workflow_engine::Settings;
use workflow_syntax::ContentHash;

use super::{CONTEXT_TOKENS, Cost, Size};
use crate::server::PAGE_BYTES;
use crate::{Asking, Scenario};

/// Format 1 has no scenarios, no files and no mixed way.
const FORMAT: u64 = 2;

#[derive(Debug, Serialize, Deserialize)]
pub struct Baseline {
    format: u64,
    pub mode: Mode,
    pub corpus_revision: ContentHash,
    /// By workflow, then by arm.
    workflows: BTreeMap<String, BTreeMap<String, Size>>,
    /// By workflow, then by the scenario's path.
    #[serde(default)]
    scenarios: BTreeMap<String, BTreeMap<String, Size>>,
    /// The characters of each file and prompt that can be sent.
    #[serde(default)]
    files: BTreeMap<String, u64>,
}

/// Everything but the definitions and the program that decides a price.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Mode(BTreeMap<String, Value>);

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub passed: bool,
    pub max_regression_pct: f64,
    /// Each thing that makes the two prices incomparable. With any, it cannot pass.
    pub mismatches: Vec<String>,
    pub is_same_corpus: bool,
    pub changes: Vec<Change>,
    /// The same for each scenario, whose path stands as its `arm`.
    pub scenarios: Vec<Change>,
    /// Those whose size has changed, the most grown first.
    pub files: Vec<FileChange>,
    /// What the baseline has no figures for, though that does not fail it.
    pub unguarded: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct FileChange {
    pub file: String,
    /// In characters. A new file has none.
    pub before: Option<u64>,
    pub after: u64,
    pub chars_pct: Option<f64>,
    pub is_regression: bool,
}

#[derive(Debug, Serialize)]
pub struct Change {
    pub workflow: String,
    pub arm: String,
    pub before: Size,
    pub after: Size,
    /// Rounded to 0.1.
    pub chars_pct: f64,
    pub tokens_pct: f64,
    pub calls_pct: f64,
    pub is_regression: bool,
}

impl Mode {
    pub fn new(tokenizer: &str, asking: Asking, scenario: &Scenario, settings: &Settings) -> Self {
        let scenario = match json!(scenario) {
            written if written == json!(Scenario::default()) => "none".to_owned(),
            written => ContentHash::of([written.to_string().as_str()]).to_string(),
        };
        let mode = [
            ("tokenizer", json!(tokenizer)),
            ("checkpoints", json!(asking)),
            ("scenario", json!(scenario)),
            ("context_tokens", json!(CONTEXT_TOKENS)),
            ("page_bytes", json!(PAGE_BYTES)),
            ("batch_max_activities", json!(settings.batch_max_activities)),
            ("batch_headroom", json!(settings.batch_headroom)),
            ("bundle_headroom", json!(settings.bundle_headroom)),
            ("chars_per_token", json!(settings.chars_per_token)),
        ];
        Self(mode.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
    }

    fn differences(&self, before: &Self) -> Vec<String> {
        let differing = self.0.iter().filter(|(name, now)| before.0.get(*name) != Some(now));
        let told = differing.map(|(name, now)| {
            format!("another mode: `{name}` is {now}, and was {}", before.0.get(name).unwrap_or(&Value::Null))
        });
        told.collect()
    }
}

impl Baseline {
    pub fn new(mode: Mode, corpus_revision: ContentHash, costs: &[Cost]) -> Self {
        let arms = |cost: &Cost| cost.ways().map(|arm| (arm.name(), arm.total)).collect();
        let workflows = costs.iter().map(|cost| (cost.workflow.clone(), arms(cost))).collect();
        Self { format: FORMAT, mode, corpus_revision, workflows, scenarios: BTreeMap::new(), files: BTreeMap::new() }
    }

    pub fn has_workflow(&self, name: &str) -> bool {
        self.workflows.contains_key(name)
    }

    pub fn add_files(&mut self, sizes: BTreeMap<String, u64>) {
        self.files.extend(sizes);
    }

    pub fn add_scenario(&mut self, workflow: &str, path: &str, total: Size) {
        self.scenarios.entry(workflow.to_owned()).or_default().insert(path.to_owned(), total);
    }

    pub fn read(text: &str) -> Result<Self, String> {
        let invalid = |error| format!("it is not a baseline ({error}). Write one with --save");
        let saved: Value = serde_json::from_str(text).map_err(invalid)?;
        match saved["format"].as_u64() {
            Some(format) if format > FORMAT => {
                Err(format!("it has format {format}, and this version reads {FORMAT}. Upgrade, or --save it again"))
            }
            _ => serde_json::from_value(saved).map_err(invalid),
        }
    }

    /// Every arm of every workflow that is priced now must be in `before`, and nothing may have grown.
    pub fn compare(&self, before: &Self, max_regression_pct: f64) -> Comparison {
        let mut comparison = Comparison {
            passed: false,
            max_regression_pct,
            mismatches: self.mode.differences(&before.mode),
            is_same_corpus: self.corpus_revision == before.corpus_revision,
            changes: Vec::new(),
            scenarios: Vec::new(),
            files: Vec::new(),
            unguarded: Vec::new(),
        };
        comparison.add_arms(self, before);
        if before.format == 1 {
            comparison.unguarded.push("files, scenarios and the mixed way, which an older version did not save".into());
        } else {
            comparison.add_scenarios(self, before);
            comparison.add_files(self, before);
        }
        let mut totals = comparison.changes.iter().chain(&comparison.scenarios);
        let has_grown = totals.any(|it| it.is_regression) || comparison.files.iter().any(|it| it.is_regression);
        Comparison { passed: comparison.mismatches.is_empty() && !has_grown, ..comparison }
    }
}

impl Comparison {
    fn add_arms(&mut self, now: &Baseline, before: &Baseline) {
        for (workflow, arms) in &now.workflows {
            let Some(earlier) = before.workflows.get(workflow) else {
                self.mismatches.push(format!("the baseline has no workflow `{workflow}`"));
                continue;
            };
            for (arm, after) in arms.iter().filter(|(arm, _)| before.format > 1 || !arm.ends_with("mixed")) {
                match self.change(workflow, arm, earlier.get(arm), *after) {
                    Some(change) => self.changes.push(change),
                    None => self.mismatches.push(format!("the baseline has no figures for `{workflow}`, {arm}")),
                }
            }
        }
    }

    fn add_scenarios(&mut self, now: &Baseline, before: &Baseline) {
        for (workflow, totals) in &now.scenarios {
            for (path, after) in totals {
                let earlier = before.scenarios.get(workflow).and_then(|totals| totals.get(path));
                match self.change(workflow, path, earlier, *after) {
                    Some(change) => self.scenarios.push(change),
                    None => self.unguarded.push(format!("the new scenario {path}")),
                }
            }
        }
    }

    fn add_files(&mut self, now: &Baseline, earlier: &Baseline) {
        for (file, &after) in now.files.iter().filter(|(file, size)| earlier.files.get(*file) != Some(size)) {
            let before = earlier.files.get(file).copied();
            let chars_pct = before.filter(|before| *before > 0).map(|before| growth(before, after));
            let is_regression = chars_pct.is_none_or(|pct| pct > self.max_regression_pct);
            self.files.push(FileChange { file: file.clone(), before, after, chars_pct, is_regression });
        }
        self.files.sort_by_key(|it| i128::from(it.before.unwrap_or(0)) - i128::from(it.after));
    }

    fn change(&self, workflow: &str, arm: &str, before: Option<&Size>, after: Size) -> Option<Change> {
        let before = *before.filter(|size| size.chars.min(size.tokens).min(size.calls) > 0)?;
        let (chars_pct, tokens_pct) = (growth(before.chars, after.chars), growth(before.tokens, after.tokens));
        let calls_pct = growth(before.calls, after.calls);
        let is_regression = chars_pct.max(tokens_pct).max(calls_pct) > self.max_regression_pct;
        let (workflow, arm) = (workflow.to_owned(), arm.to_owned());
        Some(Change { workflow, arm, before, after, chars_pct, tokens_pct, calls_pct, is_regression })
    }
}

/// In per cent, rounded to 0.1, and never the negative zero.
fn growth(before: u64, after: u64) -> f64 {
    (1000.0 * (after as f64 / before as f64 - 1.0)).round() / 10.0 + 0.0
}
