//! The short format: one file of steps, lowered to the same model as the long one.
//!
//! [`lineage`] finds the files that a workflow extends, and [`outline`] merges their steps into one tree. [`step`] lowers
//! that, and [`names`] and [`references`] check that its steps fit together. Each top-level step becomes an activity.

mod activity;
mod keys;
mod lineage;
mod names;
mod outline;
mod question;
mod references;
mod step;
mod text;
mod values;

use std::sync::Arc;

use indexmap::IndexMap;
use workflow_syntax::SourceFile;
use workflow_syntax::yaml::Node;

use super::{Faults, Field, marks};
use crate::{DataFlow, Library, Loaded, ShortForm, Sources, Spanned, Summary, Variable, Workflow};
use names::Names;
use outline::Outline;

/// The format has no versions, but the classic tools and `session.json` need one.
const VERSION: &str = "1.0.0";

/// A file with nothing of the long format counts too, so that a misspelt `steps` is reported as that.
pub(crate) fn is_short(sources: &Sources, name: &str, tree: &Node) -> bool {
    let has = |keys: &[&str]| keys.iter().any(|key| tree.get(key).is_some());
    let has_activities = has(&["activities", "activitiesDir", "initialActivity"])
        || sources.paths_under(&format!("{name}/activities/")).next().is_some();
    !has_activities && (has(&["steps", "extends"]) || !has(&["id", "version"]))
}

pub(crate) fn workflow(
    sources: &Sources,
    library: &Library,
    name: &str,
    file: &Arc<SourceFile>,
    tree: Node,
) -> Loaded<Workflow> {
    let layers = lineage::layers(sources, name, file, tree)?;
    let faults: Vec<_> = layers.iter().map(|layer| Faults::new(&layer.file)).collect();
    let finish_stage = || {
        let found: Vec<_> = faults.iter().flat_map(|faults| faults.found.take()).collect();
        if found.is_empty() { Ok(()) } else { Err(found) }
    };
    let (mut header, mut outline) = (Header::default(), Outline::default());
    let roots: Vec<_> = layers.iter().zip(&faults).map(|(layer, faults)| faults.root(&layer.tree)).collect();
    for (layer, root) in layers.iter().zip(&roots).filter(|(_, root)| root.members().is_some()) {
        marks::check(root);
        header.add(root);
        outline.add(root, &layer.name);
    }
    let lowering = step::Lowering { sources, library };
    let mut steps = lowering.steps(&outline.steps, true);
    // The later stages walk the steps beside what was written, so each needs the one before to be whole.
    finish_stage()?;

    let inputs: Vec<_> = header.inputs.into_values().collect();
    let names = Names::of(&inputs, &outline, &steps);
    let doubts = references::check(&names, &roots, &outline.steps, &steps);
    question::check_ways_back(&outline, &steps);
    finish_stage()?;
    names.settle(&mut steps);

    let activities = activity::activities(name, &outline.steps, steps);
    let workflow = Workflow {
        name: name.to_owned(),
        file: file.clone(),
        tree: layers[layers.len() - 1].tree.clone(),
        ignored_keys: Vec::new(),
        misplaced_keys: Vec::new(),
        summary: Summary {
            id: name.to_owned(),
            title: header.title.unwrap_or_else(|| name.to_owned()),
            version: VERSION.to_owned(),
            tags: None,
            superseded_by: None,
        },
        description: header.description,
        initial_activity: activities.first().map(|first| Spanned { value: first.id.clone(), span: first.tree.span }),
        orchestrator_rules: Vec::new(),
        worker_rules: header.rules,
        orchestrator_techniques: Vec::new(),
        worker_techniques: Vec::new(),
        after_activity: Vec::new(),
        fragments: Default::default(),
        variables: names.variables(),
        activities,
        activity_errors: Vec::new(),
        data_flow: DataFlow::default(),
        places: Default::default(),
        short: Some(ShortForm {
            names: names.all(),
            inputs: inputs.into_iter().map(|input| input.name).collect(),
            bases: layers[..layers.len() - 1].iter().map(|layer| layer.file.clone()).collect(),
            doubts,
        }),
    };
    Ok(workflow.indexed())
}

/// Everything but the steps. A file adds to what it extends, or overrides it.
#[derive(Default)]
struct Header {
    title: Option<String>,
    description: Option<String>,
    inputs: IndexMap<String, Variable>,
    rules: Vec<String>,
}

impl Header {
    fn add(&mut self, root: &Field<'_>) {
        keys::check(root, &["title", "description", "inputs", "rules", "steps", "extends"]);
        self.title = root.optional("title", text::text).or(self.title.take());
        self.description = root.optional("description", text::text).or(self.description.take());
        let inputs = root.optional("inputs", values::inputs).unwrap_or_default();
        self.inputs.extend(inputs.into_iter().map(|input| (input.name.clone(), input)));
        self.rules.extend(root.optional_list("rules", text::text));
    }
}
