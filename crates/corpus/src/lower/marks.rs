//! The `&` that starts an unquoted value, which YAML takes for an anchor and drops.

use workflow_syntax::Span;
use workflow_syntax::yaml::Node;

use super::Field;

/// Reports each value at or under the field that has lost its first word.
pub(super) fn check(field: &Field<'_>) {
    check_within(field, field.node);
}

fn check_within(field: &Field<'_>, node: &Node) {
    let source = &field.faults.file.text;
    let after_keys = node.members().iter().map(|member| (&member.value, member.key_span.range().end));
    let after_dashes = node.items().iter().map(|item| {
        let before = source.get(..item.span.range().start).unwrap_or_default();
        (item, before.rfind(['\n', '[', ',']).map_or(0, |separator| separator + 1))
    });
    for (value, start) in after_keys.chain(after_dashes) {
        // What an alias holds is checked where its anchor stands.
        if source.get(value.span.range()).is_some_and(|written| written.starts_with('*')) {
            continue;
        }
        if value.scalar().is_none() {
            check_within(field, value);
            continue;
        }
        let rest = source.get(start..).unwrap_or_default().trim_start_matches([':', '-', ' ', '\t']);
        let word = rest.split(char::is_whitespace).next().unwrap_or_default();
        let is_unused_anchor = word.strip_prefix('&').is_some_and(|name| !source.contains(&format!("*{name}")));
        if is_unused_anchor {
            let at = source.len() - rest.len();
            let why = "YAML drops a first word that starts with `&`; put the whole value in quotes";
            field.fault_at::<()>(Span::new(at, at + word.len()), None, why);
        }
    }
}
