//! Numbered lines, of a file or of a diff. Each number is a button that starts a comment on its line.

use std::cell::Cell;
use std::time::{Duration, Instant};

use maud::{Markup, html};
use similar::{ChangeTag, TextDiff};
use workflow_insight::report::grouped;
use workflow_service::planning_folder::is_markdown;

use super::run::Scene;

const CONTEXT_LINES: usize = 3;
const MAX_LINE_CHARS: usize = 2000;
const MAX_NUMBERED_LINES: usize = 10_000;
const QUOTED_CHARS: usize = 100;
/// Chromium takes time by the square of a form's submit buttons. A page's further lines take comments by script alone.
const MAX_SUBMIT_BUTTONS: usize = 1000;
/// After this, a diff is still right, but may show more lines than have changed.
const PATIENCE: Duration = Duration::from_millis(500);

/// Where comments on a file's lines go.
pub(super) struct Commenting<'a> {
    file: &'a str,
    form: Option<&'a str>,
    /// Only the first button is a stop for the Tab key. The arrow keys lead to the rest.
    has_first: Cell<bool>,
    buttons_on_page: &'a Cell<usize>,
}

pub(super) struct Diff {
    hunks: Vec<Vec<Line>>,
}

struct Line {
    tag: ChangeTag,
    /// In the new text, unless it was removed.
    number: usize,
    text: String,
}

impl<'a> Commenting<'a> {
    pub(super) fn on(file: &'a str, scene: &'a Scene<'_>) -> Self {
        Self {
            file,
            form: scene.comments_go_to.as_deref(),
            has_first: Cell::new(false),
            buttons_on_page: &scene.comment_buttons,
        }
    }

    /// A button with no text, to stand beside formatted prose.
    pub(super) fn marker(&self, number: usize, line: &str) -> Option<Markup> {
        self.button(number, "", line, "")
    }

    fn button(&self, number: usize, remark: &str, line: &str, face: &str) -> Option<Markup> {
        let (form, is_first) = (self.form?, !self.has_first.replace(true));
        let submits = self.buttons_on_page.replace(self.buttons_on_page.get() + 1) < MAX_SUBMIT_BUTTONS;
        let quote = line.trim();
        let quote =
            quote.char_indices().nth(QUOTED_CHARS).map_or(quote.to_owned(), |(end, _)| format!("{}…", &quote[..end]));
        Some(html! {
            button .comment type=[(!submits).then_some("button")] form=[submits.then_some(form)]
                formnovalidate[submits] name="line" tabindex=[(!is_first).then_some(-1)]
                value={ (self.file) ":" (number) (remark) "\n> " (quote) }
                aria-label={ "Comment on line " (number) (remark) } { (face) }
        })
    }

    fn row(&self, Line { tag, number, text }: &Line, sign: Option<&str>) -> Markup {
        let (class, remark) = match tag {
            ChangeTag::Equal => (None, ""),
            ChangeTag::Insert => (Some("added"), ""),
            ChangeTag::Delete => (Some("removed"), " (removed)"),
        };
        let face = number.to_string();
        html! {
            tr class=[class] {
                th { (self.button(*number, remark, text, &face).unwrap_or_else(|| html! { (face) })) }
                @if let Some(sign) = sign { td .sign { (sign) } }
                td { (legible(text)) }
            }
        }
    }

    /// Prose is wrapped. Code is not, and scrolls.
    fn table(&self, rows: Markup) -> Markup {
        html! { div .scrolls { table .lines .wrapped[is_markdown(self.file)] { (rows) } } }
    }
}

pub(super) fn numbered(text: &str, commenting: &Commenting<'_>) -> Markup {
    if text.lines().nth(MAX_NUMBERED_LINES).is_some() {
        return html! { pre { (text) } };
    }
    let lines = text.lines().zip(1..).map(|(text, number)| Line { tag: ChangeTag::Equal, number, text: text.into() });
    commenting.table(html! { tbody { @for line in lines { (commenting.row(&line, None)) } } })
}

/// For all the diffs of one panel.
pub(super) fn deadline() -> Instant {
    Instant::now() + PATIENCE
}

impl Diff {
    pub(super) fn of(old: &str, new: &str, deadline: Instant) -> Self {
        let (old, new): (Vec<_>, Vec<_>) = (old.lines().collect(), new.lines().collect());
        let diff = TextDiff::configure().deadline(deadline).diff_slices(&old, &new);
        let line = |change: similar::Change<&str>| Line {
            tag: change.tag(),
            number: change.new_index().or(change.old_index()).unwrap_or_default() + 1,
            text: change.value().to_owned(),
        };
        let hunk = |steps: &Vec<_>| steps.iter().flat_map(|step| diff.iter_changes(step)).map(line).collect();
        Self { hunks: diff.grouped_ops(CONTEXT_LINES).iter().map(hunk).collect() }
    }

    /// The lines that it shows, unchanged ones included.
    pub(super) fn len(&self) -> usize {
        self.hunks.iter().map(Vec::len).sum()
    }

    /// Roughly what it would add to the page.
    pub(super) fn bytes(&self) -> usize {
        self.hunks.iter().flatten().map(|line| line.text.len().min(MAX_LINE_CHARS)).sum()
    }

    pub(super) fn tally(&self) -> Markup {
        let count = |tag| grouped(self.hunks.iter().flatten().filter(|line| line.tag == tag).count() as u64);
        html! { span .tally { span .plus { "+" (count(ChangeTag::Insert)) } " " span .minus { "−" (count(ChangeTag::Delete)) } } }
    }

    pub(super) fn table(&self, commenting: &Commenting<'_>) -> Markup {
        let sign = |line: &Line| match line.tag {
            ChangeTag::Equal => "",
            ChangeTag::Insert => "+",
            ChangeTag::Delete => "−",
        };
        commenting.table(html! {
            @for hunk in &self.hunks { tbody { @for line in hunk { (commenting.row(line, Some(sign(line)))) } } }
        })
    }
}

/// Characters that do not show, or that reorder those around them, could make code read as what it is not.
pub(super) fn legible(line: &str) -> Markup {
    let (shown, rest) = line.split_at(line.char_indices().nth(MAX_LINE_CHARS).map_or(line.len(), |(end, _)| end));
    html! {
        @for piece in shown.split_inclusive(is_hidden) {
            @match piece.chars().last().filter(|last| is_hidden(*last)) {
                Some(last) => { (piece[..piece.len() - last.len_utf8()]) mark { (last.escape_unicode().to_string()) } },
                None => (piece),
            }
        }
        @if !rest.is_empty() { mark { "and " (grouped(rest.chars().count() as u64)) " more characters" } }
    }
}

fn is_hidden(character: char) -> bool {
    let is_filler = matches!(character, '\u{115f}' | '\u{1160}' | '\u{3164}' | '\u{ffa0}');
    let is_format = matches!(
        character,
        '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}'
            | '\u{feff}' | '\u{e0000}'..='\u{e007f}'
    );
    (character.is_control() && character != '\t') || is_filler || is_format
}
