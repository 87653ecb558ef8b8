//! Findings for a person, a program, or GitHub.

use std::io::{IsTerminal, Write};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use anyhow::Result;
use serde_json::json;
use workflow_lint::{Config, Finding, Findings, Severity};
use workflow_syntax::SourceFile;

use super::target::{Compiled, Target};
use crate::commands::figures::counted;
use crate::commands::print_json;

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub(super) enum Format {
    /// With an excerpt and a hint
    Text,
    /// One object, with paths relative to the corpus
    Json,
    /// Annotations for GitHub Actions
    Github,
}

pub(super) struct Printer<'a> {
    pub(super) target: &'a Target,
    pub(super) compiled: &'a Compiled,
    pub(super) config: &'a Config,
    pub(super) show_suppressed: bool,
}

impl Printer<'_> {
    pub(super) fn print(
        &self,
        format: Format,
        findings: &Findings,
        fixed: Option<usize>,
        out: &mut dyn Write,
    ) -> Result<()> {
        let mut shown: Vec<_> =
            findings.suppressed.iter().filter(|_| self.show_suppressed).chain(&findings.reported).collect();
        match format {
            Format::Json => {
                return print_json(out, &json!({ "findings": shown.into_iter().map(as_json).collect::<Vec<_>>() }));
            }
            Format::Github => {
                for finding in shown.iter() {
                    writeln!(out, "{}", self.annotation(finding))?;
                }
            }
            Format::Text => {
                let is_coloured = std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
                let renderer = if is_coloured { Renderer::styled() } else { Renderer::plain() };
                // Errors come last, where a terminal leaves them in view.
                shown.sort_by_key(|finding| !finding.is_suppressed() && finding.severity == Severity::Error);
                for finding in &shown {
                    writeln!(out, "{}\n", self.excerpt(finding, &renderer))?;
                }
            }
        }
        Ok(writeln!(out, "{}", self.summary(findings, fixed))?)
    }

    fn excerpt(&self, finding: &Finding, renderer: &Renderer) -> String {
        let level = match finding.severity {
            _ if finding.is_suppressed() => Level::NOTE.with_name("suppressed"),
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let (at, path) = (&finding.at, self.target.shown(&finding.at.file));
        let group = Group::with_title(level.primary_title(&at.message).id(name(finding)));
        let mut group = match self.source(&at.file).and_then(|file| line_at(file, finding)) {
            Some((line, marked)) => {
                let snippet = Snippet::source(line).line_start(at.line).path(path);
                group.element(snippet.annotation(AnnotationKind::Primary.span(marked)))
            }
            None => group.element(Origin::path(path)),
        };
        group = match &finding.acceptance {
            Some(acceptance) => group.element(Level::NOTE.message(printable(&acceptance.to_string()))),
            None => group.element(Level::HELP.message(printable(&finding.help))),
        };
        // The subject of a load fault only repeats its message.
        if !finding.subject.is_empty() && !finding.is_load_fault {
            group = group.element(Level::NOTE.with_name("subject").message(printable(&finding.subject)));
        }
        renderer.render(&[group])
    }

    fn source(&self, path: &str) -> Option<&SourceFile> {
        let definition = self.compiled.corpus.sources.get(path).and_then(|file| file.as_deref().ok());
        definition.or_else(|| self.config.files().into_iter().find(|file| file.path == path))
    }

    fn annotation(&self, finding: &Finding) -> String {
        let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
        let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
        let level = if finding.is_suppressed() { "notice".to_owned() } else { finding.severity.to_string() };
        let (file, title) = (property(&self.target.shown_to_github(&finding.at.file)), property(&name(finding)));
        let text = data(&format!("{}\nhelp: {}", message(finding), finding.help));
        format!("::{level} file={file},line={},col={},title={title}::{text}", finding.at.line, finding.at.column)
    }

    fn summary(&self, findings: &Findings, fixed: Option<usize>) -> String {
        let errors = findings.reported.iter().filter(|finding| finding.severity == Severity::Error).count();
        let workflows = self.compiled.workflows().count();
        let mut summary = format!("Checked {}: ", counted(workflows, "workflow"));
        summary += &match findings.reported.len() {
            0 => "no findings".to_owned(),
            all => format!("{}, {}", counted(errors, "error"), counted(all - errors, "warning")),
        };
        if let Some(fixed) = fixed {
            summary += &format!(" since the base, {fixed} fixed");
        }
        if !findings.suppressed.is_empty() {
            summary += &format!(" ({} suppressed)", findings.suppressed.len());
        }
        summary += ".";
        if !findings.unloaded.is_empty() {
            summary += "\nSome definitions do not load, and were not checked further.";
        }
        if !findings.reported.is_empty() {
            summary += "\n`workflow-server explain RULE` says more about a rule.";
        }
        summary
    }
}

/// The line on which a finding starts, and the part of it to mark.
fn line_at<'a>(file: &'a SourceFile, finding: &Finding) -> Option<(&'a str, std::ops::Range<usize>)> {
    let line = file.text.lines().nth(finding.at.line - 1)?;
    let start = line.char_indices().nth(finding.at.column - 1).map_or(line.len(), |(offset, _)| offset);
    Some((line, start..line.floor_char_boundary(start + finding.at.span.range().len())))
}

fn as_json(finding: &Finding) -> serde_json::Value {
    json!({
        "guard": finding.guard,
        "check": finding.check,
        "severity": if finding.is_suppressed() { "suppressed".to_owned() } else { finding.severity.to_string() },
        "file": finding.at.file,
        "line": finding.at.line,
        "column": finding.at.column,
        "message": message(finding),
    })
}

fn name(finding: &Finding) -> String {
    if finding.guard == finding.check {
        finding.guard.to_owned()
    } else {
        format!("{}/{}", finding.guard, finding.check)
    }
}

fn message(finding: &Finding) -> String {
    match &finding.acceptance {
        Some(acceptance) => format!("{} ({acceptance})", finding.at.message),
        None => finding.at.message.clone(),
    }
}

/// The renderer cleans titles and excerpts of terminal escapes, but not notes.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
