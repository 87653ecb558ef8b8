//! The techniques and rules that a role carries for a whole workflow or activity.

use std::collections::HashSet;
use std::sync::Arc;

use serde::Serialize;
use workflow_syntax::Diagnostic;

use crate::compose::Address;
use crate::profile::CoreGroup;
use crate::{Activity, Composed, Corpus, Library, Owned, Rule, Technique, Workflow};

#[derive(Debug, Default)]
pub struct Bundle<'a> {
    /// Their rules are not repeated with them; they are in `rules`.
    pub techniques: Vec<Composed>,
    pub rules: Vec<Owned<'a, Rule>>,
    /// Each reference as written, and why it finds nothing.
    pub unresolved: Vec<(String, String)>,
    /// Invalid files that were passed over.
    pub faults: Vec<Diagnostic>,
}

/// A file that an activity's steps write.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Artifact<'a> {
    pub id: &'a str,
    pub name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audience: Option<&'a str>,
}

impl Corpus {
    pub fn orchestrator_bundle(&self, workflow: &Workflow) -> Bundle<'_> {
        let declared = workflow.orchestrator_techniques.iter().map(|reference| reference.value.as_str());
        self.with_core(workflow, declared.collect(), self.profile.orchestrator_core)
    }

    pub fn worker_bundle(&self, workflow: &Workflow, activity: &Activity) -> Bundle<'_> {
        let declared = workflow.worker_techniques.iter().chain(&activity.techniques);
        self.with_core(workflow, declared.map(|reference| reference.value.as_str()).collect(), self.profile.worker_core)
    }

    fn with_core(&self, workflow: &Workflow, declared: Vec<&str>, core: &[CoreGroup]) -> Bundle<'_> {
        let core: Vec<_> =
            core.iter().flat_map(|(group, names)| names.iter().map(move |name| format!("{group}::{name}"))).collect();
        self.library.bundle(&workflow.name, &declared, &core.iter().map(String::as_str).collect::<Vec<_>>())
    }
}

impl Activity {
    /// The artifacts of its steps' own outputs, the first of each name.
    pub fn artifacts(&self) -> Vec<Artifact<'_>> {
        let techniques = self.all_steps().into_iter().filter_map(|step| step.binding()?.resolved.as_ref().ok());
        let mut names = HashSet::new();
        let artifacts = techniques.flat_map(|composed| &composed.technique.outputs).filter_map(|output| {
            Some(Artifact { id: &output.id, name: output.artifact.as_ref()?, audience: output.audience.as_deref() })
        });
        artifacts.filter(|artifact| names.insert(artifact.name)).collect()
    }
}

impl Library {
    /// Resolves references against a workflow. Those in `if_present` are not missed when they find nothing.
    pub fn bundle(&self, workflow: &str, declared: &[&str], if_present: &[&str]) -> Bundle<'_> {
        let mut bundle = Bundle::default();
        // The files whose own rules come along.
        let mut marked: Vec<&Arc<Technique>> = Vec::new();
        let mut seen = HashSet::new();
        for reference in declared.iter().chain(if_present).filter(|reference| seen.insert(**reference)) {
            let address = self.address(workflow, reference);
            let mut faults = Vec::new();
            if let Some(technique) = self.find(&address, &mut faults) {
                let is_nested = address.segments.len() > 1;
                let root = if is_nested || address.is_pinned { &technique.workflow } else { workflow };
                let composed = self.compose(reference, technique, root, faults);
                let groups = composed.ancestors.iter().rev().filter(|ancestor| !ancestor.name.is_empty());
                marked.push(technique);
                marked.extend(groups.filter_map(|group| self.files.get(&group.file.path)?.as_ref().ok()));
                bundle.faults.extend(composed.faults.iter().cloned());
                bundle.techniques.push(composed);
            } else if let Some((owner, rules, is_exact)) = self.named_rules(&address, &mut faults) {
                bundle.rules.extend(rules.into_iter().map(|rule| (&**owner, rule)));
                marked.extend(is_exact.then_some(owner));
            } else if declared.contains(reference) {
                bundle.unresolved.push((reference.to_string(), self.explain_missing(workflow, reference, &faults)));
            } else {
                bundle.faults.extend(faults);
            }
        }
        marked.extend(self.root_contract(workflow, &mut bundle.faults));
        bundle.rules.extend(marked.into_iter().flat_map(|owner| owner.rules.iter().map(move |rule| (&**owner, rule))));
        let mut listed = HashSet::new();
        bundle.rules.retain(|(owner, rule)| listed.insert((&owner.file.path, &rule.name)));
        bundle
    }

    /// The rule that `technique::name` names exactly, else the rules whose names start with `name-`.
    fn named_rules(
        &self,
        address: &Address<'_>,
        faults: &mut Vec<Diagnostic>,
    ) -> Option<(&Arc<Technique>, Vec<&Rule>, bool)> {
        let (name, owner) = address.segments.split_last()?;
        let prefix = format!("{name}-");
        address.homes.iter().find_map(|home| {
            let owner = self.find(&Address { homes: vec![home], is_pinned: true, segments: owner.to_vec() }, faults)?;
            if let Some(rule) = owner.rules.iter().find(|rule| rule.name == *name) {
                return Some((owner, vec![rule], true));
            }
            let family: Vec<_> = owner.rules.iter().filter(|rule| rule.name.starts_with(&prefix)).collect();
            (!family.is_empty()).then_some((owner, family, false))
        })
    }
}
