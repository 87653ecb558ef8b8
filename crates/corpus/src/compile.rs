//! Finds the definitions among the sources and lowers each once.

use std::collections::BTreeMap;
use std::panic::resume_unwind;
use std::sync::Arc;

use indexmap::IndexMap;
use workflow_syntax::{SourceFile, yaml};

use crate::lower::activity::{Scope, activity_file};
use crate::lower::short;
use crate::lower::workflow::{self, FragmentIndex};
use crate::sources::strip_yaml_extension;
use crate::{Activity, ActivityError, Corpus, Library, Loaded, META, Profile, Resource, Sources, join_path};

const THREADS: usize = 4;
const MIN_FILES_PER_THREAD: usize = 8;

pub(crate) fn compile(sources: Sources) -> Corpus {
    let library = Library::new(&sources);
    let resources = sources.files().filter_map(|file| Some((file.path.clone(), Resource::parse(file)?))).collect();

    let parse = |name: &str| {
        let file = sources.workflow_file(name)?;
        Some((name.to_owned(), file.clone().and_then(|file| Ok((yaml::parse(&file)?, file)))))
    };
    let parsed: Vec<_> = sources.top_names().into_iter().filter_map(parse).collect();

    let mut fragments = FragmentIndex::default();
    for (name, parsed) in &parsed {
        if let Ok((tree, file)) = parsed {
            fragments.add(name, file, tree);
        }
    }

    let scope = Scope { library: &library, fragments: &fragments, workflow: "", activity: None, may_edit: true };
    let mut files = ActivityFiles { sources: &sources, scope, loaded: BTreeMap::new() };
    // Files in subfolders belong to no workflow until one borrows them, but they are still checked.
    let under = |name| sources.paths_under(&format!("{name}/activities/")).map(move |path| (path, name));
    let own = parsed.iter().flat_map(|(name, _)| under(name.as_str()));
    files.load_all(&own.filter(|(path, _)| strip_yaml_extension(path).is_some()).collect::<Vec<_>>());
    let (mut workflows, mut listing) = (BTreeMap::new(), Vec::new());
    for (name, parsed) in parsed {
        let (summary, loaded) = match parsed {
            Err(fault) => (Err(fault.clone()), Err(vec![fault])),
            Ok((tree, file)) if short::is_short(&sources, &name, &tree) => {
                let loaded = short::workflow(&sources, &library, &name, &file, tree);
                (loaded.as_ref().map(|workflow| workflow.summary.clone()).map_err(|faults| faults[0].clone()), loaded)
            }
            Ok((tree, file)) => {
                let summary = workflow::summary(&file, &tree);
                (summary, workflow::workflow(&file, tree, Scope { workflow: &name, ..scope }, &mut files))
            }
        };
        listing.extend((name != META).then_some(summary));
        workflows.insert(name, loaded);
    }
    let activity_files = files.loaded;
    let profile = Profile::of(&sources);
    Corpus { hash: sources.hash(), sources, workflows, listing, activity_files, library, profile, resources }
}

/// Activity files, lowered once however many workflows borrow them.
pub(crate) struct ActivityFiles<'a> {
    sources: &'a Sources,
    scope: Scope<'a>,
    loaded: BTreeMap<String, Loaded<Arc<Activity>>>,
}

impl ActivityFiles<'_> {
    /// `None` if there is no such file.
    pub(crate) fn load(&mut self, path: &str, workflow: &str) -> Option<Loaded<Arc<Activity>>> {
        if !self.loaded.contains_key(path) {
            self.loaded.insert(path.to_owned(), self.lower(path, workflow)?);
        }
        self.loaded.get(path).cloned()
    }

    /// Takes each path with its workflow. This is most of a compile, and the first call waits for it, so it is shared out.
    fn load_all(&mut self, files: &[(&str, &str)]) {
        let lower = |&(path, workflow): &(&str, &str)| Some((path.to_owned(), self.lower(path, workflow)?));
        let lowered: Vec<_> = std::thread::scope(|scope| {
            let shares = files.chunks(files.len().div_ceil(THREADS).max(MIN_FILES_PER_THREAD));
            let threads: Vec<_> =
                shares.map(|share| scope.spawn(|| share.iter().filter_map(lower).collect::<Vec<_>>())).collect();
            threads.into_iter().flat_map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic))).collect()
        });
        self.loaded.extend(lowered);
    }

    fn lower(&self, path: &str, workflow: &str) -> Option<Loaded<Arc<Activity>>> {
        let file = self.sources.get(path)?.as_ref().map_err(|fault| vec![fault.clone()]);
        let prefix = split_name(path).map(|(prefix, _)| prefix);
        Some(file.and_then(|file| activity_file(file, prefix, Scope { workflow, ..self.scope })).map(Arc::new))
    }

    /// The numbered files directly in a folder, in number order. `None` if the folder is outside the corpus.
    pub(crate) fn scan(
        &mut self,
        beside: &SourceFile,
        folder: &str,
        workflow: &str,
    ) -> Option<(Vec<Arc<Activity>>, Vec<ActivityError>)> {
        let folder = join_path(&beside.path, folder)? + "/";
        let names =
            self.sources.paths_under(&folder).map(|path| &path[folder.len()..]).filter(|name| !name.contains('/'));
        let mut names: Vec<_> = names.filter_map(|name| Some((split_name(name)?, name))).collect();
        names.sort_by_key(|((prefix, _), name)| (prefix.parse::<u64>().unwrap_or(u64::MAX), *name));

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
