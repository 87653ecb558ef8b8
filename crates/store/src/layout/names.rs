//! Names from callers that become parts of paths.

use std::fmt;

use super::error::{LayoutError, MAX_NAME_BYTES};

/// A repository, as `owner/name`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Repo(String);

impl Repo {
    /// Takes `owner/name`, `https://host/owner/name` or `git@host:owner/name`, with or without `.git`.
    pub fn parse(text: &str) -> Result<Repo, LayoutError> {
        let text = text.trim().trim_end_matches('/');
        let text = text.strip_suffix(".git").unwrap_or(text);
        let path = if let Some(rest) = text.strip_prefix("https://").or_else(|| text.strip_prefix("http://")) {
            after_host(rest, '/')
        } else if let Some(rest) = text.strip_prefix("git@") {
            after_host(rest, ':')
        } else {
            Some(text)
        };
        path.filter(|path| path.split_once('/').is_some_and(|(owner, name)| is_repo_part(owner) && is_repo_part(name)))
            .map(|path| Repo(path.to_owned()))
            .ok_or(LayoutError::BadRepo)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The part after the owner.
    pub fn name(&self) -> &str {
        self.0.split_once('/').map_or(&self.0, |(_owner, name)| name)
    }
}

fn after_host(address: &str, separator: char) -> Option<&str> {
    address.split_once(separator).filter(|(host, _)| !host.is_empty()).map(|(_, path)| path)
}

fn is_repo_part(text: &str) -> bool {
    is_segment(text) && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

fn is_segment(text: &str) -> bool {
    !matches!(text, "" | "." | "..") && text.len() <= MAX_NAME_BYTES && !text.contains(['/', '\\', '\0'])
}

/// The name of a planning folder: one path segment.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Slug(String);

impl Slug {
    pub fn parse(text: &str) -> Result<Slug, LayoutError> {
        is_segment(text).then(|| Slug(text.to_owned())).ok_or(LayoutError::BadSlug)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Repo {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

impl fmt::Display for Slug {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}
