//! The text of an activity as agents read it: the author's file, comments and all, with two kinds of edit.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use workflow_syntax::yaml::{self, Node};
use workflow_syntax::{SourceFile, Span};

use crate::Step;
use crate::lower::activity::Scope;

const FRAGMENT_ORDER: [&str; 6] = ["condition", "message", "blocking", "defaultOption", "autoAdvanceMs", "options"];

/// Replaces each checkpoint `ref` by its fragment, and gives each step with a derived id that id.
pub(crate) fn expand(file: &SourceFile, tree: &Node, steps: &[Step], scope: &Scope<'_>) -> String {
    let mut edits = BTreeMap::new();
    collect_edits(file, tree, steps, scope, &mut edits);
    let mut text = String::with_capacity(file.text.len());
    let mut copied = 0;
    for (span, replacement) in edits {
        text.push_str(file.text.get(copied..span.range().start).unwrap_or_default());
        text.push_str(&replacement);
        copied = span.range().end;
    }
    text.push_str(&file.text[copied..]);
    // The activity is delivered inside a longer YAML document, where a document marker would split it.
    let kept: Vec<_> =
        text.lines().filter(|line| !matches!(*line, "---" | "...") && !line.starts_with("%YAML")).collect();
    kept.join("\n").trim_matches('\n').to_owned()
}

fn collect_edits(
    file: &SourceFile,
    parent: &Node,
    steps: &[Step],
    scope: &Scope<'_>,
    edits: &mut BTreeMap<Span, String>,
) {
    for (node, step) in parent.get("steps").map_or(&[][..], Node::items).iter().zip(steps) {
        let Some(first) = node.members().first() else { continue };
        let is_flow = file.text[..first.key_span.range().start].trim_end().ends_with('{');
        let written = |members: Value, at: Span| write_members(&members, is_flow, file.position(at.start).1 - 1);
        match node.member("id") {
            Some(id) if id.value.as_str() == Some("") => {
                edits.insert(id.value.span, Value::from(step.id.as_str()).to_string());
            }
            Some(_) => {}
            None => {
                let at = Span { start: first.key_span.start, end: first.key_span.start };
                let separator = if is_flow { ", ".to_owned() } else { margin(file.position(at.start).1 - 1) };
                edits.insert(at, written(json!({ "id": step.id }), at) + &separator);
            }
        }
        if let Some(reference) = node.member("ref")
            && let Ok(fragment) =
                scope.fragments.checkpoint(scope.workflow, reference.value.as_str().unwrap_or_default())
        {
            let members =
                FRAGMENT_ORDER.iter().filter_map(|key| Some((key.to_string(), fragment.written.get(key)?.clone())));
            let at = Span { start: reference.key_span.start, end: reference.value.span.end };
            edits.insert(at, written(members.collect::<Map<_, _>>().into(), at));
        }
        if let Some(repeat) = step.as_loop() {
            collect_edits(file, node, &repeat.steps, scope, edits);
        }
    }
}

fn write_members(members: &Value, is_flow: bool, indent: usize) -> String {
    if is_flow {
        let json = members.to_string();
        return json[1..json.len() - 1].to_owned();
    }
    yaml::emit(members).trim_end().replace('\n', &margin(indent))
}

fn margin(indent: usize) -> String {
    format!("\n{:indent$}", "")
}
