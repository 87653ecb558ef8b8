//! Gives each request an id, a line in the log and a count in the metrics.

use std::time::Instant;

use axum::extract::{MatchedPath, Request};
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use tracing::Instrument;
use tracing::field::Empty;
use workflow_store::key::random_id;
use workflow_telemetry::metrics;

use super::problem::Problem;

const REQUEST_ID: &str = "x-request-id";
const MAX_ID_BYTES: usize = 200;

pub(super) async fn observe(request: Request, next: Next) -> Response {
    let given = request.headers().get(REQUEST_ID).and_then(|id| id.to_str().ok());
    let id = given.filter(|id| (1..=MAX_ID_BYTES).contains(&id.len())).map_or_else(random_id, str::to_owned);
    // The route's pattern stands for the path, which holds whatever the client put there.
    let route = request.extensions().get::<MatchedPath>().cloned();
    let route = route.as_ref().map_or("other", MatchedPath::as_str);
    let (method, started) = (request.method().clone(), Instant::now());
    let span = tracing::error_span!("request", id, caller = Empty, tool = Empty, run = Empty);

    let (mut head, body) = next.run(request).instrument(span.clone()).await.into_parts();
    let (status, elapsed) = (head.status.as_u16(), started.elapsed());
    metrics::request(route, status, elapsed);
    let ms = elapsed.as_micros() as f64 / 1000.0;
    // Agents' requests, changes and refusals. The rest is polling.
    if method.is_safe() && !head.status.is_client_error() {
        tracing::debug!(parent: &span, %method, route, status, ms, "request");
    } else {
        tracing::info!(parent: &span, %method, route, status, ms, "request");
    }

    let mut response = match head.extensions.remove::<Problem>() {
        Some(problem) => {
            head.headers.remove(CONTENT_TYPE);
            head.headers.remove(CONTENT_LENGTH);
            (head, problem.body(&id)).into_response()
        }
        None => Response::from_parts(head, body),
    };
    response.headers_mut().insert(REQUEST_ID, id.parse().expect("the id came from a header, or is a UUID"));
    response
}
