//! TLS as libpq's `sslmode` and `sslrootcert` ask for it.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

pub(super) fn configure(
    mode: Option<&str>,
    root_certificate: Option<&str>,
) -> Result<(SslMode, MakeRustlsConnect), String> {
    let root_file = root_certificate.filter(|name| *name != "system");
    let wants_system_roots = root_certificate == Some("system");
    let (mode, check) = match (mode.unwrap_or("prefer"), root_file) {
        ("disable", _) => (SslMode::Disable, Check::Nothing),
        ("allow" | "prefer", None) if !wants_system_roots => (SslMode::Prefer, Check::Nothing),
        ("require", None) if !wants_system_roots => (SslMode::Require, Check::Nothing),
        ("allow" | "prefer", Some(file)) => (SslMode::Prefer, Check::Issuer(file_roots(file)?)),
        ("require" | "verify-ca", Some(file)) => (SslMode::Require, Check::Issuer(file_roots(file)?)),
        ("verify-full", Some(file)) => (SslMode::Require, Check::IssuerAndName(file_roots(file)?)),
        // Anyone can get a certificate from a public authority, so without the name it would prove nothing.
        ("allow" | "prefer" | "require" | "verify-ca" | "verify-full", None) => {
            (SslMode::Require, Check::IssuerAndName(system_roots()?))
        }
        _ => return Err("sslmode must be disable, allow, prefer, require, verify-ca or verify-full".into()),
    };
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds with only a C compiler")]
    let provider = rustls::crypto::ring::default_provider();
    let verifier = Verifier { check, algorithms: provider.signature_verification_algorithms };
    let mut config = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok((mode, MakeRustlsConnect::new(config)))
}

fn file_roots(file: &str) -> Result<RootCertStore, String> {
    let certificates = CertificateDer::pem_file_iter(file).and_then(Iterator::collect);
    let certificates = certificates.map_err(|error| format!("cannot read sslrootcert {file}: {error}"))?;
    roots(certificates).ok_or_else(|| format!("sslrootcert {file} holds no certificate in PEM form"))
}

fn system_roots() -> Result<RootCertStore, String> {
    roots(rustls_native_certs::load_native_certs().certs)
        .ok_or_else(|| "this system has no root certificates. Install them, or name a file with sslrootcert".into())
}

fn roots(certificates: Vec<CertificateDer<'_>>) -> Option<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    (!roots.is_empty()).then_some(roots)
}

/// What the server's certificate has to prove.
#[derive(Debug)]
enum Check {
    Nothing,
    Issuer(RootCertStore),
    IssuerAndName(RootCertStore),
}

#[derive(Debug)]
struct Verifier {
    check: Check,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Check::Issuer(roots) | Check::IssuerAndName(roots) = &self.check {
            let certificate = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(&certificate, roots, intermediates, now, self.algorithms.all)?;
            if let Check::IssuerAndName(_) = self.check {
                verify_server_name(&certificate, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
