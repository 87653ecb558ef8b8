//! libpq's connection parameters, from a URL and then from the `PG*` variables.

use std::collections::BTreeMap;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;

/// What libpq would read from the process's environment.
#[derive(Clone, Default)]
pub struct Environment {
    /// Those whose names start with `PG`.
    pub variables: BTreeMap<String, String>,
    /// Where `.pgpass` and `.postgresql` are.
    pub home: Option<PathBuf>,
}

impl Environment {
    /// Every variable that is read.
    pub fn names() -> impl Iterator<Item = &'static str> {
        let names = HONOURED.iter().map(|(_, name)| *name).chain(REFUSED.iter().map(|(_, name, _)| *name));
        names.filter(|name| !name.is_empty())
    }
}

/// Each keyword that is honoured, with its variable if it has one.
const HONOURED: &[(&str, &str)] = &[
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("fallback_application_name", ""),
    ("keepalives", ""),
    ("keepalives_idle", ""),
    ("keepalives_interval", ""),
    ("keepalives_count", ""),
    ("keepalives_retries", ""),
    ("tcp_user_timeout", ""),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("gssencmode", "PGGSSENCMODE"),
    ("sslmode", "PGSSLMODE"),
    ("requiressl", "PGREQUIRESSL"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslsni", "PGSSLSNI"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
];

/// These have nothing to act on: texts travel as bytes, PostgreSQL does not compress, and GSSAPI is never used.
const IDLE: &[&str] = &["client_encoding", "sslcompression", "krbsrvname", "gsslib", "gssdelegation"];

/// To ignore one of these could drop a check that the user counts on.
const REFUSED: &[(&str, &str, &str)] = &[
    ("service", "PGSERVICE", "Put the service's settings in the URL"),
    ("sslcrl", "PGSSLCRL", "Revocation lists are not read"),
    ("sslcrldir", "PGSSLCRLDIR", "Revocation lists are not read"),
    ("sslpassword", "", "Give sslkey a key that is not encrypted"),
    ("require_auth", "PGREQUIREAUTH", "For SCRAM, use channel_binding=require"),
    ("requirepeer", "PGREQUIREPEER", "Protect the socket with its folder's permissions"),
    ("min_protocol_version", "PGMINPROTOCOLVERSION", "Only protocol 3.0 is spoken"),
];

/// No error holds the password.
pub(super) struct Parameters {
    values: BTreeMap<String, String>,
    /// Kept apart, since it need not be UTF-8.
    password: Vec<u8>,
    home: Option<PathBuf>,
}

impl Parameters {
    pub(super) fn read(url: &str, environment: &Environment) -> Result<Self, String> {
        let variable = |name: &str| environment.variables.get(name).filter(|value| !value.is_empty());
        let from_variables =
            HONOURED.iter().filter_map(|(keyword, name)| Some((keyword.to_string(), variable(name)?.clone().into())));
        let mut given: BTreeMap<String, Vec<u8>> = from_variables.chain(in_url(url.trim())?).collect();
        for (keyword, name, advice) in REFUSED {
            let in_url = given.remove(*keyword).filter(|value| !value.is_empty()).map(|_| keyword);
            if let Some(setting) = in_url.or(variable(name).map(|_| name)) {
                return Err(format!("{setting} is not supported. {advice}, and leave it out"));
            }
        }
        let password = given.remove("password").unwrap_or_default();
        let mut values = BTreeMap::new();
        for (keyword, value) in given {
            // Messages name keywords and values.
            if format!("{keyword}={}", String::from_utf8_lossy(&value)).to_lowercase().contains("password=") {
                return Err("the URL's parameters must follow one `?`, and be joined by `&`".into());
            }
            if !IDLE.contains(&&*keyword) && HONOURED.iter().all(|(known, _)| *known != keyword) {
                return Err(format!("the parameter `{keyword}` is not supported. Check its spelling, or leave it out"));
            }
            let value = String::from_utf8(value).map_err(|_| format!("{keyword} is not UTF-8"))?;
            values.insert(keyword, value);
        }
        Ok(Self { values, password, home: environment.home.clone() })
    }

    pub(super) fn get(&self, keyword: &str) -> Option<&str> {
        self.values.get(keyword).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub(super) fn password(&self) -> Option<&[u8]> {
        Some(&self.password[..]).filter(|password| !password.is_empty())
    }

    /// The items between its commas, some of which may be empty.
    pub(super) fn list(&self, keyword: &str) -> Vec<&str> {
        self.get(keyword).map(|value| value.split(',').collect()).unwrap_or_default()
    }

    /// What its value stands for, if it has one.
    pub(super) fn choice<T: Copy>(&self, keyword: &str, choices: &[(&str, T)]) -> Result<Option<T>, String> {
        let Some(value) = self.values.get(keyword) else { return Ok(None) };
        let chosen = choices.iter().find(|(name, _)| name == value).map(|(_, meaning)| Some(*meaning));
        chosen.ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            format!("{keyword}={value} is not supported. Use one of: {}", names.join(", "))
        })
    }

    /// The file that it names, or else this one in the home folder.
    pub(super) fn file(&self, keyword: &str, in_home: &str) -> Option<PathBuf> {
        self.get(keyword).map(PathBuf::from).or_else(|| Some(self.home.as_ref()?.join(in_home)))
    }
}

/// In order, so that a later one replaces an earlier. A part that the URL leaves out is left to the variables.
fn in_url(url: &str) -> Result<Vec<(String, Vec<u8>)>, String> {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let (credentials, rest) = rest.split_once('@').unwrap_or(("", rest));
    // Otherwise the end of a password could pass for the host, which messages name.
    if credentials.contains('?') || rest.contains('@') {
        return Err("in a user name, password or parameter, write `@` as %40 and `?` as %3F".into());
    }
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (servers, dbname) = rest.split_once('/').unwrap_or((rest, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(host_and_port).unzip();
    let (hosts, ports) = (hosts.join(","), ports.join(","));

    let mut pairs =
        vec![("user", user), ("password", password), ("host", &hosts), ("port", &ports), ("dbname", dbname)];
    pairs.retain(|(_, value)| !value.is_empty());
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        pairs.push(match parameter.split_once('=').ok_or("a parameter has no `=`. In a value, write `&` as %26")? {
            // As JDBC writes it.
            ("ssl", "true") => ("sslmode", "require"),
            ("requiressl", value) => ("sslmode", if value.starts_with('1') { "require" } else { "prefer" }),
            pair => pair,
        });
    }
    let decoded = |(keyword, value): (&str, &str)| {
        (percent_decode_str(keyword).decode_utf8_lossy().into_owned(), percent_decode_str(value).collect())
    };
    Ok(pairs.into_iter().map(decoded).collect())
}

fn host_and_port(server: &str) -> (&str, &str) {
    match server.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((ipv6, port)) => (ipv6, port.strip_prefix(':').unwrap_or(port)),
        None => server.split_once(':').unwrap_or((server, "")),
    }
}
