//! Token use, summed over `delta` reports.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use workflow_syntax::variables::Variables;

use super::Usage;

/// Once an activity's use has been read from a transcript, what agents report of it is not counted as well.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Spending {
    pub usage: UsageTotals,
    /// The part of `usage` that agents reported, by activity.
    reported: BTreeMap<String, UsageTotals>,
    measured: BTreeSet<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct UsageTotals(pub Variables);

impl Usage {
    /// Marks usage that was read from a transcript or a client's output. Its value is the client's id for the worker.
    pub const MEASURED_IN: &str = "measured_in";

    pub fn is_measured(&self) -> bool {
        self.usage.contains_key(Self::MEASURED_IN)
    }
}

impl Spending {
    pub(crate) fn add(&mut self, activity: &str, report: &Usage) {
        if report.is_measured() {
            self.measured.insert(activity.to_owned());
            self.usage.take_away(&self.reported.remove(activity).unwrap_or_default());
        } else if self.measured.contains(activity) {
            return;
        } else {
            self.reported.entry(activity.to_owned()).or_default().add(&report.usage);
        }
        self.usage.add(&report.usage);
    }
}

impl UsageTotals {
    pub const COUNTS: [&str; 4] = ["input_tokens", "output_tokens", "total_tokens", "subagent_tokens"];

    pub fn add(&mut self, usage: &Variables) {
        self.shift(usage, 1.0);
    }

    /// A count that only `part` knew of becomes unknown again, not zero.
    fn take_away(&mut self, part: &Self) {
        self.shift(&part.0, -1.0);
        self.0.retain(|name, count| *count != 0 || !part.0.contains_key(name));
    }

    fn shift(&mut self, usage: &Variables, sign: f64) {
        for name in Self::COUNTS {
            let Some(count) = usage.get(name).and_then(Value::as_f64) else { continue };
            let total = sign * count + self.0.get(name).and_then(Value::as_f64).unwrap_or(0.0);
            self.0.insert(name.to_owned(), if total.fract() == 0.0 { (total as i64).into() } else { total.into() });
        }
    }
}
