use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use super::cluster::{Cluster, put_private};

#[test]
#[ignore = "needs PostgreSQL's programs"]
fn settings_come_from_where_psql_finds_them() {
    let cluster = Cluster::start();
    let (port, guarded) = (cluster.port.to_string(), cluster.url("guarded", ""));
    let password = [("PGPASSWORD", "open:sesame")];
    cluster.both_refuse((&guarded, &[]), "password");
    cluster.both_connect((&guarded, &password));
    cluster.both_refuse((&cluster.url("guarded:shut-sesame", ""), &password), "password authentication failed");

    let file = cluster.user.home.join(".pgpass");
    put_private(
        &file,
        &format!("# Ours\n*:1:*:*:wrong\ndb.example.test:{port}:*:guarded:open\\:sesame\n*:*:*:*:wrong\n"),
    );
    cluster.both_connect((&guarded, &[]));
    fs::set_permissions(&file, Permissions::from_mode(0o644)).unwrap();
    cluster.both_refuse((&guarded, &[]), "chmod 600");

    let named = [("PGHOST", "127.0.0.1"), ("PGPORT", &port), ("PGUSER", "plain"), ("PGDATABASE", "postgres")];
    cluster.both_connect(("postgres://", &named));
    cluster.both_connect(("postgresql://127.0.0.1", &named));
    cluster.both_refuse(("postgres:///absent", &named), "\"absent\" does not exist");
    let socket = cluster.path("").to_str().unwrap().replace('/', "%2F");
    let by_socket = format!("postgres://secure@{socket}:{port}/postgres?sslmode=require");
    cluster.both_connect((&by_socket, &[("PGSSLROOTCERT", "absent.crt")]));

    let with = |parameters| cluster.url("anyhow", parameters);
    cluster.both_connect((&with("gssencmode=disable&client_encoding=UTF8&keepalives_count=3"), &[]));
    cluster.both_connect((&with("gssencmode=prefer"), &[]));
    cluster.connects((&with(""), &[("WORKFLOW_SERVER_LOCK_SECONDS", "1e30")]));
    cluster.both_refuse((&with("gssencmode=require"), &[]), "gssencmode=require is not supported");
    cluster.both_refuse((&with(""), &[("PGGSSENCMODE", "require")]), "gssencmode=require is not supported");
    cluster.both_refuse((&with(""), &[("PGCHANNELBINDING", "require")]), "channel binding");
    cluster.both_refuse((&with("channel_binding="), &[("PGCHANNELBINDING", "require")]), "channel_binding=");
    cluster.both_refuse((&with("sslmode=require?password=sesame"), &[]), "joined by `&`");
    cluster.refuses((&format!("postgres://anyhow@127.0.0.1:{port}/postgres&password=sesame"), &[]), "joined by `&`");
    cluster.refuses((&format!("host=127.0.0.1 port={port} password=sesame"), &[]), "must be a postgres:// URL");
    cluster.both_refuse((&with("colour=red"), &[]), "`colour`");
    cluster.both_refuse((&with(""), &[("PGSERVICE", "runs")]), "PGSERVICE is not supported");
    cluster.only_psql_connects((&with("sslcrl=list.pem"), &[]), "sslcrl is not supported");
}

#[test]
#[ignore = "needs PostgreSQL's programs"]
fn the_first_server_of_the_kind_wanted_is_taken() {
    let primary = Cluster::start();
    let (standby, silent) = (primary.standby(), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = |ports: &[u16], kind: &str| {
        let servers: Vec<_> = ports.iter().map(|port| format!("127.0.0.1:{port}")).collect();
        format!("postgres://anyhow@{}/postgres?target_session_attrs={kind}", servers.join(","))
    };
    // The binary writes as it starts, which it could not do on the standby.
    for kind in ["primary", "read-write"] {
        primary.both_connect((&url(&[standby.port, primary.port], kind), &[]));
    }
    primary.both_refuse((&url(&[standby.port], "primary"), &[]), "it is a standby");
    primary.both_refuse((&url(&[primary.port], "standby"), &[]), "it is not a standby");
    primary.both_connect((&url(&[primary.port], "prefer-standby"), &[]));
    let after_silence = url(&[silent.local_addr().unwrap().port(), primary.port], "primary");
    primary.both_connect((&after_silence, &[("PGCONNECT_TIMEOUT", "2")]));
}
