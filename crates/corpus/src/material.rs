//! What can be fetched by id, and which of it a link points at.

use std::sync::Arc;

use workflow_syntax::{SourceFile, clip, did_you_mean, markdown};

use crate::{Composed, Corpus, Resource, ResourcePart, Technique, join_path};

#[derive(Debug, Clone)]
pub enum Material<'a> {
    Resource(ResourcePart<'a>),
    Technique(Composed),
}

/// What a link in a definition points at.
#[derive(Debug, Clone)]
pub enum Link<'a> {
    Resource(ResourcePart<'a>),
    Technique(&'a Arc<Technique>),
    /// A resource or section that does not exist, by its qualified id.
    Dead(String),
    /// A place in this file or another file of the corpus, which no call can fetch.
    Unreachable,
    /// A web address, a template, or a file that the agent will write.
    Foreign,
}

impl Corpus {
    /// `[workflow/]id[.md][#section]`, with the session's workflow as the default.
    pub fn resource(&self, workflow: &str, id: &str) -> Result<ResourcePart<'_>, String> {
        let (file, anchor) = id.trim().split_once('#').unwrap_or((id.trim(), ""));
        let (home, stem) = file.split_once('/').unwrap_or((workflow, file));
        let stem = stem.strip_suffix(".md").unwrap_or(stem);
        let Some(resource) = self.find_resource(home, stem) else {
            if let Some(Err(fault)) = self.sources.get(&format!("{home}/resources/{stem}.md")) {
                return Err(format!("Resource `{stem}` does not load: {fault}"));
            }
            let near = self.resources.values().filter(|resource| resource.workflow == home || resource.stem == stem);
            let hint = did_you_mean(file, near.map(|resource| ResourcePart { resource, section: None }.id(workflow)));
            return Err(format!("Resource `{}` not found in workflow `{}`.{hint}", clip(file), clip(home)));
        };
        part(resource, anchor).ok_or_else(|| {
            let anchors: Vec<_> = resource.sections.iter().map(|section| resource.anchor(section)).collect();
            let close = did_you_mean(anchor, &anchors);
            let hint = if anchors.is_empty() {
                " It has no headings.".to_owned()
            } else if close.is_empty() {
                format!(" It has: {}.", anchors[..anchors.len().min(30)].join(", "))
            } else {
                close
            };
            format!("Section `{}` not found in resource `{file}`.{hint}", clip(anchor))
        })
    }

    /// A resource by its id, else a technique by its reference.
    pub fn material(&self, workflow: &str, id: &str) -> Result<Material<'_>, String> {
        let technique = || self.library.step_technique(workflow, None, id.trim()).map(Material::Technique);
        if id.contains("::") {
            return technique();
        }
        self.resource(workflow, id).map(Material::Resource).or_else(|no_resource| technique().map_err(|_| no_resource))
    }

    /// The shortest id that fetches the technique in a session of `workflow`.
    pub fn technique_id(&self, workflow: &str, technique: &Arc<Technique>) -> String {
        let found = self.library.find(&self.library.address(workflow, &technique.name), &mut Vec::new());
        let is_found_bare = found.is_some_and(|found| Arc::ptr_eq(found, technique));
        if is_found_bare && (technique.name.contains("::") || self.find_resource(workflow, &technique.name).is_none()) {
            return technique.name.clone();
        }
        format!("{}::{}", technique.workflow, if technique.name.is_empty() { "TECHNIQUE" } else { &technique.name })
    }

    /// Resolves a link's target from the file that holds the link.
    pub fn link(&self, from: &SourceFile, target: &str) -> Link<'_> {
        if target.contains([':', '{']) {
            return Link::Foreign;
        }
        let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
        if file.is_empty() {
            return Link::Unreachable;
        }
        let (fragment, file) = (&target[file.len()..], &*markdown::decoded(file));
        let path = join_path(&from.path, file).unwrap_or_default();
        if let Some(Ok(technique)) = self.library.files.get(&path) {
            return Link::Technique(technique);
        }
        let own_workflow = from.path.split('/').next().unwrap_or_default();
        let stem = file.strip_suffix(".md").unwrap_or(file);
        let (home, stem, is_certain) = match (self.resources.get(&path), stem.rsplit_once("resources/")) {
            (Some(resource), _) => (resource.workflow.as_str(), resource.stem.as_str(), true),
            // Authors miscount `../`, so the folder before `resources/` decides.
            (None, Some((before, stem))) => {
                let folder = before
                    .trim_end_matches('/')
                    .rsplit('/')
                    .next()
                    .filter(|folder| !folder.is_empty() && !folder.starts_with('.'));
                (folder.unwrap_or(own_workflow), stem, true)
            }
            (None, None) => {
                stem.split_once('/').map_or((own_workflow, stem, false), |(home, stem)| (home, stem, false))
            }
        };
        match self.find_resource(home, stem).and_then(|resource| part(resource, anchor)) {
            Some(part) => Link::Resource(part),
            None if is_certain => Link::Dead(format!("{home}/{stem}{fragment}")),
            None if self.sources.get(&path).is_some() || file.starts_with("../") => Link::Unreachable,
            None => Link::Foreign,
        }
    }

    /// The links of one text in a file, with the items of any `resources: [a, b]` list.
    pub fn links_in<'a>(&'a self, from: &SourceFile, text: &str) -> Vec<Link<'a>> {
        let lists = text.split("resources: [").skip(1).filter_map(|rest| Some(rest.split_once(']')?.0));
        let listed = lists.flat_map(|list| list.split(',')).map(str::trim);
        let linked = markdown::links(text).into_iter().map(|link| link.target);
        listed.chain(linked).map(|target| self.link(from, target)).collect()
    }

    fn find_resource(&self, workflow: &str, stem: &str) -> Option<&Resource> {
        let folder = format!("{workflow}/resources/");
        self.resources.get(&format!("{folder}{stem}.md")).or_else(|| {
            // Only one that has the name somewhere in it is worth compiling.
            let may_have_it =
                |path: &&str| matches!(self.sources.get(path), Some(Ok(file)) if file.text.contains(stem));
            let mut siblings =
                self.sources.paths_under(&folder).filter(may_have_it).filter_map(|path| self.resources.get(path));
            siblings.find(|resource| resource.stem != "README" && resource.name.as_deref() == Some(stem))
        })
    }
}

fn part<'a>(resource: &'a Resource, anchor: &str) -> Option<ResourcePart<'a>> {
    let section = if anchor.is_empty() { None } else { Some(resource.section(anchor)?) };
    Some(ResourcePart { resource, section })
}
