//! A request that was refused before it reached the protocol or a page.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde_json::json;
use workflow_store::clock::{Clock, SystemClock};

#[derive(Debug, Clone)]
pub(super) struct Problem {
    status: StatusCode,
    message: String,
}

impl Problem {
    pub(super) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    /// The reference server's error body.
    pub(super) fn body(&self, request_id: &str) -> impl IntoResponse + use<> {
        let name = match self.status {
            StatusCode::NOT_FOUND => "NotFoundError".to_owned(),
            status => status.canonical_reason().unwrap_or_default().replace(' ', ""),
        };
        Json(json!({ "error": name, "message": self.message, "requestId": request_id, "timestamp": SystemClock.now() }))
    }
}

/// Plain text, until the layer that knows the request's id puts [`Problem::body`] in its place.
impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Extension(self.clone()), self.message).into_response()
    }
}
