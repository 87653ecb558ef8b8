//! The reference server's own workflows, which are not part of this repository.

use std::path::Path;

use workflow_corpus::{Corpus, Link, Sources, StepKind};

fn reference_corpus() -> Corpus {
    let root = Path::new(&std::env::var("SHARED_DIR").expect("SHARED_DIR is set")).join("corpus");
    let files =
        walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file());
    let sources: Sources = files
        .map(|entry| {
            let path = entry.path().strip_prefix(&root).unwrap().to_str().unwrap().to_owned();
            (path, std::fs::read_to_string(entry.path()).unwrap())
        })
        .collect();
    Corpus::compile(sources)
}

#[test]
#[ignore = "needs the reference corpus"]
fn loads_with_the_figures_of_the_reference_server() {
    let corpus = reference_corpus();
    let workflows: Vec<_> = corpus.workflows.values().map(|workflow| workflow.as_ref().unwrap()).collect();
    let (mut activities, mut borrowed, mut warnings, mut kinds) = (0, 0, 0, [0; 4]);
    for workflow in &workflows {
        assert!(workflow.activity_errors.is_empty(), "{:?}", workflow.activity_errors);
        assert_eq!(workflow.misplaced_keys(), []);
        assert_eq!(corpus.orchestrator_bundle(workflow).unresolved, []);
        for activity in &workflow.activities {
            activities += 1;
            borrowed += usize::from(activity.source_workflow != workflow.name);
            assert_eq!(corpus.worker_bundle(workflow, activity).unresolved, []);
            for step in activity.all_steps() {
                warnings += workflow.provenance(activity, step).warnings.len();
                kinds[match &step.kind {
                    StepKind::Technique(binding, _) => binding.resolved.as_ref().map(|_| 0).unwrap(),
                    StepKind::Action(_) => 1,
                    StepKind::Checkpoint(_) => 2,
                    StepKind::Loop(_) => 3,
                    other => panic!("the reference has no such step: {other:?}"),
                }] += 1;
            }
        }
    }
    assert_eq!((workflows.len(), activities, borrowed, kinds), (17, 131, 14, [752, 179, 146, 56]));
    let techniques: Vec<_> = corpus.library.files.values().map(|technique| technique.as_ref().unwrap()).collect();
    let resources = corpus.resources.values().filter(|resource| resource.stem != "README").count();
    assert_eq!((techniques.len(), resources, warnings), (559, 213, 104));
}

#[test]
#[ignore = "needs the reference corpus"]
fn every_link_in_a_technique_can_be_fetched_by_its_id() {
    let corpus = reference_corpus();
    for technique in corpus.library.files.values().flatten() {
        for link in corpus.links_in(&technique.file, &technique.file.text) {
            let id = match link {
                Link::Resource(part) => part.id("ponytail"),
                Link::Technique(linked) => corpus.technique_id("ponytail", linked),
                Link::Dead(id) => panic!("{} links to {id}", technique.file.path),
                Link::Unreachable | Link::Foreign => continue,
            };
            corpus.material("ponytail", &id).unwrap();
        }
    }
}
