//! An open checkpoint as a form, and what the form sends back.

use axum::http::StatusCode;
use axum::response::Redirect;
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::json;
use workflow_engine::machine::{Effect, Reason};
use workflow_engine::person::Asked;
use workflow_engine::questions::{CONSENT, Decision, Question};
use workflow_engine::{Decider, Run, duration_text};
use workflow_service::Service;
use workflow_store::clock::{Clock, SystemClock};
use workflow_store::key::Key;

use super::artifacts::Artifacts;
use super::evidence;
use super::page::{Problem, run_url};
use super::visitor::Visitor;

#[derive(Debug, Deserialize)]
pub(super) struct Submission {
    serial: u64,
    option: String,
    #[serde(default)]
    note: String,
    #[serde(default)]
    token: String,
}

pub(super) fn form(question: &Question, run: &Run, artifacts: &Artifacts, visitor: &Visitor, key: &Key) -> Markup {
    let Question { session, serial, .. } = question;
    html! {
        form id={ "question-" (session) "-" (serial) } .panel.question method="post" action={ (run_url(session)) "/answer" } {
            header {
                h2 { "◆ " (question.checkpoint) }
                span { "waiting " (duration_text(SystemClock.now().millis_since(question.asked_at))) }
            }
            p .settled { "This question was settled elsewhere. It stays until you clear your note." }
            @if quotes_commands(question, run) {
                pre .verbatim { (question.message) }
            } @else {
                div .prose { (artifacts.render(&artifacts.shorten(&question.message), "")) }
            }
            (evidence::lines(&question.evidence))
            fieldset disabled[!visitor.may_answer] aria-label="Your answer" {
                @for offer in &question.options {
                    label .option {
                        input type="radio" name="option" value=(offer.id) required;
                        span {
                            strong { (offer.label) }
                            @if question.default_option.as_ref() == Some(&offer.id) { " " span .badge { "default" } }
                            @if let Some(description) = &offer.description { small { (description) } }
                        }
                    }
                }
                @if visitor.may_answer {
                    label .note { (note_label(question)) textarea name="note" rows="2" maxlength="5000" {} }
                    input type="hidden" name="serial" value=(serial);
                    input type="hidden" name="token" value=(key.sign(&subject(session, *serial, visitor)));
                    button { "Send answer" }
                } @else {
                    p .empty { "Only an approver can answer." }
                }
            }
        }
    }
}

fn note_label(question: &Question) -> String {
    let needing: Vec<_> = question.options.iter().filter(|offer| offer.needs_note).map(|offer| &*offer.label).collect();
    match needing.is_empty() {
        true => "Note for the agent (optional)".to_owned(),
        false => format!("Note for the agent (needed for: {})", needing.join(", ")),
    }
}

/// Markdown would drop or restyle some of a command's characters, and the user would judge a text that they never saw.
fn quotes_commands(question: &Question, run: &Run) -> bool {
    let machine = run.session(&question.session).and_then(|session| session.guided.as_ref());
    let pending = machine.map(|machine| machine.pending()).unwrap_or_default();
    question.checkpoint == CONSENT || pending.iter().any(|effect| matches!(effect, Effect::Ask(Reason::Command(_))))
}

/// What a form's token is the signature of. Another site can post here, but cannot read the page that holds it.
fn subject(index: &str, serial: u64, visitor: &Visitor) -> Vec<u8> {
    json!(["dashboard answer", index, serial, visitor.name]).to_string().into_bytes()
}

impl Submission {
    pub(super) fn record(&self, service: &Service, index: &str, visitor: &Visitor) -> Result<Redirect, Problem> {
        if !visitor.may_answer {
            return Err(Problem::new(StatusCode::FORBIDDEN, "Only an approver can answer."));
        }
        if !service.runs()?.key().verify(&subject(index, self.serial, visitor), &self.token) {
            let message = "That answer did not come from this dashboard's form. Open the run, and answer there.";
            return Err(Problem::new(StatusCode::FORBIDDEN, message));
        }
        let note = self.note.trim().replace("\r\n", "\n");
        let more = html! {
            @if !note.is_empty() { p { "Your note was not recorded:" } pre { (note) } }
            p { a href=(run_url(index)) { "Back to the run" } }
        };
        let decision =
            Decision { note: Some(note), approver: visitor.name.clone(), ..Decision::new(&self.option, Decider::User) };
        service
            .answer(index, Asked::Serial(self.serial), &decision)
            .map_err(|failure| Problem { more, ..failure.into() })?;
        Ok(Redirect::to(&run_url(index)))
    }
}
