//! The workflows that a server would serve here, and the scenarios that come with them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Error, Result, ensure};
use workflow_corpus::{Corpus, META, Sources, Workflow};
use workflow_service::definitions::{Location, Origin, Origins};
use workflow_simulation::{Scenario, Simulator, suite};
use workflow_syntax::{Diagnostic, SourceFile};

use crate::options::Options;

pub(super) struct Served {
    pub(super) location: Location,
    pub(super) corpus: Corpus,
    origins: Origins,
}

/// A scenario's file.
pub(super) struct Case {
    /// The workflow that it is for, or why that is unknown.
    pub(super) workflow: Result<String, String>,
    /// Within its folder of workflows.
    pub(super) path: String,
    /// As it is opened from here. A built-in one cannot be.
    pub(super) on_disk: Option<PathBuf>,
    pub(super) file: Result<Arc<SourceFile>, Diagnostic>,
}

impl Served {
    pub(super) fn read(options: &Options) -> Self {
        Self::at(options.definitions())
    }

    pub(super) fn at(location: Location) -> Self {
        let layered = location.layered();
        Self { location, corpus: Corpus::compile(layered.sources), origins: layered.origins }
    }

    fn origin(&self, name: &str) -> Origin {
        self.origins.of_workflow(&self.corpus.sources, name)
    }

    /// All but `meta`, which only starts others.
    pub(super) fn names(&self) -> Vec<String> {
        self.corpus.workflows.keys().filter(|name| *name != META).cloned().collect()
    }

    /// Those of the project.
    pub(super) fn own_names(&self) -> Vec<String> {
        self.names().into_iter().filter(|name| self.origin(name) == Origin::Project).collect()
    }

    pub(super) fn workflows(&self, names: &[String]) -> Result<Vec<&Workflow>> {
        ensure!(!names.is_empty(), "there are no workflows. Check --workflow-dir");
        let names: indexmap::IndexSet<_> = names.iter().collect();
        names.into_iter().map(|name| self.corpus.workflow(name).map_err(Error::msg)).collect()
    }

    /// Every scenario in the project.
    pub(super) fn own_cases(&self) -> Vec<Case> {
        self.cases_in(Origin::Project)
    }

    /// The project's scenarios for these workflows, and those that come with any that is not the project's.
    pub(super) fn cases_for(&self, names: &[String]) -> Vec<Case> {
        let mut cases = Vec::new();
        for origin in [Origin::Project, Origin::Personal, Origin::BuiltIn] {
            let is_wanted =
                |name: &String| names.contains(name) && [Origin::Project, self.origin(name)].contains(&origin);
            if names.iter().any(is_wanted) {
                cases.extend(
                    self.cases_in(origin).into_iter().filter(|case| case.workflow.as_ref().is_ok_and(is_wanted)),
                );
            }
        }
        cases
    }

    fn cases_in(&self, origin: Origin) -> Vec<Case> {
        let folder = match origin {
            Origin::Project => Some(&self.location.folder),
            Origin::Personal => self.location.personal.as_ref(),
            Origin::BuiltIn => None,
        };
        cases(&self.corpus, &self.location.layer(origin), folder.map(PathBuf::as_path))
    }
}

/// The scenarios among these files, which lie in `folder`.
pub(super) fn cases(corpus: &Corpus, layer: &Sources, folder: Option<&Path>) -> Vec<Case> {
    let cases = layer.iter().filter(|(path, _)| layer.is_scenario(path)).map(|(path, file)| Case {
        workflow: suite::workflow_of(corpus, path, file.as_deref().ok()),
        path: path.to_owned(),
        on_disk: folder.map(|folder| folder.join(path)),
        file: file.clone(),
    });
    cases.collect()
}

impl Case {
    pub(super) fn shown(&self) -> String {
        self.on_disk.as_ref().map_or_else(|| format!("built-in {}", self.path), |path| path.display().to_string())
    }

    pub(super) fn scenario(&self, simulator: &Simulator<'_>) -> Result<Scenario, String> {
        let file = self.file.as_ref().map_err(|fault| format!("{} {}", self.shown(), fault.message))?;
        simulator.read_scenario(&SourceFile::new(self.shown(), &file.text))
    }
}
