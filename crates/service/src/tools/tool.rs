use serde_json::{Map, Value};
use workflow_engine::Reply;
use workflow_syntax::{clip, did_you_mean};

use super::parameters::{Parameter, Shape};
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

    pub(super) fn is_traced(&self) -> bool {
        !["get_trace", "get_workflow_status", "inspect_session", "run_status"].contains(&self.name)
    }

    /// Every worker pays for it, so it has nothing that a model does not need.
    pub fn input_schema(&self) -> Value {
        let mut schema = Shape::Record(self.parameters).schema();
        if self.is_closed() {
            schema["additionalProperties"] = false.into();
        }
        schema
    }

    /// The tool's own arguments, less those that are null, or a message that names the first wrong one.
    pub(super) fn check(&self, arguments: Map<String, Value>) -> Result<Value, String> {
        let names = || self.parameters.iter().map(|parameter| parameter.name);
        if let Some(unknown) = arguments.keys().find(|key| self.is_closed() && names().all(|name| name != *key)) {
            let known: Vec<_> = names().collect();
            return Err(format!(
                "{} has no argument `{}`.{} It takes: {}.",
                self.name,
                clip(unknown),
                did_you_mean(unknown, names()),
                known.join(", ")
            ));
        }
        // Passed over, these would move the run on when the user wants it back or ended.
        let is_given =
            |name: &&str| arguments.get(*name).is_some_and(|value| !value.is_null() && *value != false && *value != "");
        let is_turn = ["advance", "answer_checkpoint"].contains(&self.name);
        if let Some(misplaced) = ["back_to", "cancel"].into_iter().find(is_given).filter(|_| is_turn) {
            return Err(format!(
                "`{misplaced}` is an argument of amend_run, not of {}. Nothing was changed.",
                self.name
            ));
        }
        Shape::Record(self.parameters)
            .check("", arguments.into())
            .map_err(|fault| format!("Invalid arguments for {}: {fault}", self.name))
    }
}
