use workflow_corpus::{Activity, Command, CommandSource, Step, Workflow};
use workflow_syntax::template;
use workflow_syntax::variables::root;

use super::binding_fidelity::Scope;
use super::prelude::*;
use crate::query::{commands, key_span, narrow};

pub(super) const RULE: Rule = Rule {
    id: "command-values",
    summary: "Values reach a command through `env`, and each has a source.",
    explanation: "The shell gets a command's text exactly as it is written, so that no value can become code. Write\n\
        `env: { VERSION: \"{release_version}\" }` and `\"$VERSION\"`. Braces after `$` are the shell's, and those after `^` git's.",
    checks: &[IN_TEXT, UNSET],
    run,
};

const IN_TEXT: Check = Check::error(
    "reference-in-command",
    "a command's text has a variable's name in braces, where nothing is filled in",
    "pass it under `env`, as in `env: { VALUE: \"{name}\" }`, and write `\"$VALUE\"`",
);
const UNSET: Check = Check::error(
    "unset-env-reference",
    "a value under `env` refers to a variable that no step writes; a warning if it is declared",
    "produce it in an earlier step, give it a `defaultValue`, or declare it `required`",
);

fn run(context: &Context<'_>, report: &mut Report) {
    for workflow in context.whole_workflows() {
        for activity in context.judged_in(workflow) {
            for (step, command) in commands(activity) {
                check_text(workflow, activity, step, command, report);
                check_env(workflow, activity, step, command, report);
            }
        }
    }
}

fn check_text(workflow: &Workflow, activity: &Activity, step: &Step, command: &Command, report: &mut Report) {
    let CommandSource::Text(text) = &command.source else { return };
    for (range, path) in template::placeholders(text) {
        let name = root(path);
        let is_variable = workflow.variable(name).is_some() || has_source(workflow, name);
        if is_variable && !text[..range.start].ends_with(['$', '^']) {
            let written = key_span(&activity.tree, step.span, command.purpose.key());
            let at = (&*activity.file, narrow(&activity.file, written, &text[range]));
            let message = format!("`{{{path}}}` reaches the shell as it is written");
            report.add(&IN_TEXT, at, format!("{}::{name}", step.id), message);
        }
    }
}

fn check_env(workflow: &Workflow, activity: &Activity, step: &Step, command: &Command, report: &mut Report) {
    for (key, text) in &command.env {
        for (range, path) in template::placeholders(text) {
            let name = root(path);
            if has_source(workflow, name) {
                continue;
            }
            let mut message = format!("no step of `{}` sets `{name}`, which `{key}` needs", workflow.name);
            if text[..range.start].ends_with('$') {
                message.push_str("; the shell does not expand a value under `env`");
            }
            let written = key_span(&activity.tree, step.span, "env");
            let at = (&*activity.file, narrow(&activity.file, written, &text[range]));
            let finding = report.add(&UNSET, at, format!("{}::{name}", step.id), message);
            if workflow.variable(name).is_some() {
                // The caller may give it as an input.
                finding.only_warn_if(true);
            } else {
                finding.suggest(name, known_names(workflow));
            }
        }
    }
}

fn has_source(workflow: &Workflow, name: &str) -> bool {
    let is_given = workflow.variable(name).is_some_and(|given| given.required || given.default.is_some());
    is_given || Scope::is_set_at_start(name) || !workflow.data_flow.producers(name).is_empty()
}

fn known_names(workflow: &Workflow) -> impl Iterator<Item = &str> {
    let steps = workflow.activities.iter().flat_map(|activity| activity.all_steps());
    let produced = steps.flat_map(Step::produces).map(|(name, _)| name);
    workflow.variables.iter().map(|variable| variable.name.as_str()).chain(produced)
}
