//! A saved price, and how a later one compares. The file is a stored format: add to it, never reshape it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use workflow_engine::Settings;
use workflow_syntax::ContentHash;

use super::{CONTEXT_TOKENS, Cost, Size};
use crate::server::PAGE_BYTES;
use crate::{Asking, Scenario};

const FORMAT: u64 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Baseline {
    format: u64,
    pub mode: Mode,
    pub corpus_revision: ContentHash,
    /// By workflow, then by arm.
    workflows: BTreeMap<String, BTreeMap<String, Size>>,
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
        let arms = |cost: &Cost| cost.arms.iter().map(|arm| (arm.name(), arm.total)).collect();
        let workflows = costs.iter().map(|cost| (cost.workflow.clone(), arms(cost))).collect();
        Self { format: FORMAT, mode, corpus_revision, workflows }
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

    /// Every arm of every workflow that is priced now must be in `before`, and must not have grown.
    pub fn compare(&self, before: &Self, max_regression_pct: f64) -> Comparison {
        let (mut mismatches, mut changes) = (self.mode.differences(&before.mode), Vec::new());
        for (workflow, arms) in &self.workflows {
            let Some(earlier) = before.workflows.get(workflow) else {
                mismatches.push(format!("the baseline has no workflow `{workflow}`"));
                continue;
            };
            for (arm, &after) in arms {
                let Some(&before) = earlier.get(arm).filter(|size| size.chars.min(size.tokens).min(size.calls) > 0)
                else {
                    mismatches.push(format!("the baseline has no figures for `{workflow}`, {arm}"));
                    continue;
                };
                let growth =
                    |of: fn(Size) -> u64| (1000.0 * (of(after) as f64 / of(before) as f64 - 1.0)).round() / 10.0 + 0.0;
                let [chars_pct, tokens_pct, calls_pct] =
                    [growth(|size| size.chars), growth(|size| size.tokens), growth(|size| size.calls)];
                let is_regression = chars_pct.max(tokens_pct).max(calls_pct) > max_regression_pct;
                let (workflow, arm) = (workflow.clone(), arm.clone());
                changes.push(Change { workflow, arm, before, after, chars_pct, tokens_pct, calls_pct, is_regression });
            }
        }
        Comparison {
            passed: mismatches.is_empty() && !changes.iter().any(|change| change.is_regression),
            max_regression_pct,
            mismatches,
            is_same_corpus: self.corpus_revision == before.corpus_revision,
            changes,
        }
    }
}
