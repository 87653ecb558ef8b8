//! Generated workflows: as the oracle reads them, and as files for the server.
//!
//! Every text holds a tag, such as `«saw-v0»`, by which a context can be seen to have received it.

use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Value, json};
use workflow_corpus::Sources;
use workflow_service::Corpora;
use workflow_service::definitions::Version;

/// Variables that agents report. Each is false by default.
pub(crate) const FLAGS: [&str; 2] = ["is_dry", "is_level"];
/// Every `forEach` has this many items, and every `while` at most this many passes.
pub(crate) const PASSES: usize = 2;
pub(crate) const SHARED_RULE: &str = "rule-for-all";
const TECHNIQUES: [&str; 3] = ["saw", "glue", "sand"];

pub(crate) struct Corpus {
    pub(crate) main: Workflow,
    /// What child runs follow.
    pub(crate) errand: Workflow,
    /// Before and after an edit that changes the words of every technique.
    pub(crate) versions: [Arc<Version>; 2],
    /// Holds both from the start, so that no schedule depends on those before it.
    pub(crate) compiled: Arc<Corpora>,
}

pub(crate) struct Workflow {
    pub(crate) name: &'static str,
    pub(crate) activities: Vec<Activity>,
}

pub(crate) struct Activity {
    pub(crate) id: String,
    pub(crate) steps: Vec<Step>,
    /// The next activity is left out if this variable is true.
    pub(crate) leap: String,
}

pub(crate) struct Step {
    pub(crate) id: String,
    /// It runs only if this variable has this value.
    pub(crate) gate: Option<(String, bool)>,
    pub(crate) kind: Kind,
}

pub(crate) enum Kind {
    Work {
        technique: &'static str,
        flag: &'static str,
    },
    /// `yes` and `no` set the approval, which only later steps of the same pass or visit read. `revise` goes back to
    /// an activity. A soft question takes `no` when its time is up.
    Ask {
        approval: String,
        revise: usize,
        is_soft: bool,
    },
    /// With no flag it is a `forEach`.
    Loop {
        while_flag: Option<&'static str>,
        body: Vec<Step>,
    },
}

impl Corpus {
    pub(crate) fn generate(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let activities = rng.usize(1..=3);
        let main = Workflow::generate(rng, "main", activities, 2);
        let errand = Workflow::generate(rng, "errand", 1, 0);
        let versions = [0, 1].map(|version| {
            Version::of(Sources::from_iter(main.files(version).into_iter().chain(errand.files(version))))
        });
        let compiled = Arc::new(Corpora::default());
        for version in &versions {
            compiled.pinned(version);
        }
        Self { main, errand, versions, compiled }
    }

    pub(crate) fn workflow(&self, is_child: bool) -> &Workflow {
        if is_child { &self.errand } else { &self.main }
    }
}

impl Workflow {
    fn generate(rng: &mut Rng, name: &'static str, count: usize, loop_depth: usize) -> Self {
        let mut activities = Vec::new();
        for position in 0..count {
            let id = format!("a{position}");
            let steps = generate_steps(rng, &id, position, loop_depth, Vec::new());
            let approvals: Vec<_> = steps.iter().filter_map(Step::approval).map(str::to_owned).collect();
            activities.push(Activity { id, leap: variable_to_read(rng, &approvals), steps });
        }
        // So that no run ends in the call that starts it.
        let first = &mut activities[0].steps[0];
        first.gate = None;
        if let Kind::Loop { while_flag, body } = &mut first.kind {
            *while_flag = None;
            body.insert(0, Step { id: "a0-first".to_owned(), gate: None, kind: generate_work(rng) });
        }
        Self { name, activities }
    }

    pub(crate) fn all_steps(&self) -> Vec<&Step> {
        self.activities.iter().flat_map(|activity| flatten(&activity.steps)).collect()
    }

    fn files(&self, version: usize) -> Vec<(String, String)> {
        let name = self.name;
        let booleans = FLAGS.into_iter().chain(self.all_steps().into_iter().filter_map(Step::approval));
        let mut variables: Vec<_> =
            booleans.map(|name| json!({ "name": name, "type": "boolean", "defaultValue": false })).collect();
        variables.push(json!({ "name": "all_parts", "type": "array", "defaultValue": Vec::from_iter(0..PASSES) }));
        let rules = json!({ "universal": [format!("Keep «{SHARED_RULE}».")] });
        let header = json!({ "id": name, "version": "1.0.0", "title": name, "rules": rules, "variables": variables });
        let mut files = vec![(format!("{name}/workflow.yaml"), header.to_string())];

        let target = |position: usize| self.activities.get(position).map_or("__terminal__", |activity| &activity.id);
        for (position, Activity { id, steps, leap }) in self.activities.iter().enumerate() {
            let transitions = json!([
                { "to": target(position + 1), "isDefault": true },
                { "to": target(position + 2), "condition": is_true(leap) },
            ]);
            let activity = json!({
                "id": id, "version": "1.0.0", "name": id, "rules": [format!("Keep «rule-of-{id}».")],
                "steps": declare(steps), "transitions": transitions,
            });
            files.push((format!("{name}/activities/{position}-{id}.yaml"), activity.to_string()));
        }
        for technique in TECHNIQUES {
            let capability = format!("## Capability\nDo «{technique}-v{version}» with care.");
            let text = format!("---\nmetadata:\n  version: 1.0.0\n---\n{capability}\n## Outputs\n### result\n");
            files.push((format!("{name}/techniques/{technique}.md"), text));
        }
        files
    }
}

impl Step {
    pub(crate) fn approval(&self) -> Option<&str> {
        match &self.kind {
            Kind::Ask { approval, .. } => Some(approval),
            _ => None,
        }
    }

    pub(crate) fn body(&self) -> &[Step] {
        match &self.kind {
            Kind::Loop { body, .. } => body,
            _ => &[],
        }
    }
}

pub(crate) fn flatten(steps: &[Step]) -> Vec<&Step> {
    steps.iter().flat_map(|step| [step].into_iter().chain(flatten(step.body()))).collect()
}

/// `approvals` are those that the steps around these have asked for by now.
fn generate_steps(rng: &mut Rng, prefix: &str, activity: usize, depth: usize, mut approvals: Vec<String>) -> Vec<Step> {
    let mut steps = Vec::new();
    for position in 0..rng.usize(2..=3) {
        let id = format!("{prefix}-{position}");
        let gate = rng.bool().then(|| (variable_to_read(rng, &approvals), rng.bool()));
        let kind = match rng.usize(0..if depth > 0 { 10 } else { 8 }) {
            0..5 => generate_work(rng),
            5..8 => {
                let approval = format!("is_approved_{}", id.replace('-', "_"));
                approvals.push(approval.clone());
                Kind::Ask { approval, revise: rng.usize(0..=activity), is_soft: rng.usize(0..4) == 0 }
            }
            _ => Kind::Loop {
                while_flag: rng.choice(FLAGS).filter(|_| rng.usize(0..3) == 0),
                body: generate_steps(rng, &id, activity, depth - 1, approvals.clone()),
            },
        };
        steps.push(Step { id, gate, kind });
    }
    steps
}

fn generate_work(rng: &mut Rng) -> Kind {
    Kind::Work { technique: rng.choice(TECHNIQUES).unwrap(), flag: rng.choice(FLAGS).unwrap() }
}

fn variable_to_read(rng: &mut Rng, approvals: &[String]) -> String {
    match rng.choice(approvals) {
        Some(approval) if rng.usize(0..4) > 0 => approval.clone(),
        _ => rng.choice(FLAGS).unwrap().to_owned(),
    }
}

fn is_true(variable: &str) -> Value {
    json!({ "type": "simple", "variable": variable, "operator": "==", "value": true })
}

fn declare(steps: &[Step]) -> Value {
    steps.iter().map(declare_step).collect()
}

fn declare_step(step: &Step) -> Value {
    let mut declared = match &step.kind {
        Kind::Work { technique, flag } => {
            json!({ "kind": "technique", "technique": { "name": technique, "outputs": { "result": flag } } })
        }
        Kind::Ask { approval, revise, is_soft } => {
            let mut checkpoint = json!({ "kind": "checkpoint", "message": "Is it good?", "options": [
                { "id": "yes", "label": "It is", "effect": { "setVariable": { approval: true } } },
                { "id": "no", "label": "It is not", "effect": { "setVariable": { approval: false } } },
                { "id": "revise", "label": "Go back", "effect": { "transitionTo": format!("a{revise}") } },
            ] });
            if *is_soft {
                checkpoint["defaultOption"] = "no".into();
                checkpoint["autoAdvanceMs"] = 5.into();
                checkpoint["blocking"] = false.into();
            }
            checkpoint
        }
        Kind::Loop { while_flag: None, body } => json!({
            "kind": "loop", "loopType": "forEach", "over": "all_parts", "steps": declare(body),
            "variable": format!("part_{}", step.id.replace('-', "_")),
        }),
        Kind::Loop { while_flag: Some(flag), body } => json!({
            "kind": "loop", "loopType": "while", "condition": is_true(flag), "maxIterations": PASSES,
            "steps": declare(body),
        }),
    };
    declared["id"] = step.id.as_str().into();
    if let Some((variable, value)) = &step.gate {
        declared["when"] = format!("{variable} == {value}").into();
    }
    declared
}
