//! Makes up an agent's outputs: values of the declared type and schema, shaped by the paths that are read.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use workflow_corpus::{Variable, VariableType, Workflow};
use workflow_syntax::expr::{Operator, Test};
use workflow_syntax::variables::{Variables, lookup, root};

use crate::gates::Gates;
use crate::schema_values;

/// The longest list that is made up, whatever a test or a path asks for.
pub(crate) const MAX_ITEMS: usize = 20;

/// By a test and its outcome.
type Counts = BTreeMap<(usize, bool), usize>;

pub(crate) struct Values {
    /// A value for each variable that is declared or read.
    samples: Variables,
    /// By variable, the deepest path first.
    dials: BTreeMap<String, Vec<Dial>>,
    /// The variables for whose schema no value could be made up.
    unfit: BTreeSet<String>,
}

/// A tested path, with one value for each way that its tests can come out.
pub(crate) struct Dial {
    path: String,
    tests: Vec<Test>,
    pub(crate) settings: Vec<Setting>,
}

pub(crate) struct Setting {
    value: Value,
    outcomes: Vec<bool>,
    loops_ended: usize,
    ways_forward: usize,
}

impl Values {
    pub(crate) fn of(workflow: &Workflow, gates: &Gates) -> Self {
        let (mut samples, mut unfit) = (Variables::new(), BTreeSet::new());
        for variable in &workflow.variables {
            let fitting = schema_values::sample(variable);
            if variable.schema.is_some() && fitting.is_none() {
                unfit.insert(variable.name.clone());
            }
            samples
                .insert(variable.name.clone(), fitting.unwrap_or_else(|| sample(&variable.name, variable.value_type)));
        }
        // In order, so that a path comes before those under it.
        for path in &gates.reads {
            let name = root(path);
            let variable = workflow.variable(name);
            if variable.is_some_and(|variable| variable.schema.is_some()) && lookup(&samples, path).is_some() {
                continue;
            }
            let whole = samples.entry(name).or_insert_with(|| placeholder(name));
            let leaf = if is_length(path) { json!(1) } else { placeholder(path) };
            let shaped = with(whole.clone(), path, leaf);
            if path != name && variable.is_none_or(|variable| may_replace(variable, whole, &shaped)) {
                *whole = shaped;
            }
        }
        let merits = [&gates.loop_enders, &gates.way_forward].map(|outcomes| {
            let mut counts = Counts::new();
            for outcome in outcomes {
                *counts.entry(*outcome).or_default() += 1;
            }
            counts
        });
        let mut dials: BTreeMap<String, Vec<Dial>> = BTreeMap::new();
        for path in gates.tests_at.keys() {
            dials.entry(root(path).to_owned()).or_default().push(Dial::of(workflow, gates, &merits, &samples, path));
        }
        for dials in dials.values_mut() {
            dials.sort_by_key(|dial| Reverse(dial.path.matches('.').count()));
        }
        Self { samples, dials, unfit }
    }

    /// What an agent might report, before any dial is set: the value as it stands, if there is much to it.
    pub(crate) fn plain(&self, name: &str, current: &Variables) -> Value {
        let is_blank = |value: &Value| [json!(null), json!(""), json!([]), json!({})].contains(value);
        let value = current.get(name).filter(|value| !is_blank(value)).or(self.samples.get(name));
        value.cloned().unwrap_or_else(|| placeholder(name))
    }

    pub(crate) fn is_list(&self, name: &str) -> bool {
        self.samples.get(name).is_some_and(Value::is_array)
    }

    pub(crate) fn is_unfit(&self, name: &str) -> bool {
        self.unfit.contains(name)
    }

    /// A value for each way that the tests of this path can come out.
    pub(crate) fn tested_values(&self, path: &str) -> Vec<&Value> {
        let dials = self.dials(root(path)).iter().filter(|dial| dial.path == path);
        dials.flat_map(|dial| &dial.settings).map(|setting| &setting.value).collect()
    }

    pub(crate) fn dials(&self, name: &str) -> &[Dial] {
        self.dials.get(name).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn tested_names(&self) -> impl Iterator<Item = &String> {
        self.dials.keys()
    }
}

impl Dial {
    /// `merits` count the outcomes that end loops, and those that lead forward.
    fn of(workflow: &Workflow, gates: &Gates, merits: &[Counts; 2], samples: &Variables, path: &str) -> Self {
        let indices = &gates.tests_at[path];
        let (name, tests) = (root(path), indices.iter().map(|index| gates.tests[*index].clone()).collect::<Vec<_>>());
        let mut dial = Self { path: path.to_owned(), tests, settings: Vec::new() };
        let sampled = lookup(samples, path).map_or_else(|| placeholder(path), |value| value.into_owned());
        let is_shaped = sampled.is_array() || sampled.is_object() || is_length(path);
        let mut candidates: Vec<_> = is_shaped.then(|| sampled.clone()).into_iter().collect();
        candidates.extend(dial.tests.iter().flat_map(telling_values));
        let (variable, sample) = (workflow.variable(name), samples.get(name).cloned().unwrap_or_default());
        candidates.extend(variable.map(|variable| schema_values::listed_at(variable, path)).unwrap_or_default());
        candidates.extend([sampled, json!(""), json!(0), Value::Null]);
        for value in candidates {
            let whole = with(sample.clone(), path, value.clone());
            let is_allowed = whole.is_null() || variable.is_none_or(|variable| may_replace(variable, &sample, &whole));
            let outcomes = dial.outcomes(&Variables::from_iter([(name.to_owned(), whole)]));
            if is_allowed && dial.settings.iter().all(|setting| setting.outcomes != outcomes) {
                let agreeing = |wanted: &Counts| {
                    let own = indices.iter().copied().zip(outcomes.iter().copied());
                    own.filter_map(|outcome| wanted.get(&outcome)).sum()
                };
                let (loops_ended, ways_forward) = (agreeing(&merits[0]), agreeing(&merits[1]));
                dial.settings.push(Setting { value, outcomes, loops_ended, ways_forward });
            }
        }
        dial
    }

    pub(crate) fn name(&self) -> &str {
        root(&self.path)
    }

    fn outcomes(&self, variables: &Variables) -> Vec<bool> {
        self.tests.iter().map(|test| test.holds(variables)).collect()
    }

    /// The setting that these variables have it at.
    pub(crate) fn reading(&self, variables: &Variables) -> Option<usize> {
        let outcomes = self.outcomes(variables);
        self.settings.iter().position(|setting| setting.outcomes == outcomes)
    }

    /// The setting that ends loops, else that leaves the value as it is, else that leads forward.
    pub(crate) fn usual(&self, current: &Variables) -> usize {
        let has_value = lookup(current, &self.path).is_some_and(|value| !value.is_null()) && !is_length(&self.path);
        let reading = self.reading(current).filter(|_| has_value);
        let merit = |(index, setting): &(usize, &Setting)| {
            let is_value = !setting.value.is_null();
            (is_value, setting.loops_ended, reading == Some(*index), setting.ways_forward, Reverse(*index))
        };
        self.settings.iter().enumerate().max_by_key(merit).map_or(0, |(index, _)| index)
    }

    pub(crate) fn set(&self, outputs: &mut Variables, setting: usize) {
        if self.reading(outputs) != Some(setting) {
            let whole = outputs.entry(self.name()).or_insert(Value::Null);
            *whole = with(whole.take(), &self.path, self.settings[setting].value.clone());
        }
    }
}

/// Whether a changed sample is of the variable's type, and fits its schema if the sample did.
fn may_replace(variable: &Variable, sample: &Value, changed: &Value) -> bool {
    let fits = |value| variable.schema.as_ref().is_none_or(|schema| schema.check(&variable.name, value).is_ok());
    variable.accepts(changed) && (fits(changed) || !fits(sample))
}

/// Values on both sides of a test.
fn telling_values(test: &Test) -> Vec<Value> {
    let number = |value: &Value| value.as_f64().or_else(|| value.as_str()?.parse().ok());
    let near = |number: f64| {
        let plain = |number: f64| if number.fract() == 0.0 { json!(number as i64) } else { json!(number) };
        [number, number + 1.0, number - 1.0, number + 0.001, number - 0.001].map(plain)
    };
    match (&test.value, test.operator) {
        (_, Operator::Truthy) => vec![json!(true), json!(false)],
        // The words are for a variable that is declared as text.
        (Some(Value::Bool(_)), _) => vec![json!(true), json!(false), json!("true"), json!("false")],
        (None | Some(Value::Null), _) => Vec::new(),
        (Some(value @ Value::String(_)), Operator::Equal | Operator::NotEqual) => vec![value.clone()],
        (Some(value), _) => number(value).into_iter().flat_map(near).collect(),
    }
}

fn is_length(path: &str) -> bool {
    path.ends_with(".length")
}

pub(crate) fn placeholder(path: &str) -> Value {
    format!("<{}>", path.replace(".0", "[0]")).into()
}

fn sample(name: &str, value_type: VariableType) -> Value {
    match value_type {
        VariableType::Boolean => json!(true),
        VariableType::Number => json!(1),
        VariableType::Array => json!([placeholder(&format!("{name}.0"))]),
        VariableType::Object => json!({}),
        VariableType::String => placeholder(name),
    }
}

/// The variable at the root of `path`, changed so that the path leads to `leaf`.
fn with(mut whole: Value, path: &str, leaf: Value) -> Value {
    fn list<'v>(value: &'v mut Value, path: &str, length: impl FnOnce(usize) -> usize) -> &'v mut Value {
        let mut items = if let Value::Array(items) = value.take() { items } else { Vec::new() };
        let filler = items.first().cloned().unwrap_or_else(|| placeholder(&format!("{}.0", root(path))));
        items.resize(length(items.len()).min(MAX_ITEMS), filler);
        *value = items.into();
        value
    }
    let mut value = &mut whole;
    let mut segments = path.split('.').skip(1).take(32).peekable();
    while let Some(segment) = segments.next() {
        value = match segment.parse::<usize>().ok().filter(|index| *index < MAX_ITEMS) {
            Some(index) => &mut list(value, path, |length| length.max(index + 1))[index],
            None if segment == "length" && segments.peek().is_none() => {
                list(value, path, |_| leaf.as_u64().unwrap_or(0) as usize);
                return whole;
            }
            None => {
                if !value.is_object() {
                    *value = json!({});
                }
                &mut value[segment]
            }
        };
    }
    *value = leaf;
    whole
}
