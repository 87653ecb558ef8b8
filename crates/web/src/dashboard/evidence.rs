//! What the server has seen for itself. The lines quote commands and file names, so they are never Markdown.

use maud::{Markup, html};
use workflow_engine::{Session, Status};

pub(super) fn lines(evidence: &[String]) -> Markup {
    html! {
        @if !evidence.is_empty() {
            ul .evidence aria-label="Evidence" { @for line in evidence { li { (line) } } }
        }
    }
}

/// Why an ended run failed, if it did, its last words, and the evidence as it stood then.
pub(super) fn ending(session: &Session) -> Markup {
    let Some(machine) = session.guided.as_deref().filter(|_| session.header.status != Status::Running) else {
        return Markup::default();
    };
    html! {
        @if machine.failure().is_some() || !machine.sayings().is_empty() || !machine.evidence_lines().is_empty() {
            section #ending .panel {
                header { h2 { "Evidence" } }
                @if let Some(reason) = machine.failure() { p .failure { (reason) } }
                @for saying in machine.sayings() { pre .verbatim { (saying) } }
                (lines(machine.evidence_lines()))
            }
        }
    }
}
