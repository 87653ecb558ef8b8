//! How a service comes by its journal and its key.

use std::path::{Path, PathBuf};

use workflow_store::journal::{self, Environment, Journal, JournalError};
use workflow_store::key::{Key, KeyError};

pub trait Storage: Send + Sync {
    /// Creates it if need be.
    fn key(&self) -> Result<Key, KeyError>;

    /// Creates it if need be.
    fn journal(&self) -> Result<Box<dyn Journal>, JournalError>;

    fn has_key(&self) -> bool;

    fn has_journal(&self) -> bool;

    /// Whether [`Storage::key`] would succeed. Creates nothing.
    fn is_key_available(&self) -> bool;
}

/// A key in a file, and a journal in SQLite or PostgreSQL.
pub struct Database {
    pub key_dir: PathBuf,
    /// A postgres:// URL or a SQLite file. It may hold a password, so it is never logged.
    pub location: String,
    pub environment: Environment,
}

impl Storage for Database {
    fn key(&self) -> Result<Key, KeyError> {
        Key::load_or_create(&self.key_dir)
    }

    fn journal(&self) -> Result<Box<dyn Journal>, JournalError> {
        journal::open(&self.location, &self.environment)
    }

    fn has_key(&self) -> bool {
        Key::exists(&self.key_dir)
    }

    fn has_journal(&self) -> bool {
        self.location.contains("://") || Path::new(&self.location).is_file()
    }

    fn is_key_available(&self) -> bool {
        Key::is_available(&self.key_dir)
    }
}
