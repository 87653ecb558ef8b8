//! Writes instructions as compact Markdown, leaving out what the reader was already sent, and cuts them into pages.
//!
//! A reply is made of pieces: a rule, an input, a protocol block, a stretch of a resource. Each has a content hash.
//! Invariant: a piece is left out only if the [`Ledger`] holds it or it stands earlier in the same reply, and it
//! enters the ledger only with the [`Page`] that carries its last byte.

mod composer;
mod ledger;
mod pages;
mod prose;
mod resource;
mod technique;

pub use composer::{Composer, Document, Presence, Snippet};
pub use ledger::{Held, Ledger, Mark};
pub use pages::{Cursor, MIN_PAGE_BYTES, Page, Pager};
pub use resource::Linked;
pub use technique::Rules;

/// The length of a text in UTF-16 code units, the unit of every recorded size.
pub fn chars(text: &str) -> u64 {
    // Sums that fit a byte vectorise far wider.
    let units =
        |chunk: &[u8]| chunk.iter().map(|byte| u8::from(byte & 0xC0 != 0x80) + u8::from(*byte >= 0xF0)).sum::<u8>();
    text.as_bytes().chunks(96).map(|chunk| u64::from(units(chunk))).sum()
}
