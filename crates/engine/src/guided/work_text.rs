//! The body of a work turn: standing rules, the activity, its steps with their values, and what to report.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;
use workflow_corpus::{
    Action, Activity, Binding, Composed, Corpus, ProducerKind, Step, Technique, Verb, Workflow, is_path,
};
use workflow_delivery::{Composer, Linked, Presence, Rules, Snippet};
use workflow_syntax::expr::{Expr, parse_when};
use workflow_syntax::variables::{lookup, root};
use workflow_syntax::{ContentHash, template};

use super::render::paragraph;
use super::scratch::{Scratch, Script};
use super::{Item, Plan};
use crate::Session;
use crate::fetch::step_heading;

const WORK_NOTE: &str = "Do the steps in order. `{name}` is a variable: a value listed here, or your own output. Report \
    short values, and paths for documents; null keeps a value. If you cannot go on, send \"blocked\":\"<reason>\" instead.";
/// A value of a step's own input that is no longer than this is repeated, which is shorter than pointing back at it.
const SHORT_VALUE_BYTES: usize = 60;

/// The techniques that teach an agent to be the engine, which a guided run has no use for.
const ENGINE_TECHNIQUES: [&str; 3] = ["workflow-engine", "harness-compat", "variable-binding"];
const CONDUCT: &str = "agent-conduct";

#[derive(Clone, Copy)]
pub(super) enum Role<'a> {
    Coordinator,
    Worker(&'a Activity),
    Solo(&'a Activity),
}

fn is_engine(technique: &Technique) -> bool {
    ENGINE_TECHNIQUES.contains(&technique.name.split("::").next().unwrap_or_default())
}

/// Whether its text asks for the activity's number. Unasked, that would read as an order to rename files.
fn numbers_artifacts(composed: &Composed) -> bool {
    let mut files = composed.ancestors.iter().chain([&composed.technique]).map(|technique| &technique.file.text);
    files.any(|text| ["artifact_prefix", "artifact-prefix", "artifactPrefix"].iter().any(|name| text.contains(name)))
}

/// The technique less any contract that only teaches stepping.
pub(super) fn without_engine_contract(composed: &Composed) -> Composed {
    Composed {
        ancestors: composed.ancestors.iter().filter(|contract| !is_engine(contract)).cloned().collect(),
        ..composed.clone()
    }
}

/// The workflow's rules and techniques for a role, less what the reader holds.
pub(super) fn write_standing(composer: &mut Composer<'_>, corpus: &Corpus, workflow: &Workflow, role: Role<'_>) {
    let (mut rules, mut references) = (Vec::new(), Vec::new());
    if !matches!(role, Role::Worker(_)) {
        rules.extend(&workflow.orchestrator_rules);
        references.extend(&workflow.orchestrator_techniques);
    }
    let mut conduct = Vec::new();
    if let Role::Worker(activity) | Role::Solo(activity) = role {
        composer.gap();
        composer.once(WORK_NOTE);
        rules.extend(&workflow.worker_rules);
        references.extend(workflow.worker_techniques.iter().chain(&activity.techniques));
        conduct.push(CONDUCT);
    }
    let references: Vec<_> = references.iter().map(|reference| reference.value.as_str()).collect();
    let mut bundle = corpus.library.bundle(&workflow.name, &references, &conduct);
    bundle.techniques.retain(|composed| !is_engine(&composed.technique) && composed.technique.name != CONDUCT);
    bundle.rules.retain(|(owner, rule)| {
        let is_for_classic_roles = owner.name == CONDUCT
            && ["checkpoint-discipline", "orchestrator"].iter().any(|start| rule.name.starts_with(start));
        let is_root_contract = owner.name.is_empty();
        // The root contract comes with the first step that inherits it.
        !is_engine(owner) && !is_for_classic_roles && !is_root_contract
    });
    write_list(composer, "# workflow rules", Snippet::Rule, rules);
    composer.bundle(&bundle);
}

fn write_list<'t>(
    composer: &mut Composer<'_>,
    title: &str,
    kind: Snippet,
    texts: impl IntoIterator<Item = &'t String>,
) {
    let unsent = composer.unsent(kind, texts);
    match (unsent.is_empty(), title.starts_with('#')) {
        (true, _) => {}
        (false, true) => composer.heading(title, ""),
        (false, false) => composer.line(title),
    }
    unsent.into_iter().for_each(|(piece, text)| composer.place(piece, format!("- {text}")));
}

pub(super) struct WorkText<'w, 'c, 'a> {
    composer: &'w mut Composer<'c>,
    corpus: &'a Corpus,
    script: &'w Script<'a>,
    session: &'w Session,
    scratch: Scratch,
    /// The value last listed in this turn for each name.
    listed: IndexMap<String, String>,
    linked: Linked<'a>,
}

impl<'w, 'c, 'a> WorkText<'w, 'c, 'a> {
    pub(super) fn new(
        composer: &'w mut Composer<'c>,
        corpus: &'a Corpus,
        script: &'w Script<'a>,
        session: &'w Session,
    ) -> Self {
        Self {
            composer,
            corpus,
            script,
            session,
            scratch: Scratch::new(&session.variables),
            listed: IndexMap::new(),
            linked: Linked::default(),
        }
    }

    /// Returns the ids of the material on offer. `fetch_call` is how to fetch it.
    pub(super) fn write(mut self, plan: &Plan, fetch_call: &str) -> Vec<String> {
        self.write_activity();
        let mut last_step: Option<&Step> = None;
        for item in &plan.items {
            match (item, self.script.step(item), self.script.action(item)) {
                (Item::Technique { .. }, Some(step), _) => {
                    step.binding().into_iter().for_each(|binding| self.write_technique(step, binding))
                }
                (Item::Action { .. }, Some(step), Some(action)) => {
                    if !last_step.is_some_and(|last| std::ptr::eq(last, step)) {
                        self.composer.heading(format!("▼ STEP {}", step.id), "");
                    }
                    self.write_action(action);
                }
                (Item::Gather(names), ..) => {
                    paragraph(self.composer, &format!("First find out {}, from the user if need be.", names.join(", ")))
                }
                (Item::Notice(notice), ..) => paragraph(self.composer, notice),
                (Item::Set { .. }, _, Some(set)) => self.write_pending_set(set),
                _ => {}
            }
            last_step = self.script.step(item).filter(|_| item.is_for_agent()).or(last_step);
            self.scratch.pass(self.script, item);
        }
        if plan.items.is_empty() {
            paragraph(
                self.composer,
                "There is no step to do. The next gate reads values that only you can supply, from the work so far or the planning folder.",
            );
        }

        let unsent: Vec<_> =
            self.linked.parts.iter().filter(|part| self.composer.resource_presence(part) == Presence::New).collect();
        if !unsent.is_empty() {
            let offers: Vec<_> = unsent.iter().map(|part| self.composer.offer(part)).collect();
            paragraph(
                self.composer,
                &format!("material (characters), for {fetch_call} as a step needs it: {}", offers.join(", ")),
            );
        }
        let material = unsent.iter().map(|part| part.id(&self.script.workflow.name)).collect();
        self.write_expectations(plan);
        material
    }

    fn write_activity(&mut self) {
        let activity = self.script.activity;
        self.composer.heading(format!("# activity {}: {}", activity.id, activity.name), "");
        for (piece, description) in self.composer.unsent(Snippet::Description, &activity.description) {
            self.composer.place(piece, description);
        }
        write_list(self.composer, "rules:", Snippet::Rule, &activity.rules);
        write_list(self.composer, "By its end:", Snippet::Outcome, &activity.outcome);
        let triggers: Vec<_> = activity
            .triggers
            .iter()
            .map(|trigger| {
                format!("{}: {}", trigger.workflow.value, trigger.description.as_deref().unwrap_or_default())
            })
            .collect();
        write_list(self.composer, "Workflows that its steps may start:", Snippet::Trigger, &triggers);
    }

    fn write_technique(&mut self, step: &Step, binding: &Binding) {
        let composed = match &binding.resolved {
            Ok(composed) => without_engine_contract(composed),
            Err(fault) => {
                self.composer.heading(step_heading(&step.id, &binding.reference.value), "");
                return self.composer.line(format!("{fault} Report `blocked`."));
            }
        };
        self.composer.heading(step_heading(&step.id, &composed.id), format!("step {}", step.id));
        self.composer.technique(&composed, Rules::Included);
        self.linked.add(self.corpus, &composed);

        let mut values = Vec::new();
        let prefix = self.script.activity.artifact_prefix.as_ref().filter(|_| numbers_artifacts(&composed));
        if let Some(prefix) =
            prefix.filter(|prefix| self.listed.insert("artifact_prefix".to_owned(), prefix.to_string()).is_none())
        {
            values.push(format!("artifact_prefix = {}", Value::from(prefix.as_str())));
        }
        // Each variable to list, and whether the step declares it as its own input.
        let mut variables: IndexMap<&str, bool> = IndexMap::new();
        let names_a_variable =
            |id: &String| binding.produces().iter().any(|(_, kind)| *kind == ProducerKind::NamedByInput(id.clone()));
        for (id, bound) in &binding.inputs {
            let value = if names_a_variable(id) { bound.value.to_string() } else { self.bound_value(&bound.value) };
            variables.extend(bound.value.as_str().filter(|_| names_a_variable(id)).map(|name| (name, false)));
            values.push(format!("{id} = {value}"));
            self.listed.insert(id.clone(), value);
        }
        variables
            .extend(composed.inputs().into_iter().map(|(owner, input)| (input.id.as_str(), composed.is_own(owner))));
        let rules = composed.rules().into_iter().map(|(_, rule)| &rule.text);
        let prose = composed
            .protocol()
            .into_iter()
            .map(|(_, block)| &block.text)
            .chain(rules)
            .chain([&composed.technique.capability]);
        for (_, path) in prose
            .chain(composed.technique.outputs.iter().flat_map(|output| &output.artifact))
            .flat_map(|text| template::placeholders(text))
        {
            variables.entry(root(path)).or_default();
        }
        // A loop's item is what the step is about, whether or not the technique names it.
        let is_item = |name: &&str| {
            self.script.steps.iter().filter_map(|outer| outer.as_loop()).any(|repeat| {
                repeat.variable.as_deref() == Some(*name)
                    && workflow_corpus::flatten(&repeat.steps).iter().any(|inner| std::ptr::eq(*inner, step))
            })
        };
        let items: Vec<_> =
            self.scratch.variables.keys().map(String::as_str).filter(is_item).map(str::to_owned).collect();
        let wanted = variables
            .into_iter()
            .chain(items.iter().map(|name| (name.as_str(), true)))
            .chain(ALWAYS_LISTED.map(|name| (name, false)));
        self.write_values(values, wanted.filter(|(name, _)| !binding.inputs.contains_key(*name)));
        for (id, target) in &binding.outputs {
            self.composer.line(format!("Report output `{id}` as `{}`.", target.value));
        }
    }

    /// A `set` that reads this turn's outputs has no value to list yet, so the steps after it get the formula.
    fn write_pending_set(&mut self, set: &Action) {
        let Some((target, value)) = set.target.as_ref().zip(set.value.as_ref()) else { return };
        if self.scratch.awaited_by(set).next().is_some() {
            let formula = template::fill(&value.to_string(), &self.scratch.variables);
            paragraph(self.composer, &format!("From here on, {target} = {formula}"));
        }
    }

    /// A name that has a value stands for it; so does a lone `{name}`. What is not known yet stays in braces.
    fn bound_value(&self, bound: &Value) -> String {
        let Some(text) = bound.as_str() else { return bound.to_string() };
        let path = template::lone(text).or(is_path(text).then_some(text));
        match path.map(|path| (path, lookup(&self.scratch.variables, path).filter(|value| !value.is_null()))) {
            Some((_, Some(value))) => value.to_string(),
            Some((path, None)) if self.scratch.is_unsettled(path) || path != text => format!("{{{path}}}"),
            Some((path, None)) if self.is_variable(root(path)) => format!("{{{path}}}, which has no value"),
            _ => Value::from(template::fill(text, &self.scratch.variables)).to_string(),
        }
    }

    fn is_variable(&self, name: &str) -> bool {
        let workflow = self.script.workflow;
        workflow.variable(name).is_some() || !workflow.data_flow.producers(name).is_empty()
    }

    /// Lists `lines`, then the value of each variable that the reader has not just been told.
    fn write_values<'n>(&mut self, lines: Vec<String>, variables: impl Iterator<Item = (&'n str, bool)>) {
        let mut lines: Vec<_> = lines.into_iter().map(|line| (None, line)).collect();
        for (name, is_own) in variables {
            let value = self.scratch.variables.get(name).unwrap_or(&Value::Null);
            // A value can come back to what it once was, so the piece is one write of it.
            let revision = self.session.revisions.get(name).copied().unwrap_or(0);
            let stored = self.session.variables.get(name).unwrap_or(&Value::Null);
            let was_cleared = !self.scratch.is_unsettled(name) && (revision > 1 || !stored.is_null());
            if value.is_null() && !was_cleared {
                continue;
            }
            let text = value.to_string();
            let earlier = self.listed.insert(name.to_owned(), text.clone());
            if earlier.as_ref() == Some(&text) {
                continue;
            }
            let piece = (stored == value).then(|| ContentHash::of(["value", name, &revision.to_string(), &text]));
            // The reader may since have been given another value under this name.
            let is_in_doubt = earlier.is_some() || self.script.workflow.data_flow.is_shadowed(name);
            match piece.filter(|piece| !is_in_doubt && !self.composer.is_new(*piece)) {
                Some(piece) if !is_own || text.len() > SHORT_VALUE_BYTES => {
                    self.composer.leave_out(piece, text.len());
                    lines.extend(is_own.then(|| (None, format!("{name} unchanged"))));
                }
                _ => lines.push((piece, format!("{name} = {text}"))),
            }
        }
        if !lines.is_empty() {
            self.composer.line("values:");
        }
        for (piece, line) in lines {
            self.composer.line(format!("- {line}"));
            piece.into_iter().for_each(|piece| self.composer.claim(piece));
        }
    }

    fn write_action(&mut self, action: &Action) {
        let words: Vec<_> = action
            .message
            .iter()
            .chain(&action.description)
            .map(|text| template::fill(text, &self.scratch.variables))
            .collect();
        let (words, target) = (words.join(" "), action.target.as_deref().unwrap_or_default());
        match action.verb {
            Verb::Validate => {
                let condition = action.condition.as_ref().map(|condition| &condition.value);
                // A condition that is about something other than the target says when the check applies.
                let is_apart = |condition: &&Expr| {
                    !target.is_empty() && condition.tests().iter().all(|test| !target.contains(root(&test.path)))
                };
                let check = match (condition.filter(is_apart), condition) {
                    (Some(only_if), _) => format!("Only if `{only_if}`, check `{target}`"),
                    (None, Some(both)) if !target.is_empty() => format!("Check `{target}` and `{both}`"),
                    (None, Some(condition)) => format!("Check `{condition}`"),
                    (None, None) if !target.is_empty() => format!("Check `{target}`"),
                    (None, None) => "Check".to_owned(),
                };
                self.composer.line(
                    format!("{check}, and if that fails, stop and report `blocked`: {words}")
                        .trim_end_matches([':', ' ']),
                );
                let inline = parse_when(target).ok();
                let tests = condition.into_iter().chain(&inline).flat_map(|expr| expr.tests());
                self.write_values(Vec::new(), tests.map(|test| (root(&test.path), true)));
            }
            Verb::Set => {
                self.composer.line(format!("Work out `{target}`. {words}").trim_end());
                self.write_values(Vec::new(), std::iter::once((root(target), true)));
            }
            _ => self.composer.line(format!("Tell the user: {words}")),
        }
    }

    fn write_expectations(&mut self, plan: &Plan) {
        let workflow = self.script.workflow;
        let produced: IndexSet<_> = plan
            .items
            .iter()
            .filter(|item| matches!(item, Item::Technique { .. }))
            .flat_map(|item| self.script.produced_by(item))
            .collect();
        let is_described_by_step = |name: &str| {
            let own = plan.items.iter().filter_map(|item| self.script.step(item)?.binding()?.resolved.as_ref().ok());
            produced.contains(name)
                && own
                    .flat_map(|composed| &composed.technique.outputs)
                    .any(|output| output.id == name && !output.description.is_empty())
        };
        let mut title = Some("Report:");
        for name in &plan.expects {
            let description = workflow
                .variable(name)
                .and_then(|variable| variable.description.as_ref())
                .filter(|_| !is_described_by_step(name));
            let description = self.composer.unsent(Snippet::Variable, description).pop();
            let paths: Vec<_> = workflow
                .data_flow
                .paths_read(name)
                .filter(|path| path != name)
                .map(|path| path.replace(".[]", "[]"))
                .collect();
            let reads = (!paths.is_empty()).then(|| format!("The run reads {}.", paths.join(", ")));
            let remarks: Vec<_> = description.iter().map(|(_, text)| *text).chain(reads.as_deref()).collect();
            if !remarks.is_empty() {
                title.take().into_iter().for_each(|title| paragraph(self.composer, title));
                self.composer.line(format!("- {name}: {}", remarks.join(" ")));
                description.into_iter().for_each(|(piece, _)| self.composer.claim(piece));
            }
        }
        if !plan.welcome.is_empty() {
            paragraph(
                self.composer,
                &format!("The user will be shown these, so report them too if you can: {}", plan.welcome.join(", ")),
            );
        }
    }
}

/// What any context needs to make sense of a step, whatever the technique declares.
const ALWAYS_LISTED: [&str; 2] = ["user_request", "planning_folder_path"];
