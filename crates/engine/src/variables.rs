//! Writing a session's variables.

use serde_json::Value;
use workflow_corpus::{VariableType, Workflow};
use workflow_syntax::template::{self, ListElement};
use workflow_syntax::variables::{Variables, lookup, type_name};

use crate::change::Change;
use crate::json::{byte_size, depth};
use crate::machine::{Edit, MachineEvent};
use crate::refusal::{Limit, Refusal};
use crate::state::{Assignment, History, Private, Source};

/// What an agent may send, and so what a `set` may build.
pub(crate) const MAX_SET_DEPTH: usize = 32;
/// A default may be deeper. In the `session.json` of the deepest child, this is still within what JSON readers take.
const MAX_STORED_DEPTH: usize = 64;

/// A change to one variable.
#[derive(Debug)]
pub(crate) enum Write {
    Assign(String, Value),
    /// Adds to the end of a list. Recorded as the whole list, a loop's appends would grow with the square of its length.
    Extend(String, Vec<Value>),
    Clear(String),
}

/// Why a `set` writes nothing.
#[derive(Debug)]
pub(crate) enum SetFault {
    /// Its template names something that has no value.
    NoValue,
    OverLimit(Limit),
}

impl Write {
    pub(crate) fn default_of(workflow: &Workflow, name: &str) -> Self {
        match workflow.variable(name).and_then(|variable| variable.default.clone()) {
            Some(default) => Self::Assign(name.to_owned(), default),
            None => Self::Clear(name.to_owned()),
        }
    }

    pub(crate) fn of(name: &str, edit: &Edit) -> Self {
        match edit.clone() {
            Edit::Assigned(value) => Self::Assign(name.to_owned(), value),
            Edit::Added(items) => Self::Extend(name.to_owned(), items),
            Edit::Cleared => Self::Clear(name.to_owned()),
        }
    }

    pub(crate) fn name(&self) -> &str {
        let (Self::Assign(name, _) | Self::Extend(name, _) | Self::Clear(name)) = self;
        name
    }

    pub(crate) fn apply_to(self, variables: &mut Variables) {
        match self {
            Self::Assign(name, value) => {
                variables.insert(name, value);
            }
            Self::Extend(name, items) => {
                if let Some(Value::Array(list)) = variables.get_mut(&name) {
                    list.extend(items);
                }
            }
            Self::Clear(name) => {
                variables.shift_remove(&name);
            }
        }
    }
}

pub(crate) fn write(change: &mut Change<'_>, workflow: &Workflow, write: Write, source: Source) {
    match write {
        Write::Assign(name, value) => {
            assign(change, workflow, &name, value, source);
        }
        Write::Extend(name, items) if change.branch.is_trunk() => {
            change.emit(Private::VariableExtended { name, items })
        }
        Write::Clear(name) if change.branch.is_trunk() => change.emit(Private::VariableCleared { name }),
        Write::Extend(name, items) => write_locally(change, name, Edit::Added(items), source),
        Write::Clear(name) => write_locally(change, name, Edit::Cleared, source),
    }
}

/// Nothing outside the branch sees it until the branch is joined.
fn write_locally(change: &mut Change<'_>, name: String, edit: Edit, source: Source) {
    let session = change.session();
    let writer = session.writer_for(source, &session.header.current_activity);
    change.emit(MachineEvent::LocalWritten { name, edit, writer });
}

/// Stores the value whatever its type, and returns a warning if that is not the declared one.
pub(crate) fn assign(
    change: &mut Change<'_>,
    workflow: &Workflow,
    name: &str,
    value: Value,
    source: Source,
) -> Option<String> {
    if !change.branch.is_trunk() {
        write_locally(change, name.to_owned(), Edit::Assigned(value), source);
        return None;
    }
    let is_template = value.as_str().and_then(template::lone).is_some();
    let declared = workflow.variable(name).filter(|variable| !variable.accepts(&value) && !is_template);
    let warning = declared.map(|variable| {
        format!("Variable `{name}` is declared {} but was given {}.", variable.value_type, type_name(&value))
    });
    change.emit(History::VariableSet(Assignment {
        name: name.to_owned(),
        source,
        declared_type: declared.map(|variable| variable.value_type.to_string()),
        value_type: declared.map(|_| type_name(&value).to_owned()),
        type_mismatch: declared.is_some(),
        value,
    }));
    warning
}

/// Returns a variable to its default, unless it is there already.
pub(crate) fn lapse(change: &mut Change<'_>, workflow: &Workflow, name: &str) {
    let default = workflow.variable(name).and_then(|variable| variable.default.as_ref());
    if change.session().variables.get(name) != default {
        write(change, workflow, Write::default_of(workflow, name), Source::Reset);
    }
}

/// Refuses a call that has left the variables over a limit.
pub(crate) fn check_limits(change: &Change<'_>) -> Result<(), Refusal> {
    within_limits(&change.session().variables).map_err(Refusal::OverLimit)
}

pub(crate) fn within_limits(variables: &Variables) -> Result<(), Limit> {
    if variables.len() > Limit::VARIABLES || byte_size(variables) > Limit::BYTES {
        return Err(Limit::Size);
    }
    if variables.values().any(|value| depth(value) > MAX_STORED_DEPTH) {
        return Err(Limit::Depth(MAX_STORED_DEPTH));
    }
    Ok(())
}

/// What a `set` or a `setVariable` writes. A dotted target writes one member of an object.
pub(crate) fn evaluate_set(
    workflow: &Workflow,
    target: &str,
    value: &Value,
    variables: &Variables,
) -> Result<Write, SetFault> {
    let current = lookup(variables, target);
    let is_list = match workflow.variable(target) {
        Some(variable) => variable.value_type == VariableType::Array,
        None => current.as_deref().is_some_and(Value::is_array),
    };
    let elements = value.as_str().filter(|_| is_list).and_then(template::list_elements);
    let resolved = match elements.as_deref() {
        Some([first, added @ ..]) if is_target(first, target) && variables.get(target).is_some_and(Value::is_array) => {
            return Ok(Write::Extend(target.to_owned(), build_list(target, added, variables)?));
        }
        Some(elements) => build_list(target, elements, variables)?.into(),
        None => resolve(value, variables, 0)?,
    };
    let Some((name, path)) = target.split_once('.') else { return Ok(Write::Assign(target.to_owned(), resolved)) };
    if path.split('.').count() + depth(&resolved) > MAX_SET_DEPTH {
        return Err(SetFault::OverLimit(Limit::Depth(MAX_SET_DEPTH)));
    }
    let mut whole = variables.get(name).cloned().unwrap_or_default();
    let mut member = &mut whole;
    for key in path.split('.') {
        if !member.is_object() {
            *member = Variables::new().into();
        }
        member = &mut member[key];
    }
    *member = resolved;
    Ok(Write::Assign(name.to_owned(), whole))
}

/// In `"[{done}, {item}]"`, the target stands for its own items, and for none if it has no value yet.
fn build_list(target: &str, elements: &[ListElement], variables: &Variables) -> Result<Vec<Value>, SetFault> {
    check_size_of_reads(elements.iter().map(|element| &element.value), variables)?;
    let mut list = Vec::new();
    for element in elements {
        let is_spliced = element.is_spread || is_target(element, target);
        match resolve(&element.value, variables, usize::from(!is_spliced)) {
            Ok(Value::Array(items)) if is_spliced => list.extend(items),
            Ok(item) => list.push(item),
            Err(SetFault::NoValue) if is_target(element, target) => {}
            Err(fault) => return Err(fault),
        }
    }
    Ok(list)
}

fn is_target(element: &ListElement, target: &str) -> bool {
    element.value.as_str().and_then(template::lone) == Some(target)
}

/// Fills in a template whose result will stand inside this many lists.
fn resolve(value: &Value, variables: &Variables, outer_depth: usize) -> Result<Value, SetFault> {
    check_size_of_reads([value], variables)?;
    let resolved = template::resolve(value, variables).ok_or(SetFault::NoValue)?;
    if outer_depth + depth(&resolved) > MAX_SET_DEPTH {
        return Err(SetFault::OverLimit(Limit::Depth(MAX_SET_DEPTH)));
    }
    Ok(resolved)
}

/// A template can name one long value many times, so its size is judged before it is built.
fn check_size_of_reads<'v>(
    templates: impl IntoIterator<Item = &'v Value>,
    variables: &Variables,
) -> Result<(), SetFault> {
    let mut bytes = 0;
    for path in templates.into_iter().flat_map(template::reads) {
        bytes += byte_size(&lookup(variables, path));
        if bytes > Limit::BYTES {
            return Err(SetFault::OverLimit(Limit::Size));
        }
    }
    Ok(())
}
