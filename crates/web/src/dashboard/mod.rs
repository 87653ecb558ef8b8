//! Web pages on which to find runs, review their work, answer their questions and steer them.
//!
//! Invariants: nothing is kept between requests, so any replica can serve any of them. Users' and agents' text gets
//! into a page only through maud's escaping or [`markdown`]. Whoever mounts the router checks `Host` and `Origin`.

mod address;
mod answer;
mod changes;
mod charts;
mod consent;
mod decisions;
mod documents;
mod evidence;
mod figures;
mod graph;
mod lines;
mod links;
mod list;
mod logs;
mod markdown;
mod note;
mod page;
mod problem;
mod question;
mod run;
pub(crate) mod sign_in;
mod standing;
mod steer;
mod timeline;
mod times;
mod visitor;
mod welcome;
mod workers;

use std::sync::Arc;

use axum::extract::rejection::FormRejection;
use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::{HeaderValue, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Form, Router};
use workflow_checkout::consent::Consents;
use workflow_service::{Failure, Service};

use address::Address;
use page::Reply;
use problem::Problem;

pub(crate) use visitor::Visitor;

/// Well past the longest note, so that one which is too long can be given back.
const MAX_FORM_BYTES: usize = 2 << 20;
const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const SCRIPTS: [(&str, &str); 7] = [
    ("/assets/live.js", include_str!("assets/live.js")),
    ("/assets/comments.js", include_str!("assets/comments.js")),
    ("/assets/countdown.js", include_str!("assets/countdown.js")),
    ("/assets/drafts.js", include_str!("assets/drafts.js")),
    ("/assets/forms.js", include_str!("assets/forms.js")),
    ("/assets/notifications.js", include_str!("assets/notifications.js")),
    ("/assets/patch.js", include_str!("assets/patch.js")),
];
const STYLES: [&str; 5] = [
    include_str!("assets/style.css"),
    include_str!("assets/list.css"),
    include_str!("assets/run.css"),
    include_str!("assets/review.css"),
    workflow_insight::graph::STYLE,
];

type Shared = State<Arc<Service>>;
type Posted<T> = Result<Form<T>, FormRejection>;

pub fn router(service: Arc<Service>) -> Router {
    finish(routes(), service)
}

/// For the user's own machine, where they also say which commands may run on it.
pub fn local_router(service: Arc<Service>, consents: Consents) -> Router {
    let routes = routes().route(consent::PATH, get(show_consent).post(change_consent));
    finish(routes, service)
        .layer(Extension(consents))
        .layer(Extension(Visitor { is_local: true, ..Visitor::default() }))
}

fn routes() -> Router<Arc<Service>> {
    let asset = |kind: &'static str, text: String| get(([(header::CONTENT_TYPE, kind)], text));
    let routes = Router::new()
        .route("/", get(list_runs))
        .route("/runs/{run}", get(show_run))
        .route("/runs/{run}/log", get(show_log))
        .route("/runs/{run}/answer", post(answer))
        .route("/runs/{run}/steer", post(steer))
        .route("/assets/style.css", asset("text/css; charset=utf-8", STYLES.concat()))
        .route("/assets/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg").into()));
    let script = |text: &str| asset("text/javascript; charset=utf-8", text.into());
    SCRIPTS.into_iter().fold(routes, |routes, (path, text)| routes.route(path, script(text)))
}

fn finish(routes: Router<Arc<Service>>, service: Arc<Service>) -> Router {
    let routes = routes.route_layer(DefaultBodyLimit::max(MAX_FORM_BYTES));
    routes.route_layer(axum::middleware::map_response(harden)).with_state(service)
}

async fn list_runs(State(service): Shared, visitor: Visitor, Query(query): Query<list::Query>) -> Response {
    respond(service, visitor, move |service, _| list::page(service, &query)).await
}

async fn show_run(State(service): Shared, visitor: Visitor, address: Address) -> Response {
    respond(service, visitor, move |service, visitor| run::page(service, visitor, &address, None)).await
}

async fn show_log(
    State(service): Shared,
    visitor: Visitor,
    Path(index): Path<String>,
    Query(query): Query<logs::Query>,
) -> Response {
    respond(service, visitor, move |service, _| logs::whole(service, &index, &query)).await
}

async fn answer(State(service): Shared, visitor: Visitor, from: Address, form: Posted<answer::Submission>) -> Response {
    respond(service, visitor, move |service, visitor| form?.take(service, visitor, &from)).await
}

async fn steer(State(service): Shared, visitor: Visitor, from: Address, form: Posted<steer::Submission>) -> Response {
    respond(service, visitor, move |service, visitor| form?.take(service, visitor, &from)).await
}

async fn show_consent(State(service): Shared, visitor: Visitor, Extension(consents): Extension<Consents>) -> Response {
    respond(service, visitor, move |service, _| consent::page(service, &consents)).await
}

async fn change_consent(
    State(service): Shared,
    visitor: Visitor,
    Extension(consents): Extension<Consents>,
    form: Posted<consent::Submission>,
) -> Response {
    respond(service, visitor, move |service, _| form?.take(service, &consents)).await
}

async fn respond(
    service: Arc<Service>,
    visitor: Visitor,
    work: impl FnOnce(&Service, &Visitor) -> Result<Reply, Problem> + Send + 'static,
) -> Response {
    let shown_to = visitor.clone();
    let done = tokio::task::spawn_blocking(move || match work(&service, &visitor) {
        Ok(Reply::Page(page)) => page.framed(&service, &visitor).into_response(),
        Ok(Reply::Other(response)) => response,
        Err(problem) => problem.page_for(&visitor),
    });
    done.await.unwrap_or_else(|_| Problem::from(Failure::Panicked).page_for(&shown_to))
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
