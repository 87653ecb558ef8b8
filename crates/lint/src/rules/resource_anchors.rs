use std::collections::HashMap;

use workflow_corpus::{Link, join_path};
use workflow_syntax::SourceFile;
use workflow_syntax::markdown::{self, GithubSlugs};

use super::bootstrap_self_contained::BOOTSTRAP;
use super::prelude::*;
use crate::query::{body_start, destinations, open_fence};

pub(super) const RULE: Rule = Rule {
    id: "resource-anchors",
    summary: "Every link to a Markdown file leads somewhere.",
    explanation: "An agent that follows a dead link gets an error instead of the guidance. Anchors may be spelt as GitHub does\n\
        (`cost--risk`, `notes-1`) or with single hyphens. Links in code, web addresses, paths with a `{token}` and paths\n\
        that leave the corpus are not checked.",
    checks: &[MISSING_FILE, MISSING_ANCHOR, FENCE],
    run,
};

const MISSING_FILE: Check = Check::error(
    "missing-file",
    "the file is not there; a warning for a link with no anchor outside `resources/`, which may be a file that a run writes",
    "correct the path, which is relative to this file",
);
const MISSING_ANCHOR: Check =
    Check::error("missing-anchor", "the file has no such heading", "link to a heading that the file has");
pub(super) const FENCE: Check = Check::error(
    "unbalanced-fence",
    "a code fence never closes, which hides every heading after it",
    "close it with a marker at least as long as the one that opens it",
);

fn run(context: &Context<'_>, report: &mut Report) {
    let mut anchors_of = HashMap::new();
    for file in context.corpus.sources.files().filter(|file| file.path != BOOTSTRAP) {
        if let Some(span) = open_fence(file).filter(|_| file.path.ends_with(".md")) {
            report.add(&FENCE, (file, span), "", "this code fence never closes");
        }
        for (span, target) in destinations(file) {
            let (relative, anchor) = target.split_once('#').unwrap_or((target, ""));
            let is_checked = relative.ends_with(".md") && !target.contains([':', '{']);
            let Some(path) = join_path(&file.path, relative).filter(|_| is_checked) else { continue };
            match context.corpus.sources.get(&path) {
                None => {
                    let is_wrong = !anchor.is_empty() || matches!(context.corpus.link(file, target), Link::Dead(_));
                    report
                        .add(&MISSING_FILE, (file, span), target, format!("there is no file `{path}`"))
                        .only_warn_if(!is_wrong);
                }
                Some(Ok(linked)) if !anchor.is_empty() => {
                    let known = anchors_of.entry(&linked.path).or_insert_with(|| anchors(linked));
                    if !known.contains(&anchor.to_lowercase()) {
                        let message = format!("`{path}` has no heading `#{anchor}`");
                        report.add(&MISSING_ANCHOR, (file, span), target, message).suggest(anchor, known);
                    }
                }
                Some(_) => {}
            }
        }
    }
}

fn anchors(file: &SourceFile) -> Vec<String> {
    let mut github = GithubSlugs::default();
    let headings = markdown::headings(&file.text[body_start(file)..]);
    headings.flat_map(|heading| [markdown::slug(heading.title), github.next(heading.title)]).collect()
}
