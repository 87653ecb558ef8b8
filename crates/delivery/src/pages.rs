//! Cuts a reply into pages that a client takes whole, and each page into blocks that it shows whole.

use std::str::FromStr;

use workflow_syntax::ContentHash;

use crate::{Document, Mark};

/// Room for a standing, a footer and some text.
pub const MIN_PAGE_BYTES: usize = 500;
/// VS Code moves a longer text block to a file. Counted here in bytes, which are never fewer than characters.
const MAX_BLOCK_BYTES: usize = 8000;
const FOOTER_BYTES: usize = 130;

/// Where the next page starts. The server keeps nothing between pages: it composes the reply again, against the
/// ledger as it stood at `mark`, and the digest shows that it is the same reply for the same reader.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cursor {
    /// The session that the reply belongs to, if any.
    pub session: String,
    pub mark: Mark,
    offset: usize,
    digest: String,
}

impl FromStr for Cursor {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let [session, mark, offset, digest] = text.trim().split('.').collect::<Vec<_>>()[..] else { return None };
            let (mark, offset) = (Mark(mark.parse().ok()?), offset.parse().ok()?);
            Some(Self { session: session.to_owned(), mark, offset, digest: digest.to_owned() })
        };
        parse().ok_or_else(|| {
            "`cursor` must be the value that ended the previous page. Omit it for the first page.".to_owned()
        })
    }
}

#[derive(Debug)]
pub struct Page {
    /// Joined by newlines, these are the page.
    pub blocks: Vec<String>,
    /// The pieces that this page completes.
    pub pieces: Vec<ContentHash>,
    pub next_cursor: Option<String>,
}

/// Pages replies for one reader.
#[derive(Debug, Clone, Copy)]
pub struct Pager<'a> {
    /// 0 is unlimited.
    pub max_bytes: usize,
    pub session: &'a str,
    pub reader: &'a str,
    /// The mark that the reply was composed against.
    pub mark: Mark,
}

impl Pager<'_> {
    /// The page at `cursor`, else the first, which opens with `head`. The head may change between pages.
    pub fn page(&self, head: &str, document: &Document, cursor: Option<&Cursor>) -> Result<Page, String> {
        let text = document.text.as_str();
        let (head, start) = match cursor {
            None => (head, 0),
            Some(cursor)
                if cursor.digest == self.digest(text, cursor.offset) && text.is_char_boundary(cursor.offset) =>
            {
                ("", cursor.offset)
            }
            Some(_) => {
                return Err("This `cursor` is from another call, or the reply has changed since. \
                            Make the call again without `cursor`."
                    .to_owned());
            }
        };
        // Each block that had to end inside a line costs the newline that a client joins blocks with.
        let room =
            self.max_bytes.max(MIN_PAGE_BYTES).saturating_sub(head.len() + self.max_bytes / (MAX_BLOCK_BYTES / 2));
        let rest = &text[start..];
        let (shown, unshown) =
            if self.max_bytes == 0 || rest.len() <= room { (rest, "") } else { cut(rest, room - FOOTER_BYTES) };
        let end = text.len() - unshown.len();

        let mut blocks = blocks(&format!("{head}{shown}"));
        let next_cursor =
            (!unshown.is_empty()).then(|| format!("{}.{}.{end}.{}", self.session, self.mark.0, self.digest(text, end)));
        blocks.extend(
            next_cursor.iter().map(|next| format!("# More follows. First repeat the call with \"cursor\": \"{next}\"")),
        );
        let completed = document.pieces.iter().filter(|(at, _)| *at <= end && (*at > start || start == 0));
        Ok(Page { blocks, pieces: completed.map(|(_, piece)| *piece).collect(), next_cursor })
    }

    fn digest(&self, text: &str, offset: usize) -> String {
        ContentHash::of([self.session, self.reader, &offset.to_string(), text]).to_string()[..10].to_owned()
    }
}

fn blocks(mut text: &str) -> Vec<String> {
    let mut blocks = Vec::new();
    while text.len() > MAX_BLOCK_BYTES {
        let (block, rest) = cut(text, MAX_BLOCK_BYTES);
        blocks.push(block.to_owned());
        text = rest;
    }
    blocks.extend((!text.is_empty() || blocks.is_empty()).then(|| text.to_owned()));
    blocks
}

/// Splits off at most `limit` bytes: at a newline, which is dropped; else after a space; else between characters.
fn cut(text: &str, limit: usize) -> (&str, &str) {
    let window = &text[..text.floor_char_boundary(limit)];
    match window.rfind('\n').filter(|newline| !window[..*newline].trim().is_empty()) {
        Some(newline) => (&text[..newline], &text[newline + 1..]),
        None => {
            text.split_at(window.rfind(' ').filter(|space| *space > limit / 2).map_or(window.len(), |space| space + 1))
        }
    }
}
