//! Opens a connection as libpq does: each server in turn, with or without TLS, until one is of the kind wanted.

use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_postgres::Client;
use tokio_postgres::config::{LoadBalanceHosts, SslMode};

use super::failure::describe;
use super::parameters::Parameters;
use super::servers::{Server, servers};
use super::tls::Tls;

/// For each server, unless `connect_timeout` says otherwise.
const CONNECT_LIMIT: Duration = Duration::from_secs(5);

/// What a server is not taken for, and the query that is true if it is that.
type Unwanted = (&'static str, &'static str);

const READ_ONLY: Unwanted = ("read-only", "SELECT current_setting('transaction_read_only')::boolean");
const WRITABLE: Unwanted = ("not read-only", "SELECT NOT current_setting('transaction_read_only')::boolean");
const STANDBY: Unwanted = ("a standby", "SELECT pg_is_in_recovery()");
const PRIMARY: Unwanted = ("not a standby", "SELECT NOT pg_is_in_recovery()");
/// Each value of `target_session_attrs`, with what it passes over on each round of the servers.
const ROUNDS: [(&str, &[Option<Unwanted>]); 6] = [
    ("any", &[None]),
    ("read-write", &[Some(READ_ONLY)]),
    ("read-only", &[Some(WRITABLE)]),
    ("primary", &[Some(STANDBY)]),
    ("standby", &[Some(PRIMARY)]),
    ("prefer-standby", &[Some(PRIMARY), None]),
];

pub(super) struct Connector {
    servers: Vec<Server>,
    tls: Tls,
    rounds: &'static [Option<Unwanted>],
}

/// Closed when dropped, even in the middle of a statement.
pub(super) struct Connection {
    pub(super) client: Client,
    task: JoinHandle<()>,
}

pub(super) struct Unreached {
    pub(super) cause: String,
    /// False for a refusal, such as for too many connections.
    pub(super) is_away: bool,
}

impl Connector {
    pub(super) fn new(parameters: &Parameters) -> Result<Self, String> {
        parameters.choice("gssencmode", &[("disable", ()), ("prefer", ())])?;
        let rounds = parameters.choice("target_session_attrs", &ROUNDS)?.unwrap_or(&[None]);
        parameters.choice("channel_binding", &[("disable", ()), ("prefer", ()), ("require", ())])?;
        let servers = servers(parameters)?;
        let tls = Tls::new(parameters, servers.iter().any(|server| !server.is_socket))?;
        Ok(Self { servers, tls, rounds })
    }

    /// `host:port/database`, for messages.
    pub(super) fn label(&self) -> String {
        let servers: Vec<_> = self.servers.iter().map(|server| server.label.as_str()).collect();
        format!("{}/{}", servers.join(","), self.servers[0].config.get_dbname().unwrap_or_default())
    }

    pub(super) async fn connect(&self) -> Result<Connection, Unreached> {
        self.connect_within(CONNECT_LIMIT).await
    }

    pub(super) async fn connect_within(&self, default_limit: Duration) -> Result<Connection, Unreached> {
        let mut servers: Vec<_> = self.servers.iter().collect();
        if servers[0].config.get_load_balance_hosts() == LoadBalanceHosts::Random {
            servers.sort_by_cached_key(|_| getrandom::u64().unwrap_or_default());
        }
        let (mut causes, mut is_away) = (Vec::new(), true);
        for unwanted in self.rounds {
            for server in &servers {
                let limit = server.config.get_connect_timeout().copied().unwrap_or(default_limit);
                let unreached = match timeout(limit, self.vetted(server, *unwanted)).await {
                    Ok(Ok(connection)) => return Ok(connection),
                    Ok(Err(unreached)) => unreached,
                    Err(_) => Unreached { cause: "it does not answer".into(), is_away: true },
                };
                let name = if servers.len() > 1 { format!("{}: ", server.label) } else { String::new() };
                causes.push(name + &unreached.cause);
                is_away &= unreached.is_away;
            }
        }
        Err(Unreached { cause: causes.join("; "), is_away })
    }

    async fn vetted(&self, server: &Server, unwanted: Option<Unwanted>) -> Result<Connection, Unreached> {
        let connection = self.negotiate(server).await?;
        if let Some((what, query)) = unwanted
            && connection.client.query_typed_one(query, &[]).await?.try_get::<_, bool>(0)?
        {
            return Err(Unreached { cause: format!("it is {what} (target_session_attrs)"), is_away: false });
        }
        Ok(connection)
    }

    async fn negotiate(&self, server: &Server) -> Result<Connection, Unreached> {
        let first = match self.open(server, if server.is_socket { SslMode::Disable } else { self.tls.first() }).await {
            Ok(connection) => return Ok(connection),
            Err(error) => error,
        };
        let Some(mode) = self.tls.after(&first).filter(|_| !server.is_socket) else { return Err(first.into()) };
        let first = Unreached::from(first);
        let second = self.open(server, mode).await.map_err(Unreached::from).map_err(|second| Unreached {
            cause: if first.cause == second.cause {
                second.cause
            } else {
                format!("{}; {}", first.cause, second.cause)
            },
            is_away: second.is_away,
        })?;
        if mode == SslMode::Disable {
            tracing::warn!(cause = first.cause, "connected to the database without TLS, as sslmode=prefer allows");
        }
        Ok(second)
    }

    async fn open(&self, server: &Server, mode: SslMode) -> Result<Connection, tokio_postgres::Error> {
        let (client, traffic) = server.config.clone().ssl_mode(mode).connect(self.tls.connector.clone()).await?;
        let task = tokio::spawn(async {
            traffic
                .await
                .unwrap_or_else(|error| tracing::warn!(error = describe(&error), "a database connection broke"));
        });
        Ok(Connection { client, task })
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl From<tokio_postgres::Error> for Unreached {
    fn from(error: tokio_postgres::Error) -> Self {
        Self { cause: describe(&error), is_away: error.code().is_none() }
    }
}
