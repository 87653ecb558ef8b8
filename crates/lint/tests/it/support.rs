//! Fixtures as text. `@@ path` starts a file, and what every file of its kind opens with is filled in.

use workflow_corpus::{Corpus, Sources};
use workflow_lint::{CONFIG_FILE, Config, Findings, Selection, TRIAGE_FILE};
use workflow_syntax::SourceFile;

/// Checks a fixture with the rules in `only`, or with those that it configures.
pub(crate) fn check(fixture: &str, only: &[&str]) -> Result<Findings, String> {
    let (mut sources, mut settings, mut triage) = (Sources::default(), "", "");
    let mut add = |path: &str, text: &str| match text.trim() {
        "UNREADABLE" => sources.insert_unreadable(path, "cannot be read"),
        _ => sources.insert(SourceFile::new(path, text).into()),
    };
    add("w/workflow.yaml", &opening("w/workflow.yaml"));
    for section in fixture.split("@@ ").skip(1) {
        let (path, text) = section.split_once('\n').unwrap_or((section, ""));
        match (path, path.strip_prefix("raw ")) {
            (CONFIG_FILE, _) => settings = text,
            (TRIAGE_FILE, _) => triage = text,
            (_, Some(path)) => add(path, text),
            (_, None) => add(path, &(opening(path) + text)),
        }
    }
    let config = Config::parse(SourceFile::new(CONFIG_FILE, settings), SourceFile::new(TRIAGE_FILE, triage))?;
    let only: Vec<_> = only.iter().map(ToString::to_string).collect();
    workflow_lint::check(&Corpus::compile(sources), &config, &Selection::new(&config, &only, false)?)
}

/// The `guard/check` of each reported finding.
pub(crate) fn names(findings: &Findings) -> Vec<String> {
    findings.reported.iter().map(|finding| format!("{}/{}", finding.guard, finding.check)).collect()
}

fn opening(path: &str) -> String {
    match path.split('/').collect::<Vec<_>>()[..] {
        [id, "workflow.yaml"] => format!("id: {id}\nversion: 1.0.0\ntitle: T\n"),
        [_, "activities", .., name] => {
            let id = name.trim_start_matches(|c: char| c.is_ascii_digit() || c == '-').trim_end_matches(".yaml");
            format!("id: {id}\nversion: 1.0.0\nname: N\n")
        }
        [_, "techniques", ..] => "---\nmetadata:\n  version: 1.0.0\n---\n## Capability\nWorks.\n".to_owned(),
        _ => String::new(),
    }
}
