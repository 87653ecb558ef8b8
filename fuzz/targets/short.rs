//! The short format. The input is a workflow, and after a line `%%` one that it may extend as `base`.

#![no_main]

use libfuzzer_sys::fuzz_target;
use workflow_corpus::Corpus;

const TECHNIQUE: &str = "---\nmetadata:\n  version: 1.0.0\n---\n## Capability\nBrew.\n## Inputs\n### leaf\nA leaf.\n";

fuzz_target!(|text: &str| {
    let (own, base) = text.split_once("%%\n").unwrap_or((text, text));
    let files = [
        ("tea.yaml", own),
        ("base.yaml", base),
        ("pour.md", "Pour {cups} for {guest}."),
        ("meta/techniques/brew.md", TECHNIQUE),
    ];
    let corpus = Corpus::compile(files.into_iter().collect());
    let Ok(workflow) = corpus.workflow("tea") else { return };
    let variables = workflow.defaults();
    for step in workflow.activities.iter().flat_map(|activity| activity.all_steps()) {
        step.gate().holds(&variables);
        step.reads();
        let written = step.file.text.get(step.span.range()).expect("a step's span is not in its file");
        workflow.fill_prose(written, &variables);
    }
});
