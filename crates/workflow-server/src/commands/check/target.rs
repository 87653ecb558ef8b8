//! What was asked to be checked: a whole corpus, or one workflow within it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use workflow_corpus::{Corpus, META, Sources};
use workflow_service::definitions::{Location, join_built_in};
use workflow_syntax::SourceFile;

use crate::built_in;

pub(super) struct Target {
    pub(super) root: PathBuf,
    workflow: Option<String>,
    /// A server would serve the built-in workflows beside these, so their techniques resolve.
    with_built_in: bool,
}

impl Target {
    pub(super) fn new(folder: PathBuf, served: &Location) -> Result<Self> {
        let shown = folder.display();
        let real = folder.canonicalize().with_context(|| {
            format!("nothing to check in {shown}; name the folder that holds your workflows, or start one with `init`")
        })?;
        ensure!(real.is_dir(), "{shown} is a file; name the folder of its workflow, or the folder that holds them all");
        let (root, workflow) = match (real.parent(), real.file_name()) {
            (Some(root), Some(name)) if is_workflow(&real) => {
                (root.to_owned(), Some(name.to_string_lossy().into_owned()))
            }
            _ => (real, None),
        };
        let with_built_in =
            served.built_in.is_some() && served.folder.canonicalize().is_ok_and(|served| served == root);
        Ok(Self { root, workflow, with_built_in })
    }

    pub(super) fn compile(&self) -> Result<Corpus> {
        let corpus = self.compile_from(match self.workflow {
            Some(_) => self.workflow_and_neighbours()?,
            None => Location::only(&self.root).sources(),
        });
        if !corpus.workflows.keys().any(|name| self.includes(name)) {
            let inner = self.root.join("workflows");
            let hint = if inner.is_dir() { format!("; did you mean {}?", inner.display()) } else { String::new() };
            bail!("nothing to check: no folder in {} has a workflow.yaml{hint}", self.root.display());
        }
        Ok(corpus)
    }

    pub(super) fn compile_from(&self, mut sources: Sources) -> Corpus {
        if self.with_built_in {
            join_built_in(&mut sources, &built_in::SOURCES);
        }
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

    pub(super) fn includes(&self, path: &str) -> bool {
        let top = path.split('/').next().unwrap_or_default();
        let is_on_disk =
            || ["", ".yaml", ".yml"].iter().any(|ending| self.root.join(format!("{top}{ending}")).exists());
        self.workflow.as_ref().is_none_or(|name| top == name)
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
