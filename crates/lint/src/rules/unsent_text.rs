use workflow_corpus::{Step, StepKind, Technique, Unsent, UnsentCause};
use workflow_syntax::yaml::Node;
use workflow_syntax::{SourceFile, clip};

use super::prelude::*;
use super::technique_template;

pub(super) const RULE: Rule = Rule {
    id: "unsent-text",
    summary: "What a definition says reaches its reader.",
    explanation: "An agent is sent a technique's five sections: Capability, Inputs, Outputs, Protocol and Rules. In Inputs,\n\
        Outputs and Rules it is sent only what stands under a `###` heading. A `# Title` and `<!-- comments -->` are\n\
        taken to be for people.",
    checks: &[SECTION, ENTRY, CUT, AFTER_FAIL],
    run,
};

const SECTION: Check = Check::warning(
    "outside-sections",
    "text stands above a technique's first section, or under a `##` heading that is unknown or repeated",
    "move it into one of the five sections, where `###` can head it; a note for people goes in `<!-- -->`",
);
const ENTRY: Check = Check::warning(
    "outside-entries",
    "in Inputs, Outputs or Rules, text has no `###` heading or a name is used twice; or a rule or a step has no text",
    "give each its own `### name`, with its text beneath; a note for people goes in `<!-- -->`",
);
const CUT: Check = Check::warning(
    "text-cut-by-comment",
    "in the long format, a `#` in the middle of an unquoted sentence starts a comment",
    "put the text in quotes, or the comment on a line of its own",
);
const AFTER_FAIL: Check = Check::warning(
    "after-fail",
    "in the short format, steps follow a `fail` that has no `when`",
    "give the `fail` the `when` under which the run is to fail",
);

/// The keys of the long format that hold sentences.
const PROSE_KEYS: [&str; 7] = ["title", "name", "description", "message", "label", "rules", "outcome"];

fn run(context: &Context<'_>, report: &mut Report) {
    for technique in context.techniques() {
        for unsent in technique.unsent() {
            check_technique(context, technique, &unsent, report);
        }
    }
    let activities = context.activities.iter().map(|activity| (&activity.file, &activity.tree));
    for (file, tree) in activities.chain(context.workflows().map(|workflow| (&workflow.file, &workflow.tree))) {
        check_comments(file, tree, false, report);
    }
    for workflow in context.short_workflows() {
        let top_level: Vec<_> = workflow.activities.iter().flat_map(|activity| &activity.steps).collect();
        check_after_fail(&top_level, report);
    }
}

fn check_after_fail(steps: &[&Step], report: &mut Report) {
    for (index, step) in steps.iter().enumerate() {
        check_after_fail(&Vec::from_iter(step.body()), report);
        if let (StepKind::Fail(_), false, Some(next)) = (&step.kind, step.is_gated(), steps.get(index + 1)) {
            let message = format!("every run that comes here fails, so none gets to `{}`", next.id);
            report.add(&AFTER_FAIL, (&step.file, step.span), &step.id, message);
        }
    }
}

fn check_technique(context: &Context<'_>, technique: &Technique, unsent: &Unsent, report: &mut Report) {
    let title = clip(&unsent.title);
    let is_left_to = |check| context.runs(&technique_template::RULE, check);
    let (check, message) = match unsent.cause {
        UnsentCause::UnknownSection if is_left_to(&technique_template::UNKNOWN) => return,
        UnsentCause::RepeatedSection if is_left_to(&technique_template::DUPLICATE) => return,
        UnsentCause::AboveSections => (&SECTION, "no agent is sent the text above the first section".to_owned()),
        UnsentCause::UnknownSection => {
            (&SECTION, format!("`{title}` is not a section of a technique, so no agent is sent what is under it"))
        }
        UnsentCause::RepeatedSection => (&SECTION, format!("no agent is sent this second `{title}`")),
        UnsentCause::OutsideEntries => {
            (&ENTRY, format!("no agent is sent this text of `{title}`, since it is under no `###` heading"))
        }
        UnsentCause::ReplacedEntry => (&ENTRY, format!("a later `{title}` takes the place of this one")),
        UnsentCause::EmptyRule => (&ENTRY, format!("no agent is sent the rule `{title}`, since it has no text")),
        UnsentCause::EmptyStep => (&ENTRY, format!("no agent is sent the step `{title}`, since it has no text")),
    };
    report.add(check, (&technique.file, unsent.span), &unsent.title, message);
}

fn check_comments(file: &SourceFile, node: &Node, is_prose: bool, report: &mut Report) {
    if let Some(text) = node.as_str().filter(|text| is_prose && is_cut(file, node, text)) {
        let message = "the text ends here, since YAML takes the rest of the line for a comment";
        report.add(&CUT, (file, node.span), clip(text), message);
    }
    for item in node.items() {
        check_comments(file, item, is_prose, report);
    }
    for member in node.members() {
        // A workflow's rules stand under a role, and a fragment's under its name.
        let holds_rules = is_prose && member.key != "ref";
        check_comments(file, &member.value, holds_rules || PROSE_KEYS.contains(&member.key.as_str()), report);
    }
}

/// As in `Paint it #ff0000` and `Count the # of tests`.
fn is_cut(file: &SourceFile, node: &Node, text: &str) -> bool {
    let is_unquoted = file.text.get(node.span.range()) == Some(text);
    let comment = file.text.get(node.span.range().end..).and_then(|rest| rest.strip_prefix(" #"));
    let is_unfinished = text.contains(' ') && text.ends_with(char::is_alphanumeric);
    is_unquoted && comment.is_some_and(|comment| is_unfinished || !comment.starts_with(char::is_whitespace))
}
