//! The text of a technique's file that no agent is sent.

use std::ops::Range;

use workflow_syntax::{SourceFile, Span, markdown};

/// Text that the format passes over.
#[derive(Debug)]
pub struct Unsent {
    /// Its heading, else its first line.
    pub span: Span,
    /// That heading, or the section that the text opens. Empty for text above every section.
    pub title: String,
    pub cause: UnsentCause,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UnsentCause {
    AboveSections,
    UnknownSection,
    RepeatedSection,
    /// In Inputs, Outputs or Rules, above the first `###`.
    OutsideEntries,
    /// A later input, output or rule has the same name.
    ReplacedEntry,
    EmptyRule,
    /// A `###` heading of the Protocol with nothing under it.
    EmptyStep,
}

/// The first line that says something, which a title, a comment and a divider do not.
pub(crate) fn first_words(file: &SourceFile, range: Range<usize>) -> Option<Span> {
    let mut is_in_comment = false;
    let line = markdown::lines(&file.text[range.clone()]).find(|line| {
        let text = line.text.trim();
        if is_in_comment || text.starts_with("<!--") {
            is_in_comment = !text.contains("-->");
            return false;
        }
        let bare = text.trim_matches(|c: char| !c.is_alphanumeric());
        !(bare.is_empty() || text.starts_with("# ") || bare.eq_ignore_ascii_case("none"))
    })?;
    let start = range.start + line.start;
    Some(Span::new(start, start + line.text.len()))
}
