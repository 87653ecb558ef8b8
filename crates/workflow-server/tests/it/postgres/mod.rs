//! The binary connects where `psql` does, and is refused where `psql` is.

mod certificates;
mod cluster;
mod pooler;
mod settings;

use std::process::{Command, Stdio};

/// What `psql` printed, or its complaint.
fn psql(command: &mut Command, url: &str, statement: &str) -> Result<String, String> {
    let options = ["--no-psqlrc", "--no-password", "--no-align", "--tuples-only", "--command"];
    outcome(command.arg(url).args(options).arg(statement))
}

fn outcome(command: &mut Command) -> Result<String, String> {
    let output = command.stdin(Stdio::null()).output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

pub(crate) fn sql(url: &str, statement: &str) -> String {
    psql(&mut Command::new("psql"), url, statement).unwrap()
}

/// The URL of a new and empty database, on the server that this variable names.
pub(crate) fn fresh_database(variable: &str) -> String {
    let url = std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set"));
    let name = format!("test_{}", fastrand::u64(..));
    sql(&url, &format!("CREATE DATABASE {name}"));
    format!("{}/{name}", url.rsplit_once('/').unwrap().0)
}
