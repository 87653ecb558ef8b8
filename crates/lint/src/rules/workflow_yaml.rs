use std::collections::{HashMap, HashSet};

use workflow_corpus::Technique;
use workflow_syntax::Span;

use super::is_reported_elsewhere;
use super::prelude::*;
use crate::query::{file_name, key_span, pattern, place, prose};

pub(super) const RULE: Rule = Rule {
    id: "workflow-yaml",
    summary: "Every workflow loads, with all of its activity files.",
    explanation: "A workflow that does not load cannot start. Loading also passes over an activity file in silence if\n\
        its name has no number or its id is taken.",
    checks: &[INVALID, MISSING, FOLDER_NAME, FILENAME, DUPLICATE, BARE_TOKEN],
    run,
};

pub(super) const INVALID: Check = Check::error(
    "invalid-workflow",
    "the workflow file is not YAML, breaks the rules of its format, or lists an activity that does not load",
    "correct it; `workflow-server schema short` and `workflow-server schema workflow` print the two formats",
);
const MISSING: Check = Check::warning(
    "no-workflow-file",
    "a folder has activities that no workflow uses, and no `workflow.yaml`",
    "add one, or correct its name",
);
const FOLDER_NAME: Check = Check::warning(
    "workflow-id",
    "a workflow is listed by its `id` but found by its folder's name, and the two differ",
    "make them the same",
);
const FILENAME: Check = Check::error(
    "activity-filename",
    "a file directly in `activities/` is not named `<digits>-<id>.yaml`; a warning if it is loaded all the same",
    "name the file after its position and its id, such as `01-plan.yaml`",
);
const DUPLICATE: Check =
    Check::error("duplicate-activity", "two activity files in one folder have the same id", "give each its own id");
const BARE_TOKEN: Check = Check::warning(
    "bare-protocol-token",
    "a technique's protocol has a snake_case name outside braces, code and emphasis",
    "write `{name}` for a variable, or put a literal in backticks",
)
.house_style();

fn run(context: &Context<'_>, report: &mut Report) {
    for fault in context.workflow_faults().filter(|fault| !is_reported_elsewhere(context, fault)) {
        report.add_fault(&INVALID, fault);
    }
    names(context, report);
    let mut owners = HashMap::new();
    for (path, activity) in context.corpus.activity_files.iter() {
        let (Ok(activity), [home, "activities", name]) = (activity, &path.split('/').collect::<Vec<_>>()[..]) else {
            continue;
        };
        let (id, at) = (&activity.id, || place(activity, activity.tree.span, "id"));
        match pattern!(r"^[0-9]+-(.+)\.ya?ml$").captures(name) {
            Some(named) if named[1] == *id => {}
            Some(_) => {
                report.add(&FILENAME, at(), id, format!("`{name}` holds the activity `{id}`")).only_warn_if(true);
            }
            None => {
                let mut used = context.workflows().flat_map(|workflow| &workflow.activities);
                let is_listed = used.any(|listed| listed.file.path == *path);
                let effect = if is_listed { "its artifacts get no prefix" } else { "it is not loaded" };
                report.add(&FILENAME, at(), id, format!("`{name}` has no number, so {effect}")).only_warn_if(is_listed);
            }
        }
        if let Some(other) = owners.insert((*home, id), path) {
            report.add(&DUPLICATE, at(), id, format!("`{}` also has the id `{id}`", file_name(other)));
        }
    }
    if context.runs(&RULE, &BARE_TOKEN) {
        for technique in context.techniques() {
            bare_tokens(technique, report);
        }
    }
}

fn names(context: &Context<'_>, report: &mut Report) {
    for workflow in context.workflows().filter(|workflow| workflow.summary.id != workflow.name) {
        let (id, name) = (&workflow.summary.id, &workflow.name);
        let at = (&*workflow.file, key_span(&workflow.tree, workflow.tree.span, "id"));
        report.add(&FOLDER_NAME, at, name, format!("`{name}` has the id `{id}`, by which it cannot be started"));
    }
    let corpus = context.corpus;
    let mut seen = HashSet::new();
    for file in corpus.sources.files().filter(|file| !file.path.ends_with(".md")) {
        let [home, "activities", ..] = file.path.split('/').collect::<Vec<_>>()[..] else { continue };
        let is_lent = || corpus.activity_files.keys().any(|path| path.split('/').next() == Some(home));
        if seen.insert(home) && !corpus.workflows.contains_key(home) && !is_lent() {
            report.add(&MISSING, (file, Span::default()), home, format!("`{home}` has no workflow.yaml"));
        }
    }
}

fn bare_tokens(technique: &Technique, report: &mut Report) {
    // What is exempt matches first, and so hides the names inside it.
    let token =
        pattern!(r"`[^`]*`|\{[^}`]*\}|\*+[^*]+\*+|\]\([^)]*\)|(?-u:\b)([a-z][a-z0-9]*(?:_[a-z0-9]+)+)(?-u:\b)(:?)");
    let lines = technique.protocol.iter().flat_map(|block| prose(&technique.file, block.span));
    for line in lines.filter(|line| !line.text.starts_with('#') && line.text.contains('_')) {
        for groups in token.captures_iter(line.text) {
            let Some(name) = groups.get(1).filter(|_| groups[2].is_empty()) else { continue };
            let span = Span::new(line.start + name.start(), line.start + name.end());
            let message = format!("`{}` could be a variable or a literal", name.as_str());
            report.add(&BARE_TOKEN, (&technique.file, span), name.as_str(), message);
        }
    }
}
