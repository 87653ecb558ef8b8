//! The address of a run's page, which also says what its reader has open.

use axum::extract::{FromRequestParts, Path, Query};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Address {
    /// The session in the path.
    #[serde(skip)]
    pub(super) index: String,
    /// For a form, the session on whose page it stood, if that is another.
    pub(super) page: Option<String>,
    pub(super) file: Option<String>,
    /// The question that was open when `file` was chosen. A later one opens its own document.
    pub(super) at: Option<String>,
    /// Shows Markdown as it is written.
    pub(super) source: bool,
    /// A changed file to show although it is long.
    pub(super) change: Option<String>,
}

impl Address {
    pub(super) fn url(&self) -> String {
        run_url(&self.index) + &self.query(None)
    }

    /// Where a form on this page posts something about a session.
    pub(super) fn action(&self, session: &str, action: &str) -> String {
        format!("{}/{action}{}", run_url(session), self.query(Some(&*self.index).filter(|page| *page != session)))
    }

    /// The page that a form was posted from.
    pub(super) fn origin(&self) -> Self {
        Self { index: self.page.clone().unwrap_or_else(|| self.index.clone()), page: None, ..self.clone() }
    }

    pub(super) fn with_file(&self, name: &str) -> Self {
        Self { file: Some(name.to_owned()), source: false, ..self.clone() }
    }

    fn query(&self, page: Option<&str>) -> String {
        query_string(&[
            ("file", self.file.as_deref()),
            ("at", self.at.as_deref().filter(|_| self.file.is_some())),
            ("source", self.source.then_some("true")),
            ("change", self.change.as_deref()),
            ("page", page),
        ])
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Address {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Response> {
        let Path(index) = Path::from_request_parts(parts, state).await.map_err(IntoResponse::into_response)?;
        let Query(address) = Query::<Self>::try_from_uri(&parts.uri).map_err(IntoResponse::into_response)?;
        Ok(Self { index, ..address })
    }
}

pub(super) fn encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

pub(super) fn run_url(index: &str) -> String {
    format!("/runs/{}", encoded(index))
}

/// With its `?`, unless no name has a value.
pub(super) fn query_string(pairs: &[(&str, Option<&str>)]) -> String {
    let given = pairs.iter().filter_map(|(name, value)| Some((name, value.filter(|value| !value.is_empty())?)));
    let pairs: Vec<_> = given.map(|(name, value)| format!("{name}={}", encoded(value))).collect();
    if pairs.is_empty() { String::new() } else { format!("?{}", pairs.join("&")) }
}
