//! The reference server's conventions apply to its corpus alone.

use workflow_corpus::Corpus;

use crate::definitions::compile;

fn corpus_with(marker: &str) -> Corpus {
    compile(&[
        (marker, ""),
        ("w/workflow.yaml", ""),
        ("w/techniques/file.md", "## Protocol\nStart the name with artifact_prefix."),
        ("meta/techniques/harness-compat/generic.md", ""),
        ("meta/techniques/agent-conduct.md", "## Rules\n### orchestrator-waits\nWait.\n### tidy\nTidy up."),
    ])
}

#[test]
fn either_marker_turns_the_conventions_on_and_nothing_else_does() {
    for (marker, is_reference) in [
        ("meta/resources/bootstrap-protocol.md", true),
        ("meta/techniques/workflow-engine/TECHNIQUE.md", true),
        ("w/techniques/workflow-engine/TECHNIQUE.md", false),
        ("meta/techniques/workflow-engineering.md", false),
    ] {
        let corpus = corpus_with(marker);
        let technique = |reference| corpus.library.step_technique("w", None, reference).unwrap();
        let (profile, conduct) = (&corpus.profile, technique("agent-conduct").technique);
        let conventions = [
            profile.headless_variable == Some("headless_mode"),
            profile.final_activity == Some("complete"),
            profile.conduct == Some("agent-conduct"),
            profile.stand_ins.iter().any(|stand_in| stand_in.tools.contains(&"dispatch_child")),
            profile.teaches_stepping(&technique("harness-compat::generic").technique),
            profile.is_for_classic_roles(&conduct, &conduct.rules[0]),
            profile.numbers_artifacts(&technique("file")),
            !corpus.orchestrator_bundle(corpus.workflow("w").unwrap()).techniques.is_empty(),
        ];
        assert_eq!(conventions, [is_reference; 8], "{marker}");
        assert!(!profile.teaches_stepping(&conduct));
        assert!(!profile.is_for_classic_roles(&conduct, &conduct.rules[1]));
        assert!(!profile.numbers_artifacts(&technique("agent-conduct")));
    }
}
