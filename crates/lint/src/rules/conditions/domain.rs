//! What the definitions say about the values that a path can have.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use workflow_corpus::{Choice, ProducerKind, Step, Variable, VariableType, Workflow};
use workflow_syntax::template;
use workflow_syntax::variables::root;

#[derive(Default)]
pub(super) struct Domain {
    pub(super) value_type: Option<VariableType>,
    /// The values that the definitions name for it.
    pub(super) values: Vec<Value>,
    /// Whether it can have no others.
    pub(super) is_closed: bool,
}

/// Those of one workflow.
pub(super) struct Domains<'a> {
    workflow: &'a Workflow,
    /// In a short workflow, each step declares its outputs for itself.
    declarations: HashMap<&'a str, Vec<&'a Variable>>,
    /// What `set`s and options store. `None` stands for a value that is known only in a run.
    stored: HashMap<&'a str, Vec<Option<&'a Value>>>,
    options: HashMap<&'a str, Vec<&'a Choice>>,
    /// In a short workflow, the inputs, outputs and choices that every run has by the time that they can be read.
    always_set: HashSet<String>,
}

impl<'a> Domains<'a> {
    pub(super) fn of(workflow: &'a Workflow) -> Self {
        let (declarations, stored, options) = Default::default();
        let always_set = if workflow.is_short() { always_set(workflow) } else { HashSet::new() };
        let mut domains = Self { workflow, declarations, stored, options, always_set };
        let steps: Vec<_> = workflow.activities.iter().flat_map(|activity| activity.all_steps()).collect();
        for variable in workflow.variables.iter().chain(steps.iter().flat_map(|step| &step.outputs)) {
            domains.declarations.entry(&variable.name).or_default().push(variable);
        }
        for step in steps {
            domains.add_writes(step);
        }
        domains
    }

    fn add_writes(&mut self, step: &'a Step) {
        let sets = step.actions().iter().filter(|action| action.sets().is_some());
        let mut writes: Vec<_> = sets.filter_map(|set| Some((set.target.as_deref()?, set.value.as_ref()))).collect();
        if let Some(checkpoint) = step.checkpoint() {
            let effects = checkpoint.options.iter().flat_map(|choice| &choice.set_variables);
            writes.extend(effects.map(|(target, value)| (target.as_str(), Some(value))));
            if let Some(answer) = &checkpoint.answer {
                self.options.entry(answer).or_default().extend(&checkpoint.options);
            }
        }
        for (target, value) in writes {
            let literal = value.filter(|value| !target.contains('.') && template::reads(value).is_empty());
            self.stored.entry(root(target)).or_default().push(literal);
        }
    }

    pub(super) fn is_name(&self, path: &str) -> bool {
        self.declarations.contains_key(root(path)) || !self.workflow.data_flow.producers(root(path)).is_empty()
    }

    /// All that the path can hold, if it is never missing and its values are listed.
    pub(super) fn only_values(&self, path: &str) -> Option<Vec<Value>> {
        self.always_set.contains(path).then(|| self.at(path)).filter(|domain| domain.is_closed).map(|it| it.values)
    }

    /// Whether a short workflow's note, input or output can be left out.
    pub(super) fn is_optional(&self, path: &str) -> bool {
        let is_note = path.strip_suffix(".note").is_some_and(|answer| self.options.contains_key(answer));
        let mut declared = self.declarations.get(path).into_iter().flatten();
        self.workflow.is_short()
            && (is_note
                || (!self.always_set.contains(path)
                    && declared.all(|it| !it.required)
                    && self.declarations.contains_key(path)))
    }

    /// The options of the question whose choice this path is.
    pub(super) fn options(&self, path: &str) -> &[&'a Choice] {
        path.strip_suffix(".choice").and_then(|name| self.options.get(name)).map_or(&[], Vec::as_slice)
    }

    pub(super) fn at(&self, path: &str) -> Domain {
        let of_type = |value_type| Domain { value_type: Some(value_type), ..Domain::default() };
        let Some((name, members)) = path.split_once('.') else { return self.of_variable(path) };
        let is_result = self.workflow.data_flow.is_command_result(name);
        let is_answer = self.options.contains_key(name);
        match members {
            "ok" | "observed" if is_result => of_type(VariableType::Boolean),
            "exit_code" if is_result => of_type(VariableType::Number),
            "output" | "log" if is_result => of_type(VariableType::String),
            "note" if is_answer => of_type(VariableType::String),
            "choice" if is_answer => Domain {
                values: self.options(path).iter().map(|choice| choice.id.as_str().into()).collect(),
                is_closed: true,
                ..of_type(VariableType::String)
            },
            "length" if self.of_variable(name).value_type == Some(VariableType::Array) => of_type(VariableType::Number),
            _ => self.listed(name, members),
        }
    }

    fn of_variable(&self, name: &str) -> Domain {
        let declared = self.declarations.get(name).and_then(|all| all.first());
        let producers = self.workflow.data_flow.producers(name);
        let is_collection = producers.iter().any(|producer| producer.kind == ProducerKind::Collection);
        let value_type = declared.map(|it| it.value_type).or(is_collection.then_some(VariableType::Array));
        let listed = self.listed(name, "");
        if listed.is_closed {
            return Domain { value_type, ..listed };
        }
        let stored = self.stored.get(name).map_or(&[][..], Vec::as_slice);
        let default = declared.and_then(|variable| variable.default.as_ref());
        let mut values = Vec::new();
        for value in default.into_iter().chain(stored.iter().flatten().copied()) {
            if !values.contains(value) {
                values.push(value.clone());
            }
        }
        // No agent may report what only the user's answers write.
        let is_closed = self.workflow.data_flow.is_protected(name)
            && !self.options.contains_key(name)
            && stored.iter().all(Option::is_some);
        Domain { value_type, values, is_closed }
    }

    /// What the schemas of a variable allow at these members, if each of them has a list.
    fn listed(&self, name: &str, members: &str) -> Domain {
        let mut domain = Domain::default();
        for variable in self.declarations.get(name).into_iter().flatten() {
            let mut schema = variable.schema.as_ref().map_or(&Value::Null, |schema| schema.json());
            for member in members.split('.').filter(|member| !member.is_empty()) {
                schema = if member.parse::<usize>().is_ok() { &schema["items"] } else { &schema["properties"][member] };
            }
            let Some(allowed) = schema["enum"].as_array() else { return Domain::default() };
            let new: Vec<_> = allowed.iter().filter(|value| !domain.values.contains(value)).cloned().collect();
            domain.values.extend(new);
            domain.is_closed = true;
        }
        domain
    }
}

fn always_set(workflow: &Workflow) -> HashSet<String> {
    let sure_steps = || workflow.activities.iter().flat_map(|activity| &activity.steps).filter(|step| !step.is_gated());
    let variables = workflow.variables.iter().chain(sure_steps().flat_map(|step| &step.outputs));
    let given = variables.filter(|it| it.required || it.default.is_some()).map(|variable| variable.name.clone());
    let answers = sure_steps().filter_map(|step| step.checkpoint()?.answer.as_ref());
    given.chain(answers.map(|answer| format!("{answer}.choice"))).collect()
}
