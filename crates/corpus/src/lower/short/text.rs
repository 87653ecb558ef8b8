//! An author's own words, and the ways in which YAML would lose some of them.

use workflow_syntax::yaml::Kind;

use crate::lower::Field;

pub(super) fn text(field: &Field<'_>) -> Option<String> {
    if let Kind::Map(_) | Kind::List(_) = field.node.kind {
        return field.fault("expected text; put it in quotes if it starts with `{` or `[`, or holds `: `");
    }
    let text = field.filled_string()?;
    let source = &field.faults.file.text;
    let (written, rest) = (source.get(field.node.span.range())?, source.get(field.node.span.range().end..)?);
    let comment = rest.trim_start_matches([' ', '\t']).strip_prefix('#');
    let is_plain = !written.ends_with(['"', '\'', '\n']);
    if is_plain && comment.is_some_and(|comment| comment.starts_with(|c: char| !c.is_whitespace())) {
        return field.fault(
            "YAML takes everything from the `#` on for a comment; put the text in quotes, or a space after the `#`",
        );
    }
    Some(text.trim_end().to_owned())
}
