//! The note that goes with an answer, or with steering.

use axum::http::StatusCode;
use maud::{Markup, html};
use workflow_insight::report::grouped;

use super::problem::Problem;
use super::run::Scene;

const MAX_CHARS: usize = 50_000;

/// A form as it was filled in when a line was picked for a comment. With no script, the page is drawn again around it.
pub(super) struct Draft {
    pub(super) form: String,
    pub(super) note: String,
    pub(super) choice: Option<String>,
}

impl Draft {
    /// `line` names and quotes the line, for the comment to be typed under.
    pub(super) fn commenting(form: String, note: &str, line: &str, choice: Option<String>) -> Self {
        Self { form, note: format!("{}\n", tidy(&format!("{}\n\n{line}", tidy(note)))), choice }
    }
}

impl Scene<'_> {
    pub(super) fn draft_of(&self, form: &str) -> Option<&Draft> {
        self.draft.filter(|draft| draft.form == form)
    }
}

/// It has no `maxlength`, with which a browser would cut what is pasted and say nothing.
pub(super) fn field(label: &str, draft: Option<&Draft>) -> Markup {
    html! {
        label .note {
            (label)
            textarea name="note" rows=(if draft.is_some() { 8 } else { 3 }) data-limit=(MAX_CHARS) autofocus[draft.is_some()] {
                (draft.map_or("", |draft| &draft.note))
            }
        }
    }
}

/// Where the script says why a form was not taken.
pub(super) fn refusal_slot() -> Markup {
    html! { div .refusal role="alert" data-own {} }
}

pub(super) fn tidy(note: &str) -> String {
    note.trim().replace("\r\n", "\n")
}

pub(super) fn check_length(note: &str) -> Result<(), Problem> {
    let chars = note.chars().count();
    if chars <= MAX_CHARS {
        return Ok(());
    }
    let (chars, limit) = (grouped(chars as u64), grouped(MAX_CHARS as u64));
    let message =
        format!("The note has {chars} characters, and the limit is {limit}. Put the rest in a file, and name it.");
    Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, message))
}
