use workflow_syntax::Span;

use super::prelude::*;
use crate::query::{pattern, prose};

pub(super) const RULE: Rule = Rule {
    id: "branch-as-step",
    summary: "A condition on a protocol step is written as a note, not as a nested bullet.",
    explanation: "A bullet that opens with \"If\", \"Unless\" or \"Never\" qualifies the step above it, but reads as one more\n\
        thing to do. m2ux/workflow-server flattens nested lists, and so delivers it cut off from what it qualifies.",
    checks: &[QUALIFIER],
    run,
};

const QUALIFIER: Check = Check::warning(
    "qualifier-as-sub-bullet",
    "an indented bullet under a protocol heading opens with a condition or a prohibition",
    "write it as a `>` note under its step",
);

fn run(context: &Context<'_>, report: &mut Report) {
    let qualifier = pattern!(
        r"(?i-u)^\s+- \**(if|when|where|unless|otherwise|on failure|fall(?:ing)? back|never|do not|don't|avoid|for a|for the|at (?:lite|full|ultra)|skip)\b"
    );
    for technique in context.techniques() {
        for block in technique.protocol.iter().filter(|block| !block.title.is_empty()) {
            for line in prose(&technique.file, block.span).filter(|line| line.text.starts_with([' ', '\t'])) {
                let Some(word) = qualifier.captures(line.text).and_then(|groups| groups.get(1)) else { continue };
                // "Skip step 3: ..." is an instruction of its own.
                if pattern!("(?i)^skip +step.*:").is_match(&line.text[word.start()..]) {
                    continue;
                }
                let span = Span::new(line.start + word.start(), line.start + word.end());
                let message = format!("a bullet that opens with \"{}\" qualifies the step above it", word.as_str());
                report.add(&QUALIFIER, (&technique.file, span), &block.title, message);
            }
        }
    }
}
