use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use workflow_syntax::{ContentHash, Diagnostic, SourceFile};

/// Holds the built-in workflows that are not served, so that they can still be extended. No scan enters such a folder.
pub const BUILT_IN_FOLDER: &str = ".built-in";

/// Holds scenarios, beside the workflows or inside one's folder.
pub const TESTS_FOLDER: &str = "tests";

/// The files of a corpus by path, each either read or with the reason why it could not be.
#[derive(Debug, Clone, Default)]
pub struct Sources(BTreeMap<String, Result<Arc<SourceFile>, Diagnostic>>);

impl Sources {
    pub fn insert(&mut self, file: Arc<SourceFile>) {
        self.0.insert(file.path.clone(), Ok(file));
    }

    pub fn insert_unreadable(&mut self, path: &str, reason: impl Into<String>) {
        self.0.insert(path.to_owned(), Err(Diagnostic::of_file(path, reason)));
    }

    pub fn remove(&mut self, path: &str) {
        self.0.remove(path);
    }

    pub fn get(&self, path: &str) -> Option<&Result<Arc<SourceFile>, Diagnostic>> {
        self.0.get(path)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Result<Arc<SourceFile>, Diagnostic>)> {
        self.0.iter().map(|(path, file)| (path.as_str(), file))
    }

    /// The files that could be read, in path order.
    pub fn files(&self) -> impl Iterator<Item = &Arc<SourceFile>> {
        self.0.values().flatten()
    }

    /// The paths that start with `prefix`, in order.
    pub fn paths_under<'a>(&'a self, prefix: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let prefix = prefix.to_owned();
        self.0.range(prefix.clone()..).map(|(path, _)| path.as_str()).take_while(move |path| path.starts_with(&prefix))
    }

    /// The folders and the loose YAML files at the top, each of which may be a workflow.
    pub fn top_names(&self) -> BTreeSet<&str> {
        self.0.keys().filter_map(|path| top_name(path)).collect()
    }

    /// The file that defines the workflow of this name.
    pub fn workflow_file(&self, name: &str) -> Option<&Result<Arc<SourceFile>, Diagnostic>> {
        let endings = ["/workflow.yaml", "/workflow.yml", ".yaml", ".yml"];
        endings.iter().find_map(|ending| self.get(&format!("{name}{ending}")))
    }

    /// Its path, whether or not it could be read.
    pub fn workflow_path(&self, name: &str) -> Option<&str> {
        Some(self.workflow_file(name)?.as_ref().map_or_else(|fault| &fault.file, |file| &file.path))
    }

    /// Whether the file lies where scenarios do. A workflow that is named like their folder holds none directly.
    pub fn is_scenario(&self, path: &str) -> bool {
        let is_in_folder = match path.split('/').collect::<Vec<_>>()[..] {
            [home, TESTS_FOLDER, _, ..] if self.workflow_file(home).is_some() => true,
            [TESTS_FOLDER, _, ..] => self.workflow_file(TESTS_FOLDER).is_none(),
            _ => false,
        };
        is_in_folder && has_scenario_extension(path)
    }

    pub fn hash(&self) -> ContentHash {
        let state = |file: &Result<Arc<SourceFile>, Diagnostic>| match file {
            Ok(file) => file.hash.to_string(),
            Err(fault) => fault.message.clone(),
        };
        let parts: Vec<_> = self.iter().map(|(path, file)| (path, state(file))).collect();
        ContentHash::of(parts.iter().flat_map(|(path, state)| [*path, state]))
    }
}

/// From paths and the text saved under each.
impl<P: Into<String>, T: AsRef<str>> FromIterator<(P, T)> for Sources {
    fn from_iter<I: IntoIterator<Item = (P, T)>>(files: I) -> Self {
        let mut sources = Self::default();
        for (path, text) in files {
            sources.insert(Arc::new(SourceFile::new(path, text.as_ref())));
        }
        sources
    }
}

/// The workflow of a Markdown file in this `folder/` of it, and the rest of its path without `.md`.
pub(crate) fn home_and_stem<'p>(path: &'p str, folder: &str) -> Option<(&'p str, &'p str)> {
    let (home, rest) = path.split_once('/')?;
    Some((home, rest.strip_prefix(folder)?.strip_suffix(".md")?))
}

/// The corpus path that `relative` names from the folder of `file`. `None` if it leaves the corpus.
pub fn join_path(file: &str, relative: &str) -> Option<String> {
    if relative.starts_with('/') {
        return None;
    }
    let mut segments: Vec<_> = file.split('/').collect();
    segments.pop();
    for segment in relative.split('/') {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()?),
            name => segments.push(name),
        }
    }
    Some(segments.join("/"))
}

/// The name of the workflow that a path would belong to: its first folder, or a loose YAML file's own name.
pub fn top_name(path: &str) -> Option<&str> {
    path.split_once('/').map(|(top, _)| top).or(strip_yaml_extension(path))
}

/// In any letter case, since a scenario that was passed over would not be missed.
pub fn has_scenario_extension(path: &str) -> bool {
    let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

pub(crate) fn strip_yaml_extension(path: &str) -> Option<&str> {
    path.strip_suffix(".yaml").or_else(|| path.strip_suffix(".yml"))
}
