//! What was asked to be checked: a whole corpus, or one workflow within it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use workflow_corpus::{BUILT_IN_FOLDER, Corpus, META, Sources, top_name};
use workflow_service::definitions::{Location, join_built_in};
use workflow_syntax::SourceFile;

use crate::built_in;

pub(super) struct Target {
    pub(super) root: PathBuf,
    workflow: Option<String>,
    /// Whether all of `root` is known to be workflows and their files.
    is_root_a_corpus: bool,
    /// A server would serve the built-in workflows beside these, so their techniques resolve.
    with_built_in: bool,
}

impl Target {
    pub(super) fn new(path: PathBuf, served: &Location) -> Result<Self> {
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
        let is_served = served.folder.canonicalize().is_ok_and(|served| served == root);
        Ok(Self {
            is_root_a_corpus: is_served || workflow.is_none() || real.is_file(),
            with_built_in: served.serves_built_in && is_served,
            workflow: workflow.map(str::to_owned),
            root,
        })
    }

    pub(super) fn compile(&self) -> Result<Corpus> {
        let corpus = self.compile_from(match self.is_root_a_corpus {
            true => Location::only(&self.root).sources(),
            false => self.workflow_and_neighbours()?,
        });
        if !corpus.workflows.keys().any(|name| self.has(name)) {
            let inner = self.root.join("workflows");
            let hint = if inner.is_dir() { format!("; did you mean {}?", inner.display()) } else { String::new() };
            let root = self.root.display();
            bail!("nothing to check: {root} has no NAME.yaml, and no folder with a workflow.yaml{hint}");
        }
        Ok(corpus)
    }

    pub(super) fn compile_from(&self, mut sources: Sources) -> Corpus {
        join_built_in(&mut sources, &built_in::SOURCES, self.with_built_in);
        Corpus::compile(sources)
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

    /// Whether findings in this file are wanted: it is the target's own, or a fault of the target lies there.
    pub(super) fn includes(&self, corpus: &Corpus, path: &str) -> bool {
        let workflows = corpus.workflows.iter().filter(|(name, _)| self.has(name));
        let mut faults = workflows.flat_map(|(_, loaded)| match loaded {
            Ok(workflow) => workflow.short.as_ref().map_or(&[][..], |short| &short.doubts),
            Err(faults) => faults,
        });
        self.has(top_name(path).unwrap_or(path)) || faults.any(|fault| fault.file == path)
    }

    pub(super) fn has(&self, top: &str) -> bool {
        let is_on_disk =
            || ["", ".yaml", ".yml"].iter().any(|ending| self.root.join(format!("{top}{ending}")).exists());
        self.workflow.as_ref().is_none_or(|name| top == name)
            && top != BUILT_IN_FOLDER
            && (!self.with_built_in || !built_in::has_workflow(top) || is_on_disk())
    }

    /// A corpus path as an editor or a CI system started here would open it.
    pub(super) fn shown(&self, path: &str) -> String {
        let (full, here) = (self.root.join(path), Path::new(".").canonicalize().unwrap_or_default());
        full.strip_prefix(here).unwrap_or(&full).to_string_lossy().into_owned()
    }
}

fn is_workflow(folder: &Path) -> bool {
    ["workflow.yaml", "workflow.yml"].iter().any(|name| folder.join(name).is_file())
}
