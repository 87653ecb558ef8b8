use std::collections::HashSet;

use workflow_corpus::join_path;
use workflow_syntax::{Span, markdown};

use super::prelude::*;
use crate::query::{body_start, file_name, line_span};

pub(crate) const RULE: Rule = Rule {
    id: "section-framing",
    summary: "A resource that is fetched by section keeps its rules inside its sections.",
    explanation: "An agent that fetches `guide#limits` never sees what stands before the first `##`. That is harmless if the\n\
        text only introduces the file, so record that judgement as a suppression. A `section-framing-triage.json` in the\n\
        corpus root is honoured too.",
    checks: &[FRAMING],
    run,
};

const FRAMING: Check = Check::warning(
    "framing-outside-any-section",
    "a resource has 100 characters or more before its first `##`, and another file links to one of its sections",
    "move whatever binds the reader into a section",
);

const MIN_FRAMING_CHARS: usize = 100;

fn run(context: &Context<'_>, report: &mut Report) {
    let mut cited = HashSet::new();
    for file in context.corpus.sources.files().filter(|file| file.text.contains(".md#")) {
        for link in markdown::links(&file.text) {
            let Some((relative, _)) = link.target.split_once('#') else { continue };
            let path = match context.corpus.link(file, link.target) {
                workflow_corpus::Link::Resource(part) => Some(part.resource.file.path.clone()),
                _ => join_path(&file.path, relative),
            };
            cited.extend(path.filter(|path| *path != file.path));
        }
    }
    let resources = context.corpus.resources.values().map(|resource| &*resource.file);
    for file in resources.filter(|file| cited.contains(&file.path) && file_name(&file.path) != "README.md") {
        let body = body_start(file);
        let Some(first) = markdown::headings(&file.text[body..]).find(|heading| heading.level == 2) else { continue };
        let framing = markdown::lines(&file.text[body..body + first.start]).filter(|line| !line.text.starts_with("# "));
        let lines: Vec<_> = framing.skip_while(|line| line.text.is_empty()).collect();
        let length = lines.iter().map(|line| line.text).collect::<Vec<_>>().join("\n").trim().chars().count();
        if length >= MIN_FRAMING_CHARS {
            let span: Span = line_span(file, body + lines[0].start);
            report.add(
                &FRAMING,
                (file, span),
                "",
                format!("whoever fetches a section misses these {length} characters"),
            );
        }
    }
}
