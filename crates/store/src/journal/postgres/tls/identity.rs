//! The client's own certificate and key: `sslcert` and `sslkey`.

use std::fs;
use std::os::unix::fs::MetadataExt;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::sign::{CertifiedKey, SingleCertAndKey};

use crate::journal::postgres::parameters::Parameters;

/// `None` if there is no such certificate, which is then for the server to object to.
pub(super) fn read(parameters: &Parameters, provider: &CryptoProvider) -> Result<Option<SingleCertAndKey>, String> {
    let is_allowed = parameters.choice("sslcertmode", &[("disable", false), ("allow", true)])?.unwrap_or(true);
    let file = parameters.file("sslcert", ".postgresql/postgresql.crt").filter(|file| is_allowed && file.exists());
    let Some(file) = file else { return Ok(None) };
    let chain = super::certificates("sslcert", &file)?;

    let file = parameters.file("sslkey", ".postgresql/postgresql.key").ok_or("sslcert needs sslkey")?;
    let fault = |cause: &dyn std::fmt::Display| format!("cannot use sslkey {}: {cause}", file.display());
    let metadata = fs::metadata(&file).map_err(|error| fault(&error))?;
    // Root may lend its key to a group.
    if metadata.mode() & (if metadata.uid() == 0 { 0o037 } else { 0o077 }) != 0 {
        return Err(fault(&"others can use the file. Run chmod 600"));
    }
    let bytes = fs::read(&file).map_err(|error| fault(&error))?;
    let key = PrivateKeyDer::from_pem_slice(&bytes).ok().or_else(|| PrivateKeyDer::try_from(bytes).ok());
    let key = key.and_then(|key| provider.key_provider.load_private_key(key).ok());
    let key = key.ok_or_else(|| fault(&"it must be an RSA, P-256, P-384 or Ed25519 key that is not encrypted"))?;
    // Unlike the checked constructor, this takes a certificate of version 1. The server sees whether the key fits it.
    Ok(Some(CertifiedKey::new(chain, key).into()))
}
