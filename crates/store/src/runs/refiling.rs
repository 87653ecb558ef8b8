//! Finds a project's runs when the journal has them under another path.

use std::path::Path;

use super::{Runs, StoreError};
use crate::journal::{Filter, Listing};
use crate::layout::Slug;

/// How many of a vanished workspace's latest runs are looked for in this one.
const RUNS_SAMPLED: u64 = 5;

impl Runs {
    /// Takes over what an earlier release filed under this worktree's own path, or what a renamed project left behind.
    /// `was_at` tells from a path and a commit whether this project is the one that was there.
    pub fn gather(&self, was_at: impl Fn(&Path, &str) -> bool) -> Result<(), StoreError> {
        let (scope, own_path) = (self.folders.scope(), self.folders.engineering_root().to_string_lossy());
        if own_path != scope && !self.latest(&own_path, 1)?.is_empty() {
            self.journal.refile(&own_path, scope)?;
        }
        if !self.latest(scope, 1)?.is_empty() {
            return Ok(());
        }
        for workspace in self.journal.local_workspaces()? {
            let path = Path::new(&workspace);
            if self.folders.open(path).real_path().is_some() {
                continue;
            }
            let latest = self.latest(&workspace, RUNS_SAMPLED)?;
            let commit = latest.iter().find_map(|listing| listing.commit.as_deref());
            if latest.iter().any(|listing| self.is_here(listing)) || commit.is_some_and(|commit| was_at(path, commit)) {
                self.journal.refile(&workspace, scope)?;
            }
        }
        Ok(())
    }

    fn latest(&self, workspace: &str, limit: u64) -> Result<Vec<Listing>, StoreError> {
        Ok(self.journal.list(workspace, &Filter { limit: Some(limit), ..Filter::default() })?)
    }

    fn is_here(&self, listing: &Listing) -> bool {
        let slug = Slug::parse(&listing.slug).ok();
        let slug = slug.filter(|slug| self.folders.is_taken(None, slug.as_str()).unwrap_or(false));
        let folders = slug.and_then(|slug| self.folders.find_slug(&slug).ok()).unwrap_or_default();
        let mut pairs = folders.iter().filter_map(|folder| self.folders.open(folder).read().ok()?);
        pairs.any(|pair| pair.claimed_index().as_ref() == Some(&listing.run))
    }
}
