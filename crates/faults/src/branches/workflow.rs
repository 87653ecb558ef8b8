//! Generated short workflows with branches, and a plain interpreter that does their steps one after another.
//!
//! Each step's text is a tag, such as `«s1 a 7f3c»`, with its id, its loops' items and values that it reads. What comes
//! of the step depends on that text alone, so a value that reaches the wrong branch changes the result.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;
use serde_json::{Value, json};

pub(super) const FIRST_STEP: &str = "begin";
const ITEMS: [&str; 3] = ["a", "b", "c"];

pub(super) struct Workflow(Vec<Step>);

struct Step {
    id: String,
    /// A path that must be true, or an answer that must be `yes`.
    gate: Option<String>,
    /// The names in its tag.
    reads: Vec<String>,
    kind: Kind,
}

enum Kind {
    Work,
    Ask,
    Check,
    Group { is_fresh: bool, body: Vec<Step> },
    Parallel(Vec<Step>),
    Each { at_once: Option<usize>, body: Vec<Step> },
}

/// What a step can refer to.
#[derive(Clone, Default)]
struct Scope {
    items: Vec<String>,
    outputs: Vec<String>,
    gates: Vec<String>,
}

type Variables = BTreeMap<String, Value>;

pub(super) struct Expected {
    /// Answers and results hold only the member that conditions read.
    pub(super) variables: Variables,
    /// Of every step that is done.
    pub(super) tags: BTreeSet<String>,
}

fn digest(tag: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    tag.hash(&mut hasher);
    hasher.finish()
}

/// Whether the work is found good, the answer is `yes`, or the command passes.
pub(super) fn goes_well(tag: &str) -> bool {
    !digest(tag).is_multiple_of(3)
}

pub(super) fn outputs_for(tag: &str) -> [(String, Value); 2] {
    let id = tag.split(' ').next().unwrap_or_default();
    [(id.to_owned(), format!("{:04x}", digest(tag) >> 48).into()), (format!("{id}_ok"), goes_well(tag).into())]
}

impl Workflow {
    pub(super) fn generate(rng: &mut Rng) -> Self {
        let mut steps = vec![Step { id: FIRST_STEP.to_owned(), gate: None, reads: Vec::new(), kind: Kind::Work }];
        steps.extend(sequence(rng, "s", 2, &mut Scope { outputs: vec![FIRST_STEP.to_owned()], ..Scope::default() }));
        Self(steps)
    }

    pub(super) fn file(&self) -> String {
        json!({ "inputs": { "parts": { "default": ITEMS } }, "steps": declare(&self.0) }).to_string()
    }

    pub(super) fn interpret(&self) -> Expected {
        let (mut variables, mut tags) = (Variables::new(), BTreeSet::new());
        run(&self.0, &mut variables, &mut tags);
        Expected { variables, tags }
    }
}

fn sequence(rng: &mut Rng, prefix: &str, depth: usize, scope: &mut Scope) -> Vec<Step> {
    (0..rng.usize(1..=2 + depth / 2)).map(|at| step(rng, format!("{prefix}{at}"), depth, scope)).collect()
}

fn step(rng: &mut Rng, id: String, depth: usize, scope: &mut Scope) -> Step {
    let gate = rng.choice(&scope.gates).filter(|_| rng.u32(0..3) == 0).cloned();
    let reads = scope.items.iter().chain(scope.outputs.last()).chain(rng.choice(&scope.outputs)).cloned().collect();
    let kind = match rng.usize(0..if depth > 0 { 14 } else { 6 }) {
        0..4 => {
            scope.outputs.push(id.clone());
            scope.gates.push(format!("{id}_ok"));
            Kind::Work
        }
        4 => {
            scope.gates.push(format!("{id}.choice"));
            Kind::Ask
        }
        5 => {
            scope.gates.push(format!("{id}.ok"));
            Kind::Check
        }
        6 | 7 => Kind::Group { is_fresh: rng.bool(), body: sequence(rng, &id, depth - 1, scope) },
        8..11 => {
            let (at_fork, mut entries) = (scope.clone(), Vec::new());
            for at in 0..rng.usize(2..=3) {
                let mut own = at_fork.clone();
                entries.push(step(rng, format!("{id}{at}"), depth - 1, &mut own));
                scope.outputs.extend_from_slice(&own.outputs[at_fork.outputs.len()..]);
                scope.gates.extend_from_slice(&own.gates[at_fork.gates.len()..]);
            }
            Kind::Parallel(entries)
        }
        _ => {
            let mut inner = scope.clone();
            inner.items.push(format!("{id}_item"));
            let at_once = Some(rng.usize(0..=3)).filter(|count| *count > 0);
            Kind::Each { at_once, body: sequence(rng, &id, depth - 1, &mut inner) }
        }
    };
    Step { id, gate, reads, kind }
}

fn declare(steps: &[Step]) -> Value {
    let declare_one = |step: &Step| {
        let (id, tag) = (&step.id, format!("«{}»", step.tag(|name| format!("{{{name}}}"))));
        let mut declared = match &step.kind {
            Kind::Work => json!({ "do": tag, "out": { id: "text", format!("{id}_ok"): "bool" } }),
            Kind::Ask => json!({ "ask": tag, "options": { "yes": "Yes", "no": "No" } }),
            Kind::Check => json!({ "check": "test", "env": { "TAG": tag }, "on_fail": "continue" }),
            Kind::Group { is_fresh, body } => json!({ "steps": declare(body), "fresh": is_fresh }),
            Kind::Parallel(entries) => json!({ "parallel": declare(entries) }),
            Kind::Each { body, .. } => json!({ "each": "parts", "as": format!("{id}_item"), "steps": declare(body) }),
        };
        declared["id"] = id.as_str().into();
        if let Kind::Each { at_once: Some(count), .. } = step.kind {
            declared["at_once"] = count.into();
        }
        if let Some(path) = &step.gate {
            declared["when"] = if path.ends_with(".choice") { format!("{path} == 'yes'") } else { path.clone() }.into();
        }
        declared
    };
    steps.iter().map(declare_one).collect()
}

impl Step {
    fn tag(&self, value_of: impl Fn(&str) -> String) -> String {
        self.reads.iter().fold(self.id.clone(), |tag, name| format!("{tag} {}", value_of(name)))
    }

    fn is_let_in(&self, variables: &Variables) -> bool {
        let Some(path) = &self.gate else { return true };
        let value = match path.split_once('.') {
            Some((name, member)) => variables.get(name).map(|value| &value[member]),
            None => variables.get(path),
        };
        value.is_some_and(|value| *value == true || value == "yes")
    }

    /// The names of it that a loop round it lists.
    fn listed(&self) -> Vec<String> {
        match &self.kind {
            Kind::Work => vec![self.id.clone(), format!("{}_ok", self.id)],
            Kind::Group { body, .. } | Kind::Parallel(body) => body.iter().flat_map(Self::listed).collect(),
            Kind::Each { body, .. } if body.iter().any(|inner| !inner.listed().is_empty()) => vec![self.id.clone()],
            Kind::Each { .. } | Kind::Ask | Kind::Check => Vec::new(),
        }
    }
}

fn run(steps: &[Step], variables: &mut Variables, tags: &mut BTreeSet<String>) {
    for step in steps {
        if !step.is_let_in(variables) {
            continue;
        }
        let id = step.id.clone();
        let tag = step.tag(|name| variables.get(name).and_then(Value::as_str).unwrap_or_default().to_owned());
        match &step.kind {
            Kind::Work => variables.extend(outputs_for(&tag)),
            Kind::Ask => variables.extend([(id, json!({ "choice": if goes_well(&tag) { "yes" } else { "no" } }))]),
            Kind::Check => variables.extend([(id, json!({ "ok": goes_well(&tag) }))]),
            // No entry can read another's names, so their order makes no difference.
            Kind::Group { body, .. } | Kind::Parallel(body) => run(body, variables, tags),
            Kind::Each { body, .. } => {
                let passes = ITEMS.map(|item| {
                    let mut own = variables.clone();
                    own.insert(format!("{id}_item"), item.into());
                    run(body, &mut own, tags);
                    body.iter().flat_map(Step::listed).filter_map(|name| own.remove_entry(&name)).collect::<Value>()
                });
                variables.insert(id, json!(passes));
            }
        }
        if matches!(step.kind, Kind::Work | Kind::Ask | Kind::Check) {
            tags.insert(tag);
        }
    }
}
