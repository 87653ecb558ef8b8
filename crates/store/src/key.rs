//! The signing key, which seals `session.json`, chains the journal and derives session indexes.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use data_encoding::{BASE32_NOPAD, HEXLOWER, HEXLOWER_PERMISSIVE};
use hmac::{Hmac, KeyInit, Mac};
use rustix::fs::Access;
use sha2::Sha256;

use crate::files;

const KEY_FILE: &str = "secret";
const KEY_BYTES: usize = 32;
const INDEX_CHARS: usize = 6;
const FINGERPRINT_CHARS: usize = 16;
const HOW_TO_MOVE: &str =
    "set WORKFLOW_SERVER_KEY_DIR (or WORKFLOW_SERVER_STATE_DIR) to a directory that this user can write";

#[derive(Clone)]
pub struct Key(Hmac<Sha256>);

impl Key {
    /// Reads `secret` in `dir`, creating both if need be. Processes that race to create it all get the same key.
    pub fn load_or_create(dir: &Path) -> Result<Key, KeyError> {
        let path = dir.join(KEY_FILE);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => create(dir, &path).and_then(|()| fs::read(&path)),
            read => read,
        };
        let bytes = bytes.map_err(|cause| KeyError::Access { path: path.clone(), cause })?;
        let length = bytes.len();
        bytes.try_into().map(Key::from_bytes).map_err(|_| KeyError::Length { path, length })
    }

    pub fn exists(dir: &Path) -> bool {
        dir.join(KEY_FILE).exists()
    }

    /// Whether `dir` holds a valid key, or one could be created there. Creates nothing.
    pub fn is_available(dir: &Path) -> bool {
        match fs::read(dir.join(KEY_FILE)) {
            Ok(bytes) => bytes.len() == KEY_BYTES,
            Err(error) => error.kind() == io::ErrorKind::NotFound && can_create_in(dir),
        }
    }

    pub fn from_bytes(bytes: [u8; KEY_BYTES]) -> Key {
        Key(Hmac::new_from_slice(&bytes).expect("HMAC takes a key of any length"))
    }

    /// HMAC-SHA-256, as lower-case hex.
    pub fn sign(&self, bytes: &[u8]) -> String {
        HEXLOWER.encode(&self.mac(bytes).finalize().into_bytes())
    }

    /// Compares in constant time.
    pub fn verify(&self, bytes: &[u8], hex: &str) -> bool {
        HEXLOWER_PERMISSIVE.decode(hex.as_bytes()).is_ok_and(|tag| self.mac(bytes).verify_slice(&tag).is_ok())
    }

    /// The session index for a folder's real path or a child's position.
    pub fn index(&self, text: &str) -> String {
        let mut index = BASE32_NOPAD.encode(&self.mac(text.as_bytes()).finalize().into_bytes());
        index.truncate(INDEX_CHARS);
        index
    }

    /// Tells keys apart, and is safe to store and to log.
    pub fn fingerprint(&self) -> String {
        let mut fingerprint = self.sign(b"workflow-server key fingerprint");
        fingerprint.truncate(FINGERPRINT_CHARS);
        fingerprint
    }

    fn mac(&self, bytes: &[u8]) -> Hmac<Sha256> {
        self.0.clone().chain_update(bytes)
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Key").field("fingerprint", &self.fingerprint()).finish()
    }
}

/// A version 4 UUID.
pub fn random_id() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the operating system supplies random bytes");
    bytes[6] = (bytes[6] & 0x0f) | 0x40;
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    let hex = HEXLOWER.encode(&bytes);
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

/// The key gets its name only once it is whole, and never replaces another.
fn create(dir: &Path, path: &Path) -> io::Result<()> {
    files::create_private_dir(dir)?;
    let mut bytes = [0; KEY_BYTES];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    let mut draft = tempfile::NamedTempFile::new_in(dir)?;
    draft.write_all(&bytes)?;
    draft.as_file().sync_all()?;
    match draft.persist_noclobber(path) {
        Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => Err(failure.error),
        _ => files::sync_dir(dir),
    }
}

fn can_create_in(dir: &Path) -> bool {
    let Ok(dir) = files::real_path(dir) else { return false };
    let nearest = dir.ancestors().find(|ancestor| ancestor.exists());
    nearest.is_some_and(|nearest| rustix::fs::access(nearest, Access::WRITE_OK | Access::EXEC_OK).is_ok())
}

#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error("cannot read or create the signing key {}: {cause}. To keep it elsewhere, {HOW_TO_MOVE}", path.display())]
    Access { path: PathBuf, cause: io::Error },
    #[error(
        "the signing key {} holds {length} bytes, and a key is exactly {KEY_BYTES} raw bytes, with no newline. \
         Restore it from a backup or, to start with a new key, {HOW_TO_MOVE}",
        path.display()
    )]
    Length { path: PathBuf, length: usize },
}
