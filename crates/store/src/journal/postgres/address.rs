//! Turns a `postgres://` URL into connection settings.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::Host;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls;

/// With these, the kernel closes a connection whose peer vanished without a word, as in a failover.
const KEEPALIVE_IDLE: Duration = Duration::from_secs(5);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(1);
const UNACKNOWLEDGED_LIMIT: Duration = Duration::from_secs(10);

pub(super) struct Address {
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
}

impl Address {
    /// The error never holds the password.
    pub(super) fn parse(url: &str) -> Result<Address, String> {
        let url = url.trim();
        // Otherwise the end of a password could pass for the host, which messages name.
        if url.split_once('@').is_some_and(|(credentials, rest)| credentials.contains('?') || rest.contains('@')) {
            return Err("in a user name, password or parameter, write `@` as %40 and `?` as %3F".into());
        }
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        // The driver knows neither `sslrootcert` nor the modes that verify.
        let (mut mode, mut root_certificate, mut others) = (None, None, Vec::new());
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            match parameter.split_once('=') {
                Some(("sslmode", value)) => mode = Some(value),
                Some(("sslrootcert", value)) => root_certificate = Some(percent_decode_str(value).decode_utf8_lossy()),
                _ => others.push(parameter),
            }
        }
        let mut config: Config =
            format!("{base}?{}", others.join("&")).parse().map_err(|error| super::describe(&error))?;
        let (mode, tls) = tls::configure(mode, root_certificate.as_deref())?;
        config.ssl_mode(mode);
        if config.get_application_name().is_none() {
            config.application_name("workflow-server");
        }
        if config.get_tcp_user_timeout().is_none() && config.get_keepalives_interval().is_none() {
            config.keepalives_idle(KEEPALIVE_IDLE).keepalives_interval(KEEPALIVE_INTERVAL);
            config.tcp_user_timeout(UNACKNOWLEDGED_LIMIT);
        }
        Ok(Address { config, tls })
    }

    /// `host:port/database`, for messages.
    pub(super) fn label(&self) -> String {
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            Some(Host::Unix(directory)) => directory.display().to_string(),
            None => self.config.get_hostaddrs().first().map(ToString::to_string).unwrap_or_default(),
        };
        let port = self.config.get_ports().first().unwrap_or(&5432);
        format!("{host}:{port}/{}", self.config.get_dbname().unwrap_or_default())
    }
}
