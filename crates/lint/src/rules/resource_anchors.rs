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
        that leave the corpus are not checked, nor is a link that is just the name of a declared artifact.",
    checks: &[MISSING_FILE, MISSING_ANCHOR, FENCE],
    run,
};

const MISSING_FILE: Check = Check::error(
    "missing-file",
    "the file is not there; a warning if the link has no anchor, unless it is a technique's link to a resource",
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
            let (relative, anchor) = (&*markdown::decoded(relative), &*markdown::decoded(anchor));
            let is_checked = relative.ends_with(".md") && !target.contains([':', '{']);
            let Some(path) = join_path(&file.path, relative).filter(|_| is_checked) else { continue };
            match context.corpus.sources.get(&path) {
                None if anchor.is_empty() && is_artifact(context, relative) => {}
                None => {
                    let is_in_technique = context.corpus.library.files.contains_key(&file.path);
                    let is_wrong = !anchor.is_empty()
                        || (is_in_technique && matches!(context.corpus.link(file, target), Link::Dead(_)));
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

/// Whether a run writes a file of this name, less its activity's prefix. Templates link to those.
fn is_artifact(context: &Context<'_>, name: &str) -> bool {
    let unprefixed = name.trim_start_matches(|c: char| c.is_ascii_digit()).trim_start_matches('-');
    let mut artifacts =
        context.techniques().flat_map(|technique| &technique.outputs).flat_map(|output| &output.artifact);
    artifacts.any(|artifact| artifact == name || artifact == unprefixed)
}

fn anchors(file: &SourceFile) -> Vec<String> {
    let mut github = GithubSlugs::default();
    let headings = markdown::headings(&file.text[body_start(file)..]);
    headings.flat_map(|heading| [markdown::slug(heading.title), github.next(heading.title)]).collect()
}
