//! A PostgreSQL server of one test's own on loopback, and a user who reaches it with both programs.

use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{outcome, psql, sql};
use crate::project::{BINARY, Project, assert_has};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// Each role can get in only one way, so a connection shows which was taken.
const ACCESS: &str = "
local     all all                  trust
host      all anyhow  127.0.0.1/32 trust
hostssl   all secure  127.0.0.1/32 trust
hostnossl all plain   127.0.0.1/32 trust
host      all guarded 127.0.0.1/32 scram-sha-256
hostssl   all holder  127.0.0.1/32 cert
";
const SETTINGS: &str = "listen_addresses = '127.0.0.1'\nfsync = off\nshared_buffers = 8MB\n";
const ROLES: &str = "CREATE USER secure SUPERUSER; CREATE USER plain SUPERUSER; CREATE USER holder SUPERUSER;
                     CREATE USER guarded SUPERUSER PASSWORD 'open:sesame'";

/// Stopped when dropped.
pub(super) struct Cluster {
    folder: TempDir,
    pub(super) port: u16,
    pub(super) user: Project,
}

/// A URL, and the variables that go with it.
pub(super) type Login<'a> = (&'a str, &'a [(&'a str, &'a str)]);

impl Cluster {
    pub(super) fn start() -> Self {
        let mut cluster = Self::empty();
        cluster.run("initdb --pgdata data --username anyhow --auth trust --encoding UTF8 --no-locale --no-sync");
        fs::write(cluster.path("data/pg_hba.conf"), ACCESS).unwrap();
        cluster.listen();
        sql(&cluster.url("anyhow", ""), ROLES);
        cluster
    }

    pub(super) fn standby(&self) -> Self {
        let mut standby = Self::empty();
        let access = format!("{ACCESS}local replication all trust\n");
        fs::write(self.path("data/pg_hba.conf"), access).unwrap();
        self.reload();
        let source = format!("--host {} --port {} --username anyhow", self.path("").display(), self.port);
        standby.run(&format!("pg_basebackup {source} --pgdata data --checkpoint fast --no-sync --write-recovery-conf"));
        standby.listen();
        standby
    }

    fn empty() -> Self {
        let folder = tempfile::tempdir().unwrap();
        if is_root() {
            chown(folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        Self { folder, port: 0, user: Project::new() }
    }

    /// Only binding a port shows that it is still free.
    fn listen(&mut self) {
        let settings = format!("{SETTINGS}unix_socket_directories = '{}'\n", self.path("").display());
        fs::write(self.path("data/postgresql.conf"), settings).unwrap();
        let has_started = (0..5).any(|_| {
            self.port = free_port();
            self.try_run(&format!("pg_ctl start --pgdata data --log log --options '-p {}'", self.port)).is_ok()
        });
        assert!(has_started, "{}", fs::read_to_string(self.path("log")).unwrap());
    }

    /// Runs a shell command in the cluster's folder, as its owner.
    pub(super) fn run(&self, script: &str) {
        self.try_run(script).unwrap();
    }

    fn try_run(&self, script: &str) -> Result<String, String> {
        let mut command = Command::new("sh");
        if is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        outcome(command.args(["-ec", script]).current_dir(self.folder.path()))
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Presents `NAME.crt` from now on, and takes client certificates that `root.crt` has signed.
    pub(super) fn present(&self, name: &str) {
        let settings = format!("ssl = on\nssl_cert_file = '../{name}.crt'\nssl_key_file = '../{name}.key'\n");
        fs::write(self.path("data/postgresql.auto.conf"), settings + "ssl_ca_file = '../root.crt'\n").unwrap();
        self.reload();
    }

    /// Returns once new connections have the new settings.
    fn reload(&self) {
        let url = format!("postgres://anyhow@/postgres?host={}&port={}", self.path("").display(), self.port);
        let before = sql(&url, "SELECT pg_conf_load_time()");
        self.run("pg_ctl reload --pgdata data");
        assert!((0..200).any(|_| sql(&url, "SELECT pg_conf_load_time()") != before));
    }

    /// The server goes by `db.example.test`, which is never looked up.
    pub(super) fn url(&self, role: &str, parameters: &str) -> String {
        let url = format!("postgres://{role}@db.example.test:{}/postgres?hostaddr=127.0.0.1&{parameters}", self.port);
        url.trim_end_matches('&').to_owned()
    }

    /// Copies one of the cluster's files to where the user's programs run, or to a path in the user's home.
    pub(super) fn hand_over(&self, name: &str, to: impl AsRef<Path>) {
        put_private(&self.user.root.join(to), &fs::read_to_string(self.path(name)).unwrap());
    }

    fn with_psql(&self, (url, variables): Login<'_>) -> Result<String, String> {
        let mut command = self.user.command("psql");
        psql(command.env("PATH", std::env::var_os("PATH").unwrap()).envs(variables.iter().copied()), url, "SELECT")
    }

    fn with_binary(&self, (url, variables): Login<'_>) -> Result<String, String> {
        outcome(self.user.command(BINARY).envs(variables.iter().copied()).args(["runs", "list", "--database", url]))
    }

    #[track_caller]
    pub(super) fn both_connect(&self, login: Login<'_>) {
        assert_eq!(self.with_psql(login).err(), None, "psql with {login:?}");
        self.connects(login);
    }

    #[track_caller]
    pub(super) fn connects(&self, login: Login<'_>) {
        assert_eq!(self.with_binary(login).err(), None, "{login:?}");
    }

    #[track_caller]
    pub(super) fn both_refuse(&self, login: Login<'_>, reason: &str) {
        assert_eq!(self.with_psql(login).ok(), None, "psql with {login:?}");
        self.refuses(login, reason);
    }

    #[track_caller]
    pub(super) fn only_psql_connects(&self, login: Login<'_>, reason: &str) {
        assert_eq!(self.with_psql(login).err(), None, "psql with {login:?}");
        self.refuses(login, reason);
    }

    #[track_caller]
    pub(super) fn refuses(&self, login: Login<'_>, reason: &str) {
        let Err(complaint) = self.with_binary(login) else { panic!("connected with {login:?}") };
        assert_has(&complaint, &[reason]);
        assert!(!complaint.contains("sesame"), "{complaint}");
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let _may_not_have_started = self.try_run("pg_ctl stop --pgdata data --mode immediate");
    }
}

pub(super) fn put_private(file: &Path, text: &str) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, text).unwrap();
    fs::set_permissions(file, Permissions::from_mode(0o600)).unwrap();
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}
