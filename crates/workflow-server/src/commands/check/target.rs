//! What was asked to be checked: a whole corpus, or one workflow within it.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use workflow_corpus::{Corpus, Loaded, META, Sources, Workflow, top_name};
use workflow_service::definitions::{Location, Origin, Origins};
use workflow_syntax::SourceFile;

use crate::environment::path_setting;
use crate::options::Options;

pub(super) struct Target {
    pub(super) root: PathBuf,
    workflow: Option<String>,
    /// Whether all of `root` is known to be workflows and their files.
    is_root_a_corpus: bool,
    /// What a server would serve beside these, so that its techniques resolve.
    surroundings: Location,
}

/// The target's definitions, among those that they can use.
pub(super) struct Compiled {
    pub(super) corpus: Corpus,
    origins: Origins,
    workflow: Option<String>,
    passed_over: Vec<String>,
}

impl Target {
    pub(super) fn new(path: PathBuf, options: &Options) -> Result<Self> {
        let shown = path.display();
        let mut real = path.canonicalize().with_context(|| {
            format!("nothing to check in {shown}; name the folder that holds your workflows, or start one with `new`")
        })?;
        if real.is_file() && real.file_stem().is_some_and(|stem| stem == "workflow") {
            real.pop();
        }
        let name = real.file_name().unwrap_or_default().to_string_lossy();
        let workflow = match real.is_file() {
            true => Some(top_name(&name).with_context(|| {
                format!(
                    "{shown} is not a workflow; name a workflow's file or folder, or the folder that holds them all"
                )
            })?),
            false => is_workflow(&real).then_some(&*name),
        };
        let root = real.parent().filter(|_| workflow.is_some()).unwrap_or(&real).to_owned();
        let locations = [options.definitions(), options.personal_definitions()];
        let served = locations.iter().find(|it| it.folder.canonicalize().is_ok_and(|folder| folder == root));
        let alone = Location { built_in: locations[0].built_in, ..Location::only(&root) };
        Ok(Self {
            is_root_a_corpus: served.is_some() || workflow.is_none() || real.is_file(),
            surroundings: served.cloned().unwrap_or(alone),
            workflow: workflow.map(str::to_owned),
            root,
        })
    }

    pub(super) fn compile(&self) -> Result<Compiled> {
        let compiled = self.compile_from(match self.is_root_a_corpus {
            true => Location::only(&self.root).sources(),
            false => self.workflow_and_neighbours()?,
        });
        for path in compiled.passed_over.iter().filter(|path| compiled.is_asked_for(path)) {
            eprintln!("warning: {} is not a workflow, so another is served by its name", self.shown(path));
        }
        if compiled.workflows().next().is_none() {
            let inner = self.root.join("workflows");
            let hint = if inner.is_dir() { format!("; did you mean {}?", inner.display()) } else { String::new() };
            let root = self.root.display();
            bail!("nothing to check: {root} has no NAME.yaml, and no folder with a workflow.yaml{hint}");
        }
        Ok(compiled)
    }

    pub(super) fn compile_from(&self, sources: Sources) -> Compiled {
        let layered = self.surroundings.with_own(sources);
        let (origins, passed_over) = (layered.origins, layered.passed_over);
        Compiled { corpus: Corpus::compile(layered.sources), origins, workflow: self.workflow.clone(), passed_over }
    }

    /// A workflow may borrow from those beside it, but the folder above it may hold anything else too.
    fn workflow_and_neighbours(&self) -> Result<Sources> {
        let mut sources = Sources::default();
        for entry in self.root.read_dir().with_context(|| format!("cannot list {}", self.root.display()))? {
            let folder = entry?.path();
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            if name == META || is_workflow(&folder) {
                for (path, file) in Location::only(&folder).sources().iter() {
                    let path = format!("{name}/{path}");
                    match file {
                        Ok(file) => sources.insert(Arc::new(SourceFile::new(path, &file.text))),
                        Err(fault) => sources.insert_unreadable(&path, &fault.message),
                    }
                }
            }
        }
        Ok(sources)
    }

    /// A file in the corpus root. One that is absent is empty.
    pub(super) fn read(&self, name: &str) -> Result<String> {
        match std::fs::read_to_string(self.root.join(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
            read => read.with_context(|| format!("cannot read {}", self.shown(name))),
        }
    }

    /// A corpus path as an editor started here would open it.
    pub(super) fn shown(&self, path: &str) -> String {
        self.shown_from(Path::new("."), path)
    }

    /// The same for GitHub, which finds a file from the top of the checkout, wherever the job's step runs.
    pub(super) fn shown_to_github(&self, path: &str) -> String {
        self.shown_from(&path_setting(&[], &["GITHUB_WORKSPACE"]).unwrap_or_else(|| ".".into()), path)
    }

    fn shown_from(&self, folder: &Path, path: &str) -> String {
        let (full, folder) = (self.root.join(path), folder.canonicalize().unwrap_or_default());
        full.strip_prefix(folder).unwrap_or(&full).to_string_lossy().into_owned()
    }
}

impl Compiled {
    /// Those that are being checked.
    pub(super) fn workflows(&self) -> impl Iterator<Item = &Loaded<Workflow>> {
        let is_own = |name: &str| self.corpus.sources.workflow_path(name).is_some_and(|path| self.is_own(path));
        self.corpus.workflows.iter().filter(move |(name, _)| is_own(name)).map(|(_, loaded)| loaded)
    }

    /// Tells whether findings in a file are wanted: it is the target's own, or a fault of the target lies there.
    pub(super) fn filter(&self) -> impl Fn(&str) -> bool {
        let faults = self.workflows().flat_map(|loaded| match loaded {
            Ok(workflow) => workflow.short.as_ref().map_or(&[][..], |short| &short.doubts),
            Err(faults) => faults,
        });
        let faulty: HashSet<_> = faults.map(|fault| fault.file.as_str()).collect();
        move |path| self.is_own(path) || faulty.contains(path)
    }

    fn is_own(&self, path: &str) -> bool {
        self.origins.of_file(path) == Origin::Project && self.is_asked_for(path)
    }

    fn is_asked_for(&self, path: &str) -> bool {
        self.workflow.as_ref().is_none_or(|name| top_name(path) == Some(name))
    }
}

fn is_workflow(folder: &Path) -> bool {
    ["workflow.yaml", "workflow.yml"].iter().any(|name| folder.join(name).is_file())
}
