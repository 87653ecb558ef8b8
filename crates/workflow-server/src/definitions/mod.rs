//! The corpus that a process serves: compiled once, and again when its files change.

mod scan;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use include_dir::{Dir, include_dir};
use workflow_corpus::{Corpus, Sources};
use workflow_syntax::SourceFile;

use scan::Scan;
pub(crate) use scan::is_definition;

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/builtin");

/// Calls look at the disk rather than a watcher, because file events do not cross container and network mounts.
const RESCAN_AFTER: Duration = Duration::from_millis(750);

/// Where definitions come from.
#[derive(Debug, Clone)]
pub(crate) struct Location {
    pub(crate) folder: PathBuf,
    /// Whether the built-in workflows join those of the folder, whose names win.
    pub(crate) with_built_in: bool,
}

impl Location {
    pub(crate) fn only(folder: impl AsRef<Path>) -> Self {
        Self { folder: folder.as_ref().to_owned(), with_built_in: false }
    }

    pub(crate) fn compile(&self) -> Corpus {
        Corpus::compile(self.sources())
    }

    pub(crate) fn sources(&self) -> Sources {
        self.read(&Scan::of(&self.folder))
    }

    fn read(&self, scan: &Scan) -> Sources {
        let mut sources = scan.read();
        if self.with_built_in {
            join_built_in(&mut sources);
        }
        sources
    }
}

/// Adds each built-in workflow whose name is free.
pub(crate) fn join_built_in(sources: &mut Sources) {
    for workflow in BUILT_IN.dirs() {
        let name = workflow.path().to_string_lossy();
        if ["/", ".y"].iter().all(|next| sources.paths_under(&format!("{name}{next}")).next().is_none()) {
            add_built_in(workflow, sources);
        }
    }
}

pub(crate) fn is_built_in(name: &str) -> bool {
    BUILT_IN.get_dir(name).is_some()
}

fn add_built_in(folder: &Dir<'_>, sources: &mut Sources) {
    for file in folder.files() {
        let text = String::from_utf8_lossy(file.contents());
        sources.insert(Arc::new(SourceFile::new(file.path().to_string_lossy(), &text)));
    }
    folder.dirs().for_each(|inner| add_built_in(inner, sources));
}

pub(crate) struct Definitions {
    location: Location,
    compiled: Mutex<Option<Compiled>>,
}

struct Compiled {
    corpus: Arc<Corpus>,
    scan: Scan,
    scanned_at: Instant,
}

impl Definitions {
    pub(crate) fn new(location: Location) -> Self {
        Self { location, compiled: Mutex::default() }
    }

    pub(crate) fn location(&self) -> &Location {
        &self.location
    }

    /// The corpus as it stood on disk less than a second ago.
    pub(crate) fn current(&self) -> Arc<Corpus> {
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
