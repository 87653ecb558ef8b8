use std::convert::Infallible;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use serde_json::{Value, json};

/// Who is looking, as a request extension. Without one, they have no name and may answer.
#[derive(Debug, Clone)]
pub(crate) struct Visitor {
    pub(crate) name: Option<String>,
    /// Completes "Signed in", where there is a sign-in.
    pub(crate) signed_in: Option<String>,
    /// And steer.
    pub(crate) may_answer: bool,
    /// Whether the commands that a run names would run on their own machine.
    pub(crate) is_local: bool,
}

impl Default for Visitor {
    fn default() -> Self {
        Self { name: None, signed_in: None, may_answer: true, is_local: false }
    }
}

impl Visitor {
    /// What a form's token is the signature of. Another site can post here, but cannot read the page that holds it.
    pub(super) fn subject(&self, action: &str, index: &str, detail: Value) -> Vec<u8> {
        json!([format!("dashboard {action}"), index, detail, self.name]).to_string().into_bytes()
    }
}

impl<S: Sync> FromRequestParts<S> for Visitor {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(parts.extensions.get().cloned().unwrap_or_default())
    }
}
