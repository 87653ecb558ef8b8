use workflow_corpus::{Corpus, Link};

const FILES: [(&str, &str); 11] = [
    ("v/workflow.yaml", "id: v\nversion: 1.0.0\ntitle: V\nactivities: [w/2-a.yml]\n"),
    ("w/workflow.yml", "id: w\nversion: 1.0.0\ntitle: W\n"),
    ("w/activities/10-b.yaml", "id: other\nversion: 1.0.0\nname: B\n"),
    ("w/activities/2-a.yml", "id: a\nversion: 1.0.0\nname: A\nsteps:\n  - kind: technique\n    technique: g::g\n"),
    ("w/activities/3-c.yaml", "id: c\nversion: 1.0\nname: C\n"),
    ("w/techniques/g/TECHNIQUE.md", "TOP## Rules\n### calm\nStay calm.\n"),
    ("w/techniques/g/g.md", "TOP## Outputs\n### menu_plan\n#### artifact\nmenu.md\n"),
    ("w/techniques/t.md", "TOP## Protocol\nFirst prose.\n\n- Step\n\n```\n## Rules\n```\n"),
    ("w/techniques/bad.md", "TOP## Input\n"),
    ("w/resources/r.md", "---\nname: guide\n---\n## Cost / Risk\n````\n```\n## Fenced\n````\n"),
    ("v/resources/r.md", "Another.\n"),
];

fn corpus(save: fn(String) -> String) -> Corpus {
    let top = "---\nmetadata:\n  version: 1.0.0\n---\n## Capability\nWorks.\n";
    Corpus::compile(FILES.iter().map(|(path, text)| (*path, save(text.replace("TOP", top)))).collect())
}

#[test]
fn an_editors_marks_change_nothing() {
    assert_eq!(corpus(|text| format!("\u{feff}{}", text.replace('\n', "  \r\n"))).hash, corpus(|text| text).hash);
}

#[test]
fn activities_load_in_number_order_and_a_bad_one_is_left_out() {
    let corpus = corpus(|text| text);
    let workflow = corpus.workflow("w").unwrap();
    assert_eq!(workflow.activities.iter().map(|activity| &activity.id).collect::<Vec<_>>(), ["a", "other"]);
    assert!(workflow.activity("c").unwrap_err().contains("3-c.yaml:2:10: version: expected a version of three"));
    let borrowed = corpus.workflow("v").unwrap().activity("a").unwrap();
    assert!(borrowed.text.contains("- {kind: technique, id: g, "), "{}", borrowed.text);
    assert_eq!(borrowed.artifacts()[0].name, "menu.md");
}

#[test]
fn a_technique_keeps_its_group_and_its_prose() {
    let library = corpus(|text| text).library;
    for (scope, reference) in [("w", "g::g"), ("v", "w::g::g"), ("v", "w/g::g")] {
        assert_eq!(library.step_technique(scope, None, reference).unwrap().rules()[0].1.name, "calm");
    }
    assert_eq!(library.bundle("w", &["g::calm"], &[]).rules[0].1.text, "Stay calm.");
    let plain = library.step_technique("w", None, "t").unwrap();
    assert_eq!(plain.protocol()[0].1.text, "First prose.\n\n- Step\n\n```\n## Rules\n```");
    assert!(library.step_technique("w", None, "bad").unwrap_err().contains("bad.md:7:1"));
    assert!(library.step_technique("v", None, "../../w/techniques/t").is_err());
}

#[test]
fn resources_are_found_by_name_anchor_and_link() {
    let corpus = corpus(|text| text);
    let found = ["r#cost-risk", "guide#cost--risk", "r#fenced"].map(|id| corpus.resource("w", id).is_ok());
    assert_eq!(found, [true, true, false]);
    let from = corpus.sources.get("w/techniques/t.md").unwrap().as_ref().unwrap();
    assert!(matches!(corpus.link(from, "../resources/r.md"), Link::Resource(part) if part.id("v") == "w/r"));
    assert!(matches!(corpus.link(from, "g/g.md"), Link::Technique(_)));
}
