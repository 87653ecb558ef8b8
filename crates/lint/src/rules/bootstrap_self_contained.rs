use std::collections::HashSet;

use workflow_syntax::Span;

use super::prelude::*;
use super::resource_anchors::FENCE;
use crate::query::{destinations, open_fence, pattern};

pub(super) const RULE: Rule = Rule {
    id: "bootstrap-self-contained",
    summary: "The bootstrap text needs nothing else.",
    explanation: "An agent reads `meta/resources/bootstrap-protocol.md` before it has a session, so it cannot fetch a file or\n\
        look up a rule that the text refers to.",
    checks: &[LINK, DOTTED, BARE, FENCE],
    run,
};

pub(super) const BOOTSTRAP: &str = "meta/resources/bootstrap-protocol.md";

const LINK: Check = Check::error("corpus-link", "the text links to a file", "say in place what the reader needs");
const DOTTED: Check =
    Check::error("dotted-rule", "the text names a rule as `technique.rule`", "state the rule instead of naming it");
const BARE: Check =
    Check::error("bare-rule", "a code span holds just the name of a rule", "state the rule instead of naming it");

fn run(context: &Context<'_>, report: &mut Report) {
    let Some(file) = context.file(BOOTSTRAP) else {
        report.nothing_to_check = Some("the corpus has no meta/resources/bootstrap-protocol.md");
        return;
    };
    if let Some(span) = open_fence(file) {
        report.add(&FENCE, (file, span), "", "this code fence never closes");
    }
    let links = destinations(file);
    let needs_no_fetch = pattern!("^(#|[A-Za-z][A-Za-z0-9+.-]*://|(mailto|tel|sms|data):)");
    for (span, target) in links.iter().filter(|(_, target)| !needs_no_fetch.is_match(target)) {
        report.add(&LINK, (file, *span), *target, format!("the reader cannot fetch `{target}` yet"));
    }

    let mut rules = HashSet::new();
    for technique in context.techniques() {
        let owner = technique.label().rsplit("::").next().unwrap_or_default();
        rules.extend(technique.rules.iter().map(|rule| (owner, rule.name.as_str())));
    }
    let mut unknown_yet = |check, found: regex::Match<'_>| {
        let name = found.as_str().trim_matches('`');
        let span = Span::new(found.start(), found.end());
        report.add(check, (file, span), name, format!("the reader cannot look up the rule `{name}` yet"));
    };
    for dotted in pattern!(r"[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)+").find_iter(&file.text) {
        let names: Vec<_> = dotted.as_str().split('.').collect();
        let in_link = links.iter().any(|(span, _)| span.range().contains(&dotted.start()));
        if !in_link && names.windows(2).any(|pair| rules.contains(&(pair[0], pair[1]))) {
            unknown_yet(&DOTTED, dotted);
        }
    }
    for code in pattern!("`[a-z0-9]+(-[a-z0-9]+)+`").find_iter(&file.text) {
        if rules.iter().any(|(_, name)| *name == code.as_str().trim_matches('`')) {
            unknown_yet(&BARE, code);
        }
    }
}
