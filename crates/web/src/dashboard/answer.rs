//! What a question's form sends back.

use axum::http::StatusCode;
use maud::html;
use serde::Deserialize;
use workflow_engine::person::Asked;
use workflow_engine::questions::{Decision, Question};
use workflow_engine::{Decider, Run, Session};
use workflow_insight::report::Report;
use workflow_service::{Failure, Service};

use super::address::Address;
use super::documents::Documents;
use super::note::{self, Draft};
use super::page::Reply;
use super::problem::Problem;
use super::visitor::Visitor;
use super::{decisions, question, run};

#[derive(Debug, Deserialize)]
pub(super) struct Submission {
    serial: u64,
    option: Option<String>,
    #[serde(default)]
    note: String,
    #[serde(default)]
    token: String,
    /// A line was picked for a comment, so this is no answer yet.
    line: Option<String>,
    /// The document that the question names, and its digest when the page first showed the question.
    document: Option<String>,
    digest: Option<String>,
}

pub(super) fn subject(visitor: &Visitor, index: &str, serial: u64) -> Vec<u8> {
    visitor.subject("answer", index, serial.into())
}

impl Submission {
    pub(super) fn take(&self, service: &Service, visitor: &Visitor, to: &Address) -> Result<Reply, Problem> {
        if !visitor.may_answer {
            return Err(Problem::new(StatusCode::FORBIDDEN, "Only an approver can answer."));
        }
        let (note, origin) = (note::tidy(&self.note), to.origin());
        self.check_and_record(service, visitor, to, &note).map_err(|problem| problem.giving_back(&note, &origin.url()))
    }

    fn check_and_record(
        &self,
        service: &Service,
        visitor: &Visitor,
        to: &Address,
        note: &str,
    ) -> Result<Reply, Problem> {
        let index = &to.index;
        if !service.runs()?.key().verify(&subject(visitor, index, self.serial), &self.token) {
            return Err(Problem::forged());
        }
        if let Some(line) = &self.line {
            if !self.is_open(&service.runs()?.view(index)?, index) {
                return Err(self.too_late(service, to)?);
            }
            let draft = Draft::commenting(question::form_id_of(index, self.serial), note, line, self.option.clone());
            return run::page(service, visitor, &to.origin(), Some(&draft));
        }
        note::check_length(note)?;
        let option = self.option.as_ref().ok_or(Problem::new(StatusCode::UNPROCESSABLE_ENTITY, "Choose an option."))?;
        self.check_document(service, index)?;
        let decision = Decision {
            note: Some(note.to_owned()),
            approver: visitor.name.clone(),
            ..Decision::new(option, Decider::User)
        };
        match service.answer(index, Asked::Serial(self.serial), &decision) {
            Ok(_) => {}
            Err(refusal @ Failure::Refused(_)) => self.explain(service, to, &decision, refusal)?,
            Err(failure) => return Err(failure.into()),
        }
        Ok(Reply::see_other(&to.origin().url()))
    }

    fn check_document(&self, service: &Service, index: &str) -> Result<(), Problem> {
        let (Some(name), Some(digest)) = (&self.document, &self.digest) else { return Ok(()) };
        let run = service.runs()?.view(index)?;
        if !self.is_open(&run, index) || Documents::of(service, &run).digest(name) == *digest {
            return Ok(());
        }
        let problem = Problem::new(StatusCode::CONFLICT, format!("{name} changed while you had the question open."));
        Err(problem
            .with_details(html! { p #rewritten { "Nothing was recorded. Read it again, and then send your answer." } }))
    }

    fn is_open(&self, run: &Run, index: &str) -> bool {
        run.session(index).is_some_and(|session| session.open_serial() == Some(self.serial))
    }

    /// Puts a refusal in the words of the page. The same answer sent twice, as by a double click, is no fault.
    fn explain(&self, service: &Service, to: &Address, decision: &Decision, refusal: Failure) -> Result<(), Problem> {
        let run = service.runs()?.view(&to.index)?;
        let session = run.session(&to.index).cloned().unwrap_or_default();
        if !self.is_open(&run, &to.index) {
            return if self.is_on_record(&session, decision) { Ok(()) } else { Err(self.too_late(service, to)?) };
        }
        let options = service.question(&run, &session)?.map(|Question { options, .. }| options).unwrap_or_default();
        match options.iter().find(|offer| offer.id == decision.option && offer.needs_note && decision.note().is_none())
        {
            Some(offer) => Err(Problem::new(
                StatusCode::CONFLICT,
                format!("“{}” needs a note. Write one, and send again.", offer.label),
            )),
            None => Err(refusal.into()),
        }
    }

    fn is_on_record(&self, session: &Session, decision: &Decision) -> bool {
        let Some(closed) = session.closed_questions.iter().find(|closed| closed.serial == self.serial) else {
            return false;
        };
        let mut answers = session.answers.iter().filter(|(key, _)| key.ends_with(&closed.checkpoint));
        closed.answer == Some((decision.option.clone(), Some(Decider::User)))
            && answers
                .any(|(_, answer)| answer.note.as_deref() == decision.note() && answer.approver == decision.approver)
    }

    fn too_late(&self, service: &Service, to: &Address) -> Result<Problem, Problem> {
        let (run, records) = service.runs()?.view_with_records(&to.index)?;
        let report = Report::of(&run, &records, &to.index, service.now());
        let (decided, key) = (decisions::of(service, &run, &report)?, Some(question::key(&to.index, self.serial)));
        let problem = |why: &str| Problem::new(StatusCode::CONFLICT, format!("Your answer was not recorded. {why}"));
        Ok(match decided.iter().find(|decided| decided.key() == key) {
            Some(standing) => {
                problem("The question was answered already, and that answer stands:").with_details(html! {
                    (standing.entry(&Documents::of(service, &run), service.now()))
                })
            }
            None => {
                problem("The question is no longer open: it was answered already, or the run was stopped or sent back.")
            }
        })
    }
}
