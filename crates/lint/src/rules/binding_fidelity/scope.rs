//! The names that the files of one workflow may read.

use std::collections::{BTreeSet, HashSet};

use workflow_corpus::{Binding, META, RUNTIME_NAMES, Step, Technique, Workflow};
use workflow_syntax::SourceFile;

use crate::context::Context;

/// What a guided run sets as it starts.
const START_NAMES: [&str; 2] = ["planning_folder_path", "user_request"];

pub(crate) struct Scope<'a> {
    /// Names that something gives a value.
    pub(super) sources: BTreeSet<&'a str>,
    /// The inputs and outputs of techniques within reach, which may or may not have one.
    signatures: HashSet<&'a str>,
    pub(super) bindings: Vec<(&'a SourceFile, &'a Binding)>,
}

impl<'a> Scope<'a> {
    pub(crate) fn of(context: &Context<'a>, workflow: &'a Workflow) -> Self {
        let borrowed = workflow.activities.iter().flat_map(|activity| activity.all_steps());
        let steps: Vec<_> = own_steps(context, workflow).map(|(_, step)| step).chain(borrowed).collect();
        let produced = steps.iter().flat_map(|step| step.produces()).map(|(name, _)| name);
        let declared = workflow.variables.iter().map(|variable| variable.name.as_str());

        let near =
            context.techniques().filter(|technique| [META, &workflow.name].contains(&technique.workflow.as_str()));
        let composed = steps.iter().filter_map(|step| step.binding()?.resolved.as_ref().ok());
        let bound = composed.flat_map(|composed| composed.ancestors.iter().chain([&composed.technique]));
        let entries = |technique: &'a Technique| technique.inputs.iter().chain(&technique.outputs);
        Self {
            sources: produced.chain(declared).chain(RUNTIME_NAMES).chain(START_NAMES).collect(),
            signatures: near
                .chain(bound.map(|file| &**file))
                .flat_map(entries)
                .map(|entry| entry.id.as_str())
                .collect(),
            bindings: bindings(context, workflow).map(|(file, _, binding)| (file, binding)).collect(),
        }
    }

    pub(crate) fn resolves(&self, file: &SourceFile, name: &str) -> bool {
        self.sources.contains(name) || self.signatures.contains(name) || file.text.contains(&format!("{{${name}}}"))
    }

    pub(crate) fn is_set_at_start(name: &str) -> bool {
        RUNTIME_NAMES.contains(&name) || START_NAMES.contains(&name)
    }
}

/// The steps written in a workflow's folder, subfolders included.
fn own_steps<'a>(context: &Context<'a>, workflow: &'a Workflow) -> impl Iterator<Item = (&'a SourceFile, &'a Step)> {
    let own = context.activities.iter().filter(|activity| activity.source_workflow == workflow.name);
    let steps = own.flat_map(|activity| activity.all_steps().into_iter().map(|step| (&*activity.file, step)));
    steps.chain(workflow.after_activity.iter().map(|step| (&*workflow.file, step)))
}

/// Each technique step of those, by its file and its id.
pub(super) fn bindings<'a>(
    context: &Context<'a>,
    workflow: &'a Workflow,
) -> impl Iterator<Item = (&'a SourceFile, &'a str, &'a Binding)> {
    own_steps(context, workflow).filter_map(|(file, step)| Some((file, step.id.as_str(), step.binding()?)))
}
