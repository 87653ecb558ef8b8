//! The text of an activity as agents read it.

use serde_json::{Map, Value};
use workflow_syntax::yaml::{self, Node};
use workflow_syntax::{SourceFile, Span};

use crate::Step;
use crate::lower::activity::Scope;

const FRAGMENT_ORDER: [&str; 6] = ["condition", "message", "blocking", "defaultOption", "autoAdvanceMs", "options"];

/// The activity as compact YAML, with each checkpoint `ref` replaced by its fragment, every step showing its id,
/// and each of the author's comments above the step or the key that it stood in.
pub(crate) fn write(file: &SourceFile, tree: &Node, comments: &[Span], steps: &[Step], scope: &Scope<'_>) -> String {
    let mut comments = comments.iter().peekable();
    let mut text = String::new();
    let mut write_comments_before = |text: &mut String, node: Option<&Node>| {
        // A comment at the end of a node's last line is about that node.
        let line_end = |node: &Node| {
            let last = file.text.floor_char_boundary(node.span.range().end.saturating_sub(1));
            last + file.text[last..].find('\n').unwrap_or(0)
        };
        let end = node.map_or(usize::MAX, line_end);
        while let Some(comment) = comments.next_if(|comment| comment.range().start < end) {
            let comment = file.text[comment.range()].trim_start_matches('#').trim();
            // An editor's directive is no instruction.
            if !comment.is_empty() && !comment.starts_with("yaml-language-server:") {
                text.extend(["# ", comment, "\n"]);
            }
        }
    };
    for member in tree.members().iter().filter(|member| member.key != "$schema") {
        if member.key == "steps" && !steps.is_empty() {
            text.push_str("steps:\n");
            for (node, step) in member.value.items().iter().zip(steps) {
                write_comments_before(&mut text, Some(node));
                text.push_str(&yaml::emit_compact(&vec![expanded(node, step, scope)].into()));
            }
        } else {
            write_comments_before(&mut text, Some(&member.value));
            text.push_str(&yaml::emit_compact(&Value::from_iter([(member.key.as_str(), member.value.to_json())])));
        }
    }
    write_comments_before(&mut text, None);
    text.trim_end().to_owned()
}

fn expanded(node: &Node, step: &Step, scope: &Scope<'_>) -> Value {
    let mut members = Map::new();
    members.extend(node.get("kind").map(|kind| ("kind".to_owned(), kind.to_json())));
    members.insert("id".to_owned(), step.id.as_str().into());
    for member in node.members() {
        let fragment = || scope.fragments.checkpoint(scope.workflow, member.value.as_str()?).ok();
        match member.key.as_str() {
            "kind" | "id" => {}
            "ref" => members.extend(
                FRAGMENT_ORDER.iter().filter_map(|key| Some((key.to_string(), fragment()?.written.get(key)?.clone()))),
            ),
            "steps" => {
                let body = member.value.items().iter().zip(step.body()).map(|(node, step)| expanded(node, step, scope));
                members.insert(member.key.clone(), body.collect());
            }
            _ => drop(members.insert(member.key.clone(), member.value.to_json())),
        }
    }
    members.into()
}
