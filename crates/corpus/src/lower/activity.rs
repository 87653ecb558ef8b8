use std::sync::Arc;

use workflow_syntax::{ContentHash, SourceFile, yaml};

use super::condition::{condition, when};
use super::step::steps;
use super::unknown_keys::StrictMap;
use super::workflow::FragmentIndex;
use super::{Faults, Field};
use crate::{Activity, Branch, Decision, ExitGate, Library, Loaded, Transition, Trigger, activity_text};

/// What the references in a file are resolved against.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub(crate) library: &'a Library,
    pub(crate) fragments: &'a FragmentIndex,
    pub(crate) workflow: &'a str,
    pub(crate) activity: Option<&'a str>,
    /// What a step with no `edits` of its own inherits.
    pub(crate) may_edit: bool,
}

const KEYS: [&str; 15] = [
    "id",
    "version",
    "name",
    "description",
    "techniques",
    "bundleTechniques",
    "steps",
    "transitions",
    "decisions",
    "triggers",
    "outcome",
    "rules",
    "required",
    "artifactPrefix",
    "$schema",
];

pub(crate) fn activity_file(file: &Arc<SourceFile>, prefix: Option<&str>, scope: Scope<'_>) -> Loaded<Activity> {
    let (tree, comments) = yaml::parse_with_comments(file).map_err(|fault| vec![fault])?;
    let faults = Faults::new(file);
    let mut activity = faults.finish(activity(&faults.root(&tree), file, scope))?;
    activity.artifact_prefix = prefix.map(str::to_owned).or(activity.artifact_prefix);
    let text = activity_text::write(file, &tree, &comments, &activity.steps, &scope);
    activity.ignored_keys = faults.ignored_keys(&tree);
    activity.misplaced_keys = faults.misplaced_keys();
    Ok(with_text(Activity { tree, ..activity }, text))
}

pub(super) fn inline_activity(field: &Field<'_>, file: &Arc<SourceFile>, scope: Scope<'_>) -> Option<Activity> {
    let activity = activity(field, file, scope)?;
    let text = activity_text::write(file, field.node, &[], &activity.steps, &scope);
    Some(with_text(Activity { tree: field.node.clone(), ..activity }, text))
}

fn with_text(activity: Activity, text: String) -> Activity {
    Activity { text_hash: ContentHash::of(["activity", &text]), text, ..activity }
}

/// Everything but the tree and the text, which the two callers come by differently.
fn activity(field: &Field<'_>, file: &Arc<SourceFile>, scope: Scope<'_>) -> Option<Activity> {
    field.closed(&KEYS)?;
    let id = field.required("id", Field::string);
    let version = field.required("version", Field::version);
    let name = field.required("name", Field::string);
    let scope = Scope { activity: id.as_deref(), ..scope };
    Some(Activity {
        file: file.clone(),
        tree: yaml::Node { span: field.node.span, kind: yaml::Kind::Map(Vec::new()) },
        source_workflow: scope.workflow.to_owned(),
        description: field.optional("description", Field::string),
        techniques: field.optional_list("techniques", Field::spanned_string),
        max_inline_chars: field.optional("bundleTechniques", |bundling| {
            bundling.closed(&["maxChars"])?;
            bundling.required("maxChars", |chars| chars.integer(0))
        }),
        steps: field.optional("steps", |list| steps(list, &scope)).unwrap_or_default(),
        transitions: field.optional_list("transitions", transition),
        decisions: field.optional_list("decisions", decision),
        triggers: field.optional_list("triggers", trigger),
        outcome: field.optional_list("outcome", Field::string),
        rules: field.optional_list("rules", Field::string),
        required: field.optional("required", Field::boolean).unwrap_or(true),
        artifact_prefix: field.optional("artifactPrefix", Field::string),
        ignored_keys: Vec::new(),
        misplaced_keys: Vec::new(),
        text: String::new(),
        text_hash: file.hash,
        id: id?,
        version: version?,
        name: name?,
    })
}

fn transition(field: &Field<'_>) -> Option<Transition> {
    field.members()?;
    let transition = Transition {
        gate: exit_gate(field),
        is_default: field.optional("isDefault", Field::boolean).unwrap_or(false),
        to: field.required("to", Field::spanned_string)?,
    };
    field.note_misplaced_keys(StrictMap::Transition);
    Some(transition)
}

fn exit_gate(field: &Field<'_>) -> ExitGate {
    ExitGate::new(field.optional("when", when), field.optional("condition", condition))
}

fn decision(field: &Field<'_>) -> Option<Decision> {
    field.members()?;
    let (id, name) = (field.required("id", Field::string), field.required("name", Field::string));
    let description = field.optional("description", Field::string);
    let branches = field.required("branches", |list| list.list(2, branch))?;
    Some(Decision { id: id?, name: name?, description, branches })
}

fn branch(field: &Field<'_>) -> Option<Branch> {
    field.members()?;
    let (id, label) = (field.required("id", Field::string), field.required("label", Field::string));
    let branch = Branch {
        gate: exit_gate(field),
        transition_to: field.optional("transitionTo", Field::spanned_string),
        is_default: field.optional("isDefault", Field::boolean).unwrap_or(false),
        id: id?,
        label: label?,
    };
    field.note_misplaced_keys(StrictMap::Branch);
    Some(branch)
}

fn trigger(field: &Field<'_>) -> Option<Trigger> {
    field.members()?;
    Some(Trigger {
        description: field.optional("description", Field::string),
        pass_context: field.optional_list("passContext", Field::string),
        workflow: field.required("workflow", Field::spanned_string)?,
    })
}
