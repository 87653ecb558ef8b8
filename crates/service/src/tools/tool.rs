use serde_json::{Map, Value};
use workflow_engine::Reply;
use workflow_syntax::{clip, did_you_mean, misspelt};

use super::parameters::{Parameter, Shape, is_empty};
use super::table::GUIDED;
use crate::caller::Caller;
use crate::failure::Failure;
use crate::service::Service;

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub(super) parameters: &'static [Parameter],
    /// Is given arguments that have been checked against `parameters`.
    pub(super) run: fn(&Service, &Value, &Caller) -> Result<Reply, Failure>,
}

impl Tool {
    /// Whether it refuses unknown arguments. These start or undo something, which a misspelt argument would do wrongly.
    fn is_closed(&self) -> bool {
        ["start_session", "dispatch_child", "start_run", "amend_run"].contains(&self.name)
    }

    /// Whether its replies are instructions, which can be long.
    pub fn delivers(&self) -> bool {
        [
            "get_workflow",
            "get_activity",
            "get_technique",
            "get_resource",
            "start_run",
            "advance",
            "answer_checkpoint",
            "amend_run",
            "fetch_material",
        ]
        .contains(&self.name)
    }

    pub fn is_guided(&self) -> bool {
        GUIDED.iter().any(|tool| tool.name == self.name)
    }

    /// Whether it only looks. Such a call is not traced, and writes nothing to the project.
    pub fn is_read_only(&self) -> bool {
        let of_server = ["discover", "list_workflows", "health_check"];
        let of_run = ["get_trace", "get_workflow_status", "inspect_session", "run_status"];
        of_server.contains(&self.name) || of_run.contains(&self.name)
    }

    /// Whether it moves a guided run on, which runs any commands that the run comes to.
    pub fn may_run_commands(&self) -> bool {
        self.is_guided() && !["fetch_material", "run_status"].contains(&self.name)
    }

    /// Every worker pays for it, so it has nothing that a model does not need.
    pub fn input_schema(&self) -> Value {
        let mut schema = Shape::Record(self.parameters).schema();
        if self.is_closed() {
            schema["additionalProperties"] = false.into();
        }
        schema
    }

    /// The keys that are none of its parameters, less those that say nothing and those that clients add for themselves.
    pub(super) fn strays<'a>(&self, arguments: &'a Map<String, Value>) -> impl Iterator<Item = &'a str> {
        let is_stray =
            |key: &str| self.names().all(|name| name != key) && key != "wait_for_previous" && !key.starts_with('_');
        arguments.iter().filter(move |(key, value)| is_stray(key) && !is_empty(value)).map(|(key, _)| key.as_str())
    }

    fn names(&self) -> impl Iterator<Item = &'static str> {
        self.parameters.iter().map(|parameter| parameter.name)
    }

    /// Refuses a key that it would be wrong to pass over.
    pub(super) fn refuse_strays(&self, arguments: &Map<String, Value>) -> Result<(), String> {
        let is_turn = ["advance", "answer_checkpoint"].contains(&self.name);
        if let Some(key) =
            arguments.iter().find(|(key, value)| is_turn && tells_of_failure(key, value)).map(|(key, _)| key)
        {
            return Err(format!(
                "{} has no argument `{key}`. If you cannot do the turn, give advance the reason as `blocked`.",
                self.name
            ));
        }
        for stray in self.strays(arguments) {
            if is_turn && ["note", "comment", "feedback"].iter().any(|word| stray.contains(word)) {
                return Err(format!(
                    "{} has no argument `{}`. Send what the user said as `note`.",
                    self.name,
                    clip(stray)
                ));
            }
            // Passed over, these would move the run on when the user wants it back or ended.
            if is_turn && ["back_to", "cancel"].contains(&stray) {
                return Err(format!(
                    "`{stray}` is an argument of amend_run, not of {}. Nothing was changed.",
                    self.name
                ));
            }
            let lacking = || self.names().filter(|name| arguments.get(*name).is_none_or(is_empty));
            let is_cut_or_extended =
                |name: &str| stray.len() > 3 && (name.starts_with(stray) || stray.starts_with(name));
            let is_slip = misspelt(stray, lacking()).is_some() || lacking().any(is_cut_or_extended);
            if self.is_closed() || (is_turn && is_slip) {
                let (close, known) = (did_you_mean(stray, self.names()), Vec::from_iter(self.names()).join(", "));
                return Err(format!("{} has no argument `{}`.{close} It takes: {known}.", self.name, clip(stray)));
            }
        }
        Ok(())
    }

    /// The tool's own arguments, less those that say nothing, or a message that names the first wrong one.
    pub(super) fn check(&self, arguments: Map<String, Value>) -> Result<Value, String> {
        Shape::Record(self.parameters)
            .check("", arguments.into())
            .map_err(|fault| format!("Invalid arguments for {}: {fault}", self.name))
    }
}

/// How models say, with keys of their own, that the work was not done.
fn tells_of_failure(key: &str, value: &Value) -> bool {
    let text = value.as_str().unwrap_or_default().to_lowercase();
    match key {
        "error" | "failed" | "failure" => !is_empty(value),
        "success" | "ok" | "done" => *value == false || text == "false",
        "status" => ["block", "fail", "error"].iter().any(|word| text.contains(word)),
        _ => false,
    }
}
