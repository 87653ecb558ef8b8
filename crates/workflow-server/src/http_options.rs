//! The settings of `--transport http`.

use std::num::IntErrorKind::PosOverflow;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use axum::http::Uri;
use axum::http::uri::Authority;
use workflow_web::http::guard::Allowed;
use workflow_web::http::{Config, Limits, Tokens};

use crate::environment::{setting, variable};

const DEFAULT_PORT: u16 = 3000;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "With --transport http")]
pub(crate) struct HttpOptions {
    /// The address to listen on [env: HOST] [default: localhost]
    #[arg(long, value_name = "NAME")]
    host: Vec<String>,
    /// A number, or `auto` for any free port [env: PORT] [default: 3000]
    #[arg(long, value_name = "PORT", allow_negative_numbers = true)]
    port: Vec<String>,
    /// A file with a line `NAME ROLE TOKEN` for each token. For one token with every right, set WORKFLOW_SERVER_TOKEN
    /// [env: WORKFLOW_SERVER_TOKENS_FILE]
    #[arg(long, value_name = "FILE")]
    tokens: Vec<String>,
    /// Listen beyond loopback although no token is set [env: WORKFLOW_SERVER_ALLOW_ANONYMOUS=true]
    #[arg(long)]
    allow_anonymous: bool,
    /// Further names that clients reach the server by, or `*` [env: WORKFLOW_SERVER_ALLOWED_HOSTS]
    #[arg(long, value_name = "NAME,...")]
    allow_host: Vec<String>,
    /// Further origins to take requests from [env: WORKFLOW_SERVER_ALLOWED_ORIGINS]
    #[arg(long, value_name = "URL,...")]
    allow_origin: Vec<String>,
    /// The longest request body [env: WORKFLOW_SERVER_MAX_BODY_BYTES] [default: 4194304]
    #[arg(long, value_name = "N", hide_short_help = true)]
    max_body_bytes: Vec<String>,
    /// Requests a second for each token [env: WORKFLOW_SERVER_MAX_RATE] [default: 20000]
    #[arg(long, value_name = "N", hide_short_help = true)]
    max_rate: Vec<String>,
    /// Requests under way at once [env: WORKFLOW_SERVER_MAX_REQUESTS] [default: 256]
    #[arg(long, value_name = "N", hide_short_help = true)]
    max_requests: Vec<String>,
    /// Past this many connections, the longest unused is closed [env: WORKFLOW_SERVER_MAX_CONNECTIONS] [default: 512]
    #[arg(long, value_name = "N", hide_short_help = true)]
    max_connections: Vec<String>,
    /// How long to wait for a request's head, and then for its body [env: WORKFLOW_SERVER_IDLE_SECONDS] [default: 75]
    #[arg(long, value_name = "N", hide_short_help = true)]
    idle_seconds: Vec<String>,
}

impl HttpOptions {
    pub(crate) fn config(&self) -> Result<Config> {
        Ok(Config {
            tokens: self.tokens()?,
            limits: self.limits()?,
            allowed: self.allowed()?,
            host: self.host(),
            port: self.port()?,
            allows_anonymous: self.allows_anonymous(),
        })
    }

    fn host(&self) -> String {
        setting(&self.host, &["HOST"]).unwrap_or_else(|| "localhost".to_owned())
    }

    /// What is not a positive integer gives the default, as it does for the reference server. 0 stands for `auto`.
    fn port(&self) -> Result<u16> {
        let Some(text) = setting(&self.port, &["PORT"]) else { return Ok(DEFAULT_PORT) };
        match text.parse::<u16>() {
            Ok(port @ 1..) => Ok(port),
            Err(error) if *error.kind() == PosOverflow => bail!("--port must be at most {}, not {text}", u16::MAX),
            _ if text.eq_ignore_ascii_case("auto") => Ok(0),
            _ => {
                tracing::warn!(port = text, "ignored, since it is neither a positive integer nor `auto`");
                Ok(DEFAULT_PORT)
            }
        }
    }

    fn allows_anonymous(&self) -> bool {
        let is_true = |value: String| value == "1" || value.eq_ignore_ascii_case("true");
        self.allow_anonymous || variable("WORKFLOW_SERVER_ALLOW_ANONYMOUS").is_some_and(is_true)
    }

    fn tokens(&self) -> Result<Tokens> {
        match (variable("WORKFLOW_SERVER_TOKEN"), setting(&self.tokens, &["WORKFLOW_SERVER_TOKENS_FILE"])) {
            (Some(_), Some(_)) => bail!("WORKFLOW_SERVER_TOKEN and --tokens are both set. Keep one"),
            (Some(token), None) => Tokens::shared(&token).context("cannot use WORKFLOW_SERVER_TOKEN"),
            (None, Some(file)) => Tokens::read(Path::new(&file)),
            (None, None) => Ok(Tokens::open()),
        }
    }

    fn allowed(&self) -> Result<Allowed> {
        let host_name = |name: String| {
            let authority = name.parse::<Authority>();
            let authority = authority.with_context(|| format!("--allow-host takes a host's name, not `{name}`"))?;
            Ok(authority.host().to_owned())
        };
        let origin = |url: String| {
            let origin = url.trim_end_matches('/');
            let is_origin = origin.parse::<Uri>().is_ok_and(|uri| uri.scheme().is_some() && uri.path() == "/");
            ensure!(is_origin, "--allow-origin takes a URL with no path, such as https://example.com, not `{url}`");
            Ok(origin.to_owned())
        };
        let hosts = list(&self.allow_host, "WORKFLOW_SERVER_ALLOWED_HOSTS").map(host_name);
        Ok(Allowed {
            hosts: hosts.chain([Ok(self.host())]).collect::<Result<_>>()?,
            origins: list(&self.allow_origin, "WORKFLOW_SERVER_ALLOWED_ORIGINS").map(origin).collect::<Result<_>>()?,
        })
    }

    fn limits(&self) -> Result<Limits> {
        Ok(Limits {
            body_bytes: limit("max-body-bytes", &self.max_body_bytes, 4 << 20)? as usize,
            rate: limit("max-rate", &self.max_rate, 20_000)?,
            requests: limit("max-requests", &self.max_requests, 256)? as usize,
            connections: limit("max-connections", &self.max_connections, 512)? as usize,
            idle: Duration::from_secs(limit("idle-seconds", &self.idle_seconds, 75)?.into()),
        })
    }
}

fn list(flags: &[String], name: &str) -> impl Iterator<Item = String> {
    let text = setting(&[flags.join(",")], &[name]).unwrap_or_default();
    let items: Vec<_> = text.split([',', ' ']).filter(|item| !item.is_empty()).map(str::to_owned).collect();
    items.into_iter()
}

fn limit(flag: &str, given: &[String], default: u32) -> Result<u32> {
    let name = format!("WORKFLOW_SERVER_{}", flag.to_uppercase().replace('-', "_"));
    let Some(text) = setting(given, &[&name]) else { return Ok(default) };
    let number = text.parse().ok().filter(|number| *number > 0);
    number.with_context(|| format!("--{flag} ({name}) must be a whole number from 1 to {}, not `{text}`", u32::MAX))
}
