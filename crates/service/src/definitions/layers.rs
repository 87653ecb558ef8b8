//! Lays a project's workflows over the user's own, and both over the built-in ones.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use workflow_corpus::{BUILT_IN_FOLDER, Corpus, META, Sources, top_name};
use workflow_syntax::SourceFile;
use workflow_syntax::yaml::{self, Node};

/// Where a workflow comes from. Of two with one name, the earlier of these is served.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Project,
    Personal,
    BuiltIn,
}

/// The files that are served together.
pub struct Layered {
    pub sources: Sources,
    /// The files that have the name of a served workflow, but belong to some other tool.
    pub passed_over: Vec<String>,
    pub origins: Origins,
}

/// By path, of all files but the project's.
#[derive(Default)]
pub struct Origins(HashMap<String, Origin>);

impl Origins {
    pub fn of_file(&self, path: &str) -> Origin {
        self.0.get(path).copied().unwrap_or(Origin::Project)
    }

    pub fn of_workflow(&self, sources: &Sources, name: &str) -> Origin {
        sources.workflow_path(name).map_or(Origin::Project, |path| self.of_file(path))
    }
}

impl Layered {
    pub(super) fn of_project(sources: Sources) -> Self {
        Self { sources, passed_over: Vec::new(), origins: Origins::default() }
    }

    /// Adds each workflow of the layer whose name is free.
    pub(super) fn add_beneath(&mut self, layer: &Sources, origin: Origin) {
        let free: BTreeSet<_> = layer.top_names().into_iter().filter(|name| !self.is_taken(name)).collect();
        for name in free.iter().filter(|name| layer.workflow_file(name).is_some()) {
            while let Some(Ok(foreign)) = self.sources.workflow_file(name).cloned() {
                self.sources.remove(&foreign.path);
                self.passed_over.push(foreign.path.clone());
            }
        }
        let mut hidden = BTreeSet::new();
        let wanted = |path: &str| !layer.is_scenario(path) && top_name(path).is_none_or(|name| free.contains(name));
        for (path, file) in layer.iter().filter(|(path, _)| wanted(path)) {
            if let Some(upper) = self.sources.get(path) {
                hidden.extend((upper != file).then_some(path));
                continue;
            }
            match file {
                Ok(file) => self.sources.insert(file.clone()),
                Err(fault) => self.sources.insert_unreadable(path, &fault.message),
            }
            self.origins.0.insert(path.to_owned(), origin);
        }
        if !hidden.is_empty() {
            self.withdraw_users_of(&hidden, layer, &free);
        }
    }

    fn is_taken(&self, name: &str) -> bool {
        let has_folder = |folder: &str| self.sources.paths_under(&format!("{name}/{folder}")).next().is_some();
        has_folder("activities/")
            || has_folder("techniques/")
            || (name == META && has_folder(""))
            || self.sources.workflow_file(name).is_some_and(|file| file.as_ref().map_or(true, |it| is_workflow(it)))
    }

    /// A workflow whose prompt has the path of another layer's file would otherwise be sent that one in its place.
    fn withdraw_users_of(&mut self, hidden: &BTreeSet<&str>, layer: &Sources, names: &BTreeSet<&str>) {
        let corpus = Corpus::compile(self.sources.clone());
        let own = names.iter().filter(|name| layer.workflow_file(name).is_some());
        for workflow in own.filter_map(|name| corpus.workflow(name).ok()) {
            if let Some(path) = corpus.uses(workflow).files.keys().find(|path| hidden.contains(*path)) {
                let reason = format!("uses {path}, and this project has another file of that name; rename one of them");
                self.sources.insert_unreadable(&workflow.file.path, reason);
            }
        }
    }

    /// Keeps each short built-in workflow that is not served, so that it can still be extended.
    pub(super) fn keep_for_extending(&mut self, built_in: &Sources) {
        let is_built_in = |file: &&Arc<SourceFile>| self.origins.of_file(&file.path) == Origin::BuiltIn;
        let extends = |file: &Arc<SourceFile>| !file.path.ends_with(".md") && file.text.contains("extends");
        // A corpus that extends nothing keeps its hash from one release to the next.
        if !self.sources.files().filter(|file| !is_built_in(file)).any(extends) {
            return;
        }
        let unserved: Vec<_> = built_in.files().filter(|file| !file.path.contains('/') && !is_built_in(file)).collect();
        for file in unserved {
            let path = format!("{BUILT_IN_FOLDER}/{}", file.path);
            self.sources.insert(Arc::new(SourceFile::new(&path, &file.text)));
            self.origins.0.insert(path, Origin::BuiltIn);
        }
    }
}

/// False for the YAML of some other tool. A file that does not parse may be a workflow with a slip in it.
pub fn is_workflow(file: &SourceFile) -> bool {
    let Ok(tree) = yaml::parse(file) else { return true };
    let has = |key| tree.get(key).is_some();
    // A pipeline has steps too.
    let is_of_a_pipeline = |step: &Node| ["args", "image", "script", "uses"].iter().any(|key| step.get(key).is_some());
    let has_own_steps = tree.get("steps").is_some_and(|steps| !steps.items().first().is_some_and(is_of_a_pipeline));
    has_own_steps
        || ["extends", "title", "activities", "initialActivity"].into_iter().any(has)
        || (has("id") && has("version"))
}
