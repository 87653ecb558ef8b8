//! The definition files that a process serves.

mod scan;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use workflow_corpus::{BUILT_IN_FOLDER, Corpus, Sources, top_name};
use workflow_syntax::{ContentHash, SourceFile};

use scan::Scan;

pub use scan::is_definition;

/// The resource that tells agents to use the classic tools.
pub const BOOTSTRAP_PATH: &str = "meta/resources/bootstrap-protocol.md";

/// Calls look at the disk rather than a watcher, because file events do not cross container and network mounts.
const RESCAN_AFTER: Duration = Duration::from_millis(750);

/// Where definitions come from.
#[derive(Debug, Clone)]
pub struct Location {
    pub folder: PathBuf,
    /// Workflows that those of the folder can extend.
    pub built_in: Option<&'static Sources>,
    /// Whether they are served too. The folder's names win.
    pub serves_built_in: bool,
}

impl Location {
    pub fn only(folder: impl AsRef<Path>) -> Self {
        Self { folder: folder.as_ref().to_owned(), built_in: None, serves_built_in: false }
    }

    pub fn compile(&self) -> Corpus {
        Corpus::compile(self.sources())
    }

    pub fn sources(&self) -> Sources {
        self.read(&Scan::of(&self.folder))
    }

    fn read(&self, scan: &Scan) -> Sources {
        let mut sources = scan.read();
        if let Some(built_in) = self.built_in {
            join_built_in(&mut sources, built_in, self.serves_built_in);
        }
        sources
    }
}

/// Adds each built-in workflow whose name is free, if they `are_served`. Any other short one is kept for `extends`.
pub fn join_built_in(sources: &mut Sources, built_in: &Sources, are_served: bool) {
    let taken: Vec<_> = sources.top_names().into_iter().map(str::to_owned).collect();
    // A corpus that extends nothing keeps its hash from one release to the next.
    let may_extend = sources.files().any(|file| !file.path.ends_with(".md") && file.text.contains("extends"));
    for file in built_in.files() {
        if are_served && !taken.iter().any(|name| Some(name.as_str()) == top_name(&file.path)) {
            sources.insert(file.clone());
        } else if may_extend && !file.path.contains('/') {
            sources.insert(Arc::new(SourceFile::new(format!("{BUILT_IN_FOLDER}/{}", file.path), &file.text)));
        }
    }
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
    scan: Scan,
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
        let scan = Scan::of(&self.location.folder);
        let version = match last_read.take() {
            Some(earlier) if earlier.scan == scan => earlier.version,
            _ => Version::of(self.location.read(&scan)),
        };
        *last_read = Some(Reading { version: version.clone(), scan, scanned_at });
        version
    }

    fn is_available(&self) -> bool {
        self.location.serves_built_in || self.location.folder.is_dir()
    }
}
