use std::collections::{HashMap, HashSet};

use workflow_corpus::META;
use workflow_syntax::variables::root;

use super::super::prelude::*;
use super::reads::Read;
use super::scope::bindings;

pub(super) const DEAD: Check = Check::warning(
    "dead-output",
    "no other file of a related workflow reads, remaps or takes as input an output that has no artifact",
    "use it in a later step or give it an artifact; if it is only for a person to read, suppress this finding",
);

pub(super) fn run(context: &Context<'_>, reads: &[Read<'_>], report: &mut Report) {
    let mut consumers = HashMap::<&str, Vec<(&str, &str)>>::new();
    let mut consume = |name, workflow, path| consumers.entry(name).or_default().push((workflow, path));
    for read in reads {
        consume(read.name, read.workflow, read.file.path.as_str());
    }
    for technique in context.techniques() {
        for input in &technique.inputs {
            consume(&input.id, &technique.workflow, &technique.file.path);
        }
    }
    // A short workflow can `use` any technique, and its agent is told to report all that the technique gives.
    let short_steps = context.short_workflows().flat_map(|it| &it.activities).flat_map(|it| it.all_steps());
    let used_by_short: HashSet<_> =
        short_steps.filter_map(|step| Some(&step.binding()?.resolved.as_ref().ok()?.technique.file.path)).collect();
    // Pairs of workflows between which values can pass.
    let mut related = HashSet::new();
    for workflow in context.workflows() {
        let name = workflow.name.as_str();
        related.extend(workflow.activities.iter().map(|activity| (name, activity.source_workflow.as_str())));
        for (file, _, binding) in bindings(context, workflow) {
            let values = binding.inputs.values().filter_map(|bound| bound.value.as_str()).map(root);
            for id in values.chain(binding.outputs.keys().map(String::as_str)) {
                consume(id, name, &file.path);
            }
            related.extend(binding.resolved.iter().map(|composed| (name, composed.technique.workflow.as_str())));
            related.extend(binding.inputs.get("workflow_id").and_then(|id| Some((name, id.value.as_str()?))));
        }
    }
    let whole: HashSet<_> = context.whole_workflows().map(|workflow| &workflow.name).collect();
    for technique in context.techniques().filter(|technique| whole.contains(&technique.workflow)) {
        if used_by_short.contains(&technique.file.path) {
            continue;
        }
        let home = technique.workflow.as_str();
        let can_consume = |&(workflow, path): &(&str, &str)| {
            let is_related = related.contains(&(workflow, home)) || related.contains(&(home, workflow));
            path != technique.file.path && (home == META || workflow == home || is_related)
        };
        for output in technique.outputs.iter().filter(|output| output.artifact.is_none()) {
            let token = format!("{{{}}}", output.id);
            let names_a_file =
                technique.outputs.iter().flat_map(|other| &other.artifact).any(|name| name.contains(&token));
            if !names_a_file && !consumers.get(output.id.as_str()).is_some_and(|found| found.iter().any(can_consume)) {
                let message = format!("nothing reads `{}`, an output of `{}`", output.id, technique.label());
                report.add(&DEAD, (&technique.file, output.span), &output.id, message);
            }
        }
    }
}
