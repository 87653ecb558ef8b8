//! Whichever one instruction is doubled, the cost gate fails and names it.
//!
//! The comparison is made in this process and on sizes alone, since pricing a run for each would take minutes.

use std::sync::Arc;

use workflow_corpus::{Corpus, Prompt, Sources, StepKind};
use workflow_engine::Settings;
use workflow_service::definitions::Location;
use workflow_simulation::cost::{Baseline, Mode};
use workflow_simulation::{Asking, Scenario, Simulator};
use workflow_syntax::SourceFile;

use super::BUILT_IN;

fn baseline(sources: &Sources, workflow: &str) -> Baseline {
    let (corpus, settings) = (Corpus::compile(sources.clone()), Settings::default());
    let mode = Mode::new("none", Asking::Relayed, &Scenario::default(), &settings);
    let mut baseline = Baseline::new(mode, corpus.hash, &[]);
    baseline.add_files(Simulator::new(&corpus, corpus.workflow(workflow).unwrap(), &settings).file_sizes());
    baseline
}

fn with_files(sources: &Sources, files: impl IntoIterator<Item = (String, String)>) -> Sources {
    let mut sources = sources.clone();
    for (path, text) in files {
        sources.insert(Arc::new(SourceFile::new(path, &text)));
    }
    sources
}

fn named_by_the_gate(before: &Baseline, after: &Baseline) -> Vec<String> {
    let comparison = after.compare(before, 1.0);
    assert!(!comparison.passed);
    comparison.files.into_iter().filter(|file| file.is_regression).map(|file| file.file).collect()
}

/// Each file is compared by itself, so all can be doubled at once. Returns how many there are.
fn double_techniques(sources: &Sources, workflow: &str) -> usize {
    let folder = format!("{workflow}/techniques/");
    let own = sources.files().filter(|file| file.path.starts_with(&folder) && !file.path.ends_with("README.md"));
    let doubled: Vec<_> = own.map(|file| (file.path.clone(), file.text.repeat(2))).collect();
    let paths: Vec<_> = doubled.iter().map(|(path, _)| path.clone()).collect();
    let mut named = named_by_the_gate(&baseline(sources, workflow), &baseline(&with_files(sources, doubled), workflow));
    named.sort();
    assert_eq!(named, paths);
    paths.len()
}

#[test]
fn each_technique_of_a_built_in_workflow() {
    let sources = Location::only(BUILT_IN).sources();
    for workflow in ["feature", "bugfix", "review"] {
        assert!(double_techniques(&sources, workflow) > 5);
    }
}

#[test]
fn each_prompt_of_a_built_in_workflow() {
    let all = Location::only(BUILT_IN).compile();
    for workflow in all.workflows.values().flatten().filter(|workflow| workflow.is_short()) {
        let (name, path, json) = (&workflow.name, &workflow.file.path, workflow.tree.to_json().to_string());
        let saved_as = |text: &str| baseline(&Sources::from_iter([(path, text)]), name);
        let (before, mut prompts) = (saved_as(&json), 0);
        for step in workflow.activities.iter().flat_map(|activity| activity.all_steps()) {
            let StepKind::Prompt(Prompt { text, .. }) = &step.kind else { continue };
            let quoted = serde_json::to_string(text.trim()).unwrap();
            let words = quoted.trim_matches('"');
            let named = named_by_the_gate(&before, &saved_as(&json.replace(words, &words.repeat(2))));
            assert!(named.contains(&format!("{path}#{}", step.id)), "{}: {named:?}", step.id);
            prompts += 1;
        }
        assert!(prompts > 1, "{name}");
    }
}

#[test]
#[ignore = "needs the reference corpus in SHARED_DIR"]
fn each_technique_of_the_reference_corpus_largest_workflow() {
    let shared = std::env::var("SHARED_DIR").expect("SHARED_DIR is set");
    assert!(double_techniques(&Location::only(format!("{shared}/corpus")).sources(), "work-package") > 100);
}
