//! The workspace's runs, searched, and a page at a time.

use std::num::NonZeroU32;

use axum::http::StatusCode;
use indexmap::IndexMap;
use maud::{Markup, html};
use serde::Deserialize;
use workflow_engine::Timestamp;
use workflow_service::Service;
use workflow_store::journal::{Filter, Hit};
use workflow_store::runs::Row;

use super::address::{query_string, run_url};
use super::page::{Page, Reply};
use super::problem::Problem;
use super::{standing, times, welcome};

const PAGE_SIZE: usize = 50;
const TABS: [(&str, &str); 6] = [
    ("", "All"),
    ("waiting", "Waiting"),
    ("running", "Running"),
    ("completed", "Completed"),
    ("failed", "Failed"),
    ("aborted", "Aborted"),
];

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Query {
    status: String,
    q: String,
    page: Option<NonZeroU32>,
}

pub(super) fn page(service: &Service, query: &Query) -> Result<Reply, Problem> {
    let (runs, number) = (service.runs()?, query.page.map_or(1, |number| number.get() as usize));
    let filter =
        Filter::of_search(&query.status, &query.q).map_err(|why| Problem::new(StatusCode::BAD_REQUEST, why))?;
    let hits = runs.hits(&Filter { words: filter.words.clone(), ..Filter::default() })?;
    let (total, waiting) = (in_tab(&hits, &query.status).count(), in_tab(&hits, "waiting").count());
    let offset = (number - 1) * PAGE_SIZE;
    let on_page = in_tab(&hits, &query.status).skip(offset).take(PAGE_SIZE);
    let indexes: Vec<_> = on_page.map(|hit| hit.index.clone()).collect();
    let shown = indexes.len();
    let rows = match shown {
        0 => Vec::new(),
        _ => runs.find(&Filter { indexes, ..Filter::default() })?.rows,
    };
    let is_new_project = hits.is_empty() && query.q.trim().is_empty();
    let content = html! {
        header #heading .heading {
            div {
                h1 { "Runs" }
                p .facts {
                    span { (service.world.folders.workspace().file_name().unwrap_or_default().to_string_lossy()) }
                    @if waiting > 0 { span { (waiting) " waiting for an answer" } }
                }
            }
        }
        @if is_new_project {
            (welcome::how_to_start())
        } @else {
            (finder(query, &hits))
            @if rows.is_empty() { (nothing_found(query, total)) } @else { ul #runs .panel.runs { (families(&rows, service.now())) } }
            nav #pages .pages aria-label="Pages" {
                @if number > 1 { a #newer rel="prev" href=(url(&query.status, &query.q, number - 1)) { "← Newer" } }
                @if shown > 0 && total > PAGE_SIZE { span .aside { (offset + 1) "–" (offset + shown) " of " (total) } }
                @if offset + shown < total { a #older rel="next" href=(url(&query.status, &query.q, number + 1)) { "Older →" } }
            }
        }
    };
    let title = if waiting > 0 { format!("({waiting}) Runs") } else { "Runs".to_owned() };
    Ok(Reply::Page(Page { title, url: Some(url(&query.status, &query.q, number)), content }))
}

fn url(status: &str, search: &str, number: usize) -> String {
    let number = (number > 1).then(|| number.to_string());
    format!("/{}", query_string(&[("status", Some(status)), ("q", Some(search)), ("page", number.as_deref())]))
}

fn in_tab<'h>(hits: &'h [Hit], tab: &'h str) -> impl Iterator<Item = &'h Hit> {
    hits.iter().filter(move |hit| tab.is_empty() || tab == hit.status || (tab == "waiting" && hit.is_waiting))
}

fn finder(query: &Query, hits: &[Hit]) -> Markup {
    html! {
        div #finder .finder {
            nav .tabs aria-label="Status" {
                @for (status, name) in TABS {
                    a href=(url(status, &query.q, 1)) aria-current=[(status == query.status).then_some("page")] {
                        (name) " " span .count { (in_tab(hits, status).count()) }
                    }
                }
            }
            form role="search" action="/" {
                input type="search" name="q" value=(query.q) placeholder="Words of a request, or an id" aria-label="Search runs";
                @if !query.status.is_empty() { input type="hidden" name="status" value=(query.status); }
                button .secondary { "Search" }
            }
        }
    }
}

fn nothing_found(query: &Query, total: usize) -> Markup {
    let search = query.q.trim();
    html! {
        p #empty .panel.empty {
            @if total > 0 {
                "There are no runs on this page. " a href=(url(&query.status, search, 1)) { "Go to the first" }
            } @else if search.is_empty() {
                "No run is " (query.status) "."
            } @else {
                "No " (query.status) " run has “" (search) "” in its request. " a href=(url(&query.status, "", 1)) { "Clear the search" }
            }
        }
    }
}

/// A run's sessions stand together, oldest first, where the most pressing of them would.
fn families(rows: &[Row], now: Timestamp) -> Markup {
    let mut families = IndexMap::<_, Vec<_>>::new();
    for row in rows {
        families.entry(&row.listing.run).or_default().push(row);
    }
    for family in families.values_mut() {
        family.sort_by_key(|row| (row.listing.parent.is_some(), row.listing.started_at));
    }
    html! {
        @for family in families.values() {
            @for member in family {
                (row(member, family.iter().copied().find(|other| member.listing.parent.as_ref() == Some(&other.listing.index)), now))
            }
        }
    }
}

/// `parent` is the row that it stands under.
fn row(row: &Row, parent: Option<&Row>, now: Timestamp) -> Markup {
    let Row { listing, waiting_in } = row;
    let about = if listing.request.is_empty() { &listing.slug } else { &listing.request };
    html! {
        li id={ "run-" (listing.index) } .child[parent.is_some()] .asking[listing.waiting.is_some() || waiting_in.is_some()] {
            (standing::of_row(row, now))
            div .about {
                a href=(run_url(&listing.index)) {
                    @if listing.parent.is_some() { "Child run: " (listing.workflow) } @else { (about) }
                }
                p .facts {
                    code { (listing.index) }
                    @match &listing.parent {
                        Some(above) => {
                            @if parent.is_none_or(|parent| parent.listing.request != listing.request) { span { "for “" (about) "”" } }
                            span { "under " code { (above) } }
                        },
                        None => span { (listing.workflow) },
                    }
                    @if !listing.guided { span { "classic" } }
                }
            }
            div .place {
                @if listing.status != "completed" && listing.waiting.as_ref() != Some(&listing.activity) { (listing.activity) }
                @if let Some(checkpoint) = &listing.waiting {
                    p .gate { "◆ " (checkpoint) }
                } @else if let Some(child) = waiting_in {
                    p .gate { "◆ a question in " code { (child) } }
                } @else if listing.awaits_agent {
                    p .aside { "Tell your agent to go on" }
                } @else if standing::is_undriven(listing.driven_until.map(Timestamp), now) {
                    p .aside { "Go on with " code { "run --resume" } }
                }
            }
            div .times {
                p { "Started " (times::dated(Timestamp(listing.started_at))) }
                p { "Last change " (times::ago(Timestamp(listing.updated_at), now)) }
            }
        }
    }
}
