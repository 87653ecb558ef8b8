//! What all pages share.

use axum::response::{Html, IntoResponse, Redirect, Response};
use maud::{DOCTYPE, Markup, html};
use serde_json::{Value, json};
use workflow_service::Service;
use workflow_store::journal::{Filter, Listing};

use super::address::run_url;
use super::consent;
use super::visitor::Visitor;

const QUESTIONS_ANNOUNCED: u64 = 20;

pub(super) enum Reply {
    Page(Page),
    Other(Response),
}

/// The script keeps an element across updates if it has an `id`, so every part that comes and goes has one.
pub(super) struct Page {
    pub(super) title: String,
    /// Where the script fetches it again. `None` for a page that does not change.
    pub(super) url: Option<String>,
    pub(super) content: Markup,
}

impl Reply {
    pub(super) fn see_other(url: &str) -> Self {
        Self::Other(Redirect::to(url).into_response())
    }
}

impl Page {
    pub(super) fn framed(self, service: &Service, visitor: &Visitor) -> Html<String> {
        let filter = Filter { only_waiting: true, limit: Some(QUESTIONS_ANNOUNCED), ..Filter::default() };
        let waiting = service.runs().and_then(|runs| runs.list(&filter)).ok();
        self.document(visitor, waiting.map(|waiting| waiting.iter().map(announcement).collect()))
    }

    /// `questions` are those that are open anywhere in the workspace, for the script to notify of.
    pub(super) fn document(self, visitor: &Visitor, questions: Option<Value>) -> Html<String> {
        let head = html! {
            link rel="icon" href="/assets/icon.svg";
            link rel="stylesheet" href="/assets/style.css";
            @if self.url.is_some() { script type="module" src="/assets/live.js" {} }
        };
        let body = html! {
            header .bar {
                a .brand href="/" { img src="/assets/icon.svg" alt="" width="22" height="22"; "workflow-server" }
                @if visitor.is_local { a href=(consent::PATH) { "Allowed commands" } }
                @if let Some(who) = &visitor.signed_in { span #visitor { "Signed in " (who) } }
                button #notify .plain type="button" hidden {}
                span #connection role="status" {}
            }
            main data-url=[self.url] data-questions=[questions] { (self.content) }
        };
        html_document(&self.title, head, body)
    }
}

pub(super) fn html_document(title: &str, head: Markup, body: Markup) -> Html<String> {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · workflow-server" }
                (head)
            }
            body { (body) }
        }
    };
    Html(document.into_string())
}

fn announcement(listing: &Listing) -> Value {
    json!({
        "key": format!("{}-{}", listing.index, listing.serial.unwrap_or_default()),
        "title": format!("{} asks: {}", listing.workflow, listing.waiting.as_deref().unwrap_or_default()),
        "body": listing.request,
        "url": run_url(&listing.index),
    })
}
