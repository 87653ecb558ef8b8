//! Which steps write each variable, and which paths a stepping engine reads.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use workflow_syntax::expr::{Expr, parse_when};
use workflow_syntax::template;
use workflow_syntax::variables::root;

use crate::{Action, Activity, Binding, LoopType, Prompt, Spanned, Step, StepKind, Verb, Workflow, flatten};

#[derive(Debug, Default)]
pub struct DataFlow {
    producers: BTreeMap<String, Vec<Producer>>,
    /// By root name.
    reads: BTreeMap<String, BTreeSet<String>>,
    /// The input ids that some step binds.
    bound_inputs: BTreeSet<String>,
}

#[derive(Debug, Clone)]
pub struct Producer {
    pub kind: ProducerKind,
    pub activity: String,
    pub step: String,
    /// The activity's place in the workflow, and the step's in document order.
    pub position: (usize, usize),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ProducerKind {
    Output,
    /// The output with this id, stored under another name.
    Remap(String),
    /// An input that is also an output, bound to the name of the variable to write. It holds the input's id.
    NamedByInput(String),
    Set,
    Checkpoint,
    LoopVariable,
    /// The result of a command.
    Command,
    /// The list of a loop's outputs.
    Collection,
}

impl Binding {
    /// Whether the input is bound to one of the words that its description lists, as in "`draft`, `final`".
    pub fn is_listed_word(&self, input: &str) -> bool {
        let (Some(word), Ok(composed)) = (self.inputs.get(input).and_then(|it| it.value.as_str()), &self.resolved)
        else {
            return false;
        };
        let inputs = composed.inputs();
        let description = inputs.iter().find(|(_, entry)| entry.id == input).map_or("", |(_, it)| &it.description);
        [", ", " or ", ", or ", " | "].iter().any(|joint| {
            description.contains(&format!("`{word}`{joint}`")) || description.contains(&format!("`{joint}`{word}`"))
        })
    }

    /// The variables that running the technique writes.
    pub fn produces(&self) -> Vec<(&str, ProducerKind)> {
        let remapped = self.outputs.iter().map(|(id, target)| (root(&target.value), ProducerKind::Remap(id.clone())));
        let mut produced: Vec<_> = remapped.collect();
        let Ok(composed) = &self.resolved else { return produced };
        let own = composed.technique.outputs.iter().filter(|output| !self.outputs.contains_key(&output.id));
        produced.extend(own.map(|output| (output.id.as_str(), ProducerKind::Output)));
        let is_output = |id: &String| {
            composed
                .ancestors
                .iter()
                .chain([&composed.technique])
                .flat_map(|file| &file.outputs)
                .any(|output| output.id == *id)
        };
        for (id, bound) in self.inputs.iter().filter(|(id, _)| is_output(id)) {
            let name = bound.value.as_str().filter(|name| is_path(name) && !name.contains('.'));
            produced.extend(name.map(|name| (name, ProducerKind::NamedByInput(id.clone()))));
        }
        produced
    }
}

impl Step {
    /// The variables that this step writes, not counting the body of a loop.
    pub fn produces(&self) -> Vec<(&str, ProducerKind)> {
        let mut produced = match &self.kind {
            StepKind::Technique(binding, _) => binding.produces(),
            StepKind::Action(_)
            | StepKind::Prompt(_)
            | StepKind::Say(_)
            | StepKind::Fail(_)
            | StepKind::Group(_)
            | StepKind::Parallel(_) => Vec::new(),
            StepKind::Checkpoint(checkpoint) => {
                let names = checkpoint.options.iter().flat_map(|choice| choice.set_variables.keys());
                names.chain(&checkpoint.answer).map(|name| (root(name), ProducerKind::Checkpoint)).collect()
            }
            StepKind::Loop(repeat) => {
                let item = repeat.variable.iter().map(|name| (name.as_str(), ProducerKind::LoopVariable));
                item.chain(repeat.collection.iter().map(|list| (&*list.variable, ProducerKind::Collection))).collect()
            }
            StepKind::Command(command) => vec![(command.result.as_str(), ProducerKind::Command)],
        };
        for output in &self.outputs {
            if produced.iter().all(|(name, _)| *name != output.name) {
                produced.push((&output.name, ProducerKind::Output));
            }
        }
        produced.extend(self.actions().iter().filter_map(|action| Some((action.sets()?, ProducerKind::Set))));
        produced
    }

    /// The paths that the engine looks up to run this step, not counting the body of a loop.
    pub fn reads(&self) -> Vec<&str> {
        fn placeholders(text: &str) -> impl Iterator<Item = &str> {
            template::placeholders(text).map(|(_, path)| path)
        }
        let inline = self.when.iter().filter_map(|when| when.parsed.as_ref().ok()).flat_map(Expr::tests);
        let mut paths: Vec<_> = inline.map(|test| test.path.as_str()).chain(tested(&self.condition)).collect();
        for action in self.actions() {
            paths.extend(tested(&action.condition).chain(action.value.iter().flat_map(template::reads)));
        }
        match &self.kind {
            StepKind::Technique(binding, _) => {
                for text in binding.inputs.values().filter_map(|bound| Value::as_str(&bound.value)) {
                    paths.extend(placeholders(text).chain(is_path(text).then_some(text)));
                }
            }
            StepKind::Checkpoint(checkpoint) => {
                paths.extend(placeholders(&self.id).chain(placeholders(&checkpoint.message)));
                paths.extend(
                    checkpoint
                        .options
                        .iter()
                        .flat_map(|choice| choice.set_variables.values())
                        .flat_map(template::reads),
                );
            }
            StepKind::Loop(repeat) => {
                paths.extend(tested(&repeat.break_condition).chain(repeat.over.as_deref().map(over_path)))
            }
            StepKind::Command(command) => {
                for text in command.env.values().chain(&command.fix) {
                    paths.extend(placeholders(text));
                }
            }
            StepKind::Prompt(Prompt { text, .. }) | StepKind::Say(text) | StepKind::Fail(text) => {
                paths.extend(placeholders(text));
            }
            StepKind::Action(_) | StepKind::Group(_) | StepKind::Parallel(_) => {}
        }
        for file in &self.writes {
            paths.extend(placeholders(file));
        }
        paths
    }
}

fn tested(condition: &Option<Spanned<Expr>>) -> impl Iterator<Item = &str> {
    condition.iter().flat_map(|condition| condition.value.tests()).map(|test| test.path.as_str())
}

/// The paths whose values an agent is shown with a message or a validation.
fn shown(action: &Action) -> Vec<String> {
    let message = action.message.as_deref().filter(|_| matches!(action.verb, Verb::Message | Verb::Validate));
    let check =
        action.target.as_deref().filter(|_| action.verb == Verb::Validate).and_then(|target| parse_when(target).ok());
    let checked = check.iter().flat_map(Expr::tests).map(|test| test.path.as_str());
    message
        .into_iter()
        .flat_map(template::placeholders)
        .map(|(_, path)| path)
        .chain(checked)
        .map(str::to_owned)
        .collect()
}

/// The path in a loop's `over`, which authors write with or without braces.
pub fn over_path(over: &str) -> &str {
    template::lone(over).unwrap_or(over)
}

/// Whether bound text could name a variable.
pub fn is_path(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_lowercase() || c == '_')
        && text.split('.').all(|part| {
            !part.is_empty() && part.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_')
        })
}

impl DataFlow {
    pub(crate) fn of(workflow: &Workflow) -> Self {
        let mut flow = Self::default();
        for (index, activity) in workflow.activities.iter().enumerate() {
            for (place, step) in activity.all_steps().into_iter().chain(&workflow.after_activity).enumerate() {
                for (name, kind) in step.produces() {
                    let producer = Producer {
                        kind,
                        activity: activity.id.clone(),
                        step: step.id.clone(),
                        position: (index, place),
                    };
                    flow.producers.entry(name.to_owned()).or_default().push(producer);
                }
                for path in step.reads() {
                    flow.note_read(path);
                }
                for path in step.actions().iter().flat_map(shown) {
                    flow.note_read(&path);
                }
                flow.bound_inputs.extend(step.binding().into_iter().flat_map(|binding| binding.inputs.keys().cloned()));
            }
            for path in activity.exit_reads() {
                flow.note_read(path);
            }
        }
        let items = workflow.activities.iter().flat_map(|activity| activity.all_steps()).filter_map(Step::as_loop);
        for (item, over) in
            items.filter_map(|repeat| Some((repeat.variable.as_ref()?, over_path(repeat.over.as_ref()?))))
        {
            // What is read of a loop's item is read of the list, and whoever reports the list must know.
            let members =
                flow.paths_read(item).filter_map(|path| Some(format!("{over}.[].{}", path.split_once('.')?.1)));
            for path in members.collect::<Vec<_>>() {
                flow.note_read(&path);
            }
        }
        flow
    }

    fn note_read(&mut self, path: &str) {
        self.reads.entry(root(path).to_owned()).or_default().insert(path.to_owned());
    }

    /// In workflow order.
    pub fn producers(&self, name: &str) -> &[Producer] {
        self.producers.get(name).map_or(&[], Vec::as_slice)
    }

    /// The paths read under a variable, its bare name included. `[]` stands for each item of a list.
    pub fn paths_read(&self, name: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.reads.get(name).into_iter().flatten().map(String::as_str)
    }

    pub fn is_read(&self, name: &str) -> bool {
        self.reads.contains_key(name)
    }

    /// Whether some step gives an input of this name a value other than the variable's.
    pub fn is_shadowed(&self, name: &str) -> bool {
        self.bound_inputs.contains(name)
    }

    /// Whether a command writes it, so that nobody but the server may.
    pub fn is_command_result(&self, name: &str) -> bool {
        self.producers(name).iter().any(|producer| producer.kind == ProducerKind::Command)
    }

    /// Whether only checkpoints write it, so that an agent must not.
    pub fn is_protected(&self, name: &str) -> bool {
        let producers = self.producers(name);
        !producers.is_empty() && producers.iter().all(|producer| producer.kind == ProducerKind::Checkpoint)
    }
}

impl Activity {
    /// The paths that its transitions and decisions test.
    pub fn exit_reads(&self) -> Vec<&str> {
        self.exits()
            .into_iter()
            .filter_map(|exit| exit.condition)
            .flat_map(Expr::tests)
            .map(|test| test.path.as_str())
            .collect()
    }
}

impl Workflow {
    /// Whether a `doWhile` is really an "only if": no checkpoint in its body, and a step outside it decides its condition.
    pub fn is_tested_first(&self, activity: &Activity, step: &Step) -> bool {
        let Some(repeat) = step.as_loop().filter(|repeat| repeat.loop_type == LoopType::DoWhile) else { return false };
        let body = flatten(&repeat.steps);
        let Some((index, place)) = self.position(activity, step) else { return false };
        let is_outside = |producer: &Producer| {
            producer.position.0 != index || !(place..=place + body.len()).contains(&producer.position.1)
        };
        body.iter().all(|inner| inner.checkpoint().is_none())
            && tested(&step.condition).any(|path| self.data_flow.producers(root(path)).iter().any(is_outside))
    }

    pub(crate) fn position(&self, activity: &Activity, step: &Step) -> Option<(usize, usize)> {
        let index = self.place_of(&activity.id)?;
        let mut steps = activity.all_steps().into_iter().chain(&self.after_activity);
        Some((index, steps.position(|candidate| std::ptr::eq(candidate, step))?))
    }
}
