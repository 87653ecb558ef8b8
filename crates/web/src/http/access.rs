//! Who is asking, and what their role lets them do.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::header::{ACCEPT, AUTHORIZATION, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{AppendHeaders, IntoResponse, Response};
use data_encoding::BASE64;
use workflow_mcp::Sender;

use super::problem::Problem;
use super::tokens::{Holder, Role, Tokens};
use crate::dashboard::{Visitor, sign_in};

pub(super) async fn authenticate(State(tokens): State<Arc<Tokens>>, mut request: Request, next: Next) -> Response {
    // Taken out, so that nothing further in can log it.
    let token = request.headers_mut().remove(AUTHORIZATION).as_ref().and_then(token_in);
    let Some(holder) = tokens.holder(token.as_deref()) else { return challenge(&request, token.is_some()) };
    tracing::Span::current().record("caller", holder.name.as_deref());
    request.extensions_mut().insert(holder.clone());
    next.run(request).await
}

/// A browser sends the token as the password of `Basic`, with any user name.
fn token_in(header: &HeaderValue) -> Option<String> {
    let (scheme, credentials) = header.to_str().ok()?.split_once(' ')?;
    match scheme.to_lowercase().as_str() {
        "bearer" => Some(credentials.trim().to_owned()),
        "basic" => {
            let pair = String::from_utf8(BASE64.decode(credentials.trim().as_bytes()).ok()?).ok()?;
            Some(pair.split_once(':')?.1.trim().to_owned())
        }
        _ => None,
    }
}

fn challenge(request: &Request, gave_token: bool) -> Response {
    let (is_for_agent, headers) = (request.uri().path() == "/mcp", request.headers());
    // `Basic` has a browser put up its sign-in box, which a page that is only updating itself must not.
    let is_for_person = !is_for_agent && !headers.contains_key("x-requested-with");
    let schemes: &[_] = if is_for_person { &["Basic", "Bearer"] } else { &["Bearer"] };
    let challenges = schemes.iter().map(|scheme| (WWW_AUTHENTICATE, format!("{scheme} realm=\"workflow-server\"")));
    let wants_page = headers.get(ACCEPT).is_some_and(|kinds| kinds.as_bytes().starts_with(b"text/html"));
    if is_for_person && wants_page {
        return (StatusCode::UNAUTHORIZED, AppendHeaders(challenges), sign_in::page(gave_token)).into_response();
    }
    let message = "The token is missing or unknown. Send `Authorization: Bearer TOKEN`, or in a browser give it as \
                   the password.";
    (AppendHeaders(challenges), Problem::new(StatusCode::UNAUTHORIZED, message)).into_response()
}

pub(super) async fn may_call_tools(
    Extension(holder): Extension<Arc<Holder>>,
    mut request: Request,
    next: Next,
) -> Response {
    if holder.role == Role::Viewer {
        let message = "A viewer's token only reads the dashboard and /metrics. Calling tools takes an agent's.";
        return Problem::new(StatusCode::FORBIDDEN, message).into_response();
    }
    let approver = holder.name.clone().filter(|_| holder.role == Role::Approver);
    request.extensions_mut().insert(Sender { approver, span: tracing::Span::current() });
    next.run(request).await
}

pub(super) async fn as_visitor(
    Extension(holder): Extension<Arc<Holder>>,
    mut request: Request,
    next: Next,
) -> Response {
    let signed_in = match &holder.name {
        Some(name) => Some(format!("as {name} ({})", holder.role.name())),
        None => holder.has_token.then(|| "with the shared token".to_owned()),
    };
    let may_answer = holder.role == Role::Approver;
    request.extensions_mut().insert(Visitor { name: holder.name.clone(), signed_in, may_answer, is_local: false });
    next.run(request).await
}
