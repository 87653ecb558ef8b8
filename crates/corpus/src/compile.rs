//! Finds the definitions among the sources and lowers each once, when it is first wanted.

use std::collections::BTreeMap;
use std::panic::resume_unwind;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use indexmap::IndexMap;
use workflow_syntax::yaml::{self, Node};
use workflow_syntax::{Diagnostic, SourceFile};

use crate::lazy::{Lazy, LazyMap};
use crate::lower::activity::{Scope, activity_file};
use crate::lower::short;
use crate::lower::workflow::{self, FragmentIndex};
use crate::sources::strip_yaml_extension;
use crate::{
    Activity, ActivityError, Corpus, Library, Loaded, Profile, Resource, Sources, Summary, Workflow, join_path,
};

const THREADS: usize = 4;
const MIN_FILES_PER_THREAD: usize = 4;

/// Each workflow's own file, by the workflow's name.
pub(crate) type Trees = LazyMap<Result<(Arc<SourceFile>, Node), Diagnostic>>;
/// By path, and the workflow that it was lowered for.
type ActivityFiles = BTreeMap<(String, String), Loaded<Arc<Activity>>>;

pub(crate) fn compile(sources: Sources) -> Corpus {
    let compiler = Arc::new(Compiler::new(Arc::new(sources.clone())));
    let (for_workflows, for_files) = (compiler.clone(), compiler.clone());
    let names = compiler.trees.keys().map(String::as_str);
    let workflows = Arc::new(LazyMap::new(names, move |name| for_workflows.workflow(name)));
    let borrowers = workflows.clone();
    Corpus {
        hash: sources.hash(),
        workflows,
        activity_files: Lazy::new(Box::new(move || for_files.all_activity_files(&borrowers))),
        library: compiler.library.clone(),
        profile: Profile::of(&sources),
        resources: Resource::all(&compiler.sources),
        sources,
        compiler,
    }
}

#[derive(Debug)]
pub(crate) struct Compiler {
    sources: Arc<Sources>,
    library: Arc<Library>,
    trees: Arc<Trees>,
    fragments: FragmentIndex,
    /// Each is lowered once, however many workflows borrow it.
    activity_files: Mutex<ActivityFiles>,
}

impl Compiler {
    fn new(sources: Arc<Sources>) -> Self {
        let (names, files) = (sources.top_names(), sources.clone());
        let names = names.into_iter().filter(|name| sources.workflow_file(name).is_some());
        let trees = Arc::new(LazyMap::new(names, move |name| {
            let file = files.workflow_file(name).expect("the name has a file").clone()?;
            yaml::parse(&file).map(|tree| (file, tree))
        }));
        let (library, fragments) = (Arc::new(Library::new(&sources)), FragmentIndex::new(trees.clone()));
        Self { sources, library, trees, fragments, activity_files: Mutex::default() }
    }

    fn scope<'s>(&'s self, workflow: &'s str) -> Scope<'s> {
        Scope { library: &self.library, fragments: &self.fragments, workflow, activity: None, may_edit: true }
    }

    fn workflow(&self, name: &str) -> Loaded<Workflow> {
        let (file, tree) = self.trees.get(name).expect("the name has a file").clone().map_err(|fault| vec![fault])?;
        match short::is_short(&self.sources, name, &tree) {
            true => short::workflow(&self.sources, &self.library, name, &file, tree),
            false => workflow::workflow(&file, tree, self.scope(name), self),
        }
    }

    /// A long workflow's summary and description, which need none of its activities. `None` for any other.
    pub(crate) fn long_summary(&self, name: &str) -> Option<Result<(Summary, Option<&str>), Diagnostic>> {
        let (file, tree) = self.trees.get(name)?.as_ref().ok()?;
        let summary = (!short::is_short(&self.sources, name, tree)).then(|| workflow::summary(file, tree))?;
        Some(summary.map(|summary| (summary, tree.get("description").and_then(Node::as_str))))
    }

    fn all_activity_files(&self, workflows: &LazyMap<Loaded<Workflow>>) -> BTreeMap<String, Loaded<Arc<Activity>>> {
        // Files in subfolders belong to no workflow until one borrows them, but they are still checked.
        for (name, _) in workflows.iter() {
            let own = self.sources.paths_under(&format!("{name}/activities/"));
            self.load_all(own.filter(|path| strip_yaml_extension(path).is_some()), name);
        }
        self.lowered().iter().rev().map(|((path, _), loaded)| (path.clone(), loaded.clone())).collect()
    }

    fn lowered(&self) -> MutexGuard<'_, ActivityFiles> {
        self.activity_files.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A file in a workflow's `activities` is that workflow's, whoever uses it.
    fn key(&self, path: &str, workflow: &str) -> (String, String) {
        let home = path.split_once("/activities/").map(|(home, _)| home).filter(|home| self.trees.contains_key(home));
        (path.to_owned(), home.unwrap_or(workflow).to_owned())
    }

    /// `None` if there is no such file.
    pub(crate) fn load(&self, path: &str, workflow: &str) -> Option<Loaded<Arc<Activity>>> {
        let key = self.key(path, workflow);
        if let Some(loaded) = self.lowered().get(&key) {
            return Some(loaded.clone());
        }
        let file = self.sources.get(path)?.as_ref().map_err(|fault| vec![fault.clone()]);
        let prefix = split_name(path).map(|(prefix, _)| prefix);
        let loaded = file.and_then(|file| activity_file(file, prefix, self.scope(&key.1))).map(Arc::new);
        Some(self.lowered().entry(key).or_insert(loaded).clone())
    }

    /// This is most of a compile, and a call waits for it, so it is shared out.
    fn load_all(&self, paths: impl Iterator<Item = impl AsRef<str> + Sync>, workflow: &str) {
        let paths: Vec<_> =
            paths.filter(|path| !self.lowered().contains_key(&self.key(path.as_ref(), workflow))).collect();
        let load = |share: &[_]| {
            for path in share {
                self.load(AsRef::as_ref(path), workflow);
            }
        };
        std::thread::scope(|scope| {
            let mut shares = paths.chunks(paths.len().div_ceil(THREADS).max(MIN_FILES_PER_THREAD));
            let own = shares.next().unwrap_or_default();
            let threads: Vec<_> = shares.map(|share| scope.spawn(|| load(share))).collect();
            load(own);
            for thread in threads {
                thread.join().unwrap_or_else(|panic| resume_unwind(panic));
            }
        });
    }

    /// The numbered files directly in a folder, in number order. `None` if the folder is outside the corpus.
    pub(crate) fn scan(
        &self,
        beside: &SourceFile,
        folder: &str,
        workflow: &str,
    ) -> Option<(Vec<Arc<Activity>>, Vec<ActivityError>)> {
        let folder = join_path(&beside.path, folder)? + "/";
        let names =
            self.sources.paths_under(&folder).map(|path| &path[folder.len()..]).filter(|name| !name.contains('/'));
        let mut names: Vec<_> = names.filter_map(|name| Some((split_name(name)?, name))).collect();
        names.sort_by_key(|((prefix, _), name)| (prefix.parse::<u64>().unwrap_or(u64::MAX), *name));
        self.load_all(names.iter().map(|(_, name)| format!("{folder}{name}")), workflow);

        let (mut activities, mut errors) = (IndexMap::<String, Arc<Activity>>::new(), Vec::new());
        for ((_, id), name) in names {
            match self.load(&format!("{folder}{name}"), workflow)? {
                Ok(activity) => {
                    let first = activities.entry(activity.id.clone()).or_insert_with(|| activity.clone());
                    // `01-plan copy.yaml` sorts before `01-plan.yaml`.
                    if activity.id == id && first.artifact_prefix == activity.artifact_prefix && !is_named_by_id(first)
                    {
                        *first = activity;
                    }
                }
                Err(faults) => errors.push(ActivityError { file: name.to_owned(), activity_id: id.to_owned(), faults }),
            }
        }
        Some((activities.into_values().collect(), errors))
    }
}

fn is_named_by_id(activity: &Activity) -> bool {
    split_name(&activity.file.path).is_some_and(|(_, name)| name == activity.id)
}

/// The digits and the name of a path that ends in `<digits>-<name>.yaml`.
fn split_name(path: &str) -> Option<(&str, &str)> {
    let (prefix, name) = strip_yaml_extension(path.rsplit('/').next()?)?.split_once('-')?;
    (!prefix.is_empty() && !name.is_empty() && prefix.bytes().all(|byte| byte.is_ascii_digit()))
        .then_some((prefix, name))
}
