use std::path::PathBuf;

use workflow_engine::Settings;
use workflow_store::layout::Layout;
use workflow_store::runs::Observer;

use crate::definitions::Location;
use crate::tool_set::ToolSet;

/// All that a service is told.
pub struct Config {
    pub identity: Identity,
    pub tools: ToolSet,
    pub settings: Settings,
    pub definitions: Location,
    pub layout: Layout,
    pub key_dir: PathBuf,
    /// A postgres:// URL or a SQLite file. It may hold a password, so it is never logged.
    pub database: String,
    pub observer: Observer,
}

/// What the server calls itself.
#[derive(Debug, Clone)]
pub struct Identity {
    pub name: String,
    pub version: String,
}
