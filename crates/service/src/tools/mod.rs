//! Tool calls by name, with JSON arguments.

mod parameters;
mod table;
mod tool;

use std::sync::Arc;

use serde_json::{Map, Value};
use workflow_engine::{Reply, ToolSet};
use workflow_store::runs::StoreError;
use workflow_syntax::{clip, did_you_mean};

use crate::caller::Caller;
use crate::failure::Failure;
use crate::service::Service;

pub use tool::Tool;

/// A call to a tool that the server offers, with arguments that fit it.
#[derive(Clone)]
pub struct ToolCall {
    pub tool: &'static Tool,
    arguments: Arc<Value>,
}

impl Service {
    /// Checks a call and makes it. `client` is completed as [`ToolCall::caller`] says.
    pub fn call_tool(&self, name: &str, arguments: Map<String, Value>, client: Caller) -> Result<Reply, Failure> {
        let call = self.check_call(name, arguments)?;
        let caller = call.caller(client);
        call.run(self, &caller)
    }

    /// Reads nothing, and so does not block.
    pub fn check_call(&self, name: &str, arguments: Map<String, Value>) -> Result<ToolCall, Failure> {
        let Some(tool) = offered(self.settings.tools).find(|tool| tool.name == name) else {
            let is_switched_off = offered(ToolSet::All).any(|tool| tool.name == name);
            let hint = if is_switched_off {
                let first = if self.settings.tools.has_guided() { "start_run" } else { "discover" };
                format!(" It is not in this server's tool set; see --tools. Here, begin with {first}.")
            } else {
                did_you_mean(name, offered(self.settings.tools).map(|tool| tool.name))
            };
            return Err(format!("Unknown tool `{}`.{hint}", clip(name)).into());
        };
        Ok(ToolCall { tool, arguments: Arc::new(tool.check(arguments)?) })
    }
}

impl ToolCall {
    /// The index of the session that the arguments name.
    pub fn session(&self) -> Option<&str> {
        ["run", "session_index"].iter().find_map(|name| self.arguments[name].as_str())
    }

    /// Its tool, and the arguments that say which run and whose turn it is about.
    pub(crate) fn subject(&self) -> Value {
        let names = ["run", "session_index", "parent", "workflow", "agent", "agent_id"];
        [self.tool.name.into()].into_iter().chain(names.map(|name| self.arguments[name].clone())).collect()
    }

    /// `client`, with the tool and the agent id that this call gives.
    pub fn caller(&self, client: Caller) -> Caller {
        let agent_id = ["agent_id", "agent"].iter().find_map(|name| self.arguments[name].as_str());
        Caller {
            tool: self.tool.is_traced().then_some(self.tool.name),
            agent_id: agent_id.map(str::to_owned),
            ..client
        }
    }

    pub fn run(&self, service: &Service, caller: &Caller) -> Result<Reply, Failure> {
        match Failure::catch(|| (self.tool.run)(service, &self.arguments, caller)) {
            Err(Failure::Store(unknown @ StoreError::Unknown { .. })) => {
                let is_guided = table::GUIDED.iter().any(|tool| tool.name == self.tool.name);
                let advice = match is_guided {
                    true => "Call start_run with no arguments to list the unfinished runs.",
                    false => "Get an index from start_session.",
                };
                Err(format!("{unknown} {advice}").into())
            }
            outcome => outcome,
        }
    }
}

pub fn offered(set: ToolSet) -> impl Iterator<Item = &'static Tool> {
    let classic = if set.has_classic() { table::CLASSIC } else { &[] };
    let guided = if set.has_guided() { table::GUIDED } else { &[] };
    classic.iter().chain(guided)
}
