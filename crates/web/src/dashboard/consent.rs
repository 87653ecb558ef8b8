//! The commands that the server may run in this project, and those that workflows name and it may not run yet.

use axum::http::StatusCode;
use indexmap::{IndexMap, IndexSet};
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::json;
use workflow_checkout::consent::{Allowed, Consents};
use workflow_engine::jobs::quoted_with_env;
use workflow_engine::questions::CONSENT;
use workflow_service::Service;
use workflow_store::journal::Filter;
use workflow_store::key::Key;

use super::address::run_url;
use super::page::{Page, Reply};
use super::problem::Problem;

pub(super) const PATH: &str = "/commands";

/// The signature names the command too. So its text makes no trip through the form, and is exactly what was shown.
#[derive(Debug, Deserialize)]
pub(super) struct Submission {
    allow: Option<String>,
    revoke: Option<String>,
}

fn subject(action: &str, command: &Allowed) -> Vec<u8> {
    json!(["dashboard consent", action, command]).to_string().into_bytes()
}

/// Each with the places that name it.
fn named(service: &Service) -> Result<IndexMap<Allowed, IndexSet<String>>, Problem> {
    let corpus = service.current_corpus();
    let workflows: Vec<_> = corpus.workflows.keys().filter_map(|name| corpus.workflow(name).ok()).collect();
    let mut named = IndexMap::<_, IndexSet<_>>::new();
    for (command, place) in service.named_commands(&workflows, true).map_err(unusable)? {
        named.entry(command).or_default().insert(place);
    }
    Ok(named)
}

fn unusable(fault: String) -> Problem {
    Problem::new(StatusCode::INTERNAL_SERVER_ERROR, fault)
}

pub(super) fn page(service: &Service, consents: &Consents) -> Result<Reply, Problem> {
    let (runs, allowed, mut named) = (service.runs()?, consents.list().map_err(unusable)?, named(service)?);
    for command in &allowed {
        named.entry(command.clone()).or_default();
    }
    let mut asking = runs.list(&Filter { only_waiting: true, ..Filter::default() })?;
    asking.retain(|listing| listing.waiting.as_deref() == Some(CONSENT));
    let content = html! {
        header #heading .heading {
            div {
                h1 { "Allowed commands" }
                p .aside {
                    "The server runs these with your rights, outside your agent's sandbox. "
                    "Allowing one covers its exact text, not the files that it runs."
                }
            }
        }
        section #consents .panel {
            @if named.is_empty() { p .empty { "The workflows and workflow-server.toml name no command." } }
            ul .entries {
                @for (command, places) in &named { (entry(command, places, allowed.contains(command), runs.key())) }
            }
        }
        @for listing in &asking {
            p id={ "asking-" (listing.index) } .panel.notice {
                "Run " a href=(run_url(&listing.index)) { (listing.index) } " asks to run commands. Answer it on its page."
            }
        }
    };
    // It stands still, and each button keeps its place, so that the second of two clicks allows nothing else.
    Ok(Reply::Page(Page { title: "Allowed commands".to_owned(), url: None, content }))
}

fn entry(command: &Allowed, places: &IndexSet<String>, is_allowed: bool, key: &Key) -> Markup {
    let button = |action: &str, face: &str, is_done: bool| {
        html! { button .secondary name=(action) value=(key.sign(&subject(action, command))) disabled[is_done] { (face) } }
    };
    html! {
        li {
            form .consent method="post" action=(PATH) {
                div {
                    pre .verbatim { (quoted_with_env(&command.text, &command.env)) }
                    p .facts { @for place in places { span { "For " (place) } } }
                }
                div .choice {
                    span .badge .completed[is_allowed] { @if is_allowed { "allowed" } @else { "not allowed" } }
                    (button("allow", "Allow", is_allowed))
                    (button("revoke", "Revoke", !is_allowed))
                }
            }
        }
    }
}

impl Submission {
    pub(super) fn take(&self, service: &Service, consents: &Consents) -> Result<Reply, Problem> {
        let key = service.runs()?.key();
        match (&self.allow, &self.revoke) {
            (Some(token), None) => {
                let command = named(service)?.into_keys().find(|command| key.verify(&subject("allow", command), token));
                let changed = "No workflow names that command any more, so nothing was allowed. Load the page again.";
                consents.allow(&[command.ok_or(Problem::new(StatusCode::CONFLICT, changed))?]).map_err(unusable)?;
            }
            // If it matches none, that command is not allowed, which is what was wanted.
            (None, Some(token)) => {
                consents.revoke(|command| key.verify(&subject("revoke", command), token)).map_err(unusable)?;
            }
            _ => return Err(Problem::forged()),
        }
        Ok(Reply::see_other(PATH))
    }
}
