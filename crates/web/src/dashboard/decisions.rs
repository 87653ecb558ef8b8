//! The answers that a run has had: each question in its own words, the option's label, and who chose it.

use maud::{Markup, html};
use workflow_engine::{Decider, Response, Run, Timestamp};
use workflow_insight::report::{Report, Wait};
use workflow_service::{AnswerKey, Answered, Failure, Service};

use super::documents::Documents;
use super::run::Scene;
use super::{question, times};

const SHOWN: usize = 100;
/// Those past this many are folded away.
const UNFOLDED: usize = 3;

pub(super) struct Decided<'r> {
    wait: &'r Wait,
    response: &'r Response,
    message: String,
    label: String,
    pub(super) kept: Option<Answered>,
}

/// The latest first.
pub(super) fn of<'r>(service: &Service, run: &Run, report: &'r Report) -> Result<Vec<Decided<'r>>, Failure> {
    let answered = report.spans.waits.iter().filter_map(|wait| Some((wait, wait.answer.as_ref()?)));
    let mut answered: Vec<_> = answered.collect();
    answered.sort_by_key(|(wait, _)| wait.span.ended_at);
    let latest = || answered.iter().rev().take(SHOWN);
    let keys: Vec<_> = latest()
        .map(|(wait, _)| AnswerKey { session: &wait.run, checkpoint: &wait.checkpoint, at: wait.span.ended_at })
        .collect();
    let decided = latest().zip(service.answered(&keys)?).map(|(&(wait, response), kept)| {
        let words = kept.as_ref().map(|kept| (kept.message.clone(), kept.label.clone()));
        let words = words.or_else(|| declared_words(service, run, wait, response));
        let (message, label) = words.unwrap_or_else(|| (wait.checkpoint.clone(), response.option_id.clone()));
        Decided { wait, response, message, label, kept }
    });
    Ok(decided.collect())
}

/// The question and the label as the workflow writes them, for an answer at which nothing was kept.
fn declared_words(service: &Service, run: &Run, wait: &Wait, response: &Response) -> Option<(String, String)> {
    let session = run.session(&wait.run)?;
    let corpus = service.corpus_of(session).ok()?;
    let activity = corpus.workflow(&session.header.workflow_id).ok()?.find_activity(&wait.activity)?;
    let (_, checkpoint) = activity.checkpoint(&wait.checkpoint)?;
    Some((checkpoint.message.clone(), checkpoint.option(&response.option_id)?.label.clone()))
}

pub(super) fn panel(scene: &Scene<'_>, decided: &[Decided<'_>], documents: &Documents) -> Markup {
    let (latest, earlier) = decided.split_at(decided.len().min(UNFOLDED));
    let list = |some: &[Decided<'_>]| {
        html! {
            ul .entries {
                @for one in some {
                    li id=[one.key().map(|key| format!("decided-question-{key}"))] { (one.entry(documents, scene.service.now())) }
                }
            }
        }
    };
    html! {
        section #decisions .panel {
            header { h2 { "Decisions" } }
            @if decided.is_empty() { p .empty { "None yet." } }
            (list(latest))
            @if !earlier.is_empty() {
                details #earlier-decisions .more { summary { (earlier.len()) " earlier" } (list(earlier)) }
            }
        }
    }
}

impl Decided<'_> {
    /// That of the question which it answered.
    pub(super) fn key(&self) -> Option<String> {
        Some(question::key(&self.wait.run, self.kept.as_ref()?.serial))
    }

    pub(super) fn is_a_persons(&self) -> bool {
        matches!(self.response.decided_by, Some(Decider::User | Decider::Relayed))
    }

    pub(super) fn entry(&self, documents: &Documents, now: Timestamp) -> Markup {
        html! {
            div .decision {
                p .words.asked { (documents.shorten(self.message.trim()).replace("\n\n", "\n")) }
                p { strong { (self.label) } }
                p .facts {
                    span { (self.decider()) }
                    span { "at " (self.wait.checkpoint) }
                    (times::ago(self.wait.span.ended_at, now))
                }
                @if let Some(note) = &self.response.note { blockquote .words { (note) } }
            }
        }
    }

    fn decider(&self) -> String {
        match (&self.response.approver, self.response.decided_by) {
            (Some(name), Some(Decider::Relayed)) => return format!("relayed by {name}'s agent"),
            (Some(name), _) => return format!("by {name}"),
            (None, Some(Decider::User)) => "by the user",
            (None, Some(Decider::Relayed)) => "relayed by the agent",
            (None, Some(Decider::Timer)) => "by the timer",
            (None, Some(Decider::Preset)) => "by default, unattended",
            (None, None) => "decider not on record",
        }
        .to_owned()
    }
}
