//! The driver's settings for each server that the parameters name.

use std::path::Path;
use std::time::Duration;

use tokio_postgres::Config;

use super::failure::describe;
use super::parameters::Parameters;
use super::password_file;

/// With these, the kernel closes a connection whose peer vanished without a word, as in a failover.
const KEEPALIVE_IDLE: Duration = Duration::from_secs(5);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(1);
const UNACKNOWLEDGED_LIMIT: Duration = Duration::from_secs(10);

/// The driver reads these as libpq does.
const PASSED_ON: [&str; 12] = [
    "options",
    "application_name",
    "channel_binding",
    "sslnegotiation",
    "connect_timeout",
    "load_balance_hosts",
    "tcp_user_timeout",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_count",
    "keepalives_retries",
];

pub(super) struct Server {
    pub(super) config: Config,
    pub(super) is_socket: bool,
    /// `host:port`, for messages.
    pub(super) label: String,
}

/// There is at least one.
pub(super) fn servers(parameters: &Parameters) -> Result<Vec<Server>, String> {
    let [hosts, addresses, ports] = ["host", "hostaddr", "port"].map(|keyword| parameters.list(keyword));
    let count = hosts.len().max(addresses.len()).max(1);
    let fits = |list: &[&str]| list.is_empty() || list.len() == count;
    if !fits(&hosts) || !fits(&addresses) || !(fits(&ports) || ports.len() == 1) {
        return Err("host, hostaddr and port must list the same number of servers".into());
    }
    let shared = shared_config(parameters)?;
    let server = |place: usize| {
        let [host, address, port] =
            [&hosts, &addresses, &ports].map(|list| list.get(place).or(list.first()).filter(|item| !item.is_empty()));
        let (host, port) = (*host.or(address).unwrap_or(&socket_folder()), *port.unwrap_or(&"5432"));
        let mut config = shared.clone();
        config.host(host).port(port.parse().map_err(|_| "port must be a number up to 65535")?);
        if let Some(address) = address {
            config.hostaddr(address.parse().map_err(|_| "hostaddr must be an IP address")?);
        }
        let (dbname, user) = (shared.get_dbname().unwrap_or_default(), shared.get_user().unwrap_or_default());
        let login = [if host == socket_folder() { "localhost" } else { host }, port, dbname, user];
        let on_file = || Some(password_file::password(&parameters.file("passfile", ".pgpass")?, login)?.into_bytes());
        if let Some(password) = parameters.password().map(Vec::from).or_else(on_file) {
            config.password(password);
        }
        Ok(Server { config, is_socket: address.is_none() && host.starts_with('/'), label: format!("{host}:{port}") })
    };
    (0..count).map(server).collect()
}

fn shared_config(parameters: &Parameters) -> Result<Config, String> {
    let setting = |keyword: &str| {
        let value = parameters.get(keyword)?.replace('\\', r"\\").replace('\'', r"\'");
        Some(format!("{}='{value}' ", keyword.replace("keepalives_count", "keepalives_retries")))
    };
    let settings: String = PASSED_ON.into_iter().filter_map(setting).collect();
    let mut config: Config = settings.parse().map_err(|error| describe(&error))?;
    let user = parameters.get("user").map(str::to_owned).or_else(|| whoami::username().ok());
    let user = user.ok_or("it names no user, and this process's has no name. Add one to the URL")?;
    config.dbname(parameters.get("dbname").unwrap_or(&user)).user(&user);
    if config.get_application_name().is_none() {
        config.application_name(parameters.get("fallback_application_name").unwrap_or("workflow-server"));
    }
    if config.get_tcp_user_timeout().is_none() && config.get_keepalives_interval().is_none() {
        if parameters.get("keepalives_idle").is_none() {
            config.keepalives_idle(KEEPALIVE_IDLE);
        }
        config.keepalives_interval(KEEPALIVE_INTERVAL).tcp_user_timeout(UNACKNOWLEDGED_LIMIT);
    }
    Ok(config)
}

/// libpq has this compiled in: the first by Linux distributions, the second elsewhere.
fn socket_folder() -> &'static str {
    Some("/var/run/postgresql").filter(|folder| Path::new(folder).is_dir()).unwrap_or("/tmp")
}
