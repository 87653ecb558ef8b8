//! The workspace's runs, a page at a time.

use std::num::NonZeroU32;

use axum::response::Html;
use indexmap::IndexMap;
use maud::{Markup, html};
use serde::Deserialize;
use workflow_engine::Timestamp;
use workflow_service::Service;
use workflow_store::journal::{Filter, Listing};

use super::page::{self, Problem, ago, badge, encoded, run_url};

const PAGE_SIZE: usize = 50;
const TABS: [(&str, &str); 5] =
    [("", "All"), ("running", "Running"), ("completed", "Completed"), ("failed", "Failed"), ("aborted", "Aborted")];

#[derive(Debug, Deserialize)]
pub(super) struct Query {
    #[serde(default)]
    status: String,
    page: Option<NonZeroU32>,
}

pub(super) fn page(service: &Service, query: &Query) -> Result<Html<String>, Problem> {
    let number = query.page.map_or(1, |number| u64::from(number.get()));
    let mut listings = service.runs()?.list(&Filter {
        status: Some(query.status.clone()).filter(|status| !status.is_empty()),
        offset: (number - 1) * PAGE_SIZE as u64,
        limit: Some(PAGE_SIZE as u64 + 1),
        ..Filter::default()
    })?;
    let has_more = listings.len() > PAGE_SIZE;
    listings.truncate(PAGE_SIZE);
    let waiting = listings.iter().filter(|listing| listing.waiting.is_some()).count();
    let page_url = |number: u64| format!("/?status={}&page={number}", encoded(&query.status));
    let content = html! {
        header .heading {
            div {
                h1 { "Runs" }
                p .facts {
                    span { (service.world.folders.workspace().file_name().unwrap_or_default().to_string_lossy()) }
                    @if waiting > 0 { span { (waiting) " waiting for an answer" } }
                }
            }
            nav .tabs aria-label="Status" {
                @for (status, name) in TABS {
                    a href={ "/?status=" (status) } aria-current=[(status == query.status).then_some("page")] { (name) }
                }
            }
        }
        @if listings.is_empty() {
            p #empty .panel.empty { "No runs here. Ask your agent to start a workflow, and it will show up." }
        } @else {
            ul #runs .panel.runs { (families(&listings)) }
        }
        nav #pages .pages aria-label="Pages" {
            @if number > 1 { a #newer rel="prev" href=(page_url(number - 1)) { "← Newer" } }
            @if has_more { a #older rel="next" href=(page_url(number + 1)) { "Older →" } }
        }
    };
    Ok(page::page(&if waiting > 0 { format!("({waiting}) Runs") } else { "Runs".to_owned() }, true, content))
}

/// A run's sessions stand together, oldest first, where the most pressing of them would.
fn families(listings: &[Listing]) -> Markup {
    let mut families = IndexMap::<_, Vec<_>>::new();
    for listing in listings {
        families.entry(&listing.run).or_default().push(listing);
    }
    for family in families.values_mut() {
        family.sort_by_key(|listing| (listing.parent.is_some(), listing.started_at));
    }
    html! {
        @for family in families.values() {
            @for listing in family {
                (row(listing, family.iter().any(|other| listing.parent.as_ref() == Some(&other.index))))
            }
        }
    }
}

fn row(listing: &Listing, is_under_parent: bool) -> Markup {
    let title = match is_under_parent {
        true => &listing.workflow,
        false if listing.request.is_empty() => &listing.slug,
        false => &listing.request,
    };
    html! {
        li id={ "run-" (listing.index) } .child[is_under_parent] .asking[listing.waiting.is_some()] {
            (badge(&listing.status, listing.waiting.is_some()))
            div .about {
                a href=(run_url(&listing.index)) { (title) }
                p .facts {
                    code { (listing.index) }
                    @if !is_under_parent { span { (listing.workflow) } }
                    @if let Some(parent) = &listing.parent { span { "under " code { (parent) } } }
                    @if !listing.guided { span { "classic" } }
                }
            }
            div .place {
                @if listing.status != "completed" { (listing.activity) }
                @if let Some(checkpoint) = &listing.waiting { p .gate { "◆ " (checkpoint) } }
            }
            (ago(Timestamp(listing.updated_at)))
        }
    }
}
