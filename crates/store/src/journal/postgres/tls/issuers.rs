//! Whether a trusted authority stands behind a certificate.
//!
//! rustls decides, but for two kinds that it refuses and that PostgreSQL's manual has users make: a self-signed
//! certificate that is its own authority, and one of version 1.

use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::pki_types::{CertificateDer, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, Error, RootCertStore};
use x509_cert::Version;
use x509_cert::certificate::{CertificateInner, Raw};
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::rfc5280::ID_KP_SERVER_AUTH;
use x509_cert::der::{Decode, Encode, EncodeValue};
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints};

/// With no limit on the length of its serial number, as for OpenSSL.
pub(super) type Certificate = CertificateInner<Raw>;
type Algorithm = &'static dyn SignatureVerificationAlgorithm;

const MAX_INTERMEDIATES: u8 = 6;

#[derive(Debug)]
pub(super) struct Issuers {
    trusted: Vec<(CertificateDer<'static>, Certificate)>,
}

impl Issuers {
    pub(super) fn new(certificates: Vec<CertificateDer<'static>>) -> Self {
        Self { trusted: certificates.into_iter().filter_map(|der| parse(&der).ok().map(|read| (der, read))).collect() }
    }

    pub(super) fn of_system() -> Result<Self, String> {
        let issuers = Some(Self::new(rustls_native_certs::load_native_certs().certs));
        let advice = "this system has no root certificates. Install them, or name a file with sslrootcert";
        issuers.filter(|issuers| !issuers.trusted.is_empty()).ok_or_else(|| advice.into())
    }

    /// A chain may end at any authority that is trusted, where OpenSSL wants a self-signed one.
    pub(super) fn vouch_for(
        &self,
        der: &CertificateDer<'_>,
        sent: &[CertificateDer<'_>],
        now: UnixTime,
        algorithms: &[Algorithm],
    ) -> Result<(), Error> {
        let certificate = parse(der)?;
        check_dates(&certificate, now)?;
        if !may_serve(&certificate) {
            return Err(CertificateError::InvalidPurpose.into());
        }
        if is_self_issued(&certificate) {
            let is_trusted = self.trusted.iter().any(|(trusted, _)| trusted == der);
            // One that only shares its authority's name is checked like any other.
            if is_trusted || is_authority(&certificate) {
                return if is_trusted { Ok(()) } else { Err(CertificateError::UnknownIssuer.into()) };
            }
        }
        let roots = self.trusted.iter().filter(|(_, root)| is_authority(root) && check_dates(root, now).is_ok());
        if certificate.tbs_certificate.version == Version::V1 {
            let intermediates: Vec<_> = sent.iter().filter_map(|der| parse(der).ok()).collect();
            let roots: Vec<_> = roots.map(|(_, root)| root).collect();
            return climb(&certificate, &intermediates, &roots, now, algorithms);
        }
        let mut anchors = RootCertStore::empty();
        anchors.add_parsable_certificates(roots.map(|(der, _)| der.clone()));
        let parsed = ParsedCertificate::try_from(der)?;
        verify_server_cert_signed_by_trust_anchor(&parsed, &anchors, sent, now, algorithms)
    }

    /// Whether any authority that could be in the chain is bound to certain names.
    pub(super) fn may_constrain_names(&self, sent: &[CertificateDer<'_>]) -> bool {
        self.trusted.iter().any(|(_, it)| constrains_names(it))
            || sent.iter().any(|der| parse(der).map_or(true, |it| constrains_names(&it)))
    }
}

/// Follows signatures from a certificate of version 1 up to a root.
fn climb(
    certificate: &Certificate,
    intermediates: &[Certificate],
    roots: &[&Certificate],
    now: UnixTime,
    algorithms: &[Algorithm],
) -> Result<(), Error> {
    let mut below = certificate;
    for depth in 0..=MAX_INTERMEDIATES {
        let has_issued = |issuer: &&Certificate| check_dates(issuer, now).is_ok() && issued(issuer, below, algorithms);
        if let Some(root) = roots.iter().copied().find(has_issued) {
            return check_powers(root, depth);
        }
        let mut candidates = intermediates.iter().filter(|it| !is_self_issued(it));
        let Some(issuer) = candidates.find(has_issued) else { break };
        check_powers(issuer, depth)?;
        below = issuer;
    }
    Err(CertificateError::UnknownIssuer.into())
}

/// `depth` is the number of authorities below it. A constraint that is not followed here refuses the chain.
fn check_powers(issuer: &Certificate, depth: u8) -> Result<(), Error> {
    let (fields, followed) = (&issuer.tbs_certificate, [BasicConstraints::OID, KeyUsage::OID, ExtendedKeyUsage::OID]);
    let is_followed = fields.extensions.iter().flatten().all(|it| !it.critical || followed.contains(&it.extn_id));
    if !is_followed || constrains_names(issuer) {
        return Err(Error::General(
            "a version 1 certificate under an authority with constraints is not supported".into(),
        ));
    }
    let allows_depth =
        |(_, basic): (bool, BasicConstraints)| basic.path_len_constraint.is_none_or(|most| depth <= most);
    let is_within_depth = fields.get().is_ok_and(|basic| basic.is_none_or(allows_depth));
    let may_sign = fields.get::<KeyUsage>().is_ok_and(|usage| usage.is_none_or(|(_, usage)| usage.key_cert_sign()));
    match is_authority(issuer) && is_within_depth && may_sign && may_serve(issuer) {
        true => Ok(()),
        false => Err(CertificateError::UnknownIssuer.into()),
    }
}

fn issued(issuer: &Certificate, certificate: &Certificate, algorithms: &[Algorithm]) -> bool {
    let (fields, mut id) = (&certificate.tbs_certificate, Vec::new());
    if issuer.tbs_certificate.subject != fields.issuer || fields.signature.encode_value(&mut id).is_err() {
        return false;
    }
    let named = algorithms.iter().copied().filter(|algorithm| *algorithm.signature_alg_id() == id[..]);
    let (Ok(key), Ok(message)) = (public_key(issuer), fields.to_der()) else { return false };
    is_signed(&key, named, &message, certificate.signature.raw_bytes())
}

pub(super) fn is_signed(
    key: &SubjectPublicKeyInfoDer<'_>,
    mut algorithms: impl Iterator<Item = Algorithm>,
    message: &[u8],
    signature: &[u8],
) -> bool {
    let key = webpki::RawPublicKeyEntity::try_from(key);
    key.is_ok_and(|key| algorithms.any(|algorithm| key.verify_signature(algorithm, message, signature).is_ok()))
}

pub(super) fn parse(der: &CertificateDer<'_>) -> Result<Certificate, CertificateError> {
    Certificate::from_der(der).map_err(|_| CertificateError::BadEncoding)
}

pub(super) fn public_key(certificate: &Certificate) -> Result<SubjectPublicKeyInfoDer<'static>, CertificateError> {
    let key = certificate.tbs_certificate.subject_public_key_info.to_der();
    key.map(Into::into).map_err(|_| CertificateError::BadEncoding)
}

fn check_dates(certificate: &Certificate, now: UnixTime) -> Result<(), CertificateError> {
    let validity = &certificate.tbs_certificate.validity;
    match now.as_secs() {
        now if now < validity.not_before.to_unix_duration().as_secs() => Err(CertificateError::NotValidYet),
        now if now > validity.not_after.to_unix_duration().as_secs() => Err(CertificateError::Expired),
        _ => Ok(()),
    }
}

fn is_self_issued(certificate: &Certificate) -> bool {
    certificate.tbs_certificate.subject == certificate.tbs_certificate.issuer
}

/// Only a root may leave it unsaid: one of version 1, or one whose key is for signing certificates.
fn is_authority(certificate: &Certificate) -> bool {
    let fields = &certificate.tbs_certificate;
    let signs = || matches!(fields.get::<KeyUsage>(), Ok(Some((_, usage))) if usage.key_cert_sign());
    match fields.get::<BasicConstraints>() {
        Ok(Some((_, basic))) => basic.ca,
        Ok(None) => is_self_issued(certificate) && (fields.version == Version::V1 || signs()),
        Err(_) => false,
    }
}

fn may_serve(certificate: &Certificate) -> bool {
    let purposes = certificate.tbs_certificate.get::<ExtendedKeyUsage>();
    purposes.is_ok_and(|purposes| purposes.is_none_or(|(_, purposes)| purposes.0.contains(&ID_KP_SERVER_AUTH)))
}

fn constrains_names(certificate: &Certificate) -> bool {
    certificate.tbs_certificate.extensions.iter().flatten().any(|extension| extension.extn_id == NameConstraints::OID)
}
