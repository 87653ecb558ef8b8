//! A page that says why a request did nothing.

use axum::extract::rejection::FormRejection;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use workflow_service::Failure;
use workflow_store::runs::{Blame, StoreError};

use super::page::Page;
use super::visitor::Visitor;

pub(super) struct Problem {
    status: StatusCode,
    message: String,
    /// More of the reason. The script shows both inside the form that was sent.
    details: Markup,
    /// What the user needs only because they have left that form.
    way_back: Markup,
}

impl Problem {
    pub(super) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), details: Markup::default(), way_back: Markup::default() }
    }

    pub(super) fn forged() -> Self {
        Self::new(StatusCode::FORBIDDEN, "That did not come from this dashboard's form. Load the page, and try again.")
    }

    pub(super) fn with_details(self, details: Markup) -> Self {
        Self { details, ..self }
    }

    pub(super) fn giving_back(self, note: &str, url: &str) -> Self {
        let way_back = html! {
            @if !note.is_empty() { p { "Your note was not recorded:" } pre .verbatim { (note) } }
            p { a href=(url) { "Back to the run" } }
        };
        Self { way_back, ..self }
    }

    pub(super) fn page_for(self, visitor: &Visitor) -> Response {
        if self.status.is_server_error() {
            tracing::warn!(error = self.message, "page failed");
        }
        let title = if self.status == StatusCode::NOT_FOUND { "Not found" } else { "That did not work" };
        let content = html! {
            section .panel.problem {
                h1 { (title) }
                div .reason { p { (self.message) } (self.details) }
                (self.way_back)
                p { a href="/" { "All runs" } }
            }
        };
        (self.status, Page { title: title.to_owned(), url: None, content }.document(visitor, None)).into_response()
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        match &failure {
            Failure::Store(StoreError::Unknown { index, .. }) => {
                Self::new(StatusCode::NOT_FOUND, format!("This workspace has no run {index}."))
            }
            Failure::Store(StoreError::Journal(_) | StoreError::Key(_) | StoreError::WrongKey { .. }) => {
                Self::new(StatusCode::SERVICE_UNAVAILABLE, failure.to_string())
            }
            _ if failure.blame() == Blame::Server => Self::new(StatusCode::INTERNAL_SERVER_ERROR, failure.to_string()),
            _ => Self::new(StatusCode::CONFLICT, failure.to_string()),
        }
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        Failure::Store(error).into()
    }
}

impl From<FormRejection> for Problem {
    fn from(rejection: FormRejection) -> Self {
        let message = match rejection.status() {
            StatusCode::PAYLOAD_TOO_LARGE => "The note is far too long. Go back, and put the text in a file instead.",
            _ => "The form did not arrive whole, so nothing was changed. Go back, and send it again.",
        };
        Self::new(rejection.status(), message)
    }
}
