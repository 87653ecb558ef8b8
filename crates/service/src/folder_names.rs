//! The names that the server gives to planning folders.

use std::sync::LazyLock;

use regex::Regex;
use workflow_store::journal::Filter;
use workflow_store::layout::{Repo, Slug};

use crate::failure::Failure;
use crate::service::Service;

const WORDS: usize = 5;
const WORD_CHARS: usize = 20;
/// Leaves room in a file name for the date, the workflow and a number.
const REQUEST_BYTES: usize = 110;

/// Many scripts write their vowels as marks.
static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*").expect("it is valid"));

impl Service {
    /// The date, the workflow, and the first words of the request.
    pub fn folder_name(&self, workflow: &str, request: &str) -> String {
        // A long word of ASCII is an id or a secret. In a script without spaces it is a sentence.
        let words = WORD.find_iter(request).map(|word| word.as_str());
        let words = words.filter(|word| word.len() <= WORD_CHARS || !word.is_ascii()).take(WORDS);
        let mut words: String = words.flat_map(|word| ['-'].into_iter().chain(word.chars().take(WORD_CHARS))).collect();
        words.truncate(words.floor_char_boundary(REQUEST_BYTES));
        format!("{}-{workflow}{}", self.world.clock.today(), words.trim_end_matches('-')).to_lowercase()
    }

    /// New work must not land in the folder of earlier work, though that be on another branch or in another worktree.
    pub(crate) fn unused_slug(&self, wanted: &str, repo: Option<&Repo>) -> Result<Slug, Failure> {
        let numbered = (2..10).map(|number| format!("{wanted}-{number}"));
        for name in [wanted.to_owned()].into_iter().chain(numbered) {
            if !self.is_taken(&name, repo)? {
                return Ok(Slug::parse(&name)?);
            }
        }
        Ok(Slug::parse(&format!("{wanted}-{:.8}", self.world.ids.new_id()))?)
    }

    fn is_taken(&self, name: &str, repo: Option<&Repo>) -> Result<bool, Failure> {
        let folders = &self.world.folders;
        if folders.is_taken(repo, name)? {
            return Ok(true);
        }
        let namesakes = Filter { slug: Some(name.to_owned()), limit: Some(1), ..Filter::default() };
        // Where each repository has a planning root, one journal holds the names of them all.
        Ok(!folders.is_multi_root() && (!self.runs()?.list(&namesakes)?.is_empty() || self.host.is_name_in_git(name)))
    }
}
