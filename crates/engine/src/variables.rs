//! Writing a session's variables.

use serde_json::Value;
use workflow_corpus::Workflow;
use workflow_syntax::template;
use workflow_syntax::variables::{Variables, type_name};

use crate::{Assignment, Call, History, Refusal, Source};

const MAX_VARIABLES: usize = 10_000;
const MAX_VARIABLE_BYTES: usize = 4 << 20;

impl Call<'_> {
    /// Stores the value whatever its type, and returns a warning if that is not the declared one.
    pub(crate) fn assign(&mut self, workflow: &Workflow, name: &str, value: Value, source: Source) -> Option<String> {
        let is_template = value.as_str().and_then(template::lone).is_some();
        let declared = workflow.variable(name).filter(|variable| !variable.accepts(&value) && !is_template);
        let warning = declared.map(|variable| {
            format!("Variable `{name}` is declared {} but was given {}.", variable.value_type, type_name(&value))
        });
        self.emit(History::VariableSet(Assignment {
            name: name.to_owned(),
            source,
            declared_type: declared.map(|variable| variable.value_type.to_string()),
            value_type: declared.map(|_| type_name(&value).to_owned()),
            type_mismatch: declared.is_some(),
            value,
        }));
        warning
    }

    /// Refuses a call that has left more in the variables than every later call should have to carry.
    pub(crate) fn check_variable_limits(&self) -> Result<(), Refusal> {
        let variables = &self.session().variables;
        if variables.len() <= MAX_VARIABLES
            && serde_json::to_vec(variables).is_ok_and(|bytes| bytes.len() <= MAX_VARIABLE_BYTES)
        {
            return Ok(());
        }
        let limit = format!("{MAX_VARIABLES} variables or {} MiB", MAX_VARIABLE_BYTES >> 20);
        Err(format!("The session's variables would be over the limit of {limit}. Put long values in files and report their paths.").into())
    }
}

/// The variable and value that a `set` or a `setVariable` writes, or `None` if its template has no value yet.
/// A dotted target writes one member of an object.
pub(crate) fn evaluate_set(
    workflow: &Workflow,
    target: &str,
    value: &Value,
    variables: &Variables,
) -> Option<(String, Value)> {
    let is_array = workflow.variable(target).map_or_else(
        || variables.get(target).is_some_and(Value::is_array),
        |variable| variable.value_type.name() == "array",
    );
    let value = if is_array && value == "[]" { Value::Array(Vec::new()) } else { template::resolve(value, variables)? };
    let Some((name, path)) = target.split_once('.') else { return Some((target.to_owned(), value)) };
    let mut whole = variables.get(name).cloned().unwrap_or_default();
    let member = path.split('.').take(32).fold(&mut whole, |object, key| {
        if !object.is_object() {
            *object = Variables::new().into();
        }
        &mut object[key]
    });
    *member = value;
    Some((name.to_owned(), whole))
}
