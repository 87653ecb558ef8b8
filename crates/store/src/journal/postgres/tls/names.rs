//! Whether a certificate is for a host, by libpq's rules. Unlike rustls's, they fall back on the common name.

use std::net::IpAddr;

use rustls::CertificateError;
use rustls::pki_types::ServerName;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;

use super::issuers::Certificate;

/// Nothing has held the common name to an authority's constraints, so it does not count if `is_constrained`.
pub(super) fn check(
    certificate: &Certificate,
    host: &ServerName<'_>,
    is_constrained: bool,
) -> Result<(), CertificateError> {
    let fields = &certificate.tbs_certificate;
    let alternatives = fields.get::<SubjectAltName>().map_err(|_| CertificateError::BadEncoding)?;
    let (mut names, mut addresses) = (Vec::new(), Vec::new());
    for alternative in alternatives.into_iter().flat_map(|(_, alternatives)| alternatives.0) {
        match alternative {
            GeneralName::DnsName(name) => names.push(name.to_string()),
            GeneralName::IpAddress(octets) => addresses.extend(address(octets.as_bytes())),
            _ => {}
        }
    }
    let wanted = host.to_str();
    let wanted_address = wanted.parse::<IpAddr>().ok();
    let has_that_kind = if wanted_address.is_some() { !addresses.is_empty() } else { !names.is_empty() };
    if !has_that_kind && !is_constrained {
        let common = fields.subject.0.iter().flat_map(|part| part.0.iter()).find(|part| part.oid == COMMON_NAME);
        names.extend(common.map(|name| String::from_utf8_lossy(name.value.value()).into_owned()));
    }
    if names.iter().any(|name| covers(name, &wanted)) || wanted_address.is_some_and(|it| addresses.contains(&it)) {
        return Ok(());
    }
    names.extend(addresses.iter().map(IpAddr::to_string));
    Err(CertificateError::NotValidForNameContext { expected: host.to_owned(), presented: names })
}

/// A leading `*` stands for one label.
fn covers(name: &str, host: &str) -> bool {
    match name.strip_prefix("*.").zip(host.split_once('.')) {
        Some((domain, (_, host_domain))) => !domain.is_empty() && domain.eq_ignore_ascii_case(host_domain),
        None => name.eq_ignore_ascii_case(host),
    }
}

fn address(octets: &[u8]) -> Option<IpAddr> {
    <[u8; 4]>::try_from(octets).map(IpAddr::from).or_else(|_| <[u8; 16]>::try_from(octets).map(IpAddr::from)).ok()
}
