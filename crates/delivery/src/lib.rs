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

use memchr::{memchr2_iter, memchr3_iter};

pub use composer::{Composer, Document, Presence, Snippet};
pub use ledger::{Held, Ledger, Mark};
pub use pages::{Cursor, MIN_PAGE_BYTES, Page, Pager};
pub use resource::Linked;
pub use technique::Rules;

/// The length of a text in UTF-16 code units, the unit of every recorded size.
pub fn chars(text: &str) -> u64 {
    // A character that takes four bytes takes two units.
    let bytes = text.as_bytes();
    let wide = memchr3_iter(0xF0, 0xF1, 0xF2, bytes).chain(memchr2_iter(0xF3, 0xF4, bytes));
    (text.chars().count() + wide.count()) as u64
}
