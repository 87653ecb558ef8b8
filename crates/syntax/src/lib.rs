//! The text formats of workflow definitions: YAML, Markdown, conditions and templates.
//!
//! Invariant: nothing here knows what a workflow is, and no input makes a parser panic or run away.

pub mod expr;
mod hash;
pub mod markdown;
mod source;
mod suggest;
pub mod template;
pub mod variables;
pub mod yaml;

pub use hash::ContentHash;
pub use source::{Diagnostic, SourceFile, Span};
pub use suggest::{clip, did_you_mean, misspelt, nearest};
