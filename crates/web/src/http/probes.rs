//! `/health` and `/ready`. They need no token, so the reasons for a failed check go only to the log.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use workflow_service::{Readiness, Service};

#[derive(Clone)]
struct Probe {
    service: Arc<Service>,
    /// When the last check ended, and what it found.
    last: Arc<Mutex<Option<(Instant, Readiness)>>>,
}

pub(super) fn router(service: Arc<Service>) -> Router {
    let probe = Probe { service, last: Arc::default() };
    // A replica that cannot serve says why as it starts.
    tokio::spawn(probe.clone().check());
    Router::new()
        .route("/health", get(async || Json(json!({ "status": "ok" }))))
        .route("/ready", get(ready).with_state(probe))
}

async fn ready(State(probe): State<Probe>) -> (StatusCode, Json<Value>) {
    let readiness = probe.check().await;
    let (code, status) =
        if readiness.is_ready() { (StatusCode::OK, "ready") } else { (StatusCode::SERVICE_UNAVAILABLE, "not-ready") };
    let mut body = json!({ "status": status, "checks": readiness.checks });
    if !readiness.locked_folders.is_empty() {
        body["lockedFolders"] = readiness.locked_folders.len().into();
    }
    (code, Json(body))
}

impl Probe {
    /// Those who ask while a check is under way share its result, so a flood of them holds one thread.
    async fn check(self) -> Readiness {
        let asked = Instant::now();
        let mut last = self.last.lock_owned().await;
        if let Some((_, shared)) = last.as_ref().filter(|(ended, _)| *ended > asked) {
            return shared.clone();
        }
        let checking = tokio::task::spawn_blocking(move || {
            let readiness = self.service.readiness();
            if last.as_ref().is_none_or(|(_, earlier)| earlier.checks != readiness.checks) {
                report(&readiness);
            }
            *last = Some((Instant::now(), readiness.clone()));
            readiness
        });
        checking.await.expect("checks do not panic")
    }
}

fn report(readiness: &Readiness) {
    if readiness.is_ready() {
        tracing::info!("ready");
    } else {
        let checks = json!(readiness.checks);
        tracing::warn!(%checks, reason = readiness.store_fault, "not ready");
    }
}
