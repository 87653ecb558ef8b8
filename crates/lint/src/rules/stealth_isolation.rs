use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use workflow_corpus::{Activity, CommandSource, ProducerKind, Step, Workflow};
use workflow_syntax::variables::Variables;

use super::prelude::*;
use crate::config::{Glob, Pattern};
use crate::file_set::STALE_SETTING;
use crate::query::{key_span, live_steps, place, qualified};

pub(crate) const RULE: Rule = Rule {
    id: "stealth-isolation",
    summary: "A workflow that you name never runs what you forbid.",
    explanation: "A private security fix must not open a public issue through an activity that it borrowed. A step is live\n\
        unless its gate, or a loop's, is false under the defaults of the variables that no step changes. It runs only if\n\
        configured:\n\n\
        ```toml\n\
        [[stealth-isolation]]\n\
        workflow = \"private-fix\"\n\
        defaults = { stealth_mode = true }\n\
        forbidden-techniques = [\"tracker::*\"]               # globs, with or without the workflow\n\
        forbidden-patterns = ['gh (issue|pr create)']       # regular expressions, sought in protocols and commands\n\
        preceded-by = { push-commits = [\"verify-remote\"] }  # step ids, within one activity\n\
        ```",
    checks: &[DEFAULT, TECHNIQUE, PATTERN, ORDER, STALE_SETTING],
    run,
};

const DEFAULT: Check =
    Check::error("required-default", "a variable does not have the required default", "set its `defaultValue`");
const TECHNIQUE: Check = Check::error(
    "forbidden-technique",
    "a live step binds a forbidden technique, or one that does not resolve",
    "gate the step so that this workflow skips it",
);
const PATTERN: Check = Check::error(
    "forbidden-pattern",
    "the protocol or the command of a live step matches a forbidden pattern",
    "gate the step so that this workflow skips it",
);
const ORDER: Check = Check::error(
    "missing-predecessor",
    "a live step does not come after the live steps that must precede it",
    "put the missing step earlier in the same activity",
);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Setting {
    workflow: String,
    #[serde(default)]
    defaults: Variables,
    #[serde(default)]
    forbidden_techniques: Vec<Glob>,
    #[serde(default)]
    forbidden_patterns: Vec<Pattern>,
    #[serde(default)]
    preceded_by: BTreeMap<String, Vec<String>>,
}

fn run(context: &Context<'_>, report: &mut Report) {
    for table in report.settings(&context.config.settings.stealth_isolation) {
        let (setting, at) = (table.get_ref(), context.config.place(table));
        let workflow = match context.corpus.workflow(&setting.workflow) {
            Ok(workflow) => workflow,
            Err(why) => {
                report.add(&STALE_SETTING, at, &setting.workflow, why);
                continue;
            }
        };
        let has_step =
            |id: &String| workflow.activities.iter().flat_map(|each| each.all_steps()).any(|step| step.id == *id);
        for id in setting.preceded_by.keys().filter(|id| !has_step(id)) {
            report.add(&STALE_SETTING, at, id, format!("`{}` has no step `{id}`", workflow.name));
        }
        defaults(setting, workflow, report);
        let mut constants = workflow.defaults();
        constants.retain(|name, default| keeps_value(workflow, name, default));
        for activity in &workflow.activities {
            let live = live_steps(&activity.steps, &constants);
            for step in &live {
                forbidden(setting, &activity.file, step, report);
            }
            order(setting, activity, &live, report);
        }
        for step in &workflow.after_activity {
            forbidden(setting, &workflow.file, step, report);
        }
    }
}

/// Whether every step that writes the variable only sets it to this value again.
fn keeps_value(workflow: &Workflow, name: &str, value: &Value) -> bool {
    let steps = workflow.activities.iter().flat_map(|activity| activity.all_steps());
    let mut sets = steps.flat_map(Step::actions).filter(|action| action.sets() == Some(name));
    workflow.data_flow.producers(name).iter().all(|producer| producer.kind == ProducerKind::Set)
        && sets.all(|set| set.value.as_ref() == Some(value))
}

fn defaults(setting: &Setting, workflow: &Workflow, report: &mut Report) {
    for (name, required) in &setting.defaults {
        let variable = workflow.variable(name);
        if variable.and_then(|variable| variable.default.as_ref()) != Some(required) {
            let span =
                variable.map(|variable| key_span(&workflow.tree, variable.span, "defaultValue")).unwrap_or_default();
            report.add(&DEFAULT, (&workflow.file, span), name, format!("`{name}` must default to {required}"));
        }
    }
}

fn forbidden(setting: &Setting, file: &workflow_syntax::SourceFile, step: &Step, report: &mut Report) {
    if let Some(CommandSource::Text(text)) = step.command().map(|command| &command.source)
        && let Some(found) = setting.forbidden_patterns.iter().find_map(|pattern| pattern.0.find(text))
    {
        let message = format!("`{}` can run `{}`, whose command has `{}`", setting.workflow, step.id, found.as_str());
        report.add(&PATTERN, (file, step.span), format!("{}::{}", setting.workflow, step.id), message);
    }
    let Some(binding) = step.binding() else { return };
    let (at, subject) = ((file, binding.reference.span), format!("{}::{}", setting.workflow, step.id));
    let runs = format!("`{}` can run `{}`", setting.workflow, binding.reference.value);
    let Ok(composed) = &binding.resolved else {
        report.add(&TECHNIQUE, at, subject, format!("{runs}, which does not resolve and so cannot be cleared"));
        return;
    };
    let names = [composed.technique.name.clone(), qualified(&composed.technique)];
    let protocol = composed.protocol();
    let mut matches = protocol
        .iter()
        .flat_map(|(_, block)| setting.forbidden_patterns.iter().filter_map(|pattern| pattern.0.find(&block.text)));
    if setting.forbidden_techniques.iter().any(|glob| names.iter().any(|name| glob.matches(name))) {
        report.add(&TECHNIQUE, at, subject, format!("{runs}, which is forbidden"));
    } else if let Some(found) = matches.next() {
        report.add(&PATTERN, at, subject, format!("{runs}, whose protocol has `{}`", found.as_str()));
    }
}

fn order(setting: &Setting, activity: &Activity, live: &[&Step], report: &mut Report) {
    for (index, step) in live.iter().enumerate() {
        let required = setting.preceded_by.get(&step.id).into_iter().flatten();
        for missing in required.filter(|id| live[..index].iter().all(|earlier| earlier.id != **id)) {
            let message = format!("`{}` can run `{}` without `{missing}` before it", setting.workflow, step.id);
            report.add(&ORDER, place(activity, step.span, "id"), format!("{}::{missing}", step.id), message);
        }
    }
}
