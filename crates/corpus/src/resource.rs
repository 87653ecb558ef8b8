//! A resource: a Markdown document that can be fetched whole or by section.

use std::ops::Range;
use std::sync::Arc;

use workflow_syntax::markdown::{self, GithubSlugs};
use workflow_syntax::{ContentHash, SourceFile};

use crate::sources::home_and_stem;
use crate::{LazyMap, Sources};

#[derive(Debug)]
pub struct Resource {
    pub file: Arc<SourceFile>,
    pub workflow: String,
    /// Its path under `resources/`, without `.md`.
    pub stem: String,
    /// From the front matter.
    pub name: Option<String>,
    pub version: Option<String>,
    /// The body, cut at every heading. Sections and whole files are both runs of these, so they overlap exactly.
    pub segments: Vec<Segment>,
    pub sections: Vec<Section>,
}

#[derive(Debug)]
pub struct Segment {
    pub range: Range<usize>,
    pub hash: ContentHash,
}

#[derive(Debug)]
pub struct Section {
    pub level: usize,
    pub title: String,
    pub slug: String,
    pub github_slug: String,
    /// Indexes into the resource's segments.
    pub segments: Range<usize>,
}

/// A whole resource, or one of its sections.
#[derive(Debug, Clone, Copy)]
pub struct ResourcePart<'a> {
    pub resource: &'a Resource,
    pub section: Option<&'a Section>,
}

impl Resource {
    /// Each file in a `resources` folder, by path.
    pub(crate) fn all(sources: &Arc<Sources>) -> LazyMap<Self> {
        let (paths, files) = (sources.files().map(|file| file.path.as_str()), sources.clone());
        LazyMap::new(paths.filter(|path| home_and_stem(path, "resources/").is_some()), move |path| {
            let file = files.get(path).and_then(|file| file.as_ref().ok());
            let (file, (workflow, stem)) =
                file.zip(home_and_stem(path, "resources/")).expect("it is a resource's path");
            Self::parse(file, workflow, stem)
        })
    }

    fn parse(file: &Arc<SourceFile>, workflow: &str, stem: &str) -> Self {
        let (front, body) = markdown::front_matter(&file.text).unwrap_or(("", 0));
        let top_level =
            |key| front.lines().filter(|line| !line.starts_with(' ')).find_map(|line| markdown::field(line, key));
        let version = top_level("version").or_else(|| front.lines().find_map(|line| markdown::field(line, "version")));

        let headings: Vec<_> = markdown::headings(&file.text[body..]).collect();
        let mut cuts: Vec<_> = headings.iter().map(|heading| body + heading.start).chain([file.text.len()]).collect();
        let has_preamble = !file.text[body..cuts[0]].trim().is_empty();
        if has_preamble {
            cuts.insert(0, body);
        }
        let segments = cuts.windows(2).enumerate().map(|(position, cut)| {
            let hash = ContentHash::of(["segment", &file.path, &position.to_string(), &file.text[cut[0]..cut[1]]]);
            Segment { range: cut[0]..cut[1], hash }
        });

        let mut github_slugs = GithubSlugs::default();
        let sections = headings.iter().enumerate().map(|(index, heading)| {
            let first = index + usize::from(has_preamble);
            let nested = headings[index + 1..].iter().take_while(|later| later.level > heading.level).count();
            Section {
                level: heading.level,
                title: heading.title.to_owned(),
                slug: markdown::slug(heading.title),
                github_slug: github_slugs.next(heading.title),
                segments: first..first + 1 + nested,
            }
        });
        Self {
            file: file.clone(),
            workflow: workflow.to_owned(),
            stem: stem.to_owned(),
            name: top_level("name").map(str::to_owned),
            version: version.map(str::to_owned),
            segments: segments.collect(),
            sections: sections.collect(),
        }
    }

    pub fn section(&self, anchor: &str) -> Option<&Section> {
        let anchor = markdown::decoded(anchor).to_lowercase();
        let exact = self.sections.iter().find(|section| section.slug == anchor);
        exact.or_else(|| self.sections.iter().find(|section| section.github_slug == anchor))
    }

    /// The anchor that fetches this section and no earlier one.
    pub fn anchor<'a>(&self, section: &'a Section) -> &'a str {
        let is_first = self.section(&section.slug).is_some_and(|first| std::ptr::eq(first, section));
        if is_first && !section.slug.is_empty() { &section.slug } else { &section.github_slug }
    }
}

impl<'a> ResourcePart<'a> {
    pub fn segments(&self) -> &'a [Segment] {
        self.section.map_or(&self.resource.segments, |section| &self.resource.segments[section.segments.clone()])
    }

    pub fn text(&self) -> &'a str {
        let ends = self.segments().first().zip(self.segments().last());
        ends.map_or("", |(first, last)| self.resource.file.text[first.range.start..last.range.end].trim())
    }

    /// The id that fetches it in a session of `workflow`.
    pub fn id(&self, workflow: &str) -> String {
        let Resource { workflow: home, stem, .. } = self.resource;
        let file = if home == workflow && !stem.contains('/') { stem.clone() } else { format!("{home}/{stem}") };
        match self.section {
            Some(section) => format!("{file}#{}", self.resource.anchor(section)),
            None => file,
        }
    }
}
