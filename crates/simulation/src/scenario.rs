//! What the author wants the agent to report, the user to answer and the commands to come to.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;
use workflow_corpus::{Activity, OnFail, Step, Variable, Workflow, base_id};
use workflow_syntax::variables::{Variables, type_name};
use workflow_syntax::yaml::{self, Kind, Member, Node};
use workflow_syntax::{SourceFile, Span, clip, did_you_mean};

use crate::Simulator;
use crate::commands::{FAIL, FAILURE_OPTIONS, PASS};
use crate::expectation::Expectation;

const KEYS: [&str; 9] =
    ["workflow", "description", "request", "inputs", "answers", "outputs", "steps", "commands", "expect"];
const RESULT_KEYS: [&str; 3] = ["exit_code", "output", "json"];

/// Whatever it leaves open takes a default.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Scenario {
    pub request: Option<String>,
    pub(crate) inputs: Variables,
    pub(crate) cues: Vec<Cue>,
    /// It has no part in what a run costs.
    #[serde(skip)]
    pub(crate) expectation: Option<Expectation>,
}

#[derive(Debug, Clone, Serialize)]
pub(crate) struct Cue {
    pub(crate) subject: Subject,
    pub(crate) values: Vec<Value>,
    /// Whether its one value holds for every visit. Otherwise each is used once.
    pub(crate) is_standing: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub(crate) enum Subject {
    /// Its values are option ids. It may be the question that follows a command's failure.
    Checkpoint(StepName),
    /// Its values are maps of outputs.
    Step(StepName),
    /// Its values are `pass`, `fail`, an exit code, or a map of `RESULT_KEYS`.
    Command(StepName),
    Output(String),
}

/// `activity/step`, or `step` in any activity.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub(crate) struct StepName(pub(crate) String);

pub(crate) type Fault = (Span, String);

impl StepName {
    pub(crate) fn is_qualified(&self) -> bool {
        self.0.contains('/')
    }

    pub(crate) fn matches(&self, activity: &str, step: &str) -> bool {
        let (own_activity, own_step) = self.0.split_once('/').unwrap_or((activity, &self.0));
        own_activity == activity && (own_step == step || own_step == base_id(step))
    }

    /// The steps of that name at which the user may be asked.
    pub(crate) fn questions<'w>(&self, workflow: &'w Workflow) -> Result<Vec<&'w Step>, String> {
        self.find(workflow, "checkpoint", |step| {
            let on_fail = step.command().map(|command| command.on_fail).or_else(|| step.as_loop()?.on_limit);
            step.checkpoint().is_some() || on_fail == Some(OnFail::Ask)
        })
    }

    /// The steps of that name among those that are `wanted`.
    fn find<'w>(&self, workflow: &'w Workflow, what: &str, wanted: fn(&Step) -> bool) -> Result<Vec<&'w Step>, String> {
        let steps_of = |activity: &'w Activity| {
            let steps = activity.all_steps().into_iter().chain(&workflow.after_activity);
            steps.filter(move |step| wanted(step)).map(move |step| (activity.id.as_str(), step))
        };
        let all: Vec<_> = workflow.activities.iter().flat_map(|activity| steps_of(activity)).collect();
        let found = all.iter().filter(|(activity, step)| self.matches(activity, &step.id));
        let found: Vec<_> = found.map(|(_, step)| *step).collect();
        if !found.is_empty() {
            return Ok(found);
        }
        let names = all.iter().map(|(activity, step)| match self.is_qualified() {
            true => format!("{activity}/{}", base_id(&step.id)),
            false => base_id(&step.id).to_owned(),
        });
        Err(format!("`{}` has no {what} `{}`.{}", workflow.name, clip(&self.0), hint(&self.0, names)))
    }
}

/// The nearest names, else the first few.
pub(crate) fn hint(wanted: &str, names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let names: BTreeSet<_> = names.into_iter().map(|name| name.as_ref().to_owned()).collect();
    match did_you_mean(wanted, &names) {
        close if !close.is_empty() || names.is_empty() => close,
        _ => format!(" Choose from: {}.", clip(&Vec::from_iter(names).join(", "))),
    }
}

impl Simulator<'_> {
    /// Reads YAML or JSON. The error names the file and line.
    pub fn read_scenario(&self, file: &SourceFile) -> Result<Scenario, String> {
        let tree = yaml::parse(file).map_err(|fault| fault.to_string())?;
        self.lower(&tree).map_err(|(span, message)| file.diagnostic(span, message).to_string())
    }

    /// Has the checkpoint answered so, once, after any choices made for it in this way already.
    pub fn choose(&self, scenario: &mut Scenario, checkpoint: &str, option: &str) -> Result<(), String> {
        let name = StepName(checkpoint.to_owned());
        self.check_option(&name, &option.into())?;
        let subject = Subject::Checkpoint(name);
        match scenario.cues.iter_mut().find(|cue| cue.subject == subject && !cue.is_standing) {
            Some(cue) => cue.values.push(option.into()),
            None => scenario.cues.insert(0, Cue { subject, values: vec![option.into()], is_standing: false }),
        }
        Ok(())
    }

    fn lower(&self, tree: &Node) -> Result<Scenario, Fault> {
        let mut scenario = Scenario::default();
        for Member { key, key_span, value } in members(tree, "A scenario")? {
            match key.as_str() {
                "request" => {
                    let text = value.as_str().ok_or((value.span, "`request` must be text.".to_owned()))?;
                    scenario.request = Some(text.to_owned());
                }
                "workflow" if value.as_str() != Some(&self.workflow.name) => {
                    let named = value.to_json();
                    return Err((value.span, format!("This scenario is for {named}, not `{}`.", self.workflow.name)));
                }
                "workflow" | "description" => {}
                "expect" => scenario.expectation = Some(self.read_expectation(value)?),
                "inputs" => scenario.inputs = self.variables(value, "`inputs`")?,
                "answers" | "outputs" | "steps" | "commands" => {
                    for member in members(value, &format!("`{key}`"))? {
                        scenario.cues.push(self.cue(key, member)?);
                    }
                }
                _ => return Err((*key_span, format!("A scenario has no key `{}`.{}", clip(key), hint(key, KEYS)))),
            }
        }
        // The more exact name wins.
        scenario.cues.sort_by_key(|cue| match &cue.subject {
            Subject::Checkpoint(name) | Subject::Step(name) | Subject::Command(name) => u8::from(!name.is_qualified()),
            Subject::Output(_) => 2,
        });
        Ok(scenario)
    }

    fn cue(&self, section: &str, Member { key, key_span, value }: &Member) -> Result<Cue, Fault> {
        let is_list = |node: &Node| matches!(node.kind, Kind::List(_));
        let is_one_list = section == "outputs"
            && self.values.is_list(key)
            && (value.items().is_empty() || !value.items().iter().all(is_list));
        let is_standing = !is_list(value) || is_one_list;
        let visits = if is_standing { std::slice::from_ref(value) } else { value.items() };
        let (name, at_key) = (StepName(key.clone()), |message| (*key_span, message));
        let subject = match section {
            "answers" => {
                name.questions(self.workflow).map_err(at_key)?;
                for visit in visits {
                    self.check_option(&name, &visit.to_json()).map_err(|message| (visit.span, message))?;
                }
                Subject::Checkpoint(name)
            }
            "steps" => {
                name.find(self.workflow, "work step", Step::is_task).map_err(at_key)?;
                visits.iter().try_for_each(|visit| self.variables(visit, "A step's outputs").map(drop))?;
                Subject::Step(name)
            }
            "commands" => {
                name.find(self.workflow, "command step", |step| step.command().is_some()).map_err(at_key)?;
                for visit in visits {
                    check_result(visit)?;
                }
                Subject::Command(name)
            }
            _ => {
                self.check_variable(key, &Value::Null).map_err(at_key)?;
                for visit in visits {
                    self.check_variable(key, &visit.to_json()).map_err(|message| (visit.span, message))?;
                }
                Subject::Output(key.clone())
            }
        };
        Ok(Cue { subject, values: visits.iter().map(Node::to_json).collect(), is_standing })
    }

    fn variables(&self, node: &Node, what: &str) -> Result<Variables, Fault> {
        let checked = members(node, what)?.iter().map(|Member { key, key_span, value }| {
            let value = value.to_json();
            self.check_variable(key, &value).map_err(|message| (*key_span, message))?;
            Ok((key.clone(), value))
        });
        checked.collect()
    }

    fn check_option(&self, name: &StepName, option: &Value) -> Result<(), String> {
        let mut ids = Vec::new();
        for step in name.questions(self.workflow)? {
            match step.checkpoint() {
                Some(checkpoint) => ids.extend(checkpoint.options.iter().map(|option| option.id.as_str())),
                None => ids.extend(FAILURE_OPTIONS),
            }
        }
        let option = workflow_syntax::variables::display(option);
        if ids.contains(&&*option) {
            return Ok(());
        }
        Err(format!("Checkpoint `{}` has no option `{}`.{}", name.0, clip(&option), hint(&option, ids)))
    }

    pub(crate) fn check_known(&self, name: &str) -> Result<(), String> {
        let workflow = self.workflow;
        let steps = workflow.activities.iter().flat_map(|activity| activity.all_steps());
        let mut known: BTreeSet<&str> = workflow.variables.iter().map(|variable| variable.name.as_str()).collect();
        known.extend(self.gates.reads.iter().map(|path| workflow_syntax::variables::root(path)));
        for step in steps.chain(&workflow.after_activity) {
            known.extend(step.produces().into_iter().map(|(name, _)| name));
            let technique = step.binding().and_then(|binding| binding.resolved.as_ref().ok());
            known.extend(technique.into_iter().flat_map(|composed| composed.inputs()).map(|(_, input)| &*input.id));
        }
        if known.contains(name) {
            return Ok(());
        }
        Err(format!("`{}` has no variable `{}`.{}", workflow.name, clip(name), hint(name, known)))
    }

    fn check_variable(&self, name: &str, value: &Value) -> Result<(), String> {
        let workflow = self.workflow;
        self.check_known(name)?;
        match workflow.variable(name) {
            _ if workflow.data_flow.is_protected(name) => {
                let checkpoint = base_id(&workflow.data_flow.producers(name)[0].step);
                Err(format!("Only a checkpoint sets `{name}`. Answer `{checkpoint}` under `answers` instead."))
            }
            _ if workflow.data_flow.is_command_result(name) => {
                let step = &workflow.data_flow.producers(name)[0].step;
                Err(format!("Only a command sets `{name}`. Give the result of `{step}` under `commands` instead."))
            }
            _ if value.is_null() => Ok(()),
            Some(variable) if !variable.accepts(value) => {
                Err(format!("`{name}` must be of type {}, not {}.", variable.value_type, type_name(value)))
            }
            Some(Variable { schema: Some(schema), .. }) => schema.check(name, value),
            _ => Ok(()),
        }
    }
}

fn check_result(node: &Node) -> Result<(), Fault> {
    let is_exit_code = |node: &Node| node.scalar().and_then(Value::as_u64).is_some_and(|code| code <= 255);
    if is_exit_code(node) || matches!(node.as_str(), Some(PASS | FAIL)) {
        return Ok(());
    }
    let Kind::Map(members) = &node.kind else {
        let forms = "`pass`, `fail`, an exit code from 0 to 255, or a map with `exit_code`, `output` or `json`";
        return Err((node.span, format!("A command's result must be {forms}.")));
    };
    for Member { key, key_span, value } in members {
        match key.as_str() {
            "exit_code" if !is_exit_code(value) => {
                return Err((value.span, "`exit_code` must be a whole number from 0 to 255.".to_owned()));
            }
            "output" if value.as_str().is_none() => return Err((value.span, "`output` must be text.".to_owned())),
            known if RESULT_KEYS.contains(&known) => {}
            _ => return Err((*key_span, format!("A result has no key `{}`.{}", clip(key), hint(key, RESULT_KEYS)))),
        }
    }
    Ok(())
}

/// A key with nothing after it is as good as an empty map.
pub(crate) fn members<'n>(node: &'n Node, what: &str) -> Result<&'n [Member], Fault> {
    match &node.kind {
        Kind::Map(members) => Ok(members),
        Kind::Scalar(Value::Null) => Ok(&[]),
        _ => Err((node.span, format!("{what} must be a map, with a `name: value` on each line."))),
    }
}
