use std::net::TcpListener;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;
use workflow_store::deadline;
use workflow_store::journal::{Appended, Journal, JournalError, PostgresJournal};
use workflow_store::key::random_id;

use super::relay::{Network, Relay};
use super::{append, entry, key};
use crate::support::{assert_mentions, race};

/// The test database, seen through a new and empty schema.
pub(super) fn fresh_url() -> String {
    let url = std::env::var("TEST_DATABASE_URL").expect("TEST_DATABASE_URL is set");
    let schema = format!("test_{}", random_id().replace('-', ""));
    execute(&url, &format!("CREATE SCHEMA {schema}"));
    format!("{url}{}options=-csearch_path%3D{schema}", if url.contains('?') { '&' } else { '?' })
}

fn connect(url: &str) -> Result<PostgresJournal, JournalError> {
    PostgresJournal::connect(url, &Default::default())
}

fn execute(url: &str, statements: &str) {
    Runtime::new().unwrap().block_on(async {
        let (client, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls).await.unwrap();
        tokio::spawn(connection);
        client.batch_execute(statements).await.unwrap();
    });
}

fn behind_relay() -> (Relay, PostgresJournal) {
    let url = fresh_url();
    let server = url.split_once('@').unwrap().1.split_once('/').unwrap().0;
    let relay = Relay::start(server.to_owned());
    let journal = connect(&(url.replace(server, &relay.address.to_string()) + "&sslmode=disable")).unwrap();
    (relay, journal)
}

#[test]
fn errors_name_the_database_but_never_the_password() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    for (url, expected) in [
        (format!("postgres://app:hunter2@{address}/runs"), &*format!("{address}/runs: it does not answer")),
        (format!("postgres://app:p@hunter2@{address}/runs"), "%40"),
        (format!("postgres://{address}/runs?password=p@hunter2"), "%40"),
        (format!("postgres://app:hunter2@{address}/runs?sslmode=yes"), "verify-full"),
        (format!("postgres://app:hunter2@{address}/runs?sslrootcert=no%20such.pem"), "no such.pem"),
        (format!("postgres://app:hunter2@{address}/runs?colour=red"), "colour"),
    ] {
        let message = connect(&url).and_then(|journal| journal.ping()).unwrap_err().to_string();
        assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn it_lives_and_dies_inside_a_runtime() {
    let url = fresh_url();
    Runtime::new().unwrap().block_on(async {
        let journal = Arc::new(connect(&url).unwrap());
        let shared = Arc::clone(&journal);
        assert_eq!(tokio::task::spawn_blocking(move || shared.claim_key("k")).await.unwrap().unwrap(), "k");
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn it_fails_while_the_database_is_away_and_then_recovers() {
    let (relay, journal) = behind_relay();
    for (number, outage) in (1..).zip([Network::Down, Network::Silent, Network::Down]) {
        let entries = &[entry(number, "kept")];
        relay.set(outage);
        for result in race(24, |_| journal.append(&append("A", entries))) {
            assert!(matches!(result, Err(JournalError::Unavailable(_))), "{result:?}");
        }
        relay.set(Network::Up);
        assert_eq!(journal.append(&append("A", entries)).unwrap(), Appended::Committed);
        race(4, |_| assert_eq!(journal.read(key("A"), 0).unwrap().unwrap().head, number));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_lost_reply_is_never_taken_for_a_conflict() {
    let (relay, journal) = behind_relay();
    journal.append(&append("A", &[entry(1, "")])).unwrap();
    relay.set(Network::LoseReply);
    assert_eq!(journal.append(&append("A", &[entry(2, "")])).unwrap(), Appended::Committed);
    relay.set(Network::LoseReplyToCommit);
    assert_mentions(journal.append(&append("A", &[entry(3, "")])).unwrap_err(), &["may have been recorded"]);
    // The failure closed its connection, and the next reply to be lost must not be a handshake.
    journal.ping().unwrap();
    relay.set(Network::LoseReply);
    assert_eq!(journal.read(key("A"), 0).unwrap().unwrap().head, 3);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn connections_that_the_server_closed_are_replaced() {
    let (url, name) = (fresh_url(), random_id());
    let journal = connect(&format!("{url}&application_name={name}")).unwrap();
    race(8, |_| journal.ping().unwrap());
    execute(&url, &format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = '{name}'"));
    let outcomes = race(8, |thread| journal.append(&append(&thread.to_string(), &[entry(1, "")])).unwrap());
    assert_eq!(outcomes, vec![Appended::Committed; 8]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_slow_call_is_not_taken_for_an_outage() {
    let url = fresh_url();
    let journal = connect(&url).unwrap();
    journal.ping().unwrap();
    execute(&url, "ALTER TABLE runs ADD CHECK (pg_sleep(3) IS NOT NULL)");
    assert_eq!(journal.append(&append("A", &[entry(1, "")])).unwrap(), Appended::Committed);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_write_that_is_given_up_is_interrupted_and_never_commits() {
    let url = fresh_url();
    let journal = connect(&url).unwrap();
    journal.ping().unwrap();
    execute(&url, "ALTER TABLE runs ADD CONSTRAINT slow CHECK (pg_sleep(600) IS NOT NULL)");
    let write = || journal.append(&append("A", &[entry(1, "")]));
    assert_mentions(deadline::with_limit(Duration::from_millis(300), write).unwrap_err(), &["locked or busy"]);
    let began = Instant::now();
    let is_cancelled = move || began.elapsed() > Duration::from_millis(300);
    assert_mentions(deadline::unless(is_cancelled, write).unwrap_err(), &["cancelled"]);

    // This needs the table to itself, so both statements have ended.
    execute(&url, "SET lock_timeout = '30s'; ALTER TABLE runs DROP CONSTRAINT slow");
    assert_mentions(deadline::unless(|| true, write).unwrap_err(), &["cancelled"]);
    assert_eq!(write().unwrap(), Appended::Committed);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_newer_schema_is_refused() {
    let url = fresh_url();
    connect(&url).unwrap().ping().unwrap();
    execute(&url, "INSERT INTO journal_schema VALUES (99)");
    let error = connect(&url).unwrap().read(key("A"), 0).unwrap_err();
    assert!(matches!(error, JournalError::Newer { found: 99, known: 1 }), "{error}");
}
