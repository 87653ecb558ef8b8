//! Matches findings with the verdicts recorded on them, and reports the verdicts that match nothing.

use std::collections::BTreeMap;

use serde::Deserialize;
use workflow_syntax::{Diagnostic, Span, did_you_mean};

use crate::config::Glob;
use crate::context::Context;
use crate::rules::{artifact_guides, review_mode_gating, section_framing};
use crate::{Acceptance, Finding, RULES, Rule, Severity, Verdict};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Suppression {
    guard: String,
    check: Option<String>,
    file: Glob,
    subject: Option<String>,
    verdict: Verdict,
    reason: String,
}

#[derive(Debug, Default, Deserialize)]
pub(crate) struct Triage {
    #[serde(default)]
    rationales: BTreeMap<String, String>,
    entries: Vec<TriageEntry>,
}

#[derive(Debug, Deserialize)]
struct TriageEntry {
    site: String,
    #[serde(default)]
    verdict: String,
    #[serde(default)]
    rationale: String,
}

impl Suppression {
    pub(crate) fn validate(&self) -> Result<(), String> {
        let Some(rule) = self.rule() else {
            let close = did_you_mean(&self.guard, RULES.iter().map(|rule| rule.id));
            return Err(format!("no guard is named `{}`.{close}", self.guard));
        };
        let names: Vec<_> = rule.checks.iter().map(|check| check.name).collect();
        match &self.check {
            Some(check) if !names.contains(&check.as_str()) => {
                Err(format!("`{}` has no check `{check}`. It has: {}.", rule.id, names.join(", ")))
            }
            _ if self.reason.trim().is_empty() => Err("a suppression needs a reason; say why this is accepted".into()),
            _ => Ok(()),
        }
    }

    fn rule(&self) -> Option<&'static Rule> {
        RULES.iter().find(|rule| rule.id == self.guard)
    }

    fn covers(&self, check: &str) -> bool {
        self.check.as_ref().is_none_or(|name| name == check)
    }

    fn matches(&self, finding: &Finding) -> bool {
        self.guard == finding.guard
            && self.covers(finding.check)
            && self.subject.as_ref().is_none_or(|subject| *subject == finding.subject)
            && self.file.matches(&finding.at.file)
    }
}

/// Records each verdict on its findings, and returns a finding for each stale one.
pub(crate) fn apply(context: &Context<'_>, findings: &mut [Finding]) -> Vec<Finding> {
    let mut stale = apply_triage(context, findings);
    for table in &context.config.settings.suppress {
        let entry = table.get_ref();
        let Some(rule) = entry.rule() else { continue };
        let acceptance = Acceptance { verdict: entry.verdict, reason: entry.reason.clone() };
        let mut covered = rule.checks.iter().filter(|check| entry.covers(check.name));
        let was_sought = covered.all(|check| context.runs(rule, check));
        if !accept(findings, &acceptance, |finding| entry.matches(finding)) && was_sought {
            let parts = [entry.check.as_deref(), Some(entry.file.text()), entry.subject.as_deref()];
            let subject = parts.into_iter().flatten().collect::<Vec<_>>().join(" ");
            let (file, span) = context.config.place(table);
            let at = file.diagnostic(span, format!("the suppression of `{subject}` matches no finding"));
            stale.push(stale_entry(rule, at, subject));
        }
    }
    // A definition that does not load hides its findings, which is no reason to delete their entries.
    if context.load_faults().next().is_some() { Vec::new() } else { stale }
}

/// That file matches on the path alone, and hides under any verdict.
fn apply_triage(context: &Context<'_>, findings: &mut [Finding]) -> Vec<Finding> {
    let (rule, file, triage) = (&section_framing::RULE, &context.config.triage_file, &context.config.triage);
    let mut stale = Vec::new();
    for TriageEntry { site, verdict, rationale } in &triage.entries {
        let acceptance = Acceptance {
            verdict: if verdict == "harmless" { Verdict::Harmless } else { Verdict::FixLater },
            reason: triage.rationales.get(rationale).unwrap_or(rationale).clone(),
        };
        let is_used = accept(findings, &acceptance, |finding| finding.guard == rule.id && finding.at.file == *site);
        if !is_used && rule.checks.iter().all(|check| context.runs(rule, check)) {
            let quoted = format!("\"{site}\"");
            let span = file.text.find(&quoted).map_or(Span::default(), |at| Span::new(at, at + quoted.len()));
            let at = file.diagnostic(span, format!("the entry for `{site}` matches no finding"));
            stale.push(stale_entry(rule, at, site.clone()));
        }
    }
    stale
}

fn accept(findings: &mut [Finding], acceptance: &Acceptance, matches: impl Fn(&Finding) -> bool) -> bool {
    let mut is_used = false;
    for finding in findings.iter_mut().filter(|finding| matches(finding)) {
        finding.acceptance = Some(acceptance.clone());
        is_used = true;
    }
    is_used
}

fn stale_entry(rule: &Rule, at: Diagnostic, subject: String) -> Finding {
    let check = match rule.id {
        id if id == artifact_guides::RULE.id => "artifact-guide-baseline-stale",
        id if id == review_mode_gating::RULE.id => "stale-acceptance",
        _ => "stale-triage",
    };
    let help = "delete the entry, or update it if what it names has moved".to_owned();
    Finding {
        guard: rule.id,
        check,
        severity: Severity::Warning,
        at,
        subject,
        help,
        is_load_fault: false,
        acceptance: None,
    }
}
