//! YAML lowering. The input is a workflow file, a line `%%`, and an activity file.

#![no_main]

use libfuzzer_sys::fuzz_target;
use workflow_corpus::Corpus;

const TECHNIQUE: &str = "---\nmetadata:\n  version: 1.0.0\n---\n## Capability\nBrew.\n## Inputs\n### leaf\nA leaf.\n\
                         ## Outputs\n### cups\nCups.\n## Protocol\n1. Pour.\n";

fuzz_target!(|text: &str| {
    let (workflow, activity) = text.split_once("%%\n").unwrap_or((text, text));
    let files = [
        ("tea/workflow.yaml", workflow),
        ("tea/activities/01-brew.yaml", activity),
        ("tea/techniques/brew.md", TECHNIQUE),
    ];
    let corpus = Corpus::compile(files.into_iter().collect());
    let Ok(workflow) = corpus.workflow("tea") else { return };
    let variables = workflow.defaults();
    corpus.orchestrator_bundle(workflow);
    for activity in &workflow.activities {
        corpus.worker_bundle(workflow, activity);
        activity.artifacts();
        for step in activity.all_steps() {
            step.gate().holds(&variables);
            step.reads();
            assert!(activity.file.text.get(step.span.range()).is_some(), "a step's span is not in its file");
        }
        for condition in activity.exits().iter().filter_map(|exit| exit.condition) {
            std::hint::black_box((condition.holds(&variables), condition.to_string(), condition.claim_text()));
        }
    }
});
