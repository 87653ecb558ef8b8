//! A workflow, with its activities loaded and its fragments expanded.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;
use workflow_syntax::expr::Expr;
use workflow_syntax::variables::{Variables, display, lookup, root};
use workflow_syntax::yaml::Node;
use workflow_syntax::{Diagnostic, SourceFile, Span, clip, did_you_mean, template};

use crate::{Activity, Checkpoint, DataFlow, Schema, Spanned, Step};

#[derive(Debug)]
pub struct Workflow {
    /// The name of its folder or loose file, by which it is found.
    pub name: String,
    pub file: Arc<SourceFile>,
    /// As written.
    pub tree: Node,
    pub ignored_keys: Vec<crate::IgnoredKey>,
    pub(crate) misplaced_keys: Vec<Diagnostic>,
    pub summary: Summary,
    pub description: Option<String>,
    pub initial_activity: Option<Spanned<String>>,
    pub orchestrator_rules: Vec<String>,
    pub worker_rules: Vec<String>,
    pub orchestrator_techniques: Vec<Spanned<String>>,
    pub worker_techniques: Vec<Spanned<String>>,
    /// Technique steps that a guided run adds to the end of every activity.
    pub after_activity: Vec<Step>,
    pub fragments: Fragments,
    pub variables: Vec<Variable>,
    pub activities: Vec<Arc<Activity>>,
    pub activity_errors: Vec<ActivityError>,
    pub data_flow: DataFlow,
    pub(crate) places: Places,
    /// `None` for a workflow in the long format.
    pub short: Option<ShortForm>,
}

/// Where each name stands in a workflow's lists.
#[derive(Debug, Default)]
pub(crate) struct Places {
    activities: HashMap<String, usize>,
    variables: HashMap<String, usize>,
    /// Of the activities that have a command.
    with_commands: Vec<usize>,
}

/// What only a workflow in the short format has.
#[derive(Debug)]
pub struct ShortForm {
    /// The names that make braces a reference.
    pub(crate) names: BTreeSet<String>,
    pub(crate) inputs: BTreeSet<String>,
    /// The files that it extends.
    pub(crate) bases: Vec<Arc<SourceFile>>,
    /// What loads, but is probably not what the author meant. Each has a code from [`crate::fault`].
    pub doubts: Vec<Diagnostic>,
}

#[derive(Debug, Clone, serde::Serialize)]
pub struct Summary {
    pub id: String,
    pub title: String,
    pub version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tags: Option<Vec<Value>>,
    /// The workflow to use instead of this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub superseded_by: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Fragments {
    pub rules: IndexMap<String, Spanned<Vec<String>>>,
    pub checkpoints: IndexMap<String, CheckpointFragment>,
}

#[derive(Debug, Clone)]
pub struct CheckpointFragment {
    pub span: Span,
    pub body: Checkpoint,
    pub condition: Option<Spanned<Expr>>,
    pub(crate) written: Value,
    /// They pass to every activity that uses the fragment.
    pub(crate) misplaced_keys: Vec<Diagnostic>,
}

#[derive(Debug, Clone)]
pub struct Variable {
    pub span: Span,
    pub name: String,
    pub value_type: VariableType,
    pub description: Option<String>,
    pub default: Option<Value>,
    pub required: bool,
    pub schema: Option<Arc<Schema>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum VariableType {
    String,
    Number,
    Boolean,
    Array,
    Object,
}

/// An activity file that was left out.
#[derive(Debug, Clone)]
pub struct ActivityError {
    /// Its name, without the folder.
    pub file: String,
    pub activity_id: String,
    pub faults: Vec<Diagnostic>,
}

impl ActivityError {
    pub fn message(&self) -> String {
        crate::list(&self.faults)
    }
}

impl Workflow {
    /// Works out what follows from its activities and variables.
    pub(crate) fn indexed(mut self) -> Self {
        // In reverse, so that the first of a name stands.
        let activities = self.activities.iter().enumerate().rev().map(|(place, it)| (it.id.clone(), place));
        let variables = self.variables.iter().enumerate().rev().map(|(place, it)| (it.name.clone(), place));
        let has_command = |place: &usize| self.activities[*place].all_steps().iter().any(|it| it.command().is_some());
        let with_commands = (0..self.activities.len()).filter(has_command).collect();
        self.places = Places { activities: activities.collect(), variables: variables.collect(), with_commands };
        self.data_flow = DataFlow::of(&self);
        self
    }

    /// An activity's index in `activities`.
    pub fn place_of(&self, id: &str) -> Option<usize> {
        self.places.activities.get(id).copied()
    }

    pub fn activities_with_commands(&self) -> impl Iterator<Item = &Arc<Activity>> {
        self.places.with_commands.iter().map(|place| &self.activities[*place])
    }

    pub fn find_activity(&self, id: &str) -> Option<&Arc<Activity>> {
        self.activities.get(self.place_of(id)?)
    }

    /// The activity, or a message that says why there is none.
    pub fn activity(&self, id: &str) -> Result<&Activity, String> {
        if let Some(activity) = self.find_activity(id) {
            return Ok(activity);
        }
        if let Some(error) = self.activity_errors.iter().find(|error| error.activity_id == id) {
            return Err(format!("Activity `{id}` does not load. Mend it and call again:\n{}", error.message()));
        }
        let ids: Vec<_> = self.activities.iter().map(|activity| activity.id.as_str()).collect();
        let close = did_you_mean(id, &ids);
        let hint = if close.is_empty() { format!(" It has: {}.", ids.join(", ")) } else { close };
        Err(format!("Activity `{}` not found in workflow `{}`.{hint}", clip(id), self.name))
    }

    /// The first activity that has a step with this id.
    pub fn activity_with(&self, step_id: &str) -> Option<&Activity> {
        let has_step = |activity: &&Arc<Activity>| activity.all_steps().iter().any(|step| step.id == step_id);
        self.activities.iter().find(has_step).map(AsRef::as_ref)
    }

    /// Where a guided run starts: the declared activity, else the first.
    pub fn first_activity(&self) -> Option<&str> {
        let declared = self.initial_activity.as_ref().map(|id| id.value.as_str());
        declared.or_else(|| Some(&self.activities.first()?.id))
    }

    /// The unknown keys in its options, effects, transitions and decision branches, borrowed ones included.
    /// It loads with them, but a run would not go where its author meant.
    pub fn misplaced_keys(&self) -> &[Diagnostic] {
        &self.misplaced_keys
    }

    pub fn variable(&self, name: &str) -> Option<&Variable> {
        self.variables.get(*self.places.variables.get(name)?)
    }

    pub fn is_short(&self) -> bool {
        self.short.is_some()
    }

    /// Whether a short workflow declares it under `inputs`.
    pub fn is_input(&self, name: &str) -> bool {
        self.short.as_ref().is_some_and(|short| short.inputs.contains(name))
    }

    /// Whether braces round this path are a reference, as in the long format they always are.
    pub fn is_reference(&self, path: &str) -> bool {
        self.short.as_ref().is_none_or(|short| short.names.contains(root(path)))
    }

    /// Fills in the references. One with no value stays as written in the long format, and is dropped in the short.
    pub fn fill(&self, text: &str, variables: &Variables) -> String {
        if !self.is_short() {
            return template::fill(text, variables);
        }
        template::replace(text, |path, _| {
            let value = lookup(variables, path).filter(|value| !value.is_null());
            self.is_reference(path).then(|| value.map(|value| display(&value).into_owned()).unwrap_or_default())
        })
    }

    /// The same for a text that is read and not parsed. In the short format, a list alone on its line takes a line an item.
    pub fn fill_prose(&self, text: &str, variables: &Variables) -> String {
        if !self.is_short() {
            return template::fill(text, variables);
        }
        template::replace(text, |path, is_alone| {
            self.is_reference(path).then(|| template::prose(lookup(variables, path).as_deref(), is_alone))
        })
    }

    pub fn defaults(&self) -> Variables {
        self.variables.iter().filter_map(|variable| Some((variable.name.clone(), variable.default.clone()?))).collect()
    }
}

impl Variable {
    /// The values that it may have, if they are listed.
    pub fn allowed(&self) -> Option<&[Value]> {
        Some(self.schema.as_ref()?.json().get("enum")?.as_array()?)
    }

    /// Whether those values are all that its schema says.
    pub fn is_only_listed(&self) -> bool {
        let keywords = self.schema.as_ref().and_then(|schema| schema.json().as_object());
        self.allowed().is_some() && keywords.is_some_and(|keywords| keywords.len() == 1)
    }

    pub fn accepts(&self, value: &Value) -> bool {
        match self.value_type {
            VariableType::String => value.is_string(),
            VariableType::Number => value.is_number(),
            VariableType::Boolean => value.is_boolean(),
            VariableType::Array => value.is_array(),
            VariableType::Object => value.is_object(),
        }
    }
}

impl VariableType {
    pub(crate) const ALL: [Self; 5] = [Self::String, Self::Number, Self::Boolean, Self::Array, Self::Object];

    /// As a definition writes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::Number => "number",
            Self::Boolean => "boolean",
            Self::Array => "array",
            Self::Object => "object",
        }
    }
}

impl fmt::Display for VariableType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
