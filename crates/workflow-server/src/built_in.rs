//! The workflows that are part of the binary.

use std::sync::{Arc, LazyLock};

use include_dir::{Dir, include_dir};
use workflow_corpus::Sources;
use workflow_syntax::SourceFile;

static FOLDER: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/builtin");

pub(crate) static SOURCES: LazyLock<Sources> = LazyLock::new(|| {
    let mut sources = Sources::default();
    add(&FOLDER, &mut sources);
    sources
});

pub(crate) fn has_workflow(name: &str) -> bool {
    SOURCES.workflow_file(name).is_some()
}

fn add(folder: &Dir<'_>, sources: &mut Sources) {
    for file in folder.files() {
        let text = String::from_utf8_lossy(file.contents());
        sources.insert(Arc::new(SourceFile::new(file.path().to_string_lossy(), &text)));
    }
    for inner in folder.dirs() {
        add(inner, sources);
    }
}
