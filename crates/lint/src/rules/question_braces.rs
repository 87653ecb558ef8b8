use std::collections::{BTreeSet, HashMap};

use workflow_corpus::{Activity, Producer, Step, StepKind, Workflow};
use workflow_syntax::variables::root;
use workflow_syntax::{clip, markdown, template};

use super::binding_fidelity::{self, Scope};
use super::prelude::*;
use super::short_references;
use super::unreachable_activity::successors;
use crate::query::{narrow, pattern, reached};

pub(super) const RULE: Rule = Rule {
    id: "question-braces",
    summary: "A question shows values, not the braces that stand for them.",
    explanation: "Braces that hold no value are shown to the user as they are written: \"Release {version}?\". This covers a\n\
        question's text and its options, and in the short format `say` and `fail` too. Braces in code, and those that\n\
        start with a capital, are taken to be meant.",
    checks: &[RAW],
    run,
};

const RAW: Check = Check::warning(
    "raw-braces",
    "braces in a question are not a reference, or name a variable that has no value by then",
    "write `{name}`, with a name that an earlier step gives a value, or that is an input which must be given",
);

fn run(context: &Context<'_>, report: &mut Report) {
    for workflow in context.whole_workflows().chain(context.short_workflows()) {
        let judge = Judge::new(context, workflow);
        for activity in context.judged_in(workflow) {
            for (place, step) in activity.all_steps().into_iter().enumerate() {
                for (written, inner) in texts(step).into_iter().flat_map(braces) {
                    if let Some(why) = judge.why_raw(activity, (place, step), written, inner) {
                        let at = (&*step.file, narrow(&step.file, step.span, written));
                        let message = format!("the user is shown `{}`, since {why}", clip(written));
                        report.add(&RAW, at, format!("{}::{inner}", step.id), message);
                    }
                }
            }
        }
    }
}

fn texts(step: &Step) -> Vec<&str> {
    match &step.kind {
        StepKind::Checkpoint(checkpoint) => {
            let options = checkpoint.options.iter().flat_map(|choice| choice.description.iter().chain([&choice.label]));
            options.chain([&checkpoint.message]).map(String::as_str).collect()
        }
        StepKind::Say(text) | StepKind::Fail(text) => vec![text],
        _ => Vec::new(),
    }
}

/// Whatever looks like a reference, outside code, and the name in it.
fn braces(text: &str) -> Vec<(&str, &str)> {
    let reference = pattern!(r"`[^`]*`|\{+ *([a-z_][A-Za-z0-9_.\[\]-]*) *\}+");
    let lines = markdown::lines(text).filter(|line| !line.fenced);
    let found = lines.flat_map(|line| reference.captures_iter(line.text));
    found.filter_map(|groups| Some((groups.get(0)?.as_str(), groups.get(1)?.as_str()))).collect()
}

struct Judge<'a> {
    workflow: &'a Workflow,
    /// What `read-resolution` lets pass, if that runs.
    scope: Option<Scope<'a>>,
    /// The braces that `near-miss` reports.
    near_misses: BTreeSet<&'a str>,
    /// The activities that a run can come to, numbered by how soon.
    ranks: HashMap<&'a str, usize>,
}

impl<'a> Judge<'a> {
    fn new(context: &Context<'a>, workflow: &'a Workflow) -> Self {
        let has_reads_checked = !workflow.is_short() && context.runs(&binding_fidelity::RULE, &binding_fidelity::READ);
        let doubts = workflow.short.iter().flat_map(|short| &short.doubts);
        let doubts = doubts.filter(|_| context.runs(&short_references::RULE, &short_references::NEAR_MISS));
        let order = reached(workflow.first_activity(), |id| successors(workflow, id));
        Self {
            workflow,
            scope: has_reads_checked.then(|| Scope::of(context, workflow)),
            near_misses: doubts.filter_map(|doubt| context.file(&doubt.file)?.text.get(doubt.span.range())).collect(),
            ranks: order.into_iter().zip(0..).collect(),
        }
    }

    fn why_raw(&self, activity: &Activity, at: (usize, &Step), written: &str, inner: &str) -> Option<String> {
        let (workflow, name) = (self.workflow, root(inner));
        if self.near_misses.iter().any(|reported| written.contains(reported)) {
            return None;
        }
        if template::lone(written).is_none() {
            let why = "a reference is one pair of braces round a name of letters, digits, `_` and `.`";
            return Some(why.to_owned());
        }
        if workflow.is_short() {
            return (!workflow.is_reference(name)).then(|| format!("no input or step gives `{name}`"));
        }
        let is_given = workflow.variable(name).is_some_and(|variable| variable.required || variable.default.is_some());
        let is_reported = self.scope.as_ref().is_some_and(|scope| !scope.resolves(&activity.file, name));
        if is_given || is_reported || Scope::is_set_at_start(name) {
            return None;
        }
        match workflow.data_flow.producers(name) {
            [] => Some(format!("no step sets `{name}`, unless the agent can report it")),
            all if all.iter().any(|producer| self.may_precede(producer, activity, at)) => None,
            [first, ..] => Some(format!("`{name}` is set only later, by `{}`", first.step)),
        }
    }

    fn may_precede(&self, producer: &Producer, activity: &Activity, (place, step): (usize, &Step)) -> bool {
        if producer.activity == activity.id {
            // A gate may keep the question for a later pass or visit.
            return producer.position.1 < place || step.is_gated();
        }
        let rank = |id: &str| self.ranks.get(id).copied();
        rank(&producer.activity) < rank(&activity.id)
            || rank(&activity.id).is_none()
            || reached(Some(&producer.activity), |id| successors(self.workflow, id)).contains(&activity.id.as_str())
    }
}
