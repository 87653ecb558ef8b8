//! An author's own words, and the ways in which YAML would lose some of them.

use workflow_syntax::yaml::Kind;

use crate::lower::Field;

pub(super) fn text(field: &Field<'_>) -> Option<String> {
    if let Kind::Map(_) | Kind::List(_) = field.node.kind {
        return field.fault("expected text; put it in quotes if it starts with `{` or `[`, or holds `: `");
    }
    let text = field.filled_string()?;
    if comment_after(field).is_some_and(|comment| comment.starts_with(|c: char| !c.is_whitespace())) {
        return field.fault("YAML takes everything from the `#` on for a comment; put the text in quotes");
    }
    Some(text.trim_end().to_owned())
}

/// Whether a comment begins in the middle of the text's last sentence, as in `Count the # of tests`.
pub(super) fn seems_cut_short(field: &Field<'_>) -> bool {
    let is_unfinished = field.node.as_str().is_some_and(|text| text.ends_with(char::is_alphanumeric));
    let rest = field.faults.file.text.get(field.node.span.range().end..).unwrap_or_default();
    is_unfinished && rest.starts_with(" #") && comment_after(field).is_some()
}

/// What follows the `#` after an unquoted text.
fn comment_after<'f>(field: &Field<'f>) -> Option<&'f str> {
    let source = &field.faults.file.text;
    let (written, rest) = (source.get(field.node.span.range())?, source.get(field.node.span.range().end..)?);
    rest.trim_start_matches([' ', '\t']).strip_prefix('#').filter(|_| !written.ends_with(['"', '\'', '\n']))
}
