use std::sync::Arc;

use workflow_engine::Settings;
use workflow_store::runs::{Observer, World};

use crate::corpora::Corpora;
use crate::definitions::Definitions;
use crate::host::Host;
use crate::storage::Storage;

/// All that a service is told.
pub struct Config {
    pub identity: Identity,
    pub settings: Settings,
    pub definitions: Arc<dyn Definitions>,
    pub corpora: Arc<Corpora>,
    pub world: World,
    pub host: Arc<dyn Host>,
    pub storage: Box<dyn Storage>,
    pub observer: Observer,
}

/// What the server calls itself.
#[derive(Debug, Clone)]
pub struct Identity {
    pub name: String,
    pub version: String,
}
