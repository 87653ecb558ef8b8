use workflow_syntax::{SourceFile, markdown};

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
    "a resource has 100 characters or more before its first `##`, and another file links to a section of a file of its name",
    "move whatever binds the reader into a section",
);

const MIN_FRAMING_CHARS: usize = 100;

fn run(context: &Context<'_>, report: &mut Report) {
    let links: Vec<_> = context
        .corpus
        .sources
        .files()
        .flat_map(|file| markdown::links(&file.text).into_iter().map(move |link| (&file.path, link.target)))
        .filter_map(|(path, target)| Some((path, file_name(target.split_once('#')?.0).trim_end_matches(".md"))))
        .collect();
    // By name alone, in any folder, because that is what existing triage files were written against.
    let is_cited = |file: &SourceFile| {
        let name = file_name(&file.path).trim_end_matches(".md");
        links.iter().any(|(from, cited)| *cited == name && **from != file.path)
    };
    let resources = context.corpus.resources.values().map(|resource| &*resource.file);
    for file in resources.filter(|file| file_name(&file.path) != "README.md" && is_cited(file)) {
        let body = body_start(file);
        let Some(first) = markdown::headings(&file.text[body..]).find(|heading| heading.level == 2) else { continue };
        let framing = markdown::lines(&file.text[body..body + first.start]).filter(|line| !line.text.starts_with("# "));
        let lines: Vec<_> = framing.skip_while(|line| line.text.is_empty()).collect();
        let length = lines.iter().map(|line| line.text).collect::<Vec<_>>().join("\n").trim().chars().count();
        if length >= MIN_FRAMING_CHARS {
            let span = line_span(file, body + lines[0].start);
            report.add(
                &FRAMING,
                (file, span),
                "",
                format!("whoever fetches a section misses these {length} characters"),
            );
        }
    }
}
