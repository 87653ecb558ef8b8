use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::Value;
use workflow_syntax::expr::Expr;
use workflow_syntax::yaml::Kind;
use workflow_syntax::{Span, clip};

use super::activity::Scope;
use super::command::command;
use super::condition::{condition, when};
use super::unknown_keys::StrictMap;
use super::{Field, branches, marks};
use crate::{Action, Binding, Checkpoint, Choice, Loop, LoopType, Spanned, Step, StepKind, Verb, fault};

pub(super) const CHECKPOINT_BODY: [&str; 5] = ["message", "options", "defaultOption", "autoAdvanceMs", "blocking"];

const LOOP_KEYS: [&str; 11] = [
    "loopType",
    "steps",
    "name",
    "variable",
    "over",
    "breakCondition",
    "maxIterations",
    "atOnce",
    "edits",
    "fresh",
    "model",
];

pub(super) fn steps(field: &Field<'_>, scope: &Scope<'_>) -> Option<Vec<Step>> {
    let mut ids = HashSet::new();
    field.list(0, |item| {
        let step = step(item, scope)?;
        if ids.insert(step.id.clone()) {
            return Some(step);
        }
        item.fault(format!("the step id `{}` is used twice in this list; give one its own `id`", clip(&step.id)))
    })
}

fn step(field: &Field<'_>, scope: &Scope<'_>) -> Option<Step> {
    const KINDS: [(&str, &[&str]); 6] = [
        ("technique", &["technique", "actions", "writes", "edits", "fresh", "model"]),
        ("action", &["actions", "writes", "edits", "fresh", "model"]),
        ("checkpoint", &["ref", "message", "options", "defaultOption", "autoAdvanceMs", "blocking"]),
        ("loop", &LOOP_KEYS),
        ("parallel", &["steps", "edits", "fresh", "model"]),
        ("command", &["check", "run", "env", "expect", "timeout", "fix", "max", "on_fail", "as", "edits"]),
    ];
    field.members()?;
    let own_keys = field.required("kind", |kind| kind.one_of(&KINDS))?;
    field.closed(&[&["kind", "id", "when", "condition", "required"], own_keys].concat())?;

    let mut gate = field.optional("condition", condition);
    let is_concurrent = field.node.get("kind")?.as_str()? == "parallel" || field.node.get("atOnce").is_some();
    let may_edit = branches::may_edit(field, is_concurrent, scope.may_edit);
    let inner = Scope { may_edit, ..*scope };
    let actions = || field.optional_list("actions", action);
    let kind = match field.node.get("kind")?.as_str()? {
        "technique" => {
            let binding = field.required("technique", |technique| binding(technique, scope));
            binding.map(|binding| StepKind::Technique(binding, actions()))
        }
        "action" => Some(StepKind::Action(actions())),
        "checkpoint" => checkpoint(field, scope, &mut gate).map(StepKind::Checkpoint),
        "command" => {
            let id = field.required("id", Field::filled_string);
            marks::check(field);
            command(field, id.as_deref()).map(StepKind::Command)
        }
        "parallel" => field.required("steps", |body| steps(body, &inner)).map(StepKind::Parallel),
        _ => repeat(field, &inner).map(StepKind::Loop),
    };
    let id = match &kind {
        Some(StepKind::Technique(binding, _)) => {
            let written = field.optional("id", Field::string).filter(|id| !id.is_empty());
            written.or_else(|| Some(derived_id(&binding.reference.value)))
        }
        Some(_) => field.required("id", |id| {
            id.string().and_then(|text| if text.is_empty() { id.fault("is empty") } else { Some(text) })
        }),
        None => None,
    };
    let when = field.optional("when", when);
    let required = field.optional("required", |required| match required.boolean()? {
        true => required.fault("steps are required already; remove the key, or write false"),
        false => Some(false),
    });
    let (is_fresh, model) = branches::staffing(field);
    let step = Step {
        when,
        condition: gate,
        required: required.unwrap_or(true),
        writes: field.optional("writes", written_files).unwrap_or_default(),
        may_edit,
        is_fresh,
        model,
        ..Step::new(id?, field.faults.file, field.node.span, kind?)
    };
    branches::check(field, &step);
    Some(step)
}

pub(super) fn written_files(field: &Field<'_>) -> Option<Vec<String>> {
    match field.node.kind {
        Kind::List(_) => field.list(1, written_file),
        _ => Some(vec![written_file(field)?]),
    }
}

pub(super) fn written_file(field: &Field<'_>) -> Option<String> {
    if let Kind::Map(_) = field.node.kind {
        return field.expected("a file name (one that starts with a `{reference}` needs quotes)");
    }
    let path = field.filled_string()?;
    if path.starts_with(['/', '\\']) || path.split(['/', '\\']).any(|part| part == "..") {
        return field
            .fault("must be a path inside the planning folder, such as `plan.md`, with no `..` or leading `/`");
    }
    if matches!(path.rsplit('/').next(), Some("" | ".")) {
        return field.fault("names a folder; name each file that the step must write");
    }
    Some(path)
}

/// A step that is nothing but a technique reference.
pub(super) fn bare_step(field: &Field<'_>, scope: &Scope<'_>) -> Option<Step> {
    let binding = binding(field, scope)?;
    let id = derived_id(&binding.reference.value);
    Some(Step::new(id, field.faults.file, field.node.span, StepKind::Technique(binding, Vec::new())))
}

fn derived_id(reference: &str) -> String {
    reference.rsplit("::").next().unwrap_or(reference).to_owned()
}

fn binding(field: &Field<'_>, scope: &Scope<'_>) -> Option<Binding> {
    let (mut inputs, mut outputs) = (IndexMap::new(), IndexMap::new());
    let reference = if let Kind::Map(_) = field.node.kind {
        inputs = field.optional("inputs", |map| map.entries(bound_input)).unwrap_or_default();
        outputs = field.optional("outputs", |map| map.entries(Field::spanned_string)).unwrap_or_default();
        field.required("name", Field::spanned_string)?
    } else {
        field.spanned_string()?
    };
    let resolved = scope.library.step_technique(scope.workflow, scope.activity, &reference.value);
    Some(Binding { reference, inputs, outputs, resolved })
}

pub(super) fn bound_input(field: &Field<'_>) -> Option<Spanned<Value>> {
    match field.node.scalar() {
        Some(value) if !value.is_null() => Some(field.spanned(value.clone())),
        _ => field.expected("text, a number, true or false (a `{template}` needs quotes)"),
    }
}

fn action(field: &Field<'_>) -> Option<Action> {
    const VERBS: [(&str, Verb); 5] = [
        ("log", Verb::Log),
        ("validate", Verb::Validate),
        ("set", Verb::Set),
        ("emit", Verb::Emit),
        ("message", Verb::Message),
    ];
    field.members()?;
    Some(Action {
        span: field.node.span,
        target: field.optional("target", Field::string),
        message: field.optional("message", Field::string),
        value: field.get("value").map(|value| value.node.to_json()),
        description: field.optional("description", Field::string),
        condition: field.optional("condition", condition),
        verb: field.required("action", |verb| verb.one_of(&VERBS))?,
    })
}

fn checkpoint(field: &Field<'_>, scope: &Scope<'_>, gate: &mut Option<Spanned<Expr>>) -> Option<Checkpoint> {
    let Some(written) = field.get("ref") else { return checkpoint_body(field) };
    let reference = written.spanned_string()?;
    if let Some(key) = CHECKPOINT_BODY.iter().find(|key| field.node.get(key).is_some()) {
        return written.coded_fault(
            fault::REF_BODY_CONFLICT,
            format!("`ref` cannot stand beside `{key}`; the fragment supplies the body"),
        );
    }
    let fragment = scope
        .fragments
        .checkpoint(scope.workflow, &reference.value)
        .map_err(|(code, why)| written.coded_fault::<()>(code, why))
        .ok()?;
    field.faults.add_misplaced_keys(&fragment.misplaced_keys);
    if let Some(condition) = &fragment.condition {
        if gate.is_some() {
            return written.coded_fault(
                fault::REF_BODY_CONFLICT,
                "`ref` cannot stand beside `condition` when its fragment has one too; use `when` here",
            );
        }
        *gate = Some(written.spanned(condition.value.clone()));
    }
    let options = fragment.body.options.iter().map(|choice| moved_to(choice.clone(), reference.span)).collect();
    Some(Checkpoint { options, fragment: Some(reference), ..fragment.body.clone() })
}

/// A fragment's spans lie in another file, so its options take the span of the reference.
fn moved_to(mut choice: Choice, span: Span) -> Choice {
    choice.span = span;
    for target in choice.transition_to.iter_mut().chain(&mut choice.skip_activities) {
        target.span = span;
    }
    choice
}

pub(super) fn checkpoint_body(field: &Field<'_>) -> Option<Checkpoint> {
    let message = field.required("message", Field::string);
    let options = field.required("options", |options| options.list(1, choice));
    Some(Checkpoint {
        default_option: field.optional("defaultOption", Field::string),
        auto_advance_ms: field.optional("autoAdvanceMs", |millis| millis.integer(1)),
        blocking: field.optional("blocking", Field::boolean),
        message: message?,
        options: options?,
        ..Checkpoint::default()
    })
}

fn choice(field: &Field<'_>) -> Option<Choice> {
    field.members()?;
    let (id, label) = (field.required("id", Field::string), field.required("label", Field::string));
    let effect = field.get("effect").filter(|effect| effect.members().is_some());
    let effect = effect.as_ref();
    let values = |map: &Field<'_>| map.entries(|value| Some(value.node.to_json()));
    let choice = Choice {
        span: field.node.span,
        description: field.optional("description", Field::string),
        set_variables: effect.and_then(|effect| effect.optional("setVariable", values)).unwrap_or_default(),
        transition_to: effect.and_then(|effect| effect.optional("transitionTo", Field::spanned_string)),
        skip_activities: effect
            .map(|effect| effect.optional_list("skipActivities", Field::spanned_string))
            .unwrap_or_default(),
        id: id?,
        label: label?,
        ..Choice::default()
    };
    field.note_misplaced_keys(StrictMap::Choice);
    if let Some(effect) = effect {
        effect.note_misplaced_keys(StrictMap::Effect);
    }
    Some(choice)
}

fn repeat(field: &Field<'_>, scope: &Scope<'_>) -> Option<Loop> {
    const TYPES: [(&str, LoopType); 3] =
        [("forEach", LoopType::ForEach), ("while", LoopType::While), ("doWhile", LoopType::DoWhile)];
    let loop_type = field.required("loopType", |loop_type| loop_type.one_of(&TYPES));
    let body = field.required("steps", |body| steps(body, scope));
    let at_once = field.optional("atOnce", |count| match (loop_type, field.node.get("breakCondition")) {
        (Some(LoopType::While | LoopType::DoWhile), _) => count.fault("only a `forEach` can run its passes at once"),
        (_, Some(_)) => count.fault("cannot stand beside `breakCondition`, since no pass waits for another"),
        _ => branches::at_once(count),
    });
    Some(Loop {
        at_once,
        on_limit: None,
        collection: None,
        name: field.optional("name", Field::string),
        variable: field.optional("variable", Field::string),
        over: field.optional("over", Field::string),
        break_condition: field.optional("breakCondition", condition),
        max_iterations: field.optional("maxIterations", |count| count.integer(1)),
        loop_type: loop_type?,
        steps: body?,
    })
}
