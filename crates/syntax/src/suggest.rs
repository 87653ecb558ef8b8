//! Helps a message say what was probably meant.

use std::borrow::Cow;

const SUGGESTIONS: usize = 3;
const MIN_SIMILARITY: f64 = 0.4;
const MAX_QUOTED_CHARS: usize = 120;

/// Up to three candidates that resemble `wanted`, closest first.
pub fn nearest<S: AsRef<str>>(wanted: &str, candidates: impl IntoIterator<Item = S>) -> Vec<S> {
    let wanted = clip(wanted).to_lowercase();
    let similarity = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let nested = wanted.len() > 2 && (candidate.contains(&wanted) || wanted.contains(&candidate));
        strsim::normalized_damerau_levenshtein(&wanted, &candidate) + if nested { MIN_SIMILARITY } else { 0.0 }
    };
    let mut scored: Vec<_> =
        candidates.into_iter().map(|candidate| (similarity(candidate.as_ref()), candidate)).collect();
    scored.retain(|(score, _)| *score >= MIN_SIMILARITY);
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().take(SUGGESTIONS).map(|(_, candidate)| candidate).collect()
}

/// The candidate of which `written` is plainly a misspelling: in another case, or a slip or two away in a longer word.
pub fn misspelt<'c>(written: &str, candidates: impl IntoIterator<Item = &'c str>) -> Option<&'c str> {
    let written = written.to_lowercase();
    let scored = candidates.into_iter().map(|name| (strsim::damerau_levenshtein(&written, &name.to_lowercase()), name));
    scored.filter(|(slips, name)| *slips <= (name.len() / 4).min(2)).min().map(|(_, name)| name)
}

/// A sentence to append to a message, with its leading space, or nothing if no candidate is close.
pub fn did_you_mean<S: AsRef<str>>(wanted: &str, candidates: impl IntoIterator<Item = S>) -> String {
    let close: Vec<_> = nearest(wanted, candidates).iter().map(|name| format!("`{}`", name.as_ref())).collect();
    if close.is_empty() { String::new() } else { format!(" Did you mean {}?", close.join(" or ")) }
}

/// The start of a text, so that a message which quotes its input stays short.
pub fn clip(text: &str) -> Cow<'_, str> {
    match text.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}
