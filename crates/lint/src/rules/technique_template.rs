use workflow_corpus::{Technique, fault};
use workflow_syntax::{SourceFile, Span, markdown};

use super::is_reported_elsewhere;
use super::prelude::*;
use crate::query::{body_start, line_span, pattern, prose, whole};

pub(super) const RULE: Rule = Rule {
    id: "technique-template",
    summary: "Every technique loads and, as house style, keeps to the template.",
    explanation: "A technique that does not load counts as absent, so a step may get one of the same name from `meta`\n\
        instead.",
    checks: &[
        INVALID,
        FRONT_MATTER,
        VERSION,
        ARTIFACT,
        EXTRA_KEY,
        H1,
        UNKNOWN,
        DUPLICATE,
        ORDER,
        ENTRY_ID,
        RULE_NAME,
        SIGIL,
    ],
    run,
};

const INVALID: Check = Check::error(
    "invalid-technique",
    "the capability is missing, a section title is singular, or the version or an audience is not valid",
    "correct it; until then the technique counts as absent",
);
const FRONT_MATTER: Check =
    Check::error(fault::FRONTMATTER_MISSING, "the file does not open with front matter", "add the front matter");
const VERSION: Check =
    Check::error(fault::VERSION_MISSING, "the front matter has no version", "add `version` under `metadata`");
const ARTIFACT: Check = Check::error(
    fault::ARTIFACT_NAME,
    "an output's artifact is not one file name",
    "use letters, digits, `._-` and `{tokens}`, with an extension",
);
const EXTRA_KEY: Check =
    Check::error("frontmatter-extra-key", "the front matter has more than `metadata.version`", "remove the key")
        .house_style();
const H1: Check =
    Check::error("h1-title", "the file has a `#` title", "remove it; the file's name is the title").house_style();
pub(super) const UNKNOWN: Check = Check::error(
    "unknown-section",
    "a `##` heading is not one of the five sections",
    "move the text under Capability, Inputs, Outputs, Protocol or Rules",
)
.house_style();
pub(super) const DUPLICATE: Check =
    Check::error("duplicate-section", "a section appears twice", "merge the two; only the first is read").house_style();
const ORDER: Check = Check::error(
    "section-order",
    "the sections are out of order",
    "order them Capability, Inputs, Outputs, Protocol, Rules",
)
.house_style();
const ENTRY_ID: Check =
    Check::error("entry-id-casing", "an input or output id is in another case", "use snake_case or lowerCamelCase")
        .house_style();
const RULE_NAME: Check =
    Check::error("rule-name-casing", "a rule's name is in another case", "use kebab-case; dots are allowed")
        .house_style();
const SIGIL: Check =
    Check::error("sigil-casing", "a local `{$name}` is in another case", "use snake_case").house_style();

fn run(context: &Context<'_>, report: &mut Report) {
    for fault in context.technique_faults().filter(|fault| !is_reported_elsewhere(context, fault)) {
        let check = RULE.checks.iter().find(|check| Some(check.name) == fault.code);
        report.add_fault(check.unwrap_or(&INVALID), fault);
    }
    if RULE.checks.iter().any(|check| check.is_house_style && context.runs(&RULE, check)) {
        for technique in context.techniques() {
            front_matter(&technique.file, report);
            sections(&technique.file, report);
            names(technique, report);
        }
    }
}

fn front_matter(file: &SourceFile, report: &mut Report) {
    for line in prose(file, Span::new(0, body_start(file))) {
        let Some(key) = pattern!(r"^ *[A-Za-z_][^ :]*:").find(line.text).map(|key| key.as_str()) else { continue };
        if key != "metadata:" && !key.ends_with(" version:") {
            let key = key.trim_matches([' ', ':']);
            report.add(&EXTRA_KEY, (file, line_span(file, line.start)), key, format!("nothing reads `{key}`"));
        }
    }
}

fn sections(file: &SourceFile, report: &mut Report) {
    let body = body_start(file);
    let mut seen = Vec::new();
    for heading in markdown::headings(&file.text[body..]).filter(|heading| heading.level <= 2) {
        let title = heading.title;
        let rank = Technique::SECTIONS.iter().position(|section| *section == title).filter(|_| heading.level == 2);
        let fault = match rank {
            None if heading.level == 1 => Some((&H1, "is a title, which no agent is shown")),
            None => Some((&UNKNOWN, "is not a section of a technique")),
            Some(rank) if seen.contains(&rank) => Some((&DUPLICATE, "appears twice")),
            Some(rank) if seen.last() > Some(&rank) => Some((&ORDER, "belongs before the section above it")),
            Some(_) => None,
        };
        if let Some((check, why)) = fault {
            report.add(check, (file, line_span(file, body + heading.start)), title, format!("`{title}` {why}"));
        }
        seen.extend(rank);
    }
}

fn names(technique: &Technique, report: &mut Report) {
    let file = &*technique.file;
    let snake_case = pattern!("^[a-z][a-z0-9]*(_[a-z0-9]+)*$");
    for entry in technique.inputs.iter().chain(&technique.outputs) {
        if !snake_case.is_match(&entry.id) && !pattern!("^[a-z][A-Za-z0-9]*$").is_match(&entry.id) {
            report.add(&ENTRY_ID, (file, entry.span), &entry.id, format!("`{}` is not a well-formed id", entry.id));
        }
    }
    for rule in technique.rules.iter().filter(|rule| !pattern!("^[a-z0-9]+([.-][a-z0-9]+)*$").is_match(&rule.name)) {
        report.add(&RULE_NAME, (file, rule.span), &rule.name, format!("`{}` is not in kebab-case", rule.name));
    }
    for line in prose(file, whole(file)) {
        for sigil in pattern!(r"\{\$[A-Za-z0-9_-]+\}").find_iter(line.text) {
            let name = sigil.as_str().trim_matches(['{', '$', '}']);
            if !snake_case.is_match(name) {
                let span = Span::new(line.start + sigil.start(), line.start + sigil.end());
                report.add(&SIGIL, (file, span), name, format!("`{name}` is not in snake_case"));
            }
        }
    }
}
