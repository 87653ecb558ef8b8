//! The form that adds a note to a run, sends it back or stops it, and what that form sends.

use axum::http::StatusCode;
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::Value;
use workflow_engine::steering::Steering;
use workflow_engine::{Session, Status};
use workflow_service::{Failure, Service};

use super::address::Address;
use super::note::{self, Draft};
use super::page::Reply;
use super::problem::Problem;
use super::run::{self, Scene};
use super::visitor::Visitor;

const NOTE: &str = "note";
const BACK: &str = "back";
const STOP: &str = "stop";

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Submission {
    how: Option<String>,
    step: String,
    note: String,
    permit: String,
    /// A line was picked for a comment, so nothing is to be done yet.
    line: Option<String>,
}

pub(super) fn form_id(session: &Session) -> String {
    form_id_of(&session.index)
}

fn form_id_of(index: &str) -> String {
    format!("steer-{index}")
}

/// One that has ended takes them on its way back.
pub(super) fn takes_notes(session: &Session) -> bool {
    session.guided.is_some()
}

fn subject(visitor: &Visitor, index: &str) -> Vec<u8> {
    visitor.subject("steer", index, Value::Null)
}

pub(super) fn panel(scene: &Scene<'_>) -> Result<Markup, Failure> {
    let Scene { session, visitor, .. } = scene;
    let ways_back = if visitor.may_answer { scene.service.ways_back(scene.run, session)? } else { Vec::new() };
    let may_steer = visitor.may_answer && (session.header.status == Status::Running || !ways_back.is_empty());
    let notes = session.guided.iter().flat_map(|machine| machine.notes()).filter(|note| note.checkpoint.is_none());
    let notes: Vec<_> = notes.collect();
    Ok(html! {
        @if may_steer { (form(scene, &ways_back)) }
        @if !notes.is_empty() {
            section #notes .panel {
                header { h2 { "Notes" } }
                ul .entries { @for note in notes.iter().rev() { li .words { (note.text) } } }
            }
        }
    })
}

fn form(scene: &Scene<'_>, ways_back: &[String]) -> Markup {
    let (session, id) = (scene.session, form_id(scene.session));
    let (is_running, draft) = (session.header.status == Status::Running, scene.draft_of(&id));
    let choice = |how: &str, label: &str, description: &str| {
        html! {
            label id={ "steer-" (how) } .option {
                input type="radio" name="how" value=(how) required
                    checked[draft.is_some_and(|draft| draft.choice.as_deref() == Some(how))];
                span { strong { (label) } small { (description) } }
            }
        }
    };
    html! {
        details #steer .panel open[draft.is_some()] {
            summary { h2 { "Steer" } " " span .aside { @if is_running { "add a note, go back or stop" } @else { "go back to a step" } } }
            form id=(id) method="post" action=(scene.address.action(&session.index, "steer")) {
                fieldset aria-label="What to do" {
                    @if is_running && takes_notes(session) { (choice(NOTE, "Add a note", "The agent gets it with its next turn.")) }
                    @if !ways_back.is_empty() {
                        (choice(BACK, "Go back to a step", "What comes after it is done and asked again. No file is restored."))
                        label #steer-step .step {
                            "Step "
                            select name="step" required {
                                @for name in ways_back.iter().rev() { option id={ "step-" (name) } value=(name) { (name) } }
                            }
                        }
                    }
                    @if is_running { (choice(STOP, "Stop the run", "Its child runs stop too. Its files stay.")) }
                    @if takes_notes(session) { div #steer-words { (note::field("What the agent should know", draft)) } }
                    input type="hidden" name="permit" value=(scene.key.sign(&subject(scene.visitor, &session.index)));
                    (note::refusal_slot())
                    button { "Apply" }
                }
            }
        }
    }
}

impl Submission {
    pub(super) fn take(&self, service: &Service, visitor: &Visitor, to: &Address) -> Result<Reply, Problem> {
        if !visitor.may_answer {
            return Err(Problem::new(StatusCode::FORBIDDEN, "Only an approver can steer a run."));
        }
        let note = note::tidy(&self.note);
        self.check_and_apply(service, visitor, to, &note).map_err(|problem| problem.giving_back(&note, &to.url()))
    }

    fn check_and_apply(
        &self,
        service: &Service,
        visitor: &Visitor,
        to: &Address,
        note: &str,
    ) -> Result<Reply, Problem> {
        if !service.runs()?.key().verify(&subject(visitor, &to.index), &self.permit) {
            return Err(Problem::forged());
        }
        if let Some(line) = &self.line {
            let draft = Draft::commenting(form_id_of(&to.index), note, line, self.how.clone());
            return run::page(service, visitor, to, Some(&draft));
        }
        note::check_length(note)?;
        let steering = match self.how.as_deref() {
            Some(NOTE) => Steering::Note,
            Some(BACK) => Steering::Back(&self.step),
            Some(STOP) => Steering::Stop,
            _ => return Err(Problem::new(StatusCode::UNPROCESSABLE_ENTITY, "Choose what to do.")),
        };
        let takes_notes = service.runs()?.view(&to.index)?.session(&to.index).is_some_and(|it| takes_notes(it));
        let name = visitor.name.as_deref().filter(|_| takes_notes);
        service.steer(
            &to.index,
            steering,
            &name.map_or_else(|| note.to_owned(), |name| signed(note, steering, name)),
        )?;
        Ok(Reply::see_other(&to.url()))
    }
}

/// On a team's server, the note is the record of who steered.
fn signed(note: &str, steering: Steering<'_>, name: &str) -> String {
    let signature = match steering {
        Steering::Note if note.is_empty() => return String::new(),
        Steering::Note => format!("(From {name}.)"),
        Steering::Back(step) => format!("({name} sent the run back to {step}.)"),
        Steering::Stop => format!("({name} stopped the run.)"),
    };
    format!("{note}\n{signature}")
}
