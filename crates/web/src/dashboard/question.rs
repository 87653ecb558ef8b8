//! An open checkpoint as a form.

use maud::{Markup, html};
use workflow_engine::machine::{Effect, Reason};
use workflow_engine::questions::{CONSENT, Question};
use workflow_engine::{Run, Timestamp, duration_text};

use super::address::run_url;
use super::documents::Documents;
use super::run::{self, Scene};
use super::{answer, evidence, links, note, times};

/// Names a question among all of a workspace's.
pub(super) fn key(session: &str, serial: u64) -> String {
    format!("{session}-{serial}")
}

pub(super) fn form_id(question: &Question) -> String {
    form_id_of(&question.session, question.serial)
}

pub(super) fn form_id_of(session: &str, serial: u64) -> String {
    format!("question-{}", key(session, serial))
}

pub(super) fn form(scene: &Scene<'_>, question: &Question, documents: &Documents) -> Markup {
    let (Question { session, serial, .. }, visitor, now) = (question, scene.visitor, scene.service.now());
    let (id, action) = (form_id(question), scene.address.action(session, "answer"));
    let draft = scene.draft_of(&id);
    let document = documents.named_by(question, run::template(scene.service, scene.run, question).as_deref());
    html! {
        form id=(id) .panel.question method="post" action=(action) {
            header {
                h2 { "◆ " (question.checkpoint) }
                @if *session != scene.session.index { a href=(run_url(session)) { "in child run " (session) } }
                span { "waiting " (times::length(now.millis_since(question.asked_at))) }
            }
            @if quotes_commands(question, scene.run) {
                pre .verbatim { (question.message) }
            } @else {
                p .words { (links::in_plain_text(&documents.shorten(&question.message), documents, &scene.address)) }
            }
            (evidence::lines(&question.evidence))
            (countdown(question, now))
            fieldset disabled[!visitor.may_answer] aria-label="Your answer" {
                @for offer in &question.options {
                    label .option {
                        input type="radio" name="option" value=(offer.id) required
                            checked[draft.is_some_and(|draft| draft.choice.as_ref() == Some(&offer.id))];
                        span {
                            strong { (offer.label) }
                            @if question.default_option.as_ref() == Some(&offer.id) { " " span .badge { "default" } }
                            @if let Some(description) = &offer.description { small { (description) } }
                        }
                    }
                }
                @if visitor.may_answer {
                    (note::field(&note_label(question), draft))
                    @if let Some(name) = document {
                        input #{ (id) "-document" } type="hidden" name="document" value=(name);
                        input #{ (id) "-digest" } type="hidden" name="digest" value=(documents.digest(name)) data-own;
                    }
                    input type="hidden" name="serial" value=(serial);
                    input type="hidden" name="token" value=(scene.key.sign(&answer::subject(visitor, session, *serial)));
                    (note::refusal_slot())
                    button { "Send answer" }
                } @else {
                    p .empty { "Only an approver can answer." }
                }
            }
        }
    }
}

/// The server takes no default by itself. The agent does, at a call that comes after this.
fn countdown(question: &Question, now: Timestamp) -> Markup {
    let default = question.default_option.as_ref().and_then(|id| question.option(id).ok());
    let Some((default, due_at)) = default.zip(question.due_at) else { return Markup::default() };
    let left = due_at.millis_since(now);
    html! {
        p .countdown role="timer" {
            "Unless you answer, “" (default.label) "” is chosen "
            @match left {
                0 => strong { "at any moment" },
                _ => strong data-millis-left=(left) { "in " (duration_text(left)) },
            }
            "."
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

/// A link would hide some of a command's characters, and the user would judge a text that they never saw.
fn quotes_commands(question: &Question, run: &Run) -> bool {
    let machine = run.session(&question.session).and_then(|session| session.guided.as_ref());
    let pending = machine.map(|machine| machine.pending()).unwrap_or_default();
    question.checkpoint == CONSENT || pending.iter().any(|effect| matches!(effect, Effect::Ask(Reason::Command(_))))
}
