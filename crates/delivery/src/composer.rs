use std::collections::HashMap;

use workflow_corpus::Corpus;
use workflow_syntax::ContentHash;

use crate::{Held, chars};

/// A whole reply, before it is cut into pages.
#[derive(Debug, Default)]
pub struct Document {
    pub text: String,
    /// The size of what was left out.
    pub saved_chars: u64,
    /// Each piece, with the offset at which it ends.
    pub(crate) pieces: Vec<(usize, ContentHash)>,
}

impl From<String> for Document {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

/// Whether the reader has something. Of several pieces together, the least present decides.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Presence {
    New,
    /// Earlier in this reply.
    Above,
    /// From an earlier reply.
    Held,
}

/// A text from a workflow's or an activity's YAML that is a piece by itself.
#[derive(Debug, Clone, Copy)]
pub enum Snippet {
    Rule,
    Description,
    Outcome,
    Trigger,
    Variable,
}

impl Snippet {
    pub fn piece(self, text: &str) -> ContentHash {
        let label = match self {
            Self::Rule => "workflow rule",
            Self::Description => "activity description",
            Self::Outcome => "outcome",
            Self::Trigger => "trigger",
            Self::Variable => "variable",
        };
        ContentHash::of([label, text])
    }
}

/// Builds a [`Document`] for one reader.
pub struct Composer<'a> {
    pub(crate) corpus: &'a Corpus,
    /// The session's workflow, which ids are written relative to.
    pub(crate) workflow: &'a str,
    held: Held<'a>,
    document: Document,
    /// The pieces of this reply, each with the index of the heading that it stands under.
    placed: HashMap<ContentHash, usize>,
    headings: Vec<String>,
    relies_on_ledger: bool,
    /// The links whose target this reply has spelt out, and the contracts that it takes as held.
    pub(crate) links: Vec<(String, String)>,
    pub(crate) held_contracts: Vec<String>,
    /// The files of the techniques that this reply is about to carry.
    pub(crate) upcoming: Vec<String>,
}

impl<'a> Composer<'a> {
    pub fn new(corpus: &'a Corpus, workflow: &'a str, held: Held<'a>) -> Self {
        let (document, placed, links, held_contracts, upcoming) = Default::default();
        Self {
            corpus,
            workflow,
            held,
            document,
            placed,
            headings: vec![String::new()],
            relies_on_ledger: false,
            links,
            held_contracts,
            upcoming,
        }
    }

    /// The size of what `write` gives a reader who holds nothing.
    pub fn full_size<T>(&self, write: impl FnOnce(&mut Composer<'a>) -> T) -> u64 {
        let mut alone = Composer::new(self.corpus, self.workflow, Held::NOTHING);
        write(&mut alone);
        chars(alone.text())
    }

    pub fn finish(mut self) -> Document {
        self.document.text.truncate(self.document.text.trim_end().len());
        self.document
    }

    pub fn text(&self) -> &str {
        &self.document.text
    }

    pub fn saved_chars(&self) -> u64 {
        self.document.saved_chars
    }

    /// Whether anything was left out because an earlier reply carried it, so that the reader needs the way back.
    pub fn relies_on_ledger(&self) -> bool {
        self.relies_on_ledger
    }

    /// Writes text that is sent every time.
    pub fn line(&mut self, text: impl AsRef<str>) {
        self.document.text.push_str(text.as_ref());
        self.document.text.push('\n');
    }

    /// Leaves one blank line.
    pub fn gap(&mut self) {
        if !self.document.text.is_empty() && !self.document.text.ends_with("\n\n") {
            self.document.text.push('\n');
        }
    }

    /// Starts a part of the reply. Later parts point back at it by `name`.
    pub fn heading(&mut self, line: impl AsRef<str>, name: impl Into<String>) {
        self.gap();
        self.line(line);
        self.headings.push(name.into());
    }

    pub fn presence(&self, piece: ContentHash) -> Presence {
        if self.placed.contains_key(&piece) {
            Presence::Above
        } else if self.held.contains(piece) {
            Presence::Held
        } else {
            Presence::New
        }
    }

    pub fn is_new(&self, piece: ContentHash) -> bool {
        self.presence(piece) == Presence::New
    }

    /// Writes a piece whether or not the reader has it.
    pub fn place(&mut self, piece: ContentHash, text: impl AsRef<str>) {
        self.line(text);
        self.claim(piece);
    }

    /// Counts a piece as sent with the text written so far.
    pub fn claim(&mut self, piece: ContentHash) {
        self.document.pieces.push((self.document.text.trim_end().len(), piece));
        self.placed.entry(piece).or_insert(self.headings.len() - 1);
    }

    /// Accounts for a piece that the reader has. The caller names it in the text.
    pub fn leave_out(&mut self, piece: ContentHash, size: usize) {
        self.relies_on_ledger |= self.presence(piece) == Presence::Held;
        self.document.saved_chars += size as u64;
    }

    /// Writes the server's own words, unless the reader has had them.
    pub fn once(&mut self, text: &str) {
        let piece = ContentHash::of(["note", text]);
        if self.is_new(piece) {
            self.place(piece, text);
        }
    }

    /// The texts that the reader lacks, each with its piece. The others are accounted for as left out.
    pub fn unsent<'t>(
        &mut self,
        kind: Snippet,
        texts: impl IntoIterator<Item = &'t String>,
    ) -> Vec<(ContentHash, &'t str)> {
        let mut unsent: Vec<(ContentHash, &str)> = Vec::new();
        for text in texts {
            let piece = kind.piece(text);
            if self.is_new(piece) && unsent.iter().all(|(earlier, _)| *earlier != piece) {
                unsent.push((piece, text));
            } else {
                self.leave_out(piece, text.len());
            }
        }
        unsent
    }

    /// Keeps what `write` adds only if that is at most `budget` characters, and returns its result and size.
    pub fn within<T>(&mut self, budget: u64, write: impl FnOnce(&mut Self) -> T) -> Option<(T, u64)> {
        let (length, pieces) = (self.document.text.len(), self.document.pieces.len());
        let (saved, relied, headings) = (self.document.saved_chars, self.relies_on_ledger, self.headings.len());
        let (links, contracts) = (self.links.len(), self.held_contracts.len());
        let result = write(self);
        let size = chars(&self.document.text[length..]);
        if size <= budget {
            return Some((result, size));
        }
        self.document.text.truncate(length);
        self.document.pieces.truncate(pieces);
        let kept: std::collections::HashSet<_> = self.document.pieces.iter().map(|(_, piece)| piece).collect();
        self.placed.retain(|piece, _| kept.contains(piece));
        self.headings.truncate(headings);
        self.links.truncate(links);
        self.held_contracts.truncate(contracts);
        (self.document.saved_chars, self.relies_on_ledger) = (saved, relied);
        None
    }

    /// Writes what `write` adds, and returns its result and size.
    pub fn measure<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> (T, u64) {
        let length = self.document.text.len();
        let result = write(self);
        (result, chars(&self.document.text[length..]))
    }

    /// How to say where the reader has a piece.
    pub(crate) fn whereabouts(&self, piece: ContentHash) -> String {
        match self.placed.get(&piece).map(|heading| self.headings[*heading].as_str()) {
            Some("") => "above".to_owned(),
            Some(heading) => format!("above, under {heading}"),
            None => "sent earlier".to_owned(),
        }
    }
}
