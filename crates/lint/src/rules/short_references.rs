use workflow_corpus::fault;

use super::prelude::*;

pub(super) const RULE: Rule = Rule {
    id: "short-references",
    summary: "In a short workflow, texts, braces and conditions mean what they seem to.",
    explanation: "Braces are filled in only if they hold the name of a value. Any others are sent as they are written, so a\n\
        misspelt name would reach the agent in place of its value.",
    checks: &[NEAR_MISS, IN_COMMAND, TESTED_WHOLE, CUT_BY_COMMENT],
    run,
};

pub(super) const NEAR_MISS: Check = Check::warning(
    fault::NEAR_MISS,
    "braces or `show` hold something very like a known name, or braces in `env` or `writes` an unknown one",
    "correct the name, or leave it if the braces are meant as text",
);
const IN_COMMAND: Check = Check::error(
    fault::REFERENCE_IN_COMMAND,
    "a command's text has a value's name in braces, where nothing is filled in",
    "pass it under `env`, as in `env: { VALUE: \"{name}\" }`, and write `\"$VALUE\"`",
);
const TESTED_WHOLE: Check = Check::warning(
    fault::TESTED_WHOLE,
    "a condition tests a command's whole result, or a whole answer",
    "test the member `ok` of a result, or `choice` of an answer",
);
const CUT_BY_COMMENT: Check = Check::warning(
    fault::CUT_BY_COMMENT,
    "a `#` in the middle of an unquoted sentence starts a comment",
    "put the text in quotes, or the comment on a line of its own",
);

fn run(context: &Context<'_>, report: &mut Report) {
    for doubt in context.short_workflows().flat_map(|workflow| &workflow.short).flat_map(|short| &short.doubts) {
        let check = RULE.checks.iter().find(|check| Some(check.name) == doubt.code);
        if let Some((check, file)) = check.zip(context.file(&doubt.file)) {
            let written = file.text.get(doubt.span.range()).unwrap_or_default();
            report.add(check, (file, doubt.span), written, &doubt.message);
        }
    }
}
