//! What all pages share.

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use workflow_engine::{Timestamp, duration_text};
use workflow_service::Failure;
use workflow_store::clock::{Clock, SystemClock};
use workflow_store::runs::{Blame, StoreError};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
const DAY_MILLIS: u64 = 24 * 60 * 60 * 1000;

/// A page that says why a request did nothing.
pub(super) struct Problem {
    pub(super) status: StatusCode,
    pub(super) message: String,
    pub(super) more: Markup,
}

/// The script keeps an element across updates if it has an `id`, so every part that comes and goes has one.
pub(super) fn page(title: &str, is_live: bool, content: Markup) -> Html<String> {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · workflow-server" }
                link rel="icon" href="/assets/icon.svg";
                link rel="stylesheet" href="/assets/style.css";
                @if is_live { script type="module" src="/assets/live.js" {} }
            }
            body {
                header .bar {
                    a .brand href="/" { img src="/assets/icon.svg" alt="" width="22" height="22"; "workflow-server" }
                    span #connection role="status" {}
                }
                main { (content) }
            }
        }
    };
    Html(document.into_string())
}

pub(super) fn encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

pub(super) fn run_url(index: &str) -> String {
    format!("/runs/{}", encoded(index))
}

pub(super) fn badge(status: &str, is_waiting: bool) -> Markup {
    let status = if is_waiting { "waiting" } else { status };
    html! { span .badge .(status) { (status) } }
}

pub(super) fn ago(time: Timestamp) -> Markup {
    let text = match SystemClock.now().millis_since(time) {
        ..60_000 => "just now".to_owned(),
        millis if millis < 2 * DAY_MILLIS => format!("{} ago", duration_text(millis)),
        _ => time.date(),
    };
    html! { time datetime=(time) title=(time) { (text) } }
}

impl Problem {
    pub(super) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), more: Markup::default() }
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

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        if self.status.is_server_error() {
            tracing::warn!(error = self.message, "page failed");
        }
        let title = if self.status == StatusCode::NOT_FOUND { "Not found" } else { "That did not work" };
        let content = html! {
            section .panel.problem { h1 { (title) } p { (self.message) } (self.more) p { a href="/" { "All runs" } } }
        };
        (self.status, page(title, false, content)).into_response()
    }
}
