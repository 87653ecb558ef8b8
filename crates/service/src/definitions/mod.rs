//! The corpus that a process serves: compiled once, and again when its files change.

mod scan;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use workflow_corpus::{Corpus, Sources};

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
    /// Workflows that join those of the folder, whose names win.
    pub built_in: Option<&'static Sources>,
}

impl Location {
    pub fn only(folder: impl AsRef<Path>) -> Self {
        Self { folder: folder.as_ref().to_owned(), built_in: None }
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
            join_built_in(&mut sources, built_in);
        }
        sources
    }
}

/// Adds each built-in workflow whose name is free.
pub fn join_built_in(sources: &mut Sources, built_in: &Sources) {
    let is_free =
        |name: &str| ["/", ".y"].iter().all(|next| sources.paths_under(&format!("{name}{next}")).next().is_none());
    let joining: Vec<_> =
        built_in.files().filter(|file| file.path.split_once('/').is_some_and(|(name, _)| is_free(name))).collect();
    for file in joining {
        sources.insert(file.clone());
    }
}

pub struct Definitions {
    location: Location,
    compiled: Mutex<Option<Compiled>>,
}

struct Compiled {
    corpus: Arc<Corpus>,
    scan: Scan,
    scanned_at: Instant,
}

impl Definitions {
    pub fn new(location: Location) -> Self {
        Self { location, compiled: Mutex::default() }
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    /// The corpus as it stood on disk less than a second ago.
    pub fn current(&self) -> Arc<Corpus> {
        let mut compiled = self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(fresh) = compiled.as_ref().filter(|compiled| compiled.scanned_at.elapsed() < RESCAN_AFTER) {
            return fresh.corpus.clone();
        }
        let scanned_at = Instant::now();
        let scan = Scan::of(&self.location.folder);
        let unchanged = compiled.take().filter(|earlier| earlier.scan == scan).map(|earlier| earlier.corpus);
        let corpus = unchanged.unwrap_or_else(|| Arc::new(Corpus::compile(self.location.read(&scan))));
        *compiled = Some(Compiled { corpus: corpus.clone(), scan, scanned_at });
        corpus
    }
}
