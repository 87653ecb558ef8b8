//! Says where each input of a step comes from, by the definitions alone.

use serde_json::Value;
use workflow_syntax::template;

use crate::{Activity, Entry, Producer, ProducerKind, Step, Workflow};

/// Names that the agent's environment supplies.
pub const RUNTIME_NAMES: [&str; 3] = ["target_symbol", "impact_report", "model_id"];

/// The value itself stands in the step, which the reader has.
const BOUND: &str = "step-binding";

#[derive(Debug, Default)]
pub struct Provenance {
    /// An input's id, and a few words on its source. One that is left to its default, or is optional and unset, has none.
    pub sources: Vec<(String, String)>,
    /// A remapped output's id, and its variable.
    pub destinations: Vec<(String, String)>,
    pub warnings: Vec<String>,
}

struct Resolution {
    text: String,
    comes_later: bool,
}

struct Resolver<'a> {
    workflow: &'a Workflow,
    activity: &'a Activity,
    position: (usize, usize),
}

impl Workflow {
    pub fn provenance(&self, activity: &Activity, step: &Step) -> Provenance {
        let mut provenance = Provenance::default();
        let (Some(binding), Some(position)) = (step.binding(), self.position(activity, step)) else {
            return provenance;
        };
        let Ok(composed) = &binding.resolved else { return provenance };
        let resolver = Resolver { workflow: self, activity, position };
        for (owner, input) in composed.inputs() {
            let bound = binding.inputs.get(&input.id).map(|bound| &bound.value);
            let is_own = composed.is_own(owner);
            if !is_own && bound.is_none() && !resolver.resolve(&input.id).is_some_and(|found| found.comes_later) {
                continue;
            }
            let source = bound.map_or_else(|| resolver.implicit(input), |bound| resolver.bound(bound));
            if is_own && source.is_err() {
                let (input, technique, step) = (&input.id, &composed.id, &step.id);
                provenance.warnings.push(format!("Input `{input}` of `{technique}` has no source at step `{step}`."));
            }
            provenance.sources.push((input.id.clone(), source.unwrap_or_else(|unresolved| unresolved)));
        }
        provenance.sources.retain(|(_, source)| !source.is_empty());
        provenance.destinations =
            binding.outputs.iter().map(|(id, target)| (id.clone(), target.value.clone())).collect();
        provenance
    }
}

impl Resolver<'_> {
    /// The line, as an error if it warns.
    fn implicit(&self, input: &Entry) -> Result<String, String> {
        match self.resolve(&input.id) {
            Some(found) => Ok(found.text),
            None if input.default.is_some() || input.is_optional() => Ok(String::new()),
            None => Err("UNRESOLVED".to_owned()),
        }
    }

    fn bound(&self, bound: &Value) -> Result<String, String> {
        let Some(text) = bound.as_str() else { return Ok(BOUND.to_owned()) };
        let names = template::placeholders(text).map(|(_, name)| name).filter(|name| !name.contains('.'));
        let unresolved: Vec<_> = names.filter(|name| self.resolve(name).is_none()).collect();
        if !unresolved.is_empty() {
            return Err(format!("{BOUND}, UNRESOLVED {}", unresolved.join(", ")));
        }
        Ok(match self.resolve(template::lone(text).unwrap_or(text)) {
            Some(found) => format!("{BOUND} {text}, {}", found.text),
            None => BOUND.to_owned(),
        })
    }

    fn resolve(&self, name: &str) -> Option<Resolution> {
        let producers = self.workflow.data_flow.producers(name).iter();
        let (earlier, later): (Vec<_>, Vec<_>) = producers
            .filter(|producer| !matches!(producer.kind, ProducerKind::NamedByInput(_)))
            .partition(|producer| producer.position < self.position);
        if let Some(last) = earlier.last() {
            return Some(Resolution { text: self.cite(last), comes_later: false });
        }
        let text = match (self.workflow.variable(name), later.first()) {
            (Some(_), None) => "variable".to_owned(),
            (Some(_), Some(first)) => format!("variable, later {}", self.cite(first)),
            (None, Some(first)) => format!("not available yet, later {}", self.cite(first)),
            (None, None) if RUNTIME_NAMES.contains(&name) => "runtime context".to_owned(),
            (None, None) => return None,
        };
        Some(Resolution { text, comes_later: !later.is_empty() })
    }

    fn cite(&self, producer: &Producer) -> String {
        let what = match &producer.kind {
            ProducerKind::Output | ProducerKind::NamedByInput(_) => "output of".to_owned(),
            ProducerKind::Remap(id) => format!("output {id} of"),
            ProducerKind::Set => "set by".to_owned(),
            ProducerKind::Checkpoint => "answer to".to_owned(),
            ProducerKind::LoopVariable => "item of".to_owned(),
            ProducerKind::Command | ProducerKind::Collection => "result of".to_owned(),
        };
        let elsewhere =
            if producer.activity == self.activity.id { String::new() } else { format!(" in {}", producer.activity) };
        format!("{what} {}{elsewhere}", producer.step)
    }
}
