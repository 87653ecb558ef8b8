use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::cluster::Cluster;

/// `own NAME SUBJECT [OPTION…]` is self-signed. `signed NAME SUBJECT ISSUER [EXTENSIONS]` has version 1 if it has no
/// extensions, and its file holds its issuer's chain too.
const CERTIFICATES: &str = r#"
key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
own() { name=$1 subject=$2; shift 2; openssl req -x509 $key -days 2 -subj "/CN=$subject" -keyout $name.key -out $name.crt "$@"; }
signed() {
    printf '[ca]\ndefault_ca=it\n[it]\ndatabase=%s.index\nnew_certs_dir=.\nrand_serial=yes\npolicy=any\n[any]\ncommonName=supplied\n' $1 >ca.cnf
    : >$1.index
    printf "$4" >$1.ext
    openssl req -new $key -subj "/CN=$2" -keyout $1.key -out $1.csr
    if [ -n "$4$dates" ]; then
        openssl ca -batch -config ca.cnf -notext -md sha256 -in $1.csr -cert $3.crt -keyfile $3.key -out $1.crt \
            ${dates:--days 2} ${4:+-extfile $1.ext}
    else
        openssl x509 -req $(openssl req -help 2>&1 | grep -q x509v1 && echo -x509v1) -days 2 -in $1.csr -CA $3.crt -CAkey $3.key -out $1.crt
    fi
    [ $3 = root ] || cat $3.crt >>$1.crt
}
umask 077
own root Root
own stranger Root
own alone db.example.test
signed modern other.example.test root 'subjectAltName=DNS:*.example.test,IP:127.0.0.1'
signed misnamed db.example.test root 'subjectAltName=DNS:other.example.test'
signed old db.example.test root
openssl x509 -in old.crt -text | grep -q 'Version: 1'
signed middle Middle root 'basicConstraints=critical,CA:TRUE'
signed deep db.example.test middle
signed forged db.example.test modern
signed bound Bound root 'basicConstraints=critical,CA:TRUE\nnameConstraints=critical,permitted;DNS:elsewhere.test'
signed overreaching db.example.test bound 'basicConstraints=CA:FALSE'
signed overreaching-old db.example.test bound
signed holder holder root
own modest Modest -config /dev/null -addext keyUsage=keyCertSign
signed long-serial db.example.test modest
openssl x509 -req -days 2 -in long-serial.csr -CA modest.crt -CAkey modest.key -set_serial 0x$(openssl rand -hex 32) -out long-serial.crt
dates='-startdate 20200101000000Z -enddate 20200102000000Z'
signed expired db.example.test root
"#;

const VERIFIED: &str = "sslmode=verify-full&sslrootcert=root.crt";

fn cluster_with_certificates() -> Cluster {
    let cluster = Cluster::start();
    cluster.run(CERTIFICATES);
    for name in ["root.crt", "stranger.crt", "alone.crt", "middle.crt", "modest.crt", "holder.crt", "holder.key"] {
        cluster.hand_over(name, name);
    }
    cluster
}

#[test]
#[ignore = "needs PostgreSQL's programs and openssl"]
fn each_mode_checks_what_it_does_for_psql() {
    let cluster = cluster_with_certificates();
    let [anyhow, secure, plain] = ["anyhow", "secure", "plain"].map(|role| cluster.url(role, ""));
    let mode = |mode| [("PGSSLMODE", mode)];
    cluster.both_refuse((&anyhow, &mode("require")), "does not support TLS");
    cluster.both_refuse((&anyhow, &[("PGREQUIRESSL", "1")]), "does not support TLS");
    cluster.both_refuse((&cluster.url("anyhow", "requiressl=1"), &mode("disable")), "does not support TLS");

    cluster.present("modern");
    cluster.both_connect((&secure, &mode("require")));
    cluster.both_connect((&secure, &mode("allow")));
    cluster.both_connect((&plain, &mode("prefer")));
    cluster.both_refuse((&plain, &mode("require")), "pg_hba.conf");
    cluster.both_refuse((&secure, &mode("disable")), "pg_hba.conf");
    cluster.both_refuse((&anyhow, &mode("verify-full")), "certificate");
    cluster.both_refuse((&cluster.url("anyhow", "sslrootcert=system"), &mode("verify-full")), "certificate");
    cluster.both_refuse((&anyhow, &mode("verify")), "verify-full");
    cluster.both_connect((&cluster.url("plain", "sslmode=disable"), &mode("verify-full")));
    cluster.both_connect((&secure, &[("PGSSLMODE", "verify-full"), ("PGSSLROOTCERT", "root.crt")]));
    cluster.both_connect((&cluster.url("guarded:open%3Asesame", "channel_binding=require"), &[]));
    cluster.only_psql_connects((&cluster.url("anyhow", "sslrootcert=stranger.crt"), &[]), "certificate");

    let root = cluster.user.home.join(".postgresql/root.crt");
    cluster.hand_over("stranger.crt", &root);
    cluster.both_refuse((&anyhow, &mode("require")), "certificate");
    cluster.both_refuse((&secure, &[]), "certificate");
    cluster.both_connect((&plain, &[]));
    cluster.hand_over("root.crt", &root);
    cluster.both_connect((&secure, &mode("require")));
    cluster.both_connect((&secure, &mode("verify-full")));

    cluster.present("misnamed");
    cluster.both_connect((&secure, &mode("verify-ca")));
    cluster.both_refuse((&secure, &mode("verify-full")), "not valid for name");
    fs::write(root.with_extension("crl"), "").unwrap();
    cluster.refuses((&secure, &mode("verify-ca")), "root.crl");
}

#[test]
#[ignore = "needs PostgreSQL's programs and openssl"]
fn certificates_count_as_they_do_for_psql() {
    let cluster = cluster_with_certificates();
    let url = |parameters: &str| cluster.url("secure", parameters);
    let verified = url(VERIFIED);
    cluster.present("modern");
    cluster.both_connect((&url(&format!("{VERIFIED}&host=127.0.0.1")), &[]));
    cluster.both_refuse((&url(&format!("{VERIFIED}&host=a.db.example.test")), &[]), "not valid for name");

    cluster.present("alone");
    cluster.both_connect((&url("sslmode=verify-full&sslrootcert=alone.crt"), &[]));
    cluster.both_refuse((&url("sslmode=verify-full&sslrootcert=alone.crt&host=127.0.0.1"), &[]), "not valid for name");
    cluster.both_refuse((&verified, &[]), "UnknownIssuer");

    cluster.present("old");
    cluster.both_connect((&url("sslmode=require"), &[]));
    cluster.both_connect((&verified, &[]));
    cluster.both_connect((&verified, &[("PGSSLMAXPROTOCOLVERSION", "TLSv1.2")]));
    cluster.both_refuse((&url("sslmode=verify-ca&sslrootcert=stranger.crt"), &[]), "UnknownIssuer");

    cluster.present("deep");
    cluster.both_connect((&verified, &[]));
    cluster.connects((&url("sslmode=verify-ca&sslrootcert=middle.crt"), &[]));

    cluster.present("long-serial");
    cluster.both_connect((&url("sslmode=verify-full&sslrootcert=modest.crt"), &[]));

    for (name, reason) in [
        ("forged", "UnknownIssuer"),
        ("overreaching", "not valid for"),
        ("overreaching-old", "constraints"),
        ("expired", "Expired"),
    ] {
        cluster.present(name);
        cluster.both_refuse((&verified, &[]), reason);
    }

    cluster.present("modern");
    let holder = cluster.url("holder", "sslmode=require");
    let with_certificate = format!("{holder}&sslcert=holder.crt&sslkey=holder.key");
    cluster.both_refuse((&holder, &[]), "client certificate");
    cluster.both_connect((&with_certificate, &[]));
    fs::set_permissions(cluster.user.root.join("holder.key"), Permissions::from_mode(0o644)).unwrap();
    cluster.both_refuse((&with_certificate, &[]), "chmod 600");
    for kind in ["crt", "key"] {
        cluster.hand_over(&format!("holder.{kind}"), cluster.user.home.join(format!(".postgresql/postgresql.{kind}")));
    }
    cluster.both_connect((&holder, &[]));
}
