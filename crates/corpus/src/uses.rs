//! The files that a workflow is made of, and all that those lead to.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use workflow_syntax::SourceFile;
use workflow_syntax::yaml::Node;

use crate::{Bundle, Composed, Corpus, Link, META, Prompt, Step, StepKind, Technique, Workflow};

/// What a workflow uses.
#[derive(Debug, Default)]
pub struct Uses<'a> {
    /// By path: its definitions, and each prompt, technique and resource that a run can be sent or can fetch.
    pub files: BTreeMap<&'a str, &'a SourceFile>,
    /// The other workflows whose fragments it has, or that its activities may start.
    pub workflows: BTreeSet<&'a str>,
}

struct Search<'a> {
    corpus: &'a Corpus,
    uses: Uses<'a>,
    /// The files whose links have yet to be followed.
    open: Vec<&'a SourceFile>,
}

impl Corpus {
    pub fn uses<'a>(&'a self, workflow: &'a Workflow) -> Uses<'a> {
        let mut search = Search { corpus: self, uses: Uses::default(), open: Vec::new() };
        search.add(&workflow.file.path);
        for base in workflow.short.iter().flat_map(|short| &short.bases) {
            search.add(&base.path);
        }
        search.add_fragment_homes(&workflow.name, &workflow.tree);
        if !workflow.is_short() {
            search.add_bundle(&self.orchestrator_bundle(workflow));
        }
        for activity in &workflow.activities {
            search.add(&activity.file.path);
            if !workflow.is_short() {
                search.add_bundle(&self.worker_bundle(workflow, activity));
            }
            search.add_fragment_homes(&activity.source_workflow, &activity.tree);
            search.uses.workflows.extend(activity.triggers.iter().map(|trigger| trigger.workflow.value.as_str()));
            for step in activity.all_steps() {
                search.add_step(&activity.source_workflow, step);
            }
        }
        for step in &workflow.after_activity {
            search.add_step(&workflow.name, step);
        }
        // An agent can fetch any of these by its name.
        for folder in ["techniques", "resources"] {
            let own = self.sources.paths_under(&format!("{}/{folder}/", workflow.name));
            for path in own.filter(|path| path.ends_with(".md") && !path.ends_with("/README.md")) {
                search.add(path);
            }
        }
        search.follow_links();
        search.uses.workflows.retain(|name| *name != workflow.name && self.workflows.contains_key(name));
        search.uses
    }

    /// The technique that a step hands to its own as an input, as in `analysis: audit::scan`.
    pub fn technique_named(&self, scope: &str, text: &str) -> Option<&Arc<Technique>> {
        let is_reference = text.contains("::") && !text.contains(char::is_whitespace);
        is_reference.then(|| self.library.find(&self.library.address(scope, text), &mut Vec::new()))?
    }
}

impl<'a> Search<'a> {
    fn add(&mut self, path: &str) {
        if let Some(Ok(file)) = self.corpus.sources.get(path)
            && self.uses.files.insert(&file.path, file).is_none()
        {
            self.open.push(file);
        }
    }

    fn add_composed(&mut self, composed: &Composed) {
        for technique in composed.ancestors.iter().chain([&composed.technique]) {
            self.add(&technique.file.path);
        }
    }

    fn add_technique(&mut self, technique: &Arc<Technique>) {
        self.add_composed(&self.corpus.library.compose("", technique, &technique.workflow, Vec::new()));
    }

    fn add_bundle(&mut self, bundle: &Bundle<'_>) {
        for composed in &bundle.techniques {
            self.add_composed(composed);
        }
        for (owner, _) in &bundle.rules {
            self.add(&owner.file.path);
        }
    }

    fn add_step(&mut self, scope: &str, step: &Step) {
        if let StepKind::Prompt(Prompt { file: Some(file), .. }) = &step.kind {
            self.add(&file.path);
        }
        let Some(binding) = step.binding() else { return };
        if let Ok(composed) = &binding.resolved {
            self.add_composed(composed);
        }
        let texts = binding.inputs.values().filter_map(|bound| bound.value.as_str());
        for technique in texts.filter_map(|text| self.corpus.technique_named(scope, text)) {
            self.add_technique(technique);
        }
    }

    fn add_fragment_homes(&mut self, scope: &'a str, node: &'a Node) {
        if let Some(reference) = node.get("ref").and_then(Node::as_str) {
            let has_it = |home: &Workflow| {
                home.fragments.rules.contains_key(reference) || home.fragments.checkpoints.contains_key(reference)
            };
            self.uses.workflows.insert(match reference.split_once("::") {
                Some((home, _)) => home,
                None if self.corpus.workflow(META).is_ok_and(has_it)
                    && !self.corpus.workflow(scope).is_ok_and(has_it) =>
                {
                    META
                }
                None => scope,
            });
        }
        for inner in node.children() {
            self.add_fragment_homes(scope, inner);
        }
    }

    fn follow_links(&mut self) {
        while let Some(file) = self.open.pop() {
            for link in self.corpus.links_in(file, &file.text) {
                match link {
                    Link::Resource(part) => self.add(&part.resource.file.path),
                    Link::Technique(technique) => self.add_technique(technique),
                    Link::Dead(_) | Link::Unreachable | Link::Foreign => {}
                }
            }
        }
    }
}
