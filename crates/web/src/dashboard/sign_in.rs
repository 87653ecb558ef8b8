//! What a browser shows when it has no token that the server knows. Such a browser cannot load the style sheet either.

use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY};
use axum::response::IntoResponse;
use data_encoding::BASE64;
use maud::{PreEscaped, html};
use sha2::{Digest, Sha256};

use super::page::html_document;

const STYLE: &str = ":root { color-scheme: light dark } \
                     body { max-width: 36em; margin: 15vh auto; padding: 0 24px; font: 15px/1.5 system-ui, sans-serif }";

pub(crate) fn page(gave_token: bool) -> impl IntoResponse {
    let title = if gave_token { "That token is not accepted" } else { "You are not signed in" };
    let body = html! {
        main {
            h1 { (title) }
            p { "When your browser asks, give any user name, and your access token as the password." }
            p { "If you did, the token is wrong or has been revoked. Whoever runs this server can give you another." }
            p { a href="" { "Sign in again" } }
        }
    };
    let document = html_document(title, html! { style { (PreEscaped(STYLE)) } }, body);
    let hash = BASE64.encode(&Sha256::digest(STYLE));
    let policy = format!("default-src 'none'; style-src 'sha256-{hash}'; frame-ancestors 'none'");
    ([(CONTENT_SECURITY_POLICY, policy), (CACHE_CONTROL, "no-store".to_owned())], document)
}
