//! The body of a work turn: the activity, its steps with their values, and what to report.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;
use workflow_corpus::{Action, Binding, Composed, Corpus, Link, ProducerKind, Step, StepKind, Variable, Verb, flatten};
use workflow_delivery::{Composer, Rules, Snippet};
use workflow_syntax::expr::{Expr, parse_when};
use workflow_syntax::variables::root;
use workflow_syntax::{ContentHash, template};

use super::command_text;
use super::material::TurnMaterial;
use super::prompt_text::PromptText;
use super::stand_ins::Authored;
use super::standing::{paragraph, without_stepping_contract, write_list};
use super::values::{Need, Values};
use crate::evidence::Documents;
use crate::fetch::step_heading;
use crate::machine::{BranchId, Item, Plan};
use crate::state::Session;
use crate::stepping::script::Script;
use crate::stepping::work::{RUN_VARIABLES, is_given};

pub(super) struct WorkText<'w, 'c, 'a> {
    composer: &'w mut Composer<'c>,
    authored: &'w mut Authored,
    corpus: &'a Corpus,
    script: &'w Script<'a>,
    session: &'w Session,
    values: Values<'w>,
    material: TurnMaterial<'a>,
    documents: Documents<'w>,
}

impl<'w, 'c, 'a> WorkText<'w, 'c, 'a> {
    pub(super) fn new(
        composer: &'w mut Composer<'c>,
        authored: &'w mut Authored,
        corpus: &'a Corpus,
        script: &'w Script<'a>,
        session: &'w Session,
        documents: Documents<'w>,
    ) -> Self {
        Self {
            composer,
            authored,
            corpus,
            script,
            session,
            values: Values::new(script.workflow, session),
            material: TurnMaterial::default(),
            documents,
        }
    }

    /// Returns the ids of the material on offer. `fetch_call` is how to fetch it.
    pub(super) fn write(mut self, plan: &Plan, branch: BranchId, fetch_call: &str) -> Vec<String> {
        if !self.script.workflow.is_short() {
            self.write_activity();
        }
        self.write_items(plan, branch);
        if plan.items.is_empty() {
            paragraph(
                self.composer,
                "There is no step to do. The next gate reads values that only you can supply, from the work so far or the planning folder.",
            );
        }
        self.write_lacking_members(plan);
        let home = (self.corpus, self.script.workflow.name.as_str());
        let material = self.material.write(self.composer, self.authored, home, fetch_call);
        self.write_expectations(plan);
        material
    }

    fn write_activity(&mut self) {
        let activity = self.script.activity;
        let triggers = activity.triggers.iter().map(|trigger| {
            format!("{}: {}", trigger.workflow.value, trigger.description.as_deref().unwrap_or_default())
        });
        let triggers: Vec<_> = triggers.collect();
        self.authored.record(self.composer, |composer| {
            composer.heading(format!("# activity {}: {}", activity.id, activity.name), "");
            for (piece, description) in composer.unsent(Snippet::Description, &activity.description) {
                composer.place(piece, description);
            }
            write_list(composer, "rules:", Snippet::Rule, &activity.rules);
            write_list(composer, "By its end:", Snippet::Outcome, &activity.outcome);
            write_list(composer, "Workflows that its steps may start:", Snippet::Trigger, &triggers);
        });
    }

    fn prompt_text(&mut self) -> PromptText<'_, 'c> {
        let (workflow, session, variables) = (self.script.workflow, self.session, &self.values.scratch.variables);
        PromptText { composer: self.composer, workflow, session, variables }
    }

    fn write_items(&mut self, plan: &Plan, branch: BranchId) {
        let mut last_step = None;
        for item in &plan.items {
            match (item, self.script.step(item), self.script.action(item)) {
                (Item::Technique { .. }, Some(step @ Step { kind: StepKind::Prompt(prompt), .. }), _) => {
                    let is_repeated = self.script.loop_round(step).is_some();
                    self.prompt_text().write(step, prompt, is_repeated);
                    self.write_file_duties(step);
                }
                (Item::Technique { .. }, Some(step), _) => {
                    self.write_technique(step);
                    self.write_file_duties(step);
                }
                (Item::Action { step: index, .. }, Some(step), Some(action)) => {
                    if last_step != Some(*index) {
                        self.composer.heading(format!("▼ STEP {}", step.id), "");
                        self.write_file_duties(step);
                    }
                    self.write_action(action);
                    for text in action.message.iter().chain(&action.description) {
                        self.note_links(step, text);
                    }
                }
                (Item::Gather(names), ..) => {
                    paragraph(self.composer, &format!("First find out {}, from the user if need be.", names.join(", ")))
                }
                (Item::Propose(name), ..) => command_text::write_proposal(self.composer, self.script.workflow, name),
                (Item::Run(_), Some(step @ Step { kind: StepKind::Command(command), .. }), _) => {
                    command_text::write_run(self.prompt_text(), step, command);
                }
                (Item::Fix(attempt), Some(step @ Step { kind: StepKind::Command(command), .. }), _) => {
                    command_text::write_fix(self.prompt_text(), branch, step, command, *attempt);
                    self.write_file_duties(step);
                }
                (Item::Notice(notice), ..) => paragraph(self.composer, notice),
                (Item::Set { .. }, _, Some(set)) => self.write_pending_set(set),
                _ => {}
            }
            last_step = item.step().filter(|_| item.is_for_agent()).or(last_step);
            // A `set` over the limit leaves the listed value as it was, and it is the report that is refused for it.
            let _ = self.values.scratch.pass(self.script, item);
        }
    }

    fn write_technique(&mut self, step: &Step) {
        let Some(binding) = step.binding() else { return };
        let composed = match &binding.resolved {
            Ok(composed) => without_stepping_contract(&self.corpus.profile, composed),
            Err(fault) => {
                self.composer.heading(step_heading(&step.id, &binding.reference.value), "");
                return self.composer.line(format!("{fault} Report `blocked`."));
            }
        };
        self.composer.heading(step_heading(&step.id, &composed.id), format!("step {}", step.id));
        self.authored.record(self.composer, |composer| composer.technique(&composed, Rules::Included));
        // One step may draft what another saves.
        let is_for_a_document = self.script.steps.iter().any(|step| writes_a_document(step));
        self.material.add(self.corpus, &composed, is_for_a_document);
        for text in binding.inputs.values().filter_map(|bound| bound.value.as_str()) {
            self.note_links(step, text);
            if let Some(technique) = self.corpus.technique_named(&self.script.activity.source_workflow, text) {
                self.material.linked.add_link(Link::Technique(technique));
            }
        }
        self.write_artifact_prefix(&composed);
        self.write_technique_values(step, binding, &composed);
        for (id, target) in &binding.outputs {
            self.composer.line(format!("Report output `{id}` as `{}`.", target.value));
        }
        self.write_artifact_paths(&composed);
    }

    /// One that an earlier step wrote keeps its name.
    fn write_artifact_paths(&mut self, composed: &Composed) {
        let artifacts = composed.technique.outputs.iter().flat_map(|output| &output.artifact);
        // A name with a part that only the agent knows has no path yet.
        for name in artifacts.map(|name| self.values.fill(name)).filter(|name| !name.contains('{')).collect::<Vec<_>>()
        {
            let numbered = || self.corpus.profile.artifact_name(self.script.activity, &name);
            let file = self.documents.artifact_named(&name).map_or_else(numbered, str::to_owned);
            let path = template::fill("{planning_folder_path}/", &self.session.variables) + &file;
            if self.values.listed.insert(format!("artifact {name}"), path.clone()).is_none() {
                self.composer.line(format!("artifact, unless the step names another folder: {path}"));
            }
        }
    }

    /// It holds until the next activity begins.
    fn write_artifact_prefix(&mut self, composed: &Composed) {
        let Some(prefix) = &self.script.activity.artifact_prefix else { return };
        let visit = self.session.tally.count("activity_entered").to_string();
        let piece = ContentHash::of(["artifact_prefix", prefix, &visit]);
        if self.corpus.profile.numbers_artifacts(composed) && self.composer.is_new(piece) {
            self.composer.place(piece, format!("In this activity, artifact_prefix = {}", Value::from(prefix.as_str())));
        }
    }

    fn note_links(&mut self, step: &Step, text: &str) {
        for link in self.corpus.links_in(&step.file, text) {
            self.material.linked.add_link(link);
        }
    }

    fn write_file_duties(&mut self, step: &Step) {
        let (workflow, variables) = (self.script.workflow, &self.values.scratch.variables);
        if !step.writes.is_empty() {
            // A name may hold one of the step's own outputs, which only the agent knows yet.
            let is_own = |path: &str| step.outputs.iter().any(|output| output.name == root(path));
            let fill = |path: &str, _| (!is_own(path)).then(|| workflow.fill(&format!("{{{path}}}"), variables));
            let paths =
                step.writes.iter().map(|name| template::replace(&format!("{{planning_folder_path}}/{name}"), fill));
            self.composer.line(format!("Write {}", paths.collect::<Vec<_>>().join(" and ")));
        }
        if !step.may_edit {
            self.composer.line(match workflow.is_short() {
                true => "Edit no project file.",
                false => "In this step, change no file outside the planning folder.",
            });
        }
    }

    fn write_technique_values(&mut self, step: &Step, binding: &Binding, composed: &Composed) {
        let mut lines = Vec::new();
        let mut variables = IndexMap::new();
        for (id, bound) in &binding.inputs {
            let names_a_variable = binding
                .produces()
                .iter()
                .any(|(_, kind)| matches!(kind, ProducerKind::NamedByInput(input) if input == id));
            let is_as_written = names_a_variable || binding.is_listed_word(id);
            let value = if is_as_written { bound.value.to_string() } else { self.values.bound(&bound.value) };
            if let Some(text) = bound.value.as_str() {
                self.authored.add(text);
                variables.extend(names_a_variable.then_some((text, Need::Mention)));
            }
            let source = self
                .values
                .long_variable_in(&bound.value)
                .filter(|name| !is_as_written && !binding.inputs.contains_key(*name));
            variables.extend(source.map(|name| (name, Need::Input)));
            lines.push(self.values.bound_line(id, value, source));
        }
        for (owner, input) in composed.inputs() {
            variables.insert(&input.id, if composed.is_own(owner) { Need::Input } else { Need::Mention });
        }
        for name in mentioned_in(composed) {
            variables.entry(name).or_insert(Need::Mention);
        }
        // A loop's item is what the step is about, whether or not the technique names it.
        let items = self.values.scratch.variables.keys().filter(|name| self.is_item_for(step, name));
        let items: Vec<_> = items.cloned().collect();
        let wanted = variables
            .into_iter()
            .chain(items.iter().map(|name| (name.as_str(), Need::Input)))
            .chain(RUN_VARIABLES.map(|name| (name, Need::Mention)));
        self.values.write(self.composer, lines, wanted.filter(|(name, _)| !binding.inputs.contains_key(*name)));
    }

    fn is_item_for(&self, step: &Step, name: &str) -> bool {
        let mut loops = self.script.steps.iter().filter_map(|outer| outer.as_loop());
        loops.any(|repeat| {
            repeat.variable.as_deref() == Some(name)
                && flatten(&repeat.steps).iter().any(|inner| std::ptr::eq(*inner, step))
        })
    }

    /// A `set` that reads this turn's outputs has no value to list yet, so the steps after it get the formula.
    fn write_pending_set(&mut self, set: &Action) {
        let Some((target, value)) = set.target.as_ref().zip(set.value.as_ref()) else { return };
        if self.values.scratch.awaited_by(set).next().is_some() {
            paragraph(self.composer, &format!("From here on, {target} = {}", self.values.fill(&value.to_string())));
        }
    }

    fn write_action(&mut self, action: &Action) {
        let mut words = Vec::new();
        for text in action.message.iter().chain(&action.description) {
            self.authored.add(text);
            words.push(self.values.fill(text));
        }
        let (words, target) = (words.join(" "), action.target.as_deref().unwrap_or_default());
        match action.verb {
            Verb::Validate => {
                let condition = action.condition.as_ref().map(|condition| &condition.value);
                let line =
                    format!("{}, and if that fails, stop and report `blocked`: {words}", check_text(target, condition));
                self.composer.line(line.trim_end_matches([':', ' ']));
                let inline = parse_when(target).ok();
                let tests = condition.into_iter().chain(&inline).flat_map(|expr| expr.tests());
                self.values.write(self.composer, Vec::new(), tests.map(|test| (root(&test.path), Need::Input)));
            }
            Verb::Set if is_given(self.session, target) => {
                self.values.write(self.composer, Vec::new(), [(target, Need::Input)])
            }
            Verb::Set => {
                self.composer.line(format!("Work out `{target}`. {words}").trim_end());
                self.values.write(self.composer, Vec::new(), [(root(target), Need::Input)]);
            }
            _ => self.composer.line(format!("Tell the user: {words}")),
        }
    }

    fn write_lacking_members(&mut self, plan: &Plan) {
        let members: Vec<_> = plan.asks_for.iter().map(String::as_str).filter(|path| path.contains('.')).collect();
        if members.is_empty() {
            return;
        }
        let names: IndexSet<_> = members.iter().map(|path| root(path)).collect();
        self.composer.line(format!(
            "What was reported lacks {}. Report the whole value again with what it lacks, or null if that cannot be known.",
            members.join(", ")
        ));
        self.values.write(self.composer, Vec::new(), names.into_iter().map(|name| (name, Need::Input)));
    }

    fn write_expectations(&mut self, plan: &Plan) {
        let workflow = self.script.workflow;
        let mut has_title = false;
        for name in &plan.expects {
            let variable = self.script.output_of(plan, name).or_else(|| workflow.variable(name));
            let description = variable.and_then(|variable| variable.description.as_ref());
            let description = description.filter(|_| !self.is_described_by_step(plan, name));
            let description = self.composer.unsent(Snippet::Variable, description).pop();
            let goes_without_saying = |path: &str| workflow.is_short() && path.strip_suffix(".length") == Some(name);
            let paths = workflow.data_flow.paths_read(name).filter(|path| path != name && !goes_without_saying(path));
            let paths: Vec<_> = paths.map(|path| path.replace(".[]", "[]")).collect();
            let reads = (!paths.is_empty()).then(|| format!("The run reads {}.", paths.join(", ")));
            let is_in_call = |variable: &&Variable| workflow.is_short() && variable.is_only_listed();
            let schema =
                variable.filter(|variable| !is_in_call(variable)).and_then(|variable| variable.schema.as_ref());
            let schema = schema.map(|schema| format!("It must fit this JSON Schema: {}", schema.json()));
            let schema = schema.map(|text| (ContentHash::of(["schema", name, &text]), text));
            let schema = schema.filter(|(piece, _)| self.composer.is_new(*piece));
            let remarks = description.iter().map(|(_, text)| *text).chain(reads.as_deref());
            let remarks: Vec<_> = remarks.chain(schema.iter().map(|(_, text)| text.as_str())).collect();
            if remarks.is_empty() {
                continue;
            }
            if !has_title {
                paragraph(self.composer, "Report:");
                has_title = true;
            }
            self.composer.line(format!("- {name}: {}", remarks.join(" ")));
            if let Some((piece, _)) = schema {
                self.composer.claim(piece);
            }
            if let Some((piece, text)) = description {
                self.composer.claim(piece);
                self.authored.add(text);
            }
        }
        if !plan.optional_outputs.is_empty() {
            let names = plan.optional_outputs.join(", ");
            paragraph(self.composer, &format!("The user will be shown these, so report them too if you can: {names}"));
        }
    }

    fn is_described_by_step(&self, plan: &Plan, name: &str) -> bool {
        let mut techniques = plan.items.iter().filter(|item| matches!(item, Item::Technique { .. }));
        let composed = plan.items.iter().filter_map(|item| self.script.step(item)?.binding()?.resolved.as_ref().ok());
        let mut outputs = composed.flat_map(|composed| &composed.technique.outputs);
        techniques.any(|item| self.script.produced_by(item).contains(&name))
            && outputs.any(|output| output.id == name && !output.description.is_empty())
    }
}

/// The variables that a technique's text has in braces.
fn mentioned_in(composed: &Composed) -> impl Iterator<Item = &str> {
    let protocol = composed.protocol().into_iter().map(|(_, block)| &block.text);
    let rules = composed.rules().into_iter().map(|(_, rule)| &rule.text);
    let artifacts = composed.technique.outputs.iter().flat_map(|output| &output.artifact);
    let texts = protocol.chain(rules).chain([&composed.technique.capability]).chain(artifacts);
    texts.flat_map(|text| template::placeholders(text)).map(|(_, path)| root(path))
}

/// A `validate`'s condition says when the check applies if it is about other variables than the target.
fn check_text(target: &str, condition: Option<&Expr>) -> String {
    let is_named = |name: &str| target.split(|c: char| !(c.is_alphanumeric() || c == '_')).any(|word| word == name);
    match condition {
        None if target.is_empty() => "Check".to_owned(),
        None => format!("Check `{target}`"),
        Some(condition) if target.is_empty() => format!("Check `{condition}`"),
        Some(both) if both.tests().iter().any(|test| is_named(root(&test.path))) => {
            format!("Check `{target}` and `{both}`")
        }
        Some(only_if) => format!("Only if `{only_if}`, check `{target}`"),
    }
}

fn writes_a_document(step: &Step) -> bool {
    let composed = step.binding().and_then(|binding| binding.resolved.as_ref().ok());
    let mut outputs = composed.into_iter().flat_map(|composed| &composed.technique.outputs);
    !step.writes.is_empty() || outputs.any(|output| output.artifact.is_some())
}
