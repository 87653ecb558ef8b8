use std::collections::HashMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use workflow_syntax::{Diagnostic, Span, nearest};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Error { "error" } else { "warning" })
    }
}

#[derive(Debug, Clone)]
pub struct Finding {
    pub guard: &'static str,
    pub check: &'static str,
    pub severity: Severity,
    pub at: Diagnostic,
    /// The ids that single it out within its file. They survive rewording and moved lines.
    pub subject: String,
    pub help: String,
    /// The loader found it, so it has no ids to go by, and its subject is made from its message.
    pub is_load_fault: bool,
    pub acceptance: Option<Acceptance>,
}

/// What someone decided about a finding.
#[derive(Debug, Clone)]
pub struct Acceptance {
    pub verdict: Verdict,
    pub reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Harmless,
    FixLater,
    /// Known, and still reported.
    LiveBug,
}

impl fmt::Display for Acceptance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = match self.verdict {
            Verdict::Harmless => "harmless",
            Verdict::FixLater => "fix-later",
            Verdict::LiveBug => "live-bug",
        };
        write!(f, "{verdict}: {}", self.reason)
    }
}

impl Finding {
    pub fn is_suppressed(&self) -> bool {
        self.acceptance.as_ref().is_some_and(|acceptance| acceptance.verdict != Verdict::LiveBug)
    }

    /// Replaces the usual hint if a candidate resembles what was written.
    pub(crate) fn suggest<S: AsRef<str>>(&mut self, written: &str, known: impl IntoIterator<Item = S>) -> &mut Self {
        if let Some(closest) = nearest(written, known).first() {
            self.help = format!("did you mean `{}`? If not, {}", closest.as_ref(), self.help);
        }
        self
    }

    /// For the cases of a check in which the definition may well be right.
    pub(crate) fn only_warn_if(&mut self, is_doubtful: bool) -> &mut Self {
        if is_doubtful {
            self.severity = Severity::Warning;
        }
        self
    }

    fn identity(&self) -> (&'static str, &'static str, String, String) {
        (self.guard, self.check, self.at.file.clone(), self.subject.clone())
    }

    fn order(&self) -> (&str, Span, &str, &str, &str) {
        (&self.at.file, self.at.span, self.guard, self.check, &self.subject)
    }
}

/// What one run found, in file order.
#[derive(Debug, Default)]
pub struct Findings {
    pub reported: Vec<Finding>,
    pub suppressed: Vec<Finding>,
    /// The files whose faults kept definitions from loading, and so from being checked.
    pub unloaded: Vec<String>,
}

impl Findings {
    pub(crate) fn new(mut all: Vec<Finding>, unloaded: Vec<String>) -> Self {
        all.sort_by(|a, b| a.order().cmp(&b.order()));
        all.dedup_by(|a, b| a.order() == b.order());
        let (suppressed, reported) = all.into_iter().partition(Finding::is_suppressed);
        Self { reported, suppressed, unloaded }
    }

    /// Drops what `base` reports too. Returns how many of its findings are gone.
    pub fn subtract(&mut self, base: &Findings) -> usize {
        let mut known = HashMap::<_, usize>::new();
        for finding in &base.reported {
            *known.entry(finding.identity()).or_default() += 1;
        }
        self.reported.retain(|finding| match known.get_mut(&finding.identity()) {
            Some(left) if *left > 0 => {
                *left -= 1;
                false
            }
            _ => true,
        });
        known.values().sum()
    }
}
