//! Web pages on which to watch runs and answer their questions.
//!
//! Invariants: nothing is kept between requests, so any replica can serve any of them. Users' and agents' text gets
//! into a page only through maud's escaping or [`markdown`]. Whoever mounts the router checks `Host` and `Origin`.

mod artifacts;
mod charts;
mod evidence;
mod list;
mod markdown;
mod page;
mod question;
mod run;
mod visitor;

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::{HeaderValue, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Form, Router};
use workflow_service::{Failure, Service};

use page::Problem;

pub(crate) use visitor::Visitor;

const MAX_FORM_BYTES: usize = 64 * 1024;
const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

type Shared = State<Arc<Service>>;

pub fn router(service: Arc<Service>) -> Router {
    let asset = |kind: &'static str, text: String| get(([(header::CONTENT_TYPE, kind)], text));
    let style = [include_str!("assets/style.css"), workflow_insight::graph::STYLE].concat();
    Router::new()
        .route("/", get(list_runs))
        .route("/runs/{run}", get(show_run))
        .route("/runs/{run}/answer", post(answer))
        .route("/assets/style.css", asset("text/css; charset=utf-8", style))
        .route("/assets/live.js", asset("text/javascript; charset=utf-8", include_str!("assets/live.js").into()))
        .route("/assets/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg").into()))
        .route_layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
        .route_layer(axum::middleware::map_response(harden))
        .with_state(service)
}

async fn list_runs(State(service): Shared, Query(query): Query<list::Query>) -> Response {
    blocking(move || list::page(&service, &query)).await
}

async fn show_run(
    State(service): Shared,
    Path(index): Path<String>,
    Query(query): Query<run::Query>,
    visitor: Option<Extension<Visitor>>,
) -> Response {
    blocking(move || run::page(&service, &index, &query, &Visitor::of(visitor))).await
}

async fn answer(
    State(service): Shared,
    Path(index): Path<String>,
    visitor: Option<Extension<Visitor>>,
    Form(form): Form<question::Submission>,
) -> Response {
    blocking(move || form.record(&service, &index, &Visitor::of(visitor))).await
}

async fn blocking<T: IntoResponse>(work: impl FnOnce() -> Result<T, Problem> + Send + 'static) -> Response {
    let done = tokio::task::spawn_blocking(|| work().into_response()).await;
    done.unwrap_or_else(|_| Problem::from(Failure::Panicked).into_response())
}

async fn harden(mut response: Response) -> Response {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // With `no-referrer`, browsers post our own form with `Origin: null`.
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
