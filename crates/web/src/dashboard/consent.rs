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
    let (runs, allowed, named) = (service.runs()?, consents.list().map_err(unusable)?, named(service)?);
    let new: Vec<_> = named.keys().filter(|command| !allowed.contains(command)).collect();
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
        @for listing in &asking {
            p id={ "asking-" (listing.index) } .panel.notice {
                "Run " a href=(run_url(&listing.index)) { (listing.index) } " asks to run commands. Answer it on its page."
            }
        }
        section #allowed .panel {
            header { h2 { "Allowed" } }
            @if allowed.is_empty() { p .empty { "No command is allowed in this project." } }
            ul .entries { @for command in &allowed { (entry(command, named.get(command), "revoke", runs.key())) } }
        }
        section #not-allowed .panel {
            header { h2 { "Not allowed yet" } }
            @if new.is_empty() { p .empty { "The workflows and workflow-server.toml name no other command." } }
            ul .entries { @for command in new { (entry(command, named.get(command), "allow", runs.key())) } }
        }
    };
    // It stands still, so that no other command moves under the pointer.
    Ok(Reply::Page(Page { title: "Allowed commands".to_owned(), url: None, content }))
}

fn entry(command: &Allowed, places: Option<&IndexSet<String>>, action: &str, key: &Key) -> Markup {
    html! {
        li {
            form .consent method="post" action=(PATH) {
                div {
                    pre .verbatim { (quoted_with_env(&command.text, &command.env)) }
                    p .facts { @for place in places.into_iter().flatten() { span { "For " (place) } } }
                }
                button .secondary name=(action) value=(key.sign(&subject(action, command))) {
                    @if action == "allow" { "Allow" } @else { "Revoke" }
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
