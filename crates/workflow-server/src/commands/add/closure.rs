//! The files of a source that one of its workflows needs.

use std::collections::BTreeSet;

use anyhow::{Error, Result};
use workflow_corpus::{CommandSource, Corpus, Workflow, join_path, top_name};
use workflow_engine::jobs::command_steps;
use workflow_syntax::markdown;

use crate::commands::served::Case;

pub(super) struct Catalog<'a> {
    /// With the built-in workflows, which the source may rely on.
    pub(super) corpus: &'a Corpus,
    /// Every file of the source.
    pub(super) paths: BTreeSet<&'a str>,
    pub(super) cases: &'a [Case],
}

#[derive(Default)]
pub(super) struct Closure<'a> {
    /// The one that was asked for, and those that it needs whole.
    pub(super) workflows: BTreeSet<&'a str>,
    pub(super) paths: BTreeSet<&'a str>,
}

impl<'a> Catalog<'a> {
    /// The file that defines a workflow, if the source has that.
    pub(super) fn definition(&self, name: &str) -> Option<&'a str> {
        self.paths.get(self.corpus.sources.workflow_path(name)?).copied()
    }

    pub(super) fn closure(&self, name: &str) -> Result<Closure<'a>> {
        let (mut closure, mut open) = (Closure::default(), Vec::from_iter(self.definition(name)));
        while let Some(path) = open.pop() {
            if !closure.paths.insert(path) {
                continue;
            }
            open.extend(self.linked_from(path));
            if let Some(name) = top_name(path).filter(|name| self.definition(name) == Some(path)) {
                closure.workflows.insert(name);
                open.extend(self.parts_of(name)?);
            }
        }
        Ok(closure)
    }

    /// Its folder, its scenarios, and what it uses of others'.
    fn parts_of(&self, name: &str) -> Result<Vec<&'a str>> {
        let workflow = self.corpus.workflow(name).map_err(Error::msg)?;
        let uses = self.corpus.uses(workflow);
        let folder = format!("{name}/");
        let own = self.paths.iter().copied().filter(|path| path.starts_with(&folder));
        let cases = self.cases.iter().filter(|case| case.workflow.as_deref() == Ok(name)).map(|case| &*case.path);
        let used = uses.files.into_keys().filter(|path| self.paths.contains(path));
        Ok(own
            .chain(cases)
            .chain(used)
            .chain(self.run_by(workflow))
            .chain(uses.workflows.iter().filter_map(|other| self.definition(other)))
            .collect())
    }

    /// The files that its commands name, as in `sh workflows/scripts/test.sh`.
    fn run_by(&self, workflow: &Workflow) -> Vec<&'a str> {
        let texts = command_steps(workflow).filter_map(|(_, command)| match &command.source {
            CommandSource::Text(text) => Some(text),
            CommandSource::Project { .. } => None,
        });
        let is_of_a_path = |character: char| character.is_alphanumeric() || "./_-".contains(character);
        let words = texts.flat_map(|text| text.split(|character| !is_of_a_path(character)));
        words.filter_map(|word| self.paths.get(word.split_once("workflows/")?.1).copied()).collect()
    }

    /// The documents that a file links to. A README's "see also" is not a need, unless `check` would miss its anchor.
    fn linked_from(&self, path: &str) -> Vec<&'a str> {
        let Some(Ok(file)) = self.corpus.sources.get(path) else { return Vec::new() };
        let links = markdown::links(&file.text).into_iter().filter(|link| !link.in_code);
        let needed = links.filter(|link| !path.ends_with("README.md") || link.target.contains('#'));
        let targets = needed.filter_map(|link| join_path(path, &markdown::decoded(link.target.split('#').next()?)));
        targets.filter(|target| target.ends_with(".md")).filter_map(|it| self.paths.get(it.as_str()).copied()).collect()
    }
}
