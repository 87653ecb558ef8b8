use std::fmt;
use std::ops::Range;

use crate::ContentHash;

/// A byte range in a [`SourceFile`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// One definition file, without the marks of the editor that saved it.
#[derive(Debug, PartialEq, Eq)]
pub struct SourceFile {
    /// Relative to the corpus root, with `/` between segments.
    pub path: String,
    pub text: String,
    pub hash: ContentHash,
}

impl SourceFile {
    /// Drops a byte-order mark, carriage returns and trailing spaces, and gives a heading a plain space after its
    /// marks. Lines and columns stay where they were.
    pub fn new(path: impl Into<String>, saved: &str) -> Self {
        let text = if is_clean(saved) { saved.to_owned() } else { cleaned(saved) };
        let hash = ContentHash::of([text.as_str()]);
        Self { path: path.into(), text, hash }
    }

    /// The line and the column of an offset, both counted from 1.
    pub fn position(&self, offset: u32) -> (usize, usize) {
        let before = &self.text[..self.text.floor_char_boundary(offset as usize)];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        (before.matches('\n').count() + 1, before[line_start..].chars().count() + 1)
    }

    pub fn diagnostic(&self, span: Span, message: impl Into<String>) -> Diagnostic {
        let (line, column) = self.position(span.start);
        Diagnostic { file: self.path.clone(), span, line, column, message: message.into(), code: None }
    }
}

/// Most files are, and finding that out is far quicker than going through their lines.
fn is_clean(saved: &str) -> bool {
    let bytes = saved.as_bytes();
    let has_trailing_space = memchr::memchr_iter(b'\n', bytes).any(|end| saved[..end].ends_with([' ', '\t']));
    saved.ends_with('\n')
        && !saved.starts_with('\u{feff}')
        && !has_trailing_space
        && memchr::memchr(b'\r', bytes).is_none()
        && memchr::memmem::find(bytes, "#\u{a0}".as_bytes()).is_none()
}

fn cleaned(saved: &str) -> String {
    let mut text = String::with_capacity(saved.len() + 1);
    for line in saved.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r')) {
        let line = line.trim_end_matches([' ', '\t']);
        // Typing `#` takes a modifier on many keyboards, and a space typed before that is let go is a no-break one.
        match line.split_once('\u{a0}').filter(|(marks, _)| line.starts_with('#') && marks.trim_matches('#').is_empty())
        {
            Some((marks, title)) => text.extend([marks, " ", title]),
            None => text.push_str(line),
        }
        text.push('\n');
    }
    text
}

/// A fault in a definition, and where it is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Diagnostic {
    pub file: String,
    pub span: Span,
    pub line: usize,
    pub column: usize,
    pub message: String,
    /// Names the kind of fault, where a program has to tell it from others.
    pub code: Option<&'static str>,
}

impl Diagnostic {
    /// A fault of the file as a whole.
    pub fn of_file(file: impl Into<String>, message: impl Into<String>) -> Self {
        Self { file: file.into(), span: Span::default(), line: 1, column: 1, message: message.into(), code: None }
    }

    pub fn with_code(self, code: &'static str) -> Self {
        Self { code: Some(code), ..self }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}: {}", self.file, self.line, self.column, self.message)
    }
}
