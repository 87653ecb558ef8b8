//! A set of files and the indexes that should name them, as two configurable rules describe it.

use serde::Deserialize;
use workflow_syntax::{SourceFile, Span};

use crate::Check;
use crate::config::{Glob, Pattern};
use crate::context::Context;
use crate::query::file_name;

pub(crate) const STALE_SETTING: Check = Check::error(
    "stale-setting",
    "the rule's table names a file or workflow that is not there, so it would pass without looking",
    "update the table, or delete it",
);

/// A regular expression with a group called `name`, and perhaps one called `key`.
#[derive(Debug, Deserialize)]
#[serde(try_from = "Pattern")]
pub(crate) struct NamePattern(regex::Regex);

impl TryFrom<Pattern> for NamePattern {
    type Error = &'static str;

    fn try_from(Pattern(regex): Pattern) -> Result<Self, Self::Error> {
        let has_name = regex.capture_names().any(|group| group == Some("name"));
        if has_name { Ok(Self(regex)) } else { Err("the pattern needs a group for the file's name: (?<name>...)") }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Index {
    files: Vec<String>,
    pattern: NamePattern,
}

pub(crate) struct Mention<'a> {
    pub(crate) place: (&'a SourceFile, Span),
    pub(crate) name: &'a str,
    pub(crate) key: Option<&'a str>,
}

impl Index {
    pub(crate) fn mentions<'a>(&self, context: &Context<'a>) -> Result<Vec<Mention<'a>>, String> {
        let mut mentions = Vec::new();
        for path in &self.files {
            let file = context.file(path).ok_or_else(|| format!("there is no file `{path}`"))?;
            mentions.extend(self.pattern.0.captures_iter(&file.text).filter_map(|groups| {
                let name = groups.name("name")?;
                let place = (file, Span::new(name.start(), name.end()));
                Some(Mention { place, name: name.as_str(), key: groups.name("key").map(|key| key.as_str()) })
            }));
        }
        Ok(mentions)
    }
}

/// The files that match, each with its name less the extension.
pub(crate) fn members<'a>(context: &Context<'a>, glob: &Glob) -> Result<Vec<(&'a str, &'a SourceFile)>, String> {
    let stem = |path| file_name(path).rsplit_once('.').map_or(path, |(stem, _)| stem);
    let files = context.corpus.sources.files().filter(|file| glob.matches(&file.path));
    let found: Vec<_> = files.map(|file| (stem(&file.path), &**file)).collect();
    if found.is_empty() { Err(format!("no file matches `{}`", glob.text())) } else { Ok(found) }
}
