//! Keeps other sites' pages out: those that post across origins, and those whose name was pointed at this machine.

use std::sync::Arc;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::problem::Problem;

const LOOPBACK_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

/// What a deployment allows besides the loopback names. It travels as an `Arc` in the request's extensions.
#[derive(Debug, Default)]
pub struct Allowed {
    /// Names with no port, or `*` for any.
    pub hosts: Vec<String>,
    pub origins: Vec<String>,
}

/// Middleware, for `axum::middleware::from_fn`, that gives 403 for a foreign `Host` or `Origin`.
pub async fn same_origin(request: Request, next: Next) -> Response {
    let allowed = request.extensions().get::<Arc<Allowed>>().cloned().unwrap_or_default();
    let headers = request.headers();
    let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = header(HOST).unwrap_or_default();
    let refusal = if !allowed.has_host(host) {
        "This server does not go by the name in `Host`. Use localhost, or serve with --allow-host NAME."
    } else if header(ORIGIN).is_some_and(|origin| !allowed.has_origin(origin, host)) {
        "Pages from this `Origin` may not call this server. To let them, serve with --allow-origin URL."
    } else {
        return next.run(request).await;
    };
    Problem::new(StatusCode::FORBIDDEN, refusal).into_response()
}

impl Allowed {
    fn has_host(&self, host: &str) -> bool {
        let Some(authority) = host.parse::<Authority>().ok().filter(|_| !host.contains('@')) else { return false };
        let mut names = LOOPBACK_NAMES.into_iter().chain(self.hosts.iter().map(String::as_str));
        names.any(|name| name == "*" || name.eq_ignore_ascii_case(authority.host()))
    }

    /// Another port on the same machine is another program, so it is foreign too.
    fn has_origin(&self, origin: &str, host: &str) -> bool {
        let authority = origin.strip_prefix("http://").or_else(|| origin.strip_prefix("https://"));
        authority.is_some_and(|authority| authority.eq_ignore_ascii_case(host))
            || self.origins.iter().any(|allowed| allowed.eq_ignore_ascii_case(origin))
    }
}
