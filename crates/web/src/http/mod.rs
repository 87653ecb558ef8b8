//! The HTTP transport: MCP, the dashboard, probes and metrics on one port.

mod access;
mod connections;
pub mod guard;
mod limits;
mod observe;
mod probes;
mod problem;
mod tokens;

use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Router};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::net::TcpListener;
use workflow_mcp::Handler;
use workflow_service::Service;
use workflow_telemetry::metrics;

use crate::dashboard;
use guard::Allowed;
use problem::Problem;

pub use limits::Limits;
pub use tokens::Tokens;

type Protocol = Arc<StreamableHttpService<Handler, NeverSessionManager>>;

pub struct Config {
    pub host: String,
    /// 0 is any that is free.
    pub port: u16,
    pub tokens: Tokens,
    /// Whether to listen beyond loopback although no token is set.
    pub allows_anonymous: bool,
    pub allowed: Allowed,
    pub limits: Limits,
}

/// Serves until the process is told to stop. Requests under way are finished first.
pub async fn serve(config: Config, service: Arc<Service>, handler: Handler) -> Result<()> {
    let Config { host, port, tokens, allows_anonymous, allowed, limits } = config;
    let address = resolve(&host, port)?;
    if !address.ip().is_loopback() && tokens.is_open() && !allows_anonymous {
        bail!(
            "other machines could reach {address}, and no token is set. Set WORKFLOW_SERVER_TOKEN or pass \
             --tokens FILE. If something else controls access, pass --allow-anonymous"
        );
    }
    if !service.settings.agents_may_answer && !tokens.has_roles() {
        tracing::warn!("without --tokens, an agent can answer in the dashboard as an approver would");
    }
    let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    metrics::start();

    let guarded = Router::new()
        .route("/mcp", post(mcp).with_state(protocol(handler, &limits)).route_layer(from_fn(access::may_call_tools)))
        .route("/metrics", get(async || ([(CONTENT_TYPE, metrics::MEDIA_TYPE)], metrics::render())))
        .merge(dashboard::router(service.clone()).route_layer(from_fn(access::as_visitor)))
        .route_layer(from_fn_with_state(Arc::new(limits::Gate::new(limits, tokens.are_several())), limits::admit))
        .route_layer(from_fn_with_state(Arc::new(tokens), access::authenticate))
        .route_layer(from_fn(guard::same_origin));
    let router = guarded
        .merge(probes::router(service))
        .fallback(async || Problem::new(StatusCode::NOT_FOUND, "No such route. MCP is at /mcp."))
        .layer(Extension(Arc::new(allowed)))
        .layer(from_fn(observe::observe));
    connections::serve(listener, router, limits).await
}

/// Of a name's addresses, IPv4 comes first: every client tries it, and not all try IPv6.
fn resolve(host: &str, port: u16) -> Result<SocketAddr> {
    let addresses = (host.trim_matches(['[', ']']), port).to_socket_addrs();
    let address = addresses.ok().and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6));
    address.with_context(|| format!("--host must be a name or an address of this machine, with no port, not `{host}`"))
}

fn protocol(handler: Handler, limits: &Limits) -> Protocol {
    // `guard` checks `Host` and `Origin`, for this route as for the others.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(limits.body_bytes);
    Arc::new(StreamableHttpService::new(move || Ok(handler.clone()), Arc::default(), config))
}

async fn mcp(State(protocol): State<Protocol>, request: Request) -> Response {
    let response = protocol.handle(request).await;
    let message = match response.status() {
        StatusCode::NOT_ACCEPTABLE => "`Accept` must list both application/json and text/event-stream.",
        StatusCode::UNSUPPORTED_MEDIA_TYPE => "`Content-Type` must be application/json.",
        _ => return response.into_response(),
    };
    Problem::new(response.status(), message).into_response()
}
