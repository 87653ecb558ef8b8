//! TLS as libpq's `ssl*` parameters and the files in `~/.postgresql` ask for it.

mod identity;
mod issuers;
mod names;
mod verifier;

use std::error::Error;
use std::path::Path;
use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::version::{TLS12, TLS13};
use rustls::{CertificateError, ClientConfig, SupportedProtocolVersion};
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::parameters::Parameters;
use issuers::Issuers;
use verifier::{Check, Verifier};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

const MODES: [(&str, Mode); 6] = [
    ("disable", Mode::Disable),
    ("allow", Mode::Allow),
    ("prefer", Mode::Prefer),
    ("require", Mode::Require),
    ("verify-ca", Mode::VerifyCa),
    ("verify-full", Mode::VerifyFull),
];

pub(super) struct Tls {
    pub(super) connector: MakeRustlsConnect,
    mode: Mode,
    /// Whoever names an authority means it, so a certificate that fails it is never a reason to go without TLS.
    is_root_named: bool,
}

impl Tls {
    /// A socket never has TLS, so without `is_for_network` no file is read.
    pub(super) fn new(parameters: &Parameters, is_for_network: bool) -> Result<Self, String> {
        let default = if parameters.get("requiressl") == Some("1") { Mode::Require } else { Mode::Prefer };
        let mode = match (parameters.choice("sslmode", &MODES)?.unwrap_or(default), parameters.get("sslrootcert")) {
            _ if !is_for_network => Mode::Disable,
            (mode, Some("system")) if mode != Mode::Disable => Mode::VerifyFull,
            (mode, _) => mode,
        };
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds with only a C compiler")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let verifier =
            Verifier { check: check(parameters, mode)?, algorithms: provider.signature_verification_algorithms };
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&versions(parameters)?)
            .map_err(|_| "ssl_min_protocol_version and ssl_max_protocol_version must allow TLSv1.2 or TLSv1.3")?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let identity = if mode == Mode::Disable { None } else { identity::read(parameters, &provider)? };
        let mut config = match identity {
            Some(identity) => builder.with_client_cert_resolver(Arc::new(identity)),
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        config.enable_sni = parameters.choice("sslsni", &[("0", false), ("1", true)])?.unwrap_or(true);
        let is_root_named = parameters.get("sslrootcert").is_some();
        Ok(Self { connector: MakeRustlsConnect::new(config), mode, is_root_named })
    }

    /// How to try a server first.
    pub(super) fn first(&self) -> SslMode {
        match self.mode {
            Mode::Disable => SslMode::Disable,
            Mode::Allow if !self.is_root_named => SslMode::Disable,
            Mode::Allow | Mode::Prefer => SslMode::Prefer,
            Mode::Require | Mode::VerifyCa | Mode::VerifyFull => SslMode::Require,
        }
    }

    /// How to try it once more, if at all. What only this program cannot do is no reason to drop TLS.
    pub(super) fn after(&self, error: &tokio_postgres::Error) -> Option<SslMode> {
        let is_way_refused = error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION);
        match (self.mode, self.first()) {
            (Mode::Allow, SslMode::Disable) => error.code().map(|_| SslMode::Require),
            (_, SslMode::Prefer) if is_way_refused || (!self.is_root_named && is_untrusted(error)) => {
                Some(SslMode::Disable)
            }
            _ => None,
        }
    }
}

fn is_untrusted(error: &tokio_postgres::Error) -> bool {
    use CertificateError::*;
    let cause = error.source().and_then(|cause| cause.downcast_ref::<std::io::Error>()?.get_ref()?.downcast_ref());
    matches!(
        cause,
        Some(rustls::Error::InvalidCertificate(UnknownIssuer | BadSignature | Expired | ExpiredContext { .. }))
    )
}

fn check(parameters: &Parameters, mode: Mode) -> Result<Check, String> {
    let named = parameters.get("sslrootcert");
    let file = parameters.file("sslrootcert", ".postgresql/root.crt");
    let check = match (mode, file.filter(|file| named != Some("system") && (named.is_some() || file.exists()))) {
        (Mode::Disable, _) | (Mode::Allow | Mode::Prefer | Mode::Require, None) => return Ok(Check::Nothing),
        // Anyone can get a certificate from a public authority, so without the name it would prove nothing.
        (Mode::VerifyCa | Mode::VerifyFull, None) => Check::IssuerAndName(Issuers::of_system()?),
        (Mode::VerifyFull, Some(file)) => Check::IssuerAndName(Issuers::new(certificates("sslrootcert", &file)?)),
        (_, Some(file)) => Check::Issuer(Issuers::new(certificates("sslrootcert", &file)?)),
    };
    match parameters.file("sslcrl", ".postgresql/root.crl").filter(|list| list.exists()) {
        Some(list) => Err(format!("{} is a revocation list (sslcrl), which is not supported", list.display())),
        None => Ok(check),
    }
}

/// There is at least one.
fn certificates(keyword: &str, file: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_file_iter(file).and_then(Iterator::collect);
    let found = found.map_err(|error| format!("cannot read {keyword} {}: {error}", file.display()))?;
    if found.is_empty() {
        Err(format!("{keyword} {} holds no certificate in PEM form", file.display()))
    } else {
        Ok(found)
    }
}

fn versions(parameters: &Parameters) -> Result<Vec<&'static SupportedProtocolVersion>, String> {
    let minors = [("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];
    let least = parameters.choice("ssl_min_protocol_version", &minors)?.unwrap_or(2);
    let most = parameters.choice("ssl_max_protocol_version", &minors)?.unwrap_or(3);
    let spoken = [(2, &TLS12), (3, &TLS13)].into_iter();
    Ok(spoken.filter(|(minor, _)| (least..=most).contains(minor)).map(|(_, version)| version).collect())
}
