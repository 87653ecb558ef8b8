//! Markdown. The input is read as a technique, as the contract that another inherits, and as a resource.

#![no_main]

use std::hint::black_box;

use libfuzzer_sys::fuzz_target;
use workflow_corpus::{Corpus, ResourcePart};
use workflow_syntax::markdown;

fuzz_target!(|text: &str| {
    let paths = ["tea/techniques/brew.md", "tea/techniques/TECHNIQUE.md", "tea/resources/leaves.md"];
    let corpus = Corpus::compile(paths.into_iter().map(|path| (path, text)).collect());
    if let Ok(brew) = corpus.library.step_technique("tea", None, "brew") {
        black_box((brew.inputs(), brew.outputs(), brew.rules(), brew.protocol()));
    }
    for resource in corpus.resources.values() {
        let file = &resource.file;
        black_box((corpus.links_in(file, &file.text), markdown::tidy(&file.text)));
        for link in markdown::links(&file.text) {
            assert!(file.text.get(link.range).is_some(), "a link's range is not in its file");
        }
        for section in &resource.sections {
            let part = ResourcePart { resource, section: Some(section) };
            black_box((part.text(), corpus.material("tea", &part.id("tea")).is_ok()));
        }
    }
});
