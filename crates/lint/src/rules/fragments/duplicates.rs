use std::collections::BTreeSet;

use workflow_corpus::Checkpoint;
use workflow_syntax::{ContentHash, SourceFile, Span};

use super::super::prelude::*;
use super::{RULE, rule_items};
use crate::query::place;

const MIN_RULE_CHARS: usize = 30;
const MIN_SHARED_WORDS: f64 = 0.85;

pub(super) const OF_FRAGMENT: Check = Check::error(
    "inline-duplicate-of-fragment",
    "a rule or checkpoint repeats a fragment; a warning for a rule that shares 85% of its words with one",
    "if it says no more than the fragment, replace it with a `ref`; else suppress this finding",
)
.house_style();
pub(super) const OF_RULE: Check =
    Check::error("duplicate-rule", "one rule is written out in several workflows", "make it a fragment").house_style();
pub(super) const OF_CHECKPOINT: Check =
    Check::error("duplicate-checkpoint", "one checkpoint is written out in several places", "make it a fragment")
        .house_style();

pub(super) fn run(context: &Context<'_>, report: &mut Report) {
    if [OF_FRAGMENT, OF_RULE, OF_CHECKPOINT].iter().any(|check| context.runs(&RULE, check)) {
        rules(context, report);
        checkpoints(context, report);
    }
}

fn rules(context: &Context<'_>, report: &mut Report) {
    let mut fragments = Vec::new();
    let mut inline: Vec<(&str, (&SourceFile, Span), String)> = Vec::new();
    for workflow in context.workflows() {
        for (name, texts) in &workflow.fragments.rules {
            fragments.extend(texts.value.iter().map(|text| (format!("{}::{name}", workflow.name), plain(text))));
        }
        for item in rule_items(workflow) {
            inline
                .extend(item.as_str().map(|text| (workflow.name.as_str(), (&*workflow.file, item.span), plain(text))));
        }
    }
    for activity in &context.activities {
        for item in activity.tree.get("rules").iter().flat_map(|rules| rules.items()) {
            let home = activity.source_workflow.as_str();
            inline.extend(item.as_str().map(|text| (home, (&*activity.file, item.span), plain(text))));
        }
    }
    for (home, at, text) in inline.iter().filter(|(_, _, text)| text.chars().count() >= MIN_RULE_CHARS) {
        let subject = ContentHash::of([text.as_str()]).to_string();
        if let Some((name, _)) = fragments.iter().find(|(_, fragment)| fragment == text) {
            report.add(&OF_FRAGMENT, *at, subject, format!("this rule repeats the fragment `{name}`"));
        } else if let Some((other, ..)) = inline.iter().find(|(other, _, same)| other != home && same == text) {
            report.add(&OF_RULE, *at, subject, format!("`{other}` has this rule too"));
        } else if let Some((name, _)) = fragments.iter().find(|(_, fragment)| is_close(fragment, text)) {
            let message = format!("this rule nearly repeats the fragment `{name}`");
            report.add(&OF_FRAGMENT, *at, subject, message).only_warn_if(true);
        }
    }
}

fn checkpoints(context: &Context<'_>, report: &mut Report) {
    let fragments: Vec<_> = context
        .workflows()
        .flat_map(|workflow| workflow.fragments.checkpoints.iter().map(move |fragment| (workflow, fragment)))
        .map(|(workflow, (name, fragment))| (format!("{}::{name}", workflow.name), body(&fragment.body)))
        .collect();
    let inline: Vec<_> = context
        .steps()
        .filter_map(|(activity, step)| Some((activity, step, step.checkpoint().filter(|own| own.fragment.is_none())?)))
        .map(|(activity, step, checkpoint)| (activity, step, body(checkpoint)))
        .collect();
    for (activity, step, text) in &inline {
        let twin = || inline.iter().find(|(_, other, same)| same == text && !std::ptr::eq(*other, *step));
        let (check, original) = match (fragments.iter().find(|(_, fragment)| fragment == text), twin()) {
            (Some((name, _)), _) => (&OF_FRAGMENT, format!("the fragment `{name}`")),
            (None, Some((other, twin, _))) => (&OF_CHECKPOINT, format!("`{}` in {}", twin.id, other.file.path)),
            (None, None) => continue,
        };
        report.add(check, place(activity, step.span, "id"), &step.id, format!("`{}` repeats {original}", step.id));
    }
}

fn body(checkpoint: &Checkpoint) -> String {
    let Checkpoint { message, options, default_option, auto_advance_ms, blocking, .. } = checkpoint;
    let options = options.iter().map(|choice| {
        let targets: Vec<_> = choice.transition_to.iter().chain(&choice.skip_activities).map(|to| &to.value).collect();
        let description = choice.description.as_deref().map(plain);
        (&choice.id, plain(&choice.label), description, &choice.set_variables, targets)
    });
    format!("{:?}", (plain(message), options.collect::<Vec<_>>(), default_option, auto_advance_ms, blocking))
}

fn plain(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

fn is_close(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(|text| text.split(' ').collect::<BTreeSet<_>>());
    a.intersection(&b).count() as f64 >= MIN_SHARED_WORDS * a.union(&b).count() as f64
}
