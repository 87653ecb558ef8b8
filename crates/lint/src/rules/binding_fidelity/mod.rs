mod dead_output;
mod reads;
mod scope;

use std::collections::HashSet;

use workflow_corpus::Binding;
use workflow_syntax::{SourceFile, Span, misspelt};

use super::prelude::*;
use crate::query::{narrow, qualified};
use reads::{Origin, Read};
pub(super) use scope::Scope;

pub(super) const RULE: Rule = Rule {
    id: "binding-fidelity",
    summary: "Every value that a step needs has a source, and every output a reader.",
    explanation: "Where a value has no source, the agent invents one. A workflow's sources are its variables, `set` and\n\
        `setVariable` targets, loop variables, the results of commands, and the outputs of the techniques that its steps\n\
        bind. Order is ignored.\n\n\
        A read is a `{name}` outside a code fence, a variable in a condition, or the subject of a `validate`. Besides the\n\
        sources, it may name any input or output of the workflow's or `meta`'s techniques, or a `{$name}` in its own file.\n\
        Stand-ins such as `{name}` and `{n}` are not reads. Nor are the blanks of a template: `{Title}`, or in a technique\n\
        a single word such as `{date}`, unless it is a slip away from a known name.",
    checks: &[RESOLUTION, CONFORMANCE, ORPHAN, READ, dead_output::DEAD],
    run,
};

const RESOLUTION: Check = Check::error(
    "binding-resolution",
    "a step's technique does not resolve",
    "correct the reference, or add the technique",
);
const CONFORMANCE: Check = Check::error(
    "arg-conformance",
    "a step passes an input, or remaps an output, that its technique neither declares nor inherits",
    "declare it in the technique, or remove it here",
);
const ORPHAN: Check = Check::warning(
    "orphan-input",
    "a bound technique has an input that nothing produces or passes, with no default, and not marked optional",
    "pass it under `inputs`, declare it as a variable, or mark it `*(optional)*`",
);
pub(super) const READ: Check = Check::error(
    "read-resolution",
    "a read names nothing in scope; an error in a condition, a warning in text",
    "have an earlier step produce it, or declare it as a `required` variable",
);

fn run(context: &Context<'_>, report: &mut Report) {
    for (file, step, binding) in context.workflows().flat_map(|workflow| scope::bindings(context, workflow)) {
        conformance(context, file, step, binding, report);
    }
    let reads = reads::all(context);
    for workflow in context.whole_workflows() {
        let scope = Scope::of(context, workflow);
        orphans(&scope, report);
        let unresolved = |read: &&Read<'_>| {
            read.workflow == workflow.name
                && read.origin != Origin::Command
                && !scope.resolves(read.file, read.name)
                && !is_blank_of_a_template(read, &scope)
        };
        for Read { file, span, name, origin, .. } in reads.iter().filter(unresolved) {
            let message = format!("nothing in `{}` declares or produces `{name}`", workflow.name);
            let finding = report.add(&READ, (file, *span), *name, message);
            finding.suggest(name, &scope.sources).only_warn_if(*origin != Origin::Condition);
        }
    }
    dead_output::run(context, &reads, report);
}

fn is_blank_of_a_template(read: &Read<'_>, scope: &Scope<'_>) -> bool {
    let is_in_technique = read.file.path.ends_with(".md");
    let is_slip = || misspelt(read.name, scope.sources.iter().copied()).is_some();
    read.origin == Origin::Text
        && match (read.name.starts_with(char::is_uppercase), read.name.contains('_')) {
            (true, false) => is_in_technique || !is_slip(),
            (true, true) => !is_slip(),
            (false, false) => is_in_technique && !is_slip(),
            (false, true) => false,
        }
}

fn conformance(context: &Context<'_>, file: &SourceFile, step: &str, binding: &Binding, report: &mut Report) {
    let composed = match &binding.resolved {
        Ok(composed) => composed,
        Err(why) => {
            report.add(&RESOLUTION, (file, binding.reference.span), step, why);
            return;
        }
    };
    // A technique from another workflow was written against that workflow's root contract.
    let home_contract =
        context.corpus.library.files.get(&format!("{}/techniques/TECHNIQUE.md", composed.technique.workflow));
    let files = || composed.ancestors.iter().chain([&composed.technique]).chain(home_contract.into_iter().flatten());
    let inputs = binding.inputs.iter().map(|(id, bound)| (id, bound.span, "input"));
    for (id, value, kind) in inputs.chain(binding.outputs.iter().map(|(id, bound)| (id, bound.span, "output"))) {
        let entries: Vec<_> =
            files().flat_map(|owner| if kind == "input" { &owner.inputs } else { &owner.outputs }).collect();
        if entries.iter().all(|entry| entry.id != *id) {
            let line_start = file.text[..value.range().start].rfind('\n').map_or(0, |newline| newline + 1);
            let span = narrow(file, Span { start: line_start as u32, end: value.end }, id);
            let message = format!("`{}` has no {kind} `{id}`", composed.id);
            let finding = report.add(&CONFORMANCE, (file, span), format!("{step}::{id}"), message);
            finding.suggest(id, entries.iter().map(|entry| &entry.id));
        }
    }
}

fn orphans(scope: &Scope<'_>, report: &mut Report) {
    let bound =
        || scope.bindings.iter().filter_map(|(file, binding)| Some((*file, *binding, binding.resolved.as_ref().ok()?)));
    // An input that any step passes is settled for the technique, as is one that has been reported.
    let mut settled: HashSet<_> = bound()
        .flat_map(|(_, binding, composed)| binding.inputs.keys().map(|id| (&composed.technique.file.path, id)))
        .collect();
    for (file, binding, composed) in bound() {
        let technique = &composed.technique;
        for input in technique.inputs.iter().filter(|input| input.default.is_none() && !input.is_optional()) {
            if !scope.sources.contains(input.id.as_str()) && settled.insert((&technique.file.path, &input.id)) {
                let message = format!("nothing supplies `{}`, an input of `{}`", input.id, composed.id);
                let subject = format!("{}::{}", qualified(technique), input.id);
                report.add(&ORPHAN, (file, binding.reference.span), subject, message);
            }
        }
    }
}
