//! What a scenario says must come of its run.

use serde_json::Value;
use workflow_corpus::{Checkpoint, Command, base_id};
use workflow_syntax::clip;
use workflow_syntax::variables::{lookup, root};
use workflow_syntax::yaml::{Kind, Member, Node};

use crate::scenario::{Fault, StepName, hint, members};
use crate::{Played, Scenario, Simulator, TurnKind};

const KEYS: [&str; 5] = ["status", "ran", "skipped", "asked", "values"];
const STATUSES: [&str; 3] = ["completed", "failed", "aborted"];

#[derive(Debug, Clone, Default)]
pub(crate) struct Expectation {
    status: Option<&'static str>,
    ran: Vec<Place>,
    skipped: Vec<Place>,
    /// Every question, in order.
    asked: Option<Vec<StepName>>,
    /// By path.
    values: Vec<(String, Value)>,
}

#[derive(Debug, Clone)]
enum Place {
    Step(StepName),
    Activity(String),
}

impl Simulator<'_> {
    pub(crate) fn read_expectation(&self, node: &Node) -> Result<Expectation, Fault> {
        let mut expectation = Expectation::default();
        for Member { key, key_span, value } in members(node, "`expect`")? {
            match key.as_str() {
                "status" => {
                    let status = STATUSES.into_iter().find(|status| value.as_str() == Some(status));
                    let why = "`status` must be `completed`, `failed` or `aborted`.";
                    expectation.status = Some(status.ok_or((value.span, why.to_owned()))?);
                }
                "ran" => expectation.ran = names(value, |name| self.place(name))?,
                "skipped" => expectation.skipped = names(value, |name| self.place(name))?,
                "asked" => expectation.asked = Some(names(value, |name| name.questions(self.workflow).map(|_| name))?),
                "values" => {
                    for Member { key, key_span, value } in members(value, "`values`")? {
                        self.check_known(root(key))
                            .and_then(|()| self.check_member(key))
                            .map_err(|message| (*key_span, message))?;
                        expectation.values.push((key.clone(), value.to_json()));
                    }
                }
                _ => {
                    let why = format!("`expect` has no key `{}`. Choose from: {}.", clip(key), KEYS.join(", "));
                    return Err((*key_span, why));
                }
            }
        }
        Ok(expectation)
    }

    /// A misspelt member would be `null` in every run.
    fn check_member(&self, path: &str) -> Result<(), String> {
        let (name, mut steps) = (root(path), self.workflow.activities.iter().flat_map(|activity| activity.all_steps()));
        let is_answer = steps.any(|step| step.checkpoint().is_some_and(|it| it.answer.as_deref() == Some(name)));
        let members: &[&str] = match (is_answer, self.workflow.data_flow.is_command_result(name)) {
            (true, _) => &Checkpoint::ANSWER_MEMBERS,
            (_, true) => &Command::RESULT_MEMBERS,
            _ => return Ok(()),
        };
        match path.split('.').nth(1).filter(|member| !members.contains(member)) {
            Some(member) => Err(format!("`{name}` has no `{}`. It has: {}.", clip(member), members.join(", "))),
            None => Ok(()),
        }
    }

    fn place(&self, name: StepName) -> Result<Place, String> {
        let workflow = self.workflow;
        let mut known = Vec::new();
        for activity in &workflow.activities {
            for step in activity.all_steps().into_iter().chain(&workflow.after_activity) {
                let fix =
                    step.command().and_then(|command| command.fix.as_ref()).map(|_| crate::commands::fix_id(step));
                known.extend(fix.into_iter().chain([step.id.clone()]).map(|id| (&activity.id, id)));
            }
        }
        if known.iter().any(|(activity, id)| name.matches(activity, id)) {
            return Ok(Place::Step(name));
        }
        if workflow.find_activity(&name.0).is_some() {
            return Ok(Place::Activity(name.0));
        }
        let ids = known.iter().flat_map(|(activity, id)| [activity.as_str(), base_id(id)]);
        Err(format!("`{}` has no step `{}`.{}", workflow.name, clip(&name.0), hint(&name.0, ids)))
    }
}

/// A list of names, or one alone.
fn names<T>(node: &Node, read: impl Fn(StepName) -> Result<T, String>) -> Result<Vec<T>, Fault> {
    let items = match &node.kind {
        Kind::List(items) => items,
        Kind::Scalar(Value::Null) => &[][..],
        _ => std::slice::from_ref(node),
    };
    let read = |item: &Node| {
        let name = item.as_str().ok_or("Expected a step's id, as in `[plan, build]`.")?;
        read(StepName(name.to_owned()))
    };
    items.iter().map(|item| read(item).map_err(|message| (item.span, message))).collect()
}

impl Scenario {
    pub fn has_expectations(&self) -> bool {
        self.expectation.is_some()
    }

    pub fn expected_status(&self) -> &'static str {
        self.expectation.as_ref().and_then(|expectation| expectation.status).unwrap_or(STATUSES[0])
    }

    /// A sentence for each way in which the run is not the one that the scenario describes.
    pub fn failures(&self, played: &Played) -> Vec<String> {
        let mut failures = Vec::new();
        if played.status != self.expected_status() {
            let reason = played.reason.as_ref().map(|reason| format!(" {reason}")).unwrap_or_default();
            failures.push(format!("The run ended {}, not {}.{reason}", played.status, self.expected_status()));
        }
        failures.extend(self.expectation.iter().flat_map(|expectation| expectation.failures(played)));
        failures.extend(played.unused.iter().map(|unused| format!("The run had no use for {unused}.")));
        failures
    }
}

impl Expectation {
    fn failures(&self, played: &Played) -> Vec<String> {
        let mut failures = Vec::new();
        for (places, wanted, verdict) in [(&self.ran, true, "did not run"), (&self.skipped, false, "was not skipped")] {
            let wrong = places.iter().filter(|place| place.is_in(played) != wanted);
            failures.extend(wrong.map(|place| format!("`{}` {verdict}.", place.name())));
        }
        let asked: Vec<_> = played.answers().map(|(activity, question, _)| (activity, question)).collect();
        if let Some(expected) = &self.asked {
            let is_same = |(name, (activity, question)): (&StepName, &(&str, &str))| name.matches(activity, question);
            if expected.len() != asked.len() || !expected.iter().zip(&asked).all(is_same) {
                let asked: Vec<_> = asked.iter().map(|(_, question)| *question).collect();
                let expected: Vec<_> = expected.iter().map(|name| name.0.as_str()).collect();
                failures.push(format!("The questions were [{}], not [{}].", asked.join(", "), expected.join(", ")));
            }
        }
        for (path, expected) in &self.values {
            let found = lookup(&played.values, path).map_or(Value::Null, |value| value.into_owned());
            if found != *expected && found.as_f64().is_none_or(|number| expected.as_f64() != Some(number)) {
                let [found, expected] = [&found, expected].map(|value| clip(&value.to_string()).into_owned());
                failures.push(format!("`{path}` is {found}, not {expected}."));
            }
        }
        failures
    }
}

impl Place {
    fn name(&self) -> &str {
        match self {
            Self::Step(StepName(name)) | Self::Activity(name) => name,
        }
    }

    fn is_in(&self, played: &Played) -> bool {
        match self {
            Self::Step(name) => played.ran.iter().any(|(activity, step)| name.matches(activity, step)),
            Self::Activity(id) => played.path.contains(id),
        }
    }
}

impl Played {
    /// Each question in order, by its activity and id, with the option that was taken.
    pub fn answers(&self) -> impl Iterator<Item = (&str, &str, &str)> {
        self.turns.iter().filter_map(|turn| match &turn.kind {
            TurnKind::Ask { checkpoint, option: Some(option), .. } | TurnKind::Form { checkpoint, option } => {
                Some((turn.activity.as_str(), checkpoint.as_str(), option.as_str()))
            }
            _ => None,
        })
    }
}
