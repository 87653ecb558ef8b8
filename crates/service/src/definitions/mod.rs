//! The definition files that a process serves.

mod layers;
mod scan;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use workflow_corpus::{Corpus, Sources};
use workflow_syntax::ContentHash;

pub use layers::{Layered, Origin, Origins, is_workflow};
use scan::Scan;

pub use scan::{MAX_FILE_BYTES, is_definition};

/// The resource that tells agents to use the classic tools.
pub const BOOTSTRAP_PATH: &str = "meta/resources/bootstrap-protocol.md";

/// Calls look at the disk rather than a watcher, because file events do not cross container and network mounts.
const RESCAN_AFTER: Duration = Duration::from_millis(750);

/// Where definitions come from.
#[derive(Debug, Clone)]
pub struct Location {
    pub folder: PathBuf,
    /// The user's own workflows, which are served in every project.
    pub personal: Option<PathBuf>,
    /// Workflows that those of the folders can extend.
    pub built_in: Option<&'static Sources>,
    /// Whether they are served too. The folders' names win.
    pub serves_built_in: bool,
}

impl Location {
    pub fn only(folder: impl AsRef<Path>) -> Self {
        Self { folder: folder.as_ref().to_owned(), personal: None, built_in: None, serves_built_in: false }
    }

    pub fn compile(&self) -> Corpus {
        Corpus::compile(self.sources())
    }

    pub fn sources(&self) -> Sources {
        self.layered().sources
    }

    pub fn layered(&self) -> Layered {
        self.read(&self.scan())
    }

    /// What would be served if the folder held these files.
    pub fn with_own(&self, own: Sources) -> Layered {
        self.lay(own, &self.layer(Origin::Personal))
    }

    /// The files of one origin alone, with its scenarios.
    pub fn layer(&self, origin: Origin) -> Sources {
        match origin {
            Origin::Project => Scan::of(&self.folder).read(),
            Origin::Personal => self.personal.as_ref().map(|folder| Scan::of(folder).read()).unwrap_or_default(),
            Origin::BuiltIn => self.built_in.cloned().unwrap_or_default(),
        }
    }

    fn scan(&self) -> Scans {
        Scans { own: Scan::of(&self.folder), personal: self.personal.as_deref().map(Scan::of) }
    }

    fn read(&self, scans: &Scans) -> Layered {
        self.lay(scans.own.read(), &scans.personal.as_ref().map(Scan::read).unwrap_or_default())
    }

    fn lay(&self, own: Sources, personal: &Sources) -> Layered {
        let mut layered = Layered::of_project(own);
        layered.add_beneath(personal, Origin::Personal);
        if let Some(built_in) = self.built_in {
            if self.serves_built_in {
                layered.add_beneath(built_in, Origin::BuiltIn);
            }
            layered.keep_for_extending(built_in);
        }
        layered
    }
}

#[derive(PartialEq)]
struct Scans {
    own: Scan,
    personal: Option<Scan>,
}

/// Where a service finds the definitions that new runs start with.
pub trait Definitions: Send + Sync {
    fn current(&self) -> Arc<Version>;

    /// Whether there is anything to serve.
    fn is_available(&self) -> bool;
}

/// The files of a corpus at one time, not yet compiled.
pub struct Version {
    pub hash: ContentHash,
    pub sources: Sources,
}

impl Version {
    pub fn of(sources: Sources) -> Arc<Self> {
        Arc::new(Self { hash: sources.hash(), sources })
    }
}

/// The files at a location, read again when they change.
pub struct OnDisk {
    location: Location,
    last_read: Mutex<Option<Reading>>,
}

struct Reading {
    version: Arc<Version>,
    scans: Scans,
    scanned_at: Instant,
}

impl OnDisk {
    pub fn new(location: Location) -> Self {
        Self { location, last_read: Mutex::default() }
    }
}

impl Definitions for OnDisk {
    /// The files as they stood less than a second ago.
    fn current(&self) -> Arc<Version> {
        let mut last_read = self.last_read.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(fresh) = last_read.as_ref().filter(|reading| reading.scanned_at.elapsed() < RESCAN_AFTER) {
            return fresh.version.clone();
        }
        let scanned_at = Instant::now();
        let scans = self.location.scan();
        let version = match last_read.take() {
            Some(earlier) if earlier.scans == scans => earlier.version,
            _ => Version::of(self.location.read(&scans).sources),
        };
        *last_read = Some(Reading { version: version.clone(), scans, scanned_at });
        version
    }

    fn is_available(&self) -> bool {
        self.location.serves_built_in || self.location.folder.is_dir()
    }
}
