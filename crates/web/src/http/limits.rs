//! Refuses what is too large, too slow or too frequent, before any work is done for it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::Extension;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{CONNECTION, EXPECT, RETRY_AFTER};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::problem::Problem;
use super::tokens::Holder;

/// A token may use this much of its rate in advance.
const BURST: Duration = Duration::from_secs(1);
/// How long the rest of a refused body is read and dropped.
const LINGER: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub body_bytes: usize,
    /// Requests a second, for each token.
    pub rate: u32,
    /// Requests under way at once.
    pub requests: usize,
    pub connections: usize,
    pub idle: Duration,
}

/// What a token has used.
#[derive(Default)]
pub(super) struct Allowance {
    /// The time up to which it has spent its rate.
    spent_until: Mutex<Option<Instant>>,
    under_way: AtomicUsize,
}

impl Allowance {
    fn take(&self, rate: u32) -> bool {
        let (mut spent_until, now) = (self.spent_until.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
        let next = spent_until.map_or(now, |until| until.max(now)) + Duration::from_secs(1) / rate;
        let is_allowed = next <= now + BURST;
        if is_allowed {
            *spent_until = Some(next);
        }
        is_allowed
    }
}

pub(super) struct Gate {
    limits: Limits,
    places: Arc<Semaphore>,
    /// Whether there is more than one token.
    is_shared: bool,
}

/// One request under way.
struct Place {
    holder: Arc<Holder>,
    _permit: OwnedSemaphorePermit,
}

impl Gate {
    pub(super) fn new(limits: Limits, is_shared: bool) -> Self {
        Self { limits, places: Arc::new(Semaphore::new(limits.requests)), is_shared }
    }

    /// A token may take three quarters of the places that the others leave, so that it cannot shut them out.
    fn place_for(&self, holder: Arc<Holder>) -> Result<Place, String> {
        let requests = self.limits.requests;
        let permit = self.places.clone().try_acquire_owned();
        let permit = permit.map_err(|_| format!("The server has {requests} requests under way (--max-requests)."))?;
        let earlier = holder.allowance.under_way.fetch_add(1, Ordering::Relaxed);
        let place = Place { holder, _permit: permit };
        if self.is_shared && earlier > 0 && earlier >= 3 * self.places.available_permits() {
            return Err(format!("This token has {earlier} requests under way, which is its share of --max-requests."));
        }
        Ok(place)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.holder.allowance.under_way.fetch_sub(1, Ordering::Relaxed);
    }
}

pub(super) async fn admit(
    State(gate): State<Arc<Gate>>,
    Extension(holder): Extension<Arc<Holder>>,
    request: Request,
    next: Next,
) -> Response {
    let rate = gate.limits.rate;
    if !holder.allowance.take(rate) {
        return too_many(format!("This token may make {rate} requests a second (--max-rate)."));
    }
    let place = match gate.place_for(holder) {
        Ok(place) => Arc::new(place),
        Err(reason) => return too_many(reason),
    };
    let (mut parts, mut body) = request.into_parts();
    // A tool call takes a moment to end when its client hangs up, and keeps its place through this copy.
    parts.extensions.insert(place.clone());
    match read(&mut body, &gate.limits).await {
        Ok(bytes) => next.run(Request::from_parts(parts, bytes.into())).await,
        Err(problem) => {
            // A client that waits for leave to send would take our reading for that.
            if !parts.headers.contains_key(EXPECT) {
                tokio::spawn(discard(body));
            }
            ([(CONNECTION, "close")], problem).into_response()
        }
    }
}

/// Many clients send the whole body before they read, and would see a broken pipe in place of the refusal.
async fn discard(mut body: Body) {
    let _ = tokio::time::timeout(LINGER, async { while let Some(Ok(_)) = body.frame().await {} }).await;
}

fn too_many(reason: String) -> Response {
    let problem = Problem::new(StatusCode::TOO_MANY_REQUESTS, format!("{reason} Try again in a second."));
    ([(RETRY_AFTER, "1")], problem).into_response()
}

async fn read(body: &mut Body, &Limits { body_bytes, idle, .. }: &Limits) -> Result<Bytes, Problem> {
    let too_large = || {
        let message =
            format!("The body is over {body_bytes} bytes (--max-body-bytes). Pass long text as a file's path.");
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    if body.size_hint().lower() > body_bytes as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(idle, Limited::new(body, body_bytes).collect()).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(_)) => Err(Problem::new(StatusCode::BAD_REQUEST, "The body broke off. Send the request again.")),
        Err(_) => {
            let message = format!("The body did not arrive within {} s (--idle-seconds).", idle.as_secs());
            Err(Problem::new(StatusCode::REQUEST_TIMEOUT, message))
        }
    }
}
