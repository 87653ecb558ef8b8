//! What a search compares: the distinct words of a text, in lower case.

use std::collections::BTreeSet;

use super::Filter;

/// Each word of a search is another test of every row.
const MAX_SEARCH_WORDS: usize = 20;
const MAX_SEARCH_CHARS: usize = 1000;

impl Filter {
    /// What a person asks for. `status` may be `waiting`, and either may be empty. The error is for them.
    pub fn of_search(status: &str, text: &str) -> Result<Self, String> {
        let words = words_of(text);
        if words.len() > MAX_SEARCH_WORDS || text.chars().count() > MAX_SEARCH_CHARS {
            return Err(format!(
                "A search has at most {MAX_SEARCH_WORDS} words and {MAX_SEARCH_CHARS} characters. Keep the rarest words."
            ));
        }
        let only_waiting = status == "waiting";
        let status = (!only_waiting && !status.is_empty()).then(|| status.to_owned());
        Ok(Self { status, only_waiting, words, ..Self::default() })
    }
}

/// No word holds a character that JSON escapes, nor a brace, so the same word can be looked for in a stored listing.
pub fn words_of(text: &str) -> BTreeSet<String> {
    let is_between = |c: char| c.is_whitespace() || c.is_control() || matches!(c, '"' | '\\' | '{' | '}');
    // Letter by letter, since a whole word's last sigma would differ from the same letter inside a longer one.
    let lower =
        |word: &str| word.chars().flat_map(char::to_lowercase).map(|c| if c == 'ς' { 'σ' } else { c }).collect();
    text.split(is_between).filter(|word| !word.is_empty()).map(lower).collect()
}
