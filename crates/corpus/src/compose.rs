//! Finds the technique that a reference names, and what it inherits.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;
use workflow_syntax::{Diagnostic, clip, did_you_mean};

use crate::sources::home_and_stem;
use crate::{Entry, LazyMap, META, ProtocolBlock, Rule, Sources, Technique};

/// Every technique file of the corpus.
#[derive(Debug)]
pub struct Library {
    /// By path.
    pub files: LazyMap<Result<Arc<Technique>, Diagnostic>>,
    /// The workflows that have a `techniques` folder, which a reference can name.
    homes: BTreeSet<String>,
}

/// A technique under the contracts that enclose it.
#[derive(Debug, Clone)]
pub struct Composed {
    /// The reference that found it.
    pub id: String,
    pub technique: Arc<Technique>,
    /// The root contract, then each enclosing group, outermost first.
    pub ancestors: Vec<Arc<Technique>>,
    /// Invalid files that the lookup had to pass over.
    pub faults: Vec<Diagnostic>,
}

/// A part of a composed technique, and the file that supplied it.
pub type Owned<'a, T> = (&'a Technique, &'a T);

/// A reference, split up.
pub(crate) struct Address<'a> {
    /// The workflows to search, in order.
    pub(crate) homes: Vec<&'a str>,
    pub(crate) is_pinned: bool,
    pub(crate) segments: Vec<&'a str>,
}

impl Library {
    pub(crate) fn new(sources: &Arc<Sources>) -> Self {
        let places: Vec<_> =
            sources.iter().filter_map(|(path, _)| Some((path, home_and_stem(path, "techniques/")?))).collect();
        let homes = places.iter().map(|(_, (home, _))| (*home).to_owned()).collect();
        let paths = places.iter().filter(|(_, (_, stem))| stem.rsplit('/').next() != Some("README"));
        let sources = sources.clone();
        let files = LazyMap::new(paths.map(|(path, _)| *path), move |path| {
            let (file, (workflow, stem)) =
                sources.get(path).zip(home_and_stem(path, "techniques/")).expect("it is a technique's path");
            let name = if stem == "TECHNIQUE" { "" } else { stem.strip_suffix("/TECHNIQUE").unwrap_or(stem) };
            Technique::parse(&file.clone()?, workflow, &name.replace('/', "::")).map(Arc::new)
        });
        Self { files, homes }
    }

    /// The technique of a step. A bare name is first tried in the group named after the activity.
    pub fn step_technique(&self, scope: &str, activity: Option<&str>, reference: &str) -> Result<Composed, String> {
        let mut faults = Vec::new();
        let in_own_group =
            activity.filter(|_| !reference.contains("::")).map(|activity| format!("{activity}::{reference}"));
        let mut candidates = in_own_group.as_deref().into_iter().chain([reference]);
        match candidates.find_map(|id| Some((id, self.find(&self.address(scope, id), &mut faults)?))) {
            Some((id, technique)) => Ok(self.compose(id, technique, scope, faults)),
            None => Err(self.explain_missing(scope, reference, &faults)),
        }
    }

    pub(crate) fn explain_missing(&self, scope: &str, reference: &str, faults: &[Diagnostic]) -> String {
        if !faults.is_empty() {
            return format!("Technique `{reference}` does not load: {}", crate::list(faults));
        }
        let hint = did_you_mean(reference, self.names(scope));
        format!("Technique `{}` not found in `{scope}`.{hint}", clip(reference))
    }

    /// The references that resolve from a workflow without naming another.
    pub(crate) fn names<'a>(&'a self, scope: &'a str) -> impl Iterator<Item = &'a str> {
        let reachable =
            self.files.values().flatten().filter(move |technique| [scope, META].contains(&technique.workflow.as_str()));
        reachable.map(|technique| technique.name.as_str()).filter(|name| !name.is_empty())
    }

    pub(crate) fn address<'a>(&self, scope: &'a str, reference: &'a str) -> Address<'a> {
        let mut segments: Vec<_> = reference
            .split("::")
            .flat_map(|segment| segment.split('/'))
            .filter(|segment| !segment.is_empty())
            .collect();
        let is_pinned = segments.len() > 1 && self.homes.contains(segments[0]);
        let mut homes = if is_pinned { vec![segments.remove(0)] } else { vec![scope, META] };
        homes.dedup();
        Address { homes, is_pinned, segments }
    }

    pub(crate) fn find(&self, address: &Address<'_>, faults: &mut Vec<Diagnostic>) -> Option<&Arc<Technique>> {
        let stem = address.segments.join("/");
        let mut paths = address
            .homes
            .iter()
            .flat_map(|home| [format!("{home}/techniques/{stem}.md"), contract_path(home, &address.segments)]);
        paths.find_map(|path| self.valid(&path, faults).filter(|_| !stem.is_empty()))
    }

    pub(crate) fn root_contract(&self, workflow: &str, faults: &mut Vec<Diagnostic>) -> Option<&Arc<Technique>> {
        self.valid(&contract_path(workflow, &[]), faults)
    }

    /// Groups come from the workflow that holds the file; the root contract from `root`.
    pub(crate) fn compose(
        &self,
        id: &str,
        technique: &Arc<Technique>,
        root: &str,
        mut faults: Vec<Diagnostic>,
    ) -> Composed {
        let segments: Vec<_> = technique.name.split("::").collect();
        let groups = (1..segments.len()).map(|depth| contract_path(&technique.workflow, &segments[..depth]));
        let contracts =
            [contract_path(root, &[])].into_iter().chain(groups).filter(|path| *path != technique.file.path);
        let ancestors = contracts.filter_map(|path| self.valid(&path, &mut faults).cloned()).collect();
        Composed { id: id.to_owned(), technique: technique.clone(), ancestors, faults }
    }

    fn valid(&self, path: &str, faults: &mut Vec<Diagnostic>) -> Option<&Arc<Technique>> {
        self.files.get(path)?.as_ref().inspect_err(|fault| faults.push((*fault).clone())).ok()
    }
}

fn contract_path(workflow: &str, group: &[&str]) -> String {
    [&[workflow, "techniques"], group, &["TECHNIQUE.md"]].concat().join("/")
}

impl Composed {
    pub fn inputs(&self) -> Vec<Owned<'_, Entry>> {
        self.merged(|technique| &technique.inputs, |entry| &entry.id)
    }

    pub fn outputs(&self) -> Vec<Owned<'_, Entry>> {
        self.merged(|technique| &technique.outputs, |entry| &entry.id)
    }

    pub fn rules(&self) -> Vec<Owned<'_, Rule>> {
        self.merged(|technique| &technique.rules, |rule| &rule.name)
    }

    /// The ancestors' `Initial` blocks from the outside in, its own blocks, then their `Final` blocks from the inside out.
    pub fn protocol(&self) -> Vec<Owned<'_, ProtocolBlock>> {
        fn blocks(technique: &Arc<Technique>) -> impl Iterator<Item = Owned<'_, ProtocolBlock>> {
            technique.protocol.iter().map(|block| (&**technique, block))
        }
        let initial =
            self.ancestors.iter().flat_map(blocks).filter(|(_, block)| block.title.eq_ignore_ascii_case("initial"));
        let last =
            self.ancestors.iter().rev().flat_map(blocks).filter(|(_, block)| block.title.eq_ignore_ascii_case("final"));
        initial.chain(blocks(&self.technique)).chain(last).collect()
    }

    pub fn is_own(&self, owner: &Technique) -> bool {
        std::ptr::eq(owner, &*self.technique)
    }

    /// From the root inward. A nearer definition replaces an outer one but keeps its position.
    fn merged<'a, T>(&'a self, parts: fn(&Technique) -> &Vec<T>, key: fn(&T) -> &String) -> Vec<Owned<'a, T>> {
        let files = self.ancestors.iter().chain([&self.technique]);
        let keyed = files.flat_map(|owner| parts(owner).iter().map(move |part| (key(part), (&**owner, part))));
        keyed.collect::<IndexMap<_, _>>().into_values().collect()
    }
}
