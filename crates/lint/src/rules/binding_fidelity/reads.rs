//! Every place where a definition reads a variable.

use std::collections::HashMap;

use workflow_corpus::{Activity, Verb, is_path};
use workflow_syntax::variables::root;
use workflow_syntax::{SourceFile, Span, template};

use crate::context::Context;
use crate::query::{commands, key_span, narrow, pattern, prose, tests, whole};

/// Words that authors put in braces to mean "anything".
const STAND_INS: &str =
    "path token placeholder field key value var x n i templated output_id declared_id id name type o O";
/// Things that a `validate` asks the agent to probe, which are not variables.
const PROBES: [&str; 5] = ["gh", "gpg", "git", "signing", "workflows"];

pub(super) struct Read<'a> {
    pub(super) workflow: &'a str,
    pub(super) file: &'a SourceFile,
    pub(super) span: Span,
    pub(super) name: &'a str,
    pub(super) origin: Origin,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    /// The server evaluates it.
    Condition,
    /// An agent reads it.
    Text,
    /// A command takes it, and `command-values` judges it.
    Command,
}

pub(super) fn all<'a>(context: &Context<'a>) -> Vec<Read<'a>> {
    let mut reads = Vec::new();
    for activity in &context.activities {
        in_expressions(activity, &mut reads);
        in_commands(activity, &mut reads);
    }
    let code = code_spans(context);
    let activities = context.corpus.activity_files.values().flatten();
    let files = activities
        .map(|activity| (&activity.source_workflow, &*activity.file))
        .chain(context.workflows().map(|workflow| (&workflow.name, &*workflow.file)))
        .chain(context.techniques().map(|technique| (&technique.workflow, &*technique.file)));
    for (workflow, file) in files {
        let code = code.get(file.path.as_str()).map_or(&[][..], Vec::as_slice);
        for line in prose(file, whole(file)) {
            for (range, path) in template::placeholders(line.text) {
                let span = Span::new(line.start + range.start, line.start + range.end);
                let is_shell = line.text[..range.start].ends_with('$');
                let is_code = code.iter().any(|code| code.range().contains(&span.range().start));
                if !is_shell && !is_code && !STAND_INS.split(' ').any(|word| word == root(path)) {
                    reads.push(Read { workflow, file, span, name: root(path), origin: Origin::Text });
                }
            }
        }
    }
    reads
}

/// By file, the places that are no prose: a command's text and `env`, and a variable's schema.
fn code_spans<'a>(context: &Context<'a>) -> HashMap<&'a str, Vec<Span>> {
    let mut spans = HashMap::<_, Vec<_>>::new();
    for activity in &context.activities {
        for (step, command) in commands(activity) {
            let in_file = spans.entry(activity.file.path.as_str()).or_default();
            in_file.push(key_span(&activity.tree, step.span, command.purpose.key()));
            if !command.env.is_empty() {
                in_file.push(key_span(&activity.tree, step.span, "env"));
            }
        }
    }
    for workflow in context.workflows() {
        for variable in workflow.variables.iter().filter(|variable| variable.schema.is_some()) {
            spans.entry(&workflow.file.path).or_default().push(key_span(&workflow.tree, variable.span, "schema"));
        }
    }
    spans
}

fn in_commands<'a>(activity: &'a Activity, reads: &mut Vec<Read<'a>>) {
    let (workflow, file) = (activity.source_workflow.as_str(), &*activity.file);
    for (step, command) in commands(activity) {
        for (_, path) in command.env.values().flat_map(|text| template::placeholders(text)) {
            reads.push(Read { workflow, file, span: step.span, name: root(path), origin: Origin::Command });
        }
    }
}

fn in_expressions<'a>(activity: &'a Activity, reads: &mut Vec<Read<'a>>) {
    let (workflow, file) = (activity.source_workflow.as_str(), &*activity.file);
    let mut add = |span, path: &'a str, origin| {
        if !PROBES.contains(&root(path)) {
            reads.push(Read { workflow, file, span: narrow(file, span, path), name: root(path), origin });
        }
    };
    for (span, test) in tests(activity) {
        add(span, &test.path, Origin::Condition);
    }
    // The target of a `validate` is for an agent, so it may be a sentence or an expression that no `when` allows.
    let clause = pattern!(r"^[ (!]*([A-Za-z_][A-Za-z0-9_.]*) *(?:[=!]=|[<>]|[ )]*$)");
    for step in activity.all_steps() {
        if let Some(over) = step.as_loop().and_then(|repeat| repeat.over.as_deref()).filter(|over| is_path(over)) {
            add(step.span, over, Origin::Text);
        }
        for action in step.actions().iter().filter(|action| action.verb == Verb::Validate) {
            let clauses = action.target.iter().flat_map(|target| target.split("&&")).flat_map(|part| part.split("||"));
            for subject in clauses.filter_map(|text| clause.captures(text)?.get(1)) {
                add(action.span, subject.as_str(), Origin::Text);
            }
        }
    }
}
