//! What a rule is made of, and where it puts what it finds.

use workflow_syntax::{Diagnostic, SourceFile, Span};

use crate::context::Context;
use crate::{Finding, Severity};

/// A family of checks with one reason to exist. Findings call it their guard.
pub struct Rule {
    pub id: &'static str,
    /// One sentence.
    pub summary: &'static str,
    /// Markdown.
    pub explanation: &'static str,
    pub checks: &'static [Check],
    pub(crate) run: fn(&Context<'_>, &mut Report),
}

pub struct Check {
    pub name: &'static str,
    pub severity: Severity,
    /// Off unless asked for.
    pub is_house_style: bool,
    pub finds: &'static str,
    pub help: &'static str,
}

impl Check {
    pub(crate) const fn error(name: &'static str, finds: &'static str, help: &'static str) -> Self {
        Self { name, severity: Severity::Error, is_house_style: false, finds, help }
    }

    pub(crate) const fn warning(name: &'static str, finds: &'static str, help: &'static str) -> Self {
        Self { severity: Severity::Warning, ..Self::error(name, finds, help) }
    }

    pub(crate) const fn house_style(self) -> Self {
        Self { is_house_style: true, ..self }
    }
}

pub(crate) struct Report {
    guard: &'static str,
    pub(crate) findings: Vec<Finding>,
    pub(crate) nothing_to_check: Option<&'static str>,
}

impl Report {
    pub(crate) fn new(rule: &Rule) -> Self {
        Self { guard: rule.id, findings: Vec::new(), nothing_to_check: None }
    }

    pub(crate) fn add(
        &mut self,
        check: &Check,
        (file, span): (&SourceFile, Span),
        subject: impl Into<String>,
        message: impl Into<String>,
    ) -> &mut Finding {
        self.push(check, file.diagnostic(span, message), subject.into())
    }

    pub(crate) fn add_fault(&mut self, check: &Check, fault: &Diagnostic) {
        // Digits are list positions, which shift when a step is added.
        let subject = fault.message.replace(|c: char| c.is_ascii_digit(), "");
        self.push(check, fault.clone(), subject).is_load_fault = true;
    }

    fn push(&mut self, check: &Check, at: Diagnostic, subject: String) -> &mut Finding {
        let Check { name, severity, help, .. } = *check;
        let help = help.to_owned();
        self.findings.push_mut(Finding {
            guard: self.guard,
            check: name,
            severity,
            at,
            subject,
            help,
            is_load_fault: false,
            acceptance: None,
        })
    }

    /// The tables that configure a rule, noting if there are none.
    pub(crate) fn settings<'a, T>(&mut self, tables: &'a [T]) -> &'a [T] {
        if tables.is_empty() {
            self.nothing_to_check = Some("it needs a table of its name in workflow-server.toml");
        }
        tables
    }
}
